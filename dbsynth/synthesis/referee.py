"""Finds the rows of a batch that break a declared constraint: plain keys here, the rest by the engine."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from dbsynth.arrays import Hashes, hash_rows, present
from dbsynth.planning.producers import Numbered, Serial
from dbsynth.planning.table_plan import TablePlan
from dbsynth.schema import Kind, Table, Unique, Use
from dbsynth.synthesis.matching import repeats
from dbsynth.tokens import Ints, Mask


class Judge(Protocol):
    """The part of a target's `Build` that gives the engine's verdict."""

    def violations(self, table: Table, rows: pa.Table) -> dict[int, str]: ...

    def forget(self) -> None: ...


@dataclass(frozen=True)
class Fault:
    """A constraint that some rows break."""

    name: str
    columns: tuple[str, ...] = ()
    between_rows: bool = False


class _Seen:
    """A growing set of hashes, in sorted runs that merge as they double."""

    def __init__(self) -> None:
        self.runs: list[Hashes] = []

    def holds(self, keys: Hashes) -> Mask:
        found = np.zeros(len(keys), bool)
        for run in self.runs:
            found |= run[np.searchsorted(run, keys).clip(max=len(run) - 1)] == keys
        return found

    def add(self, keys: Hashes) -> None:
        if len(keys):
            while self.runs and len(self.runs[-1]) <= len(keys):
                keys = np.concatenate([self.runs.pop(), keys])
            self.runs.append(np.sort(keys))


class Referee:
    """Takes rows in order, so that of two that collide the later is refused."""

    def __init__(self, plan: TablePlan, table: Table, judge: Judge | None) -> None:
        self._table, self._found_keys = table, plan.found_keys
        self._columns = [column.name for column in table.loaded]
        self._required = [column.name for column in table.loaded if not column.nullable]
        owner = plan.structure.link_for(Use.OWNER)
        self._family = set(owner.columns) if owner and not plan.structure.link_for(Use.TREE) else None
        uniques = [
            u
            for u in (*table.uniques, *plan.implied, *plan.found_keys)
            if u.overlaps or not self._holds(plan, u)
        ]
        literal = [u for u in uniques if not (u.where or u.expressions or u.overlaps)]
        self._seen = {unique: _Seen() for unique in literal if set(unique.columns) <= set(self._columns)}
        self._faults = {
            check.name: Fault(check.name, table.with_inputs(check.columns)) for check in table.checks
        }
        self._faults |= {
            unique.name: Fault(unique.name, table.with_inputs(unique.columns), True) for unique in uniques
        }
        subtle = any(column.computed or column.type.kind == Kind.UNKNOWN for column in table.columns)
        self._judge = judge if subtle or table.checks or not all(unique.plain for unique in uniques) else None

    def _holds(self, plan: TablePlan, unique: Unique) -> bool:
        """Whether the key is met by construction."""
        kinds = {type(producer) for producer in plan.producers if producer.column in unique.columns}
        within = self._family is not None and self._family <= set(unique.columns)
        numbered = Numbered in kinds and within and not plan.structure.links[0].optional
        return not unique.expressions and (Serial in kinds or numbered)

    def next_families(self) -> None:
        """Forget the keys that no other family can repeat."""
        for unique, seen in self._seen.items():
            if self._family is not None and self._family <= set(unique.columns) and not unique.nulls_equal:
                seen.runs.clear()

    def faults(self, values: pa.Table, excused: Mask, ruled: bool) -> dict[Fault, Ints]:
        """The refused rows, by cause. `excused` rows are passed over. Others that pass are remembered."""
        passing, found, keys = ~excused, {}, {}
        for name in (name for name in self._required if values[name].null_count):
            rows = np.flatnonzero(passing & ~present(values[name]))
            found[Fault(name, (name,))], passing[rows] = rows, False
        for unique, seen in self._seen.items():
            columns = values.select(unique.columns).columns
            counted = np.all([present(column) for column in columns], axis=0) | unique.nulls_equal
            keys[unique] = hash_rows(columns), counted
            rows = np.flatnonzero(counted & passing & (ruled or unique not in self._found_keys))
            rows = rows[repeats(keys[unique][0][rows]) | seen.holds(keys[unique][0][rows])]
            found[self._faults[unique.name]], passing[rows] = rows, False
        if self._judge and passing.any():
            rows, verdicts = np.flatnonzero(passing), defaultdict(list)
            judged = values.select(self._columns)
            for at, name in self._judge.violations(
                self._table, judged if passing.all() else judged.take(rows)
            ).items():
                verdicts[self._faults.get(name) or Fault(name, (name,) * (name in self._columns))].append(
                    rows[at]
                )
            for fault, refused in verdicts.items():
                found[fault], passing[refused] = (
                    np.sort(np.append(found.get(fault, rows[:0]), refused)),
                    False,
                )
        for unique, (hashes, counted) in keys.items():
            self._seen[unique].add(hashes[counted & passing])
        return {fault: rows for fault, rows in found.items() if len(rows)}
