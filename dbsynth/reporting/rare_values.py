"""Withheld source values that are in the target all the same.

An invented `Smith` or `INV-0042` can equal a real one. To learn how often, a column's codec is fitted to half
of the subjects, and what it invents is compared with the values of the other half, which it never saw.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import as_mask, flat, hash_text, mix, positions, stream
from dbsynth.codecs import fit_codec
from dbsynth.codecs.documents import holds_json
from dbsynth.codecs.interface import Draw, Evidence, Field
from dbsynth.display import counted
from dbsynth.planning.producers import Kept, Modelled
from dbsynth.privacy.content import matches
from dbsynth.privacy.personal import is_personal, personal_kind
from dbsynth.privacy.release import released
from dbsynth.reporting.chance import beyond_chance
from dbsynth.reporting.findings import Check, Finding
from dbsynth.reporting.pair import Pair
from dbsynth.schema import Kind, Role
from dbsynth.tokens import Ints

# Anything shorter is a code that any generator will hit.
SHORTEST = 5
# Letters and digits that nothing invented accounts for. Guessing this many is a one in a million chance.
UNEXPLAINED = 6
# Invented values that show what a codec can come up with, and the most draws that go into them.
INVENTED, MOST_DRAWS = 10_000, 40
# The longest coincidences of a column are examined one by one, and only so far into each.
EXAMINED, EXAMINED_LENGTH = 200, 300
# With fewer subjects than this many times k, half of them would teach a codec nothing.
HALVABLE = 4

_DOCUMENTS = (Kind.JSON, Kind.XML, Kind.ARRAY, Kind.MAP, Kind.COMPOSITE)
_WRITTEN = (
    Kind.TEXT,
    Kind.ANY,
    Kind.UUID,
    Kind.BINARY,
    Kind.NETWORK,
    Kind.INTEGER,
    Kind.DECIMAL,
    *_DOCUMENTS,
)
_BETWEEN_LEAVES = r'(?:\\*"|[{}\[\](),<>])[\s:=>]*'
_QUANTITY = r"^(?:[-+]?\d{0,8}(?:\.\d+)?(?:[eE][-+]?\d+)?|\d{4}-\d\d-\d\d(?:[ T][\d:.+Z-]+)?|[\d:.]{5,15})$"
_IPV4 = r"^\d+(?:\.\d+){3}$"
_WORD = r"[^\W\d_]+"


def check_rare_values(pair: Pair) -> Check:
    findings, withheld, columns, chance = [], 0, 0, 0
    for table, plan in pair.plans.items():
        for producer in plan.producers:
            field = pair.fields[table][producer.column]
            if not isinstance(producer, Modelled) or field.type.kind not in _WRITTEN:
                continue
            if plan.operands[field.name].axis or field.limits.allowed:
                continue
            column = _Column(pair, field)
            hits = column.withheld.filter(_among(column.withheld, column.target))
            withheld, columns = withheld + len(column.withheld), columns + bool(len(column.withheld))
            if len(hits) and (leaked := column.leaked(hits)):
                text = f"{field.name} holds {leaked:,} of {counted(len(column.withheld), 'withheld value')}."
                findings.append(Finding(table, text))
            else:
                chance += len(hits)
    summary = f"{counted(withheld, 'rare or personal value')} in {counted(columns, 'column')} looked for."
    return Check("Rare values", summary + f" {chance:,} matched by chance." * bool(chance), findings)


class _Column:
    def __init__(self, pair: Pair, field: Field) -> None:
        self.field, self.k = field, pair.config.k
        self.frame, self.clone = pair.real[field.table], pair.synthetic[field.table]
        self.values = self.frame.column(field.name)
        self.nested = field.type.kind in _DOCUMENTS or holds_json(self.values)
        self.leaves, self.rows = self._leaves(self.values)
        self.subjects = self.frame.subjects[self.rows]
        self.target = self._leaves(self.clone.column(field.name))[0]
        rest = pc.unique(self.leaves)
        if (
            not (field.kind or personal_kind(field.name, field.table, field.people, self.values))
            or self.nested
        ):
            rest = rest.filter(~_among(rest, released(self.leaves, self.subjects, self.k)))
        spelled = (*field.limits.literals, field.limits.default, *(field.type.element or field.type).labels)
        rest = rest.filter(~_among(rest, self._leaves(pa.array(spelled, pa.string()))[0]))
        quantities = matches(rest, _QUANTITY) & ~matches(rest, _IPV4)
        self.withheld = rest.filter(~quantities)

    def _leaves(self, values: pa.StringArray) -> tuple[pa.StringArray, Ints]:
        """The pieces of text that are long enough to be someone's, and the row of each."""
        rows = np.arange(len(values))
        if self.nested:
            pieces = pc.split_pattern_regex(values, _BETWEEN_LEAVES)
            values, rows = (
                pc.utf8_trim_whitespace(pieces.flatten()),
                pc.list_parent_indices(pieces).to_numpy(),
            )
        long = as_mask(pc.greater_equal(pc.utf8_length(values), SHORTEST))
        return values.filter(long), rows[long]

    def leaked(self, hits: pa.StringArray) -> int:
        """How many of the withheld values that the target holds cannot be put down to chance."""
        if not len(hits := hits.filter(~self._is_numbered(hits))):
            return 0
        subjects, everyone = self.frame.subjects, np.arange(len(self.values))
        half, unseen = everyone, self.withheld
        if len(np.unique(subjects[as_mask(self.values.is_valid())])) >= HALVABLE * self.k:
            half = np.flatnonzero(mix(subjects) % 2 == 0)
            unseen = unseen.filter(~_among(unseen, self.leaves.filter(mix(self.subjects) % 2 == 0)))
        draws = list(self._invent(half, self.k))

        def too_many(draws: Iterable[pa.StringArray]) -> bool:
            if self.field.unique and not self.nested:
                # Repeats are drawn again, which can use up a small pattern.
                draws = [pc.unique(pa.concat_arrays(list(draws)))[: len(self.target)]]
            chance = np.mean([_among(unseen, draw).mean() for draw in draws]) if len(unseen) else 1.0
            return beyond_chance(len(hits), len(self.withheld), float(chance))

        # A pattern that just k subjects share shows in half of them only under half the threshold.
        if too_many(draws) and too_many(self._invent(half, self.k // 2)):
            return len(hits)
        # The whole column's patterns count too, but a source value never vouches for itself.
        draws += [draw.filter(~_among(draw, self.withheld)) for draw in self._invent(everyone, self.k)]
        # What a codec comes up with when it has not seen the hits, such as the world's countries, is no leak.
        if len(others := np.setdiff1d(everyone, self.rows[_among(self.leaves, hits)])):
            draws += self._invent(others, self.k // 2, 2 * INVENTED)
        longest = hits.take(pc.array_sort_indices(pc.utf8_length(hits), order="descending")[:EXAMINED])
        return _count_unexplained(longest, pc.unique(pa.concat_arrays(draws)))

    def _is_numbered(self, hits: pa.StringArray) -> np.ndarray:
        """Which differ only in a short number from what k subjects have, as `Hex Nut 7` does."""
        patterns, own = (pc.replace_substring_regex(v, r"\d{1,3}\b", "0") for v in (self.leaves, hits))
        shared = _among(own, released(patterns, self.subjects, self.k, name=self.field.name))
        return shared & as_mask(pc.not_equal(own, hits)) & ~is_personal(hits)

    def _invent(self, rows: Ints, k: int, least: int = 1) -> Iterator[pa.StringArray]:
        """Columns as long as the target's, by a codec that saw only these rows."""
        values, size = self.values.take(rows), max(len(self.clone.values), least)
        codec = fit_codec(self.field, Evidence(values, self.frame.subjects[rows], k, self.frame.total))
        tokens = codec.encode(values)
        for turn in range(min(-(-INVENTED // size) + self.field.unique, MOST_DRAWS)):
            random = stream(turn, "chance", self.field.table, self.field.name)
            draw = Draw(random, np.arange(size), mix(random.integers(2**62, size=size)), self.clone.total)
            yield self._leaves(flat(codec.decode(tokens[random.integers(len(rows), size=size)], draw)))[0]


def _count_unexplained(hits: pa.StringArray, invented: pa.StringArray) -> int:
    """The values that stay hard to guess for one who knows how invented ones begin, end and are worded."""
    known = invented.to_pylist()
    starts, ends = sorted(known), sorted(text[::-1] for text in known)
    words = set(re.findall(_WORD, " ".join(known)))

    def shared(text: str, ordered: list[str]) -> int:
        at = bisect(ordered, text)
        neighbours = (zip(text, other, strict=False) for other in ordered[max(at - 1, 0) : at + 1])
        return max((len(list(takewhile(lambda two: two[0] == two[1], n))) for n in neighbours), default=0)

    count = 0
    for text in hits.filter(~_among(hits, invented)).to_pylist():
        blanked = re.sub(_WORD, lambda word: " " * len(word[0]) if word[0] in words else word[0], text)
        middle = blanked[shared(text, starts) : len(text) - shared(text[::-1], ends)]
        count += sum(map(str.isalnum, middle[:EXAMINED_LENGTH])) >= UNEXPLAINED
    return count


def check_kept_tables(pair: Pair) -> Check:
    """Kept tables hold real rows by design, but never the cells that scrubbing replaces."""
    kept = [name for name, plan in pair.plans.items() if plan.structure.role == Role.KEEP]
    summary = f"{counted(len(kept), 'table')} with real rows, searched for personal cells."
    check = Check("Kept tables", summary if kept else "No table keeps its real rows.")
    for table in kept:
        if pair.structure.tables[table].people:
            check.findings.append(Finding(table, "Looks like people, and is kept by the config.", False))
        for producer in pair.plans[table].producers:
            if not (isinstance(producer, Kept) and producer.scrubbed):
                continue
            source = pair.real[table].column(producer.column)
            replaced = pc.unique(source.filter(hash_text(source) != hash_text(producer.values)).drop_null())
            replaced = replaced.filter(~_among(replaced, producer.values))
            hits = replaced.filter(_among(replaced, pair.synthetic[table].column(producer.column)))
            if is_personal(hits).any() or beyond_chance(len(hits), len(replaced), 0.1):
                text = f"{producer.column} holds {counted(len(hits), 'cell')} that should have been replaced."
                check.findings.append(Finding(table, text))
    return check


def _among(values: pa.Array, others: pa.Array) -> np.ndarray:
    return positions(values, flat(others)) >= 0
