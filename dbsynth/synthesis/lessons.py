"""Sets out what each of a table's generators learns: its context, and the tokens to draw."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from dbsynth.arrays import count_distinct, hash_rows, run_starts, stream
from dbsynth.config import Config
from dbsynth.generators.interface import Examples
from dbsynth.planning.link_plan import filling_order
from dbsynth.planning.producers import modelled
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.table_plan import TablePlan
from dbsynth.rules.cells import Path
from dbsynth.schema import Link, Role, Use
from dbsynth.synthesis.association import strongest_ties
from dbsynth.synthesis.characters import Characters
from dbsynth.synthesis.choices import find_clusters
from dbsynth.synthesis.context import PLACE_SLOTS, Families, gather
from dbsynth.synthesis.counts import Counts
from dbsynth.synthesis.encoding import Encoded
from dbsynth.synthesis.join_shares import JoinShares
from dbsynth.synthesis.matching import repeats
from dbsynth.synthesis.model import Choice, Feature, TableModel, TokenLayout
from dbsynth.synthesis.restarts import CHAIN_ROWS, cut_chains, thin
from dbsynth.synthesis.steering import DATABASE_DRAWS, FEWEST_DRAWS, MOST_DRAWS, Steering
from dbsynth.synthesis.summaries import are_large
from dbsynth.tokens import Ints, Mask, Slot, Tokens

# A densely linked table has hundreds of ancestor columns. Past this many, the most telling are kept.
MOST_FEATURES = 96
MOST_ANCESTORS = 40

Wishes = tuple[Tokens, tuple[Slot, ...]]


@dataclass(frozen=True)
class Lesson:
    table: str
    part: str  # a choice's block, "series" or "rows"
    kind: str
    examples: Examples
    restarts: bool


@dataclass
class Teacher:
    """Takes tables parents first, since a choice's cluster becomes one of the tokens that children see."""

    world: SourceWorld
    plans: Mapping[str, TablePlan]
    encoded: Mapping[str, Encoded]
    config: Config
    tables: dict[str, TableModel] = field(default_factory=dict)

    def lessons(self, plan: TablePlan) -> Iterator[Lesson]:
        name, rows, encoded = plan.name, self.world.tables[plan.name], self.encoded[plan.name]
        counted = [link for link in plan.structure.links if link.use != Use.KEPT]
        counts = {link.name: self._counts(link) for link in counted}
        learnable = plan.structure.role == Role.SYNTHESISE and rows.learnable >= self.config.k
        features = self._features(plan) if learnable else ()
        if learnable:
            yield from self._choice_lessons(plan, features)
            yield from self._row_lessons(plan, features)
        owner, ownerless = plan.structure.link_for(Use.OWNER), 0.0
        if owner and owner.optional and rows.size:
            absent = int((rows.parents[owner.name] < 0).sum()) - rows.frame.orphans.get(owner.name, 0)
            ownerless = max(absent, 0) / rows.size
        layout = encoded.layout(rows.frame.training)
        draws = min(max(DATABASE_DRAWS // len(self.plans), FEWEST_DRAWS), MOST_DRAWS)
        # A network's summaries of a small table stray further from its rows than its children's draws do.
        others = encoded.other_measures if self.config.generator == "tree" else {}
        large = bool(encoded.measures) and are_large(np.bincount(np.cumsum(~rows.follows)))
        steering = Steering(tuple(encoded.measures), self._key_slots(plan, layout), draws, others, large)
        self.tables[name] = TableModel(
            plan,
            layout,
            features,
            tuple(encoded.choices),
            counts,
            ownerless,
            steering=steering,
            row_bytes=1 << (rows.frame.values.nbytes // max(rows.size, 1)).bit_length(),
            characters=tuple(
                Characters.of(rows.matrix, encoded.character_slots(k)) for k in encoded.characters
            ),
        )

    def _key_slots(self, plan: TablePlan, layout: TokenLayout) -> tuple[int, ...]:
        """The slots of the siblings' key, if their tokens alone all but tell the source's siblings apart."""
        drawn = [
            p for p in map(modelled, plan.producers) if p and p.column in plan.sibling_key and p.codec.slots
        ]
        rows, slots = self.world.tables[plan.name], [layout.spans[p.value_block].start for p in drawn]
        if not slots or len(slots) < len(plan.sibling_key) or max(slots) < layout.series_end:
            return ()
        repeated = repeats(hash_rows([np.cumsum(~rows.follows), *rows.matrix[rows.order][:, slots].T]))
        return tuple(slots) if repeated.mean() < 0.01 else ()

    def _counts(self, link: Link) -> Counts:
        parents, structure = self.world.tables[link.parent], self.world.structure.tables[link.parent]
        children = self.world.children(link)[: parents.frame.training]
        counts = Counts.of(children, self.config.k)
        encoded = self.encoded[link.parent]
        if link.use in (Use.OWNER, Use.OTHER) and link.name not in encoded.characters:
            tokens, subjects = parents.matrix[: len(children)], parents.frame.subjects[: len(children)]
            summaries = encoded.summaries.get(link.name, range(0))
            counts = replace(
                counts,
                joined=JoinShares.of(tokens, encoded.slots, summaries, children, subjects, self.config.k),
            )
        # The top of a forest of people is one person, of whom this would tell.
        if not structure.link_for(Use.TREE) or structure.role != Role.SYNTHESISE or structure.people:
            return counts
        depths, size = parents.matrix[: len(children), 0], self.encoded[link.parent].slots[0].size
        rows, named = np.bincount(depths, minlength=size), np.bincount(depths, children > 0, size)
        return replace(counts, levels=(named > 0).astype(np.int64) + (named == rows))

    def _features(self, plan: TablePlan) -> tuple[Feature, ...]:
        rows, order = self.world.tables[plan.name], self.world.tables[plan.name].order
        found: list[tuple[Path, str, Ints, Ints]] = []
        for link in filling_order(plan.structure) if self.config.ancestors else ():
            paths: list[Path] = [(link.name,)] if link.use in (Use.OWNER, Use.OTHER, Use.TREE) else []
            for path in paths:
                table, reached = self.world.reach(plan.name, order, path)
                if not (reached >= 0).any() or any(
                    t == table and (r == reached).all() for _, t, r, _ in found
                ):
                    continue
                tokens = self.world.tables[table].tokens(reached[:: len(order) // 5000 + 1])
                telling = np.flatnonzero(np.ptp(tokens, axis=0))
                # A character's own columns are drawn apart from it, so they would only mislead.
                if path[-1] in self.encoded[table].characters:
                    telling = self.encoded[table].character_slots(path[-1])
                found.append((path, table, reached, telling))
                if len(path) < self.config.ancestors and link.use != Use.TREE and len(found) < MOST_ANCESTORS:
                    above = self.world.structure.tables[table].links
                    paths += [(*path, up.name) for up in above if up.use in (Use.OWNER, Use.OTHER)]
        features = [Feature(path, slots) for path, _, _, slots in found if len(slots)]
        if sum(len(feature.slots) for feature in features) <= MOST_FEATURES:
            return tuple(features)
        context, slots = self._context(plan.name, order, rows.follows, features)
        ties = strongest_ties(context, slots, rows.matrix[order], self.encoded[plan.name].slots)[
            len(PLACE_SLOTS) :
        ]
        chosen = np.argsort(np.argsort(-ties, kind="stable")) < MOST_FEATURES
        parts = np.split(chosen, np.cumsum([len(feature.slots) for feature in features])[:-1])
        return tuple(
            Feature(f.path, f.slots[part]) for f, part in zip(features, parts, strict=True) if part.any()
        )

    def _context(
        self,
        table: str,
        order: Ints,
        follows: Mask,
        features: list[Feature] | tuple[Feature, ...],
        own: int = 0,
        kept: Ints | slice = slice(None),
    ) -> tuple[Tokens, tuple[Slot, ...]]:
        """The context of the training rows, ending in the first `own` of their own tokens."""
        slots = list(PLACE_SLOTS)
        for feature in features:
            theirs = self.encoded[self.world.targets[feature.path[-1]]].slots
            slots += [theirs[at] for at in feature.slots]
        order = order[kept]
        context = gather(self.world, table, order, Families.of(follows)[kept], features)
        tokens = np.concatenate([context, self.world.tables[table].matrix[order, :own]], axis=1)
        return tokens, (*slots, *self.encoded[table].slots[:own])

    def _lesson(
        self,
        table: str,
        part: str,
        order: Ints,
        follows: Mask,
        features: tuple[Feature, ...],
        span: slice,
        wishes: Wishes | None = None,
    ) -> Lesson:
        rows, config = self.world.tables[table], self.config
        kind = config.generator if part == "rows" else "tree"
        settings = config.rctgan.model_dump(exclude_unset=True) | config.table(table).rctgan.model_dump(
            exclude_unset=True
        )
        # A key of several columns counts through a family, so its chain must not be broken.
        breakable = len(self.plans[table].sibling_key) < 2
        restarts = breakable and bool((follows != cut_chains(follows, CHAIN_ROWS)).any())
        kept = thin(follows, config.training_rows)
        if not breakable or count_distinct(rows.frame.subjects[order[kept]]) < config.k:
            kept = np.arange(len(order))
        context, context_slots = self._context(table, order, follows, features, span.start, kept)
        follows = (cut_chains(follows, CHAIN_ROWS) if restarts else follows)[kept]
        tokens, slots = wishes or (rows.matrix[:, span], self.encoded[table].slots[span])
        examples = Examples(
            context,
            context_slots,
            tokens[order[kept]],
            slots,
            follows & (np.diff(kept, prepend=-2) == 1),
            rows.frame.subjects[order[kept]],
            config.k,
            int(stream(config.seed or 0, table, part).integers(2**31)),
            config.device,
            settings if kind == "rctgan" else {},
            own=span.start,
        )
        return Lesson(table, part, kind, examples, restarts)

    def _choice_lessons(self, plan: TablePlan, features: tuple[Feature, ...]) -> Iterator[Lesson]:
        rows, encoded, owner = (
            self.world.tables[plan.name],
            self.encoded[plan.name],
            plan.structure.link_for(Use.OWNER),
        )
        known = {owner.name} if owner else set()
        for at, choice in enumerate(encoded.choices):
            # Families under kept parents come about only once the parents are chosen.
            link, order, follows = choice.links[0], rows.order, rows.follows & (not plan.grouped_by)
            seen = features[
                : next((i for i, f in enumerate(features) if f.path[0] not in known), len(features))
            ]
            choice, wishes = replace(choice, features=len(seen)), None
            if link.use == Use.TREE and owner:
                owners = rows.parents[owner.name][order]
                order = order[np.lexsort((rows.matrix[order, at], owners))]
                follows = ~run_starts(np.sort(owners)) & (np.sort(owners) >= 0)
            elif link.use == Use.OTHER and not link.when and self.config.ancestors:
                choice, wishes = self._clustered(plan, at, choice, follows, seen)
            encoded.choices[at] = choice
            known |= {arm.name for arm in choice.links if arm.use != Use.TREE}
            # With nothing to go by, the shares alone are exact where a generator's draws would only be near.
            informed = at or seen or follows.any()
            if informed and np.ptp(wishes[0][order] if wishes else rows.matrix[order, at], axis=0).any():
                yield self._lesson(plan.name, choice.block, order, follows, seen, slice(at, at + 1), wishes)

    def _clustered(
        self, plan: TablePlan, at: int, choice: Choice, follows: Mask, seen: tuple[Feature, ...]
    ) -> tuple[Choice, Wishes | None]:
        """The choice with its parents' clusters, which become its tokens, and what the rows wished for."""
        rows, link = self.world.tables[plan.name], choice.links[0]
        linked, slots = rows.parents[link.name] >= 0, self.encoded[link.parent].slots
        theirs = self.world.tables[link.parent].tokens(rows.parents[link.name])
        if (own := self.encoded[link.parent].characters.get(link.name)) is not None:
            theirs *= np.arange(len(slots)) == own
        context, context_slots = self._context(plan.name, rows.order, follows, seen, at)
        some = linked[rows.order]
        # Within the small groups that an agreement leaves, a parent's very token is seldom to be had.
        fine = not any(agreement.link == link.name for agreement in plan.agreements)
        clusters = find_clusters(
            theirs[rows.order[some]], slots, context[some], context_slots, follows[some], fine
        )
        if not clusters:
            return choice, None
        rows.matrix[:, at] *= (clusters.of(theirs) + 1).astype(np.int16)
        self.encoded[plan.name].add(
            choice.block, (Slot(clusters.size + 1, clusters.size + 1),), rows.matrix[:, at]
        )
        wished = Slot(clusters.beneath + 1, clusters.beneath + 1), slots[clusters.slots[0]]
        wishes = (clusters.wishes(theirs) * linked[:, None], wished) if fine else None
        return replace(choice, clusters=clusters), wishes

    def _row_lessons(self, plan: TablePlan, features: tuple[Feature, ...]) -> Iterator[Lesson]:
        rows, encoded = self.world.tables[plan.name], self.encoded[plan.name]
        spans = {
            "series": (len(encoded.choices), encoded.series_end),
            "rows": (encoded.series_end, len(encoded.slots)),
        }
        for part, (start, stop) in spans.items():
            if stop > start:
                yield self._lesson(plan.name, part, rows.order, rows.follows, features, slice(start, stop))
