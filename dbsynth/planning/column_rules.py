"""Finds the rules on a table's own columns and compiles each into its column's producer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from dbsynth.arrays import count_distinct
from dbsynth.codecs.axes import find_axis
from dbsynth.codecs.bins import fit_bins
from dbsynth.codecs.interface import Field
from dbsynth.planning.draft import FOUND, Draft
from dbsynth.planning.eras import is_guessed
from dbsynth.planning.names import singular
from dbsynth.planning.producers import Constant, Derived, Modelled, Numbered, Offset, Tallied
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.table_plan import TablePlan
from dbsynth.privacy.release import released, subject_counts
from dbsynth.rules.aggregates import find_aggregates, find_balances, find_line_numbers
from dbsynth.rules.cells import Operand, next_sibling
from dbsynth.rules.copies import Copy, find_copies
from dbsynth.rules.declared import equations
from dbsynth.rules.dependencies import Fixed, find_fixed, find_presences
from dbsynth.rules.expected import expected_orderings
from dbsynth.rules.forests import find_places, find_steps, find_trails
from dbsynth.rules.formulas import find_formulas, solutions
from dbsynth.rules.interface import SUPPORT, Tally
from dbsynth.rules.keys import find_keys
from dbsynth.rules.orderings import Bounds, Ordering, find_orderings
from dbsynth.rules.subtypes import Subtypes, find_subtypes
from dbsynth.schema import Kind, Link, Schema, Unique, Use
from dbsynth.tokens import Ints

# An offset pays when it leaves this share of the column's own spread, or less.
OFFSET_SPREAD = 0.4
ON_GRID = 0.97
MOST_PER_COLUMN = 4  # orderings or NULL rules; a wide table of rising columns would otherwise have them all
NUMERIC = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)
_TYPE_NAME = re.compile("typ|kind|class|discrim|polymorph", re.I)
CIRCULAR = "its columns already follow other rules"


@dataclass
class ColumnRules:
    draft: Draft
    world: SourceWorld
    schema: Schema
    plans: Mapping[str, TablePlan]  # of the tables before this one
    operands: dict[str, Operand]
    k: int
    _released: dict[str | None, pa.StringArray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.name = self.draft.table.name
        self.cells, self.rows = self.world.cells(self.name), self.world.tables[self.name]
        self.links = self.world.structure.tables[self.name].links

    def free(self) -> list[Operand]:
        """The columns that no rule has taken over."""
        return [operand for name, operand in self.operands.items() if self.draft.modelled(name)]

    def varying(self) -> list[str]:
        return [
            o.column for o in self.free() if o.column and self.cells.size and np.ptp(self.cells.hashes(o))
        ]

    def inherited(self) -> list[Operand]:
        """The parents' columns that are settled by the time this table is drawn."""
        found = []
        for link in self.links:
            if link.use == Use.TREE:
                settled = self.free()
            elif link.use != Use.LATE and ((self.cells.parents(link.name) >= 0).any() or not self.cells.size):
                parent = self.plans[link.parent]
                final = {producer.column for producer in parent.final}
                settled = [operand for name, operand in parent.operands.items() if name not in final]
            else:
                continue
            found += [replace(operand, path=(link.name,)) for operand in settled]
        return found

    def keys(self, known: tuple[Unique, ...]) -> tuple[Unique, ...]:
        early = (Use.OWNER, Use.OTHER, Use.KEPT)
        links = [
            k.columns
            for k in self.links
            if k.use in early and not k.when and set(k.columns) <= set(self.operands)
        ]
        owned = self.links and self.links[0].use == Use.OWNER
        # An amount or an invented name differs between siblings by nature, which makes it no key.
        columns = [c for c in self.varying() if owned and self._is_label(c)]
        found = list(filter(self.draft.allows, find_keys(self.cells, links, columns, known)))
        for rule in found:
            self.draft.accept(rule)
        return tuple(rule.unique for rule in found)

    def _is_label(self, column: str) -> bool:
        producer, axis = self.draft.modelled(column), self.operands[column].axis
        return bool(producer and not producer.codec.invented and not (axis and axis.scale))

    def line_numbers(self, owner: Link) -> None:
        for rule in filter(self.draft.allows, find_line_numbers(self.cells, self.free(), owner.name)):
            assert rule.own.column
            self.draft.producers[rule.own.column] = Numbered(rule.own.column, rule)
            self.draft.accept(rule)

    def tallies(self) -> None:
        for link in self.links:
            if link.use == Use.OWNER:
                balances = find_balances(self.cells, self.free(), link.name)
                self._tally(rule for rule in balances if not rule.total or self._is_shared(rule.own))
            elif link.use == Use.TREE:
                texts = [o.column for o in self.free() if o.column and not o.axis]
                self._tally(find_places(self.cells, self.free(), link.name))
                self._tally(find_steps(self.cells, texts, link.name))
                self._tally(find_trails(self.cells, texts, list(self.operands), link.name))
        for link in self.world.structure.incoming(self.name):
            if (self.world.tables[link.child].parents[link.name] >= 0).any():
                self._tally(find_aggregates(self.cells, self.free(), link, self._amounts(link.child)))

    def _is_shared(self, operand: Operand) -> bool:
        """Whether k subjects have a value in the column."""
        return count_distinct(self.rows.frame.subjects[self.cells.ticks(operand)[1]]) >= self.k

    def subtypes(self) -> Subtypes | None:
        incoming = [link for link in self.world.structure.incoming(self.name) if link.use == Use.OWNER]
        links = [k for k in incoming if set(k.columns) == set(self.schema.tables[k.child].primary_key)]
        kept = {link.columns[0] for link in self.links if link.use == Use.KEPT and len(link.columns) == 1}
        tables = {_letters(name) for link in links for name in (link.child, self.name)}

        def public(column: str, label: str) -> bool:
            # A label may be part of a table's name, but must add nothing to it.
            spelled = singular(_letters(label))
            named = len(spelled) > 2 and any(spelled in singular(table) for table in tables)
            return column in kept or named or label in self._release(self.operands[column]).to_pylist()

        columns = [c for c in self.operands if _TYPE_NAME.search(c) and (c in kept or self.draft.modelled(c))]
        rule = (
            find_subtypes(self.cells, links, [c for c in columns if not self.draft.constrained(c)], public)
            if links
            else None
        )
        if not rule or not self.draft.allows(rule):
            return None
        self.draft.accept(rule)
        if isinstance(estimate := self.draft.producers.get(rule.column), Modelled | Derived):
            self.draft.producers[rule.column] = Tallied(rule, estimate)
        return rule

    def _amounts(self, child: str) -> list[Operand]:
        table, frame = self.schema.tables[child], self.world.tables[child].frame
        keys = {
            *table.primary_key,
            *(c for link in self.world.structure.tables[child].links for c in link.columns),
        }
        columns = [c for c in table.loaded if c.type.kind in NUMERIC and c.name not in keys]
        if child not in self.world.amounts:
            axes = [find_axis(Field(child, c.name, c.type), frame.column(c.name)) for c in columns]
            found = [Operand((), c.name, axis) for c, axis in zip(columns, axes, strict=True) if axis]
            self.world.amounts[child] = [o for o in found if o.axis and not o.axis.moment]
        return self.world.amounts[child]

    def _tally(self, rules: Iterable[Tally]) -> None:
        for rule in rules:
            producer = self.draft.modelled(rule.column)
            if producer and self.draft.allows(rule):
                if self.draft.constrained(rule.column) and not getattr(rule, "distinct", False):
                    self.draft.refuse(rule, "a declared constraint on the column outranks it")
                else:
                    self.draft.producers[rule.column] = Tallied(rule, producer)
                    self.draft.accept(rule)

    def copies(self, declared: Iterable[Copy], leader: Operand | None) -> None:
        for rule in declared:
            if producer := self.draft.modelled(rule.column):
                self.draft.producers[rule.column] = replace(producer, adjustments=(rule,))
        origins = [*self.inherited(), *self.operands.values(), *self._neighbour(leader)]
        for rule in find_copies(self.cells, self.varying(), origins):
            producer, column = self.draft.modelled(rule.column), self.draft.table.by_name[rule.column]
            if not producer or producer.adjustments or not self.draft.allows(rule):
                continue
            if self.draft.depend(rule.column, rule.operands):
                rule = replace(rule, length=column.type.length if column.type.kind == Kind.TEXT else None)
                always = column.nullable or self._never_null(rule.origin)
                if rule.nulls and always and not self.draft.constrained(rule.column):
                    self.draft.producers[rule.column] = Derived(rule)
                else:
                    self.draft.producers[rule.column] = replace(producer, adjustments=(rule,))
                self.draft.accept(
                    rule, FOUND if rule.share == 1 else f"holds in {rule.share:.0%} of the source rows"
                )

    def _never_null(self, operand: Operand) -> bool:
        link = next((link for link in self.links if (link.name,) == operand.path), None)
        if operand.path and (not link or link.optional or link.use == Use.TREE):
            return False
        return (
            not self.schema.tables[link.parent if link else self.name].by_name[operand.column or ""].nullable
        )

    def _neighbour(self, leader: Operand | None) -> list[Operand]:
        return [replace(leader, path=(next_sibling(self.name),))] if leader else []

    def formulas(self) -> None:
        own = [operand for operand in self.operands.values() if operand.axis]
        for rule in find_formulas(self.cells, own, [o for o in self.inherited() if not self._is_own(o)]):
            producer, nullable = (
                self.draft.modelled(rule.column),
                self.draft.table.by_name[rule.column].nullable,
            )
            safe = nullable or all(self._never_null(o) or self._always_drawn(o) for o in rule.operands)
            if producer and not _bound(producer) and safe and self.draft.allows(rule):  # noqa: SIM102
                if self.draft.depend(rule.column, rule.operands):
                    self.draft.producers[rule.column] = Derived(rule)
                    self.draft.accept(rule)

    def equations(self, fields: Mapping[str, Field]) -> None:
        """Derive a column of each equation that a CHECK declares, unless the rows already showed it."""
        for terms in equations(self.draft.table, self.schema.dialect):
            names = {name for _, columns in terms for name in columns}
            derived = [p.rule for p in self.draft.producers.values() if isinstance(p, Derived)]
            if not names <= fields.keys() or any(
                {r.column, *(o.column for o in r.operands)} == names for r in derived
            ):
                continue
            axes = {name: find_axis(fields[name], self.rows.frame.column(name)) for name in names}
            operands = {name: Operand((), name, axis) for name, axis in axes.items()}
            for rule in solutions(terms, operands) if all(axes.values()) else ():
                if self.draft.modelled(rule.column) and self.draft.depend(rule.column, rule.operands):
                    self.draft.producers[rule.column] = Derived(rule)
                    self.draft.accept(rule, "declared")
                    break

    def _is_own(self, operand: Operand) -> bool:
        return self.world.targets[operand.path[0]] == self.name

    def _always_drawn(self, operand: Operand) -> bool:
        return not operand.path and bool(self.cells.ticks(operand)[1].all())

    def _release(self, operand: Operand) -> pa.StringArray:
        if operand.column not in self._released:
            # The source's keys mean nothing in the target, unless they are a kept table's.
            renumbered = any(operand.column in link.columns and link.use != Use.KEPT for link in self.links)
            producer = self.draft.modelled(operand.column)
            values = self.cells.text(operand)
            if renumbered or (producer and producer.codec.invented):
                self._released[operand.column] = values[:0]
            else:
                subjects = self.rows.subjects_of(operand.column or "")
                self._released[operand.column] = released(values, subjects, self.k, name=operand.column or "")
        return self._released[operand.column]

    def _determinants(self, leader: Operand | None) -> list[Operand]:
        """The columns that may decide another, those with the fewest values first."""
        late = {column for link in self.links if link.use == Use.LATE for column in link.columns}
        own = [
            o
            for c, o in self.operands.items()
            if c not in late and not isinstance(self.draft.producers[c], Tallied | Constant)
        ]
        distinct = {o.column: count_distinct(self.cells.hashes(o)[:5000]) for o in own}
        return sorted(
            (o for o in own if distinct[o.column] > 1), key=lambda o: (o is not leader, distinct[o.column])
        )

    def fixed(self, leader: Operand | None) -> None:
        def unclaimed(column: str) -> bool:
            producer = self.draft.modelled(column)
            return bool(producer and not _bound(producer) and not self.draft.constrained(column))

        columns = list(filter(unclaimed, self.varying()))
        for rule in find_fixed(self.cells, columns, self._determinants(leader), self._release, unclaimed):
            producer = self.draft.modelled(rule.column)
            if producer and self.draft.allows(rule) and self.draft.depend(rule.column, rule.operands):
                self.draft.producers[rule.column] = replace(
                    producer, adjustments=(*producer.adjustments, rule)
                )

    def settle_fixed(self) -> None:
        """Where a mapping cannot list every value, a last pass makes the rows agree, if nothing minds."""
        for producer in list(self.draft.producers.values()):
            if not isinstance(producer, Modelled):
                continue
            for rule in (rule for rule in producer.adjustments if isinstance(rule, Fixed)):
                if rule.complete:
                    self.draft.accept(rule)
                elif producer.bounds or producer.presences or self.draft.is_read(rule.column):
                    self.draft.accept(rule, "holds in every source row; kept for the frequent values only")
                else:
                    self.draft.producers[rule.column] = Tallied(rule, producer)
                    self.draft.accept(rule)

    def orderings(self, declared: Iterable[Ordering], leader: Operand | None) -> None:
        own = [
            o for c, o in self.operands.items() if o.axis and not isinstance(self.draft.producers[c], Tallied)
        ]
        parents = [o for o in self.inherited() if o.axis]
        if self.cells.size < 2 * SUPPORT:
            owners = {
                link.name for link in self.links if self.plans.get(link.parent) and link.use != Use.KEPT
            }
            guesses = expected_orderings(own, [o for o in parents if o.path[0] in owners])
            used = (o for o in guesses if not self.cells.size or o.sides(self.cells)[2].any())
            found = ((o, "the names imply it") for o in used if not o.broken(self.cells))
        else:
            found = (
                (o, FOUND) for o in find_orderings(self.cells, own, [*parents, *self._neighbour(leader)])
            )
        for ordering, reason in chain(((o, "declared") for o in declared), found):
            known = {ordering.name, replace(ordering, strict=not ordering.strict).name} & set(
                self.draft.verdicts
            )
            if not known and (ordering.declared or self.draft.allows(ordering)):
                if self._is_unfounded(ordering):
                    self.draft.refuse(
                        ordering, "the parent's column is invented, with too few subjects to learn from"
                    )
                elif self._bind(ordering, ordering.high, ordering.low) or self._bind(
                    ordering, ordering.low, ordering.high
                ):
                    self.draft.accept(ordering, reason)
                elif any(
                    not o.path and self.draft.modelled(o.column) and o != leader
                    for o in (ordering.low, ordering.high)
                ):
                    self.draft.refuse(ordering, CIRCULAR)
        for producer in list(self.draft.producers.values()):
            if isinstance(producer, Modelled) and producer.bounds and not producer.adjustments:
                self.draft.producers[producer.column] = replace(producer, offset=self._offset(producer))

    def _is_unfounded(self, ordering: Ordering) -> bool:
        """Whether an invented column would bound a learned one. Only an earlier time can be made to fit."""
        own, other = sorted((ordering.low, ordering.high), key=lambda operand: len(operand.path))
        parent, producer = (
            other.path and self.plans.get(self.world.targets[other.path[0]]),
            self.draft.modelled(own.column),
        )
        if not (parent and producer and producer.codec.slots and is_guessed(parent, other.column)):
            return False
        return not (other is ordering.low and other.axis and other.axis.moment)

    def _bind(self, ordering: Ordering, own: Operand, other: Operand) -> bool:
        """Have `own` move to meet the ordering, if it is free to."""
        producer = None if own.path else self.draft.modelled(own.column)
        if not producer or not own.axis:
            return False
        if not ordering.declared and any(getattr(rule, "complete", False) for rule in producer.adjustments):
            return False
        bounds = producer.bounds or Bounds(own, (), producer.usual(own.axis), self._grid(producer, own))

        if len(bounds.orderings) >= MOST_PER_COLUMN * (4 if own.axis.moment else 1) and not ordering.declared:
            return False
        if not self.draft.depend(producer.column, [other]):
            return False
        bounds = replace(bounds, orderings=(*bounds.orderings, ordering))
        self.draft.producers[producer.column] = replace(producer, bounds=bounds)
        return True

    def _grid(self, producer: Modelled, own: Operand) -> Ints | None:
        bins = getattr(producer.codec, "bins", None)
        if not bins or not producer.codec.slots or not bins.exact.any():
            return None
        grid, (ticks, valid) = np.unique(bins.lows[bins.exact]), self.cells.ticks(own)
        return grid if np.isin(ticks[valid], grid).mean() >= ON_GRID else None

    def _offset(self, producer: Modelled) -> Offset | None:
        """The floor that the column follows most closely, if any is close enough."""
        assert producer.bounds and producer.bounds.own.axis
        own, subjects = producer.bounds.own, self.rows.frame.subjects
        bins = getattr(producer.codec, "bins", None)
        if not bins or not producer.codec.slots:
            return None
        ticks, valid = self.cells.ticks(own)
        values, codes, counts = np.unique(ticks, return_inverse=True, return_counts=True)
        shared = subject_counts(np.where(valid, codes, -1), subjects, len(values)) >= self.k
        exempt = values[shared & (counts > len(ticks) / 200) & (counts > 5 * np.median(counts))]
        best, narrowest = None, OFFSET_SPREAD
        for ordering in (o for o in producer.bounds.orderings if o.high.key == own.key):
            distances, known = Offset(ordering, bins, exempt).distances(self.cells)
            if known.sum() >= 3 * SUPPORT and count_distinct(subjects[known]) >= self.k:
                spread = _spread(distances[known]) / max(_spread(ticks[known]), 1)
                if spread < narrowest:
                    best, narrowest = (ordering, distances, known), spread
        if best is None:
            return None
        step = producer.bounds.own.axis.step
        return Offset(best[0], fit_bins(best[1], best[2], subjects, self.k, step), exempt)

    def presences(self, leader: Operand | None) -> None:
        columns = [c for c in self.varying() if (producer := self.draft.modelled(c)) and producer.codec.slots]
        late = [
            self.operands[c]
            for link in self.links
            if link.use == Use.LATE
            for c in link.columns
            if c in self.operands
        ]
        for rule in find_presences(self.cells, columns, [*self._determinants(leader), *late], self._release):
            producer = self.draft.modelled(rule.column)
            assert producer
            decided = any((known.wanted(self.cells) >= 0).all() for known in producer.presences)
            if decided or _bound(producer) or len(producer.presences) >= MOST_PER_COLUMN:
                continue
            if self.draft.allows(rule) and self.draft.depend(rule.column, rule.operands):
                self.draft.producers[rule.column] = replace(producer, presences=(*producer.presences, rule))
                self.draft.accept(rule)


def _bound(producer: Modelled) -> bool:
    """Whether a rule that always holds already decides the column."""
    return any(getattr(rule, "share", 1) == 1 for rule in producer.adjustments)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _spread(ticks: np.ndarray) -> float:
    low, high = np.quantile(ticks.astype(float), [0.1, 0.9])
    return float(high - low)
