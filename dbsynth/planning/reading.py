"""Reading the rows to learn from: small tables whole, and large ones as a sample of whole families."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from dbsynth.arrays import follow, stream
from dbsynth.planning.frames import Frame
from dbsynth.planning.glance import MEMORY_BYTES, Glance
from dbsynth.planning.matching import askable, key_columns, match_link, match_rows, refers, stands_for_none
from dbsynth.schema import Link, Role, Use
from dbsynth.tokens import Ints, Mask

# A sample of families costs a look-up for each parent that it names, so it is this share of the cap.
FAMILY_SHARE = 0.4
# With fewer families than this, what differs between families is learned poorly, so more rows are read:
FEWEST_FAMILIES = 2000
# up to this many times the cap.
MOST_CAPS = 5
# A family larger than this share of the sample would crowd out the others, so it is read in part.
GIANT = 0.05
# Above this share of a table, reading all of it is the quicker way.
NEARLY_ALL = 0.9
# How often self references and cuts in cycles are followed to rows outside a sample. A chain has no end.
MOST_ROUNDS = 8


def read_frames(
    glance: Glance, links: Mapping[str, list[Link]], roles: Mapping[str, Role], done: Callable[[int], None]
) -> dict[str, Frame]:
    """A frame for each table in `links`, which lists parents first. Every row is still its own subject."""
    reader = _Reader(glance, links)
    for name in links:
        if not glance.is_whole(name) and glance.schema.tables[name].loaded:
            reader.sample(name, whole=roles[name] == Role.KEEP)
            done(glance.totals[name])
    reader.add_parents()
    frames = {}
    for name in links:  # one table at a time, so that its pieces are freed before the next is copied
        rows = reader.rows[name] = reader.rows[name].combine_chunks()
        frames[name] = Frame(rows, glance.totals[name], reader.training[name], np.arange(len(rows)))
    for own in links.values():
        for link in own:
            reader.connect(link, frames[link.child], frames[link.parent])
    pa.default_memory_pool().release_unused()
    return frames


class _Reader:
    def __init__(self, glance: Glance, links: Mapping[str, list[Link]]) -> None:
        self.glance, self.links, self.tables = glance, links, glance.schema.tables
        self.rows = {name: glance.rows[name] for name in links}
        self.training = {name: len(rows) for name, rows in self.rows.items()}
        self.sampled: set[str] = set()
        self._sizes: dict[str, Ints] = defaultdict(lambda: np.empty(0, np.int64))
        self._followed: dict[str, int] = defaultdict(int)  # per link: child rows whose parents were asked for

    def _read(
        self, name: str, *, fraction: float | None = None, matching: pa.Table | None = None
    ) -> pa.Table:
        assert self.glance.source
        if matching is not None and not len(matching):
            return self.rows[name].slice(0, 0)
        fraction = fraction if fraction is not None and fraction < 1 else None
        return self.glance.source.read(self.tables[name], fraction=fraction, matching=matching)

    def _count(self, link: Link, keys: pa.Table) -> Ints:
        """How many rows of the source hold each of `keys` in the link's columns."""
        assert self.glance.source
        columns = key_columns(link)[0]
        if link.when:
            columns = [*columns, link.when[0]]
            keys = keys.append_column("\0type", pa.repeat(link.when[1], len(keys)))
        asked = askable(keys, self.tables[link.child], columns)
        sizes = np.zeros(len(keys), np.int64)
        if len(asked):
            found, counts = self.glance.source.group_sizes(self.tables[link.child], asked)
            rows = match_rows(found.select(columns), keys)
            np.add.at(sizes, rows[rows >= 0], np.asarray(counts, np.int64)[rows >= 0])
        return sizes

    def sizes(self, link: Link) -> Ints:
        """The number of children in the source of each parent row read so far."""
        seen = self._sizes[link.name]
        keys = self.rows[link.parent].select(key_columns(link)[1]).slice(len(seen))
        self._sizes[link.name] = np.concatenate([seen, self._count(link, keys)])
        return self._sizes[link.name]

    def sample(self, name: str, whole: bool) -> None:
        total, cap = self.glance.totals[name], self.glance.caps[name]
        owner = next((link for link in self.links[name] if link.use == Use.OWNER and not link.period), None)
        rows = (
            self._read(name)
            if whole
            else self._families(owner)
            if owner
            else self._read(name, fraction=cap / total)
        )
        self.rows[name], self.training[name] = rows, len(rows)
        if len(rows) < total:
            self.sampled.add(name)

    def _families(self, link: Link) -> pa.Table:
        name, total, cap = link.child, self.glance.totals[link.child], self.glance.caps[link.child]
        sizes = self.sizes(link)
        seen = len(sizes) / self.glance.totals[link.parent]  # the share of the owners that were read
        width = self.rows[name].nbytes / max(len(self.rows[name]), 1)
        most = max(cap, min(MOST_CAPS * cap, MEMORY_BYTES / 2 / max(width, 1)))
        families = max(np.count_nonzero(sizes) / seen, 1)
        wanted = float(np.clip(total * FEWEST_FAMILIES / families, cap * FAMILY_SHARE, most))
        share = wanted / total
        if share > NEARLY_ALL:
            return self._read(name)

        random = stream(0, "families", name)
        giant = sizes > GIANT * wanted
        rate = min(share / seen, 1.0)
        order = random.permutation(np.flatnonzero((sizes > 0) & ~giant))
        taken = order[np.cumsum(sizes[order]) - sizes[order] / 2 <= rate * sizes[order].sum()]
        keys = self.rows[link.parent].select(list(link.parent_columns))
        table = self.tables[name]
        parts = [self._read(name, matching=askable(keys.take(np.sort(taken)), table, link.columns))]
        if giant.any():
            parts.append(
                self._read(name, fraction=rate, matching=askable(keys.filter(giant), table, link.columns))
            )

        # The owners that were read may have too few children between them, and some rows have no owner.
        scarce = seen < share / 2
        if scarce or (sizes.sum() < total if seen == 1 else link.optional):
            fraction = share if scarce else seen * rate
            spread = self._read(name, fraction=fraction)
            unmatched = match_link(link, spread, self.rows[link.parent]) < 0
            ownerless = (
                unmatched
                if seen == 1
                else unmatched & (~refers(link, spread) | stands_for_none(link, spread))
            )
            parts.append(spread.filter(ownerless))
            if scarce:
                parts += self._further_families(link, spread.filter(unmatched & ~ownerless), GIANT * wanted)
        return pa.concat_tables(parts)

    def _further_families(self, link: Link, spread: pa.Table, largest: float) -> list[pa.Table]:
        """Whole families reached through a sample of their rows, and the giants' rows in that sample."""
        keys = askable(spread.select(list(link.columns)), self.tables[link.child], link.columns)
        sizes = self._count(link, keys)
        family = match_rows(spread.select(list(link.columns)), keys)
        # A large family is likelier to be hit. Taking it with the share of its rows that were evens that out.
        hits = np.bincount(family[family >= 0], minlength=len(keys))
        taken = (stream(0, "further", link.child).random(len(keys)) * sizes < hits) & (sizes <= largest)
        giants = spread.filter(follow(sizes, family) > largest)
        return [self._read(link.child, matching=keys.filter(taken)), giants]

    def add_parents(self) -> None:
        """Add to each sample the rows that rows already read refer to."""
        incoming: dict[str, list[Link]] = defaultdict(list)
        for link in (link for own in self.links.values() for link in own if link.parent in self.sampled):
            incoming[link.parent].append(link)
        for turn in range(MOST_ROUNDS + 1):
            for name in (name for name in reversed(list(self.links)) if name in self.sampled):
                added = len(self.rows[name]) - self.training[name]
                room = turn < MOST_ROUNDS and added < 2 * self.glance.caps[name]
                self._add_referred(name, [link for link in incoming[name] if room or link.use != Use.LATE])

    def _add_referred(self, name: str, links: list[Link]) -> None:
        wanted: dict[tuple[str, ...], list[pa.Table]] = defaultdict(list)
        for link in links:
            own, theirs = key_columns(link)
            rows = self.rows[link.child].slice(self._followed[link.name])
            self._followed[link.name] += len(rows)
            if len(rows):
                missing = refers(link, rows) & (match_link(link, rows, self.rows[name], loosely=False) < 0)
                wanted[tuple(theirs)].append(rows.select(own).filter(missing).rename_columns(theirs))
        for columns, parts in wanted.items():
            found = self._read(name, matching=askable(pa.concat_tables(parts), self.tables[name], columns))
            if len(found):
                key = list(self.tables[name].primary_key or columns)
                key = key if set(key) <= set(found.column_names) else list(columns)
                fresh = match_rows(found.select(key), self.rows[name].select(key), loosely=False) < 0
                self.rows[name] = pa.concat_tables([self.rows[name], found.filter(fresh)])

    def connect(self, link: Link, child: Frame, parent: Frame) -> None:
        rows = child.parents[link.name] = match_link(link, child.values, parent.values)
        lost: Mask = (rows < 0) & refers(link, child.values) & ~stands_for_none(link, child.values)
        if link.parent in self.sampled:
            lost[self._followed[link.name] :] = False
        child.orphans[link.name] = int(lost.sum())
        trained = rows[: child.training]
        seen = np.bincount(trained[trained >= 0], minlength=len(parent.values))
        sizes = seen
        if link.child in self.sampled:
            # A period's parent cannot be told by equality, so its counts are estimates.
            scaled = np.ceil(seen * child.total / max(child.training, 1)).astype(np.int64)
            sizes = scaled if link.period else np.maximum(self.sizes(link), seen)
        parent.children[link.name], parent.whole[link.name] = sizes, seen == sizes
