"""Generates one table into the spool: links, then rows, redrawn until they meet the constraints."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import as_mask, flat, mix, stream, take
from dbsynth.codecs import fit_codec
from dbsynth.codecs.interface import Draw, Evidence, Field
from dbsynth.planning.producers import RULES_YIELD, modelled
from dbsynth.rules.cells import Operand, next_sibling
from dbsynth.schema import Kind, Link, Use
from dbsynth.synthesis.context import gather
from dbsynth.synthesis.links import BATCH_ROWS, Linker
from dbsynth.synthesis.model import TableModel
from dbsynth.synthesis.referee import Fault, Judge, Referee
from dbsynth.synthesis.remedies import MEDDLE, remedies
from dbsynth.synthesis.rows import Batch, Drawn, draw_rows
from dbsynth.synthesis.run import UNLIMITED, Run
from dbsynth.synthesis.steering import Kin
from dbsynth.tokens import Ints, Mask, Tokens

# A nearly full key space can take a hundred tries a row. Redrawing ends sooner once it stops gaining.
MOST_ATTEMPTS, PATIENCE = 200, 55
# Refusals after which a row stops minding a rule that it cannot meet, and tries other parents.
DOUBTS, RELINK = 3, 4
# A key of several columns has many plausible ways out. Its values stray only after this many tries at them,
# which is when a key that no one declared gives way instead.
PLAUSIBLE = 12
LOOSEN = 6  # refusals after which the columns at fault are drawn without regard to their context
# A composite key stays on the source's values until so many rounds have each placed under this share of
# the refused rows, or attempts are running out.
MOST_STALLS, STALLED, LAST_CALL = 20, 0.02, 140
AFRESH = 5  # every so many attempts, a row keeps none of its values
KIN_ROWS = 4 * BATCH_ROWS  # in a longer table, a batch holds too few of another parent's children to steer
_DOUBT = Fault("a discovered rule")


class TableSampler:
    def __init__(self, run: Run, model: TableModel, size: int, first_key: int, judge: Judge | None) -> None:
        self.run, self.model, self.plan, self.name = run, model, model.plan, model.plan.name
        owner = self.plan.structure.link_for(Use.OWNER)
        self.linker = Linker(run, model, size, run.most_children(owner) if owner else UNLIMITED)
        self.referee = Referee(
            self.plan,
            run.target.tables.get(self.name) or self.plan.table,
            judge if self.name in run.target.tables else None,
        )
        self.first_key, self._draws = first_key, model.draws(self.linker.size)
        self.lost: Counter[Fault] = Counter()
        self._passed: pa.Table | None = None
        self._next = next_sibling(self.name)
        self._inputs = {
            o.key: o for p in self.plan.producers for o in p.operands if o.path and o.path[0] != self._next
        }
        self._linked = {column for link in self.plan.structure.links for column in link.columns}
        # A found key of links alone bends no value by holding out, so it gets more tries.
        only_links = all(self._linked.issuperset(key.columns) for key in self.plan.found_keys)
        self._keys_yield = RULES_YIELD if only_links else PLAUSIBLE
        self._checked = {column for check in self.plan.table.checks for column in check.columns}

    def generate(self, advance: Callable[[int], None]) -> None:
        linker, is_parent = self.linker, bool(self.run.structure.incoming(self.name))
        for level in linker.levels():
            batches = (self._batch(np.arange(rows.start, rows.stop)) for rows in linker.batches(*level))
            for drawn in self.run.workers.map(draw_rows, self.model, batches):
                if not linker.families.positions[drawn.rows[0]]:
                    self.referee.next_families()
                drawn = self._settle(drawn)
                linker.rows.append(drawn.values, drawn.tokens if is_parent else None)
                advance(len(drawn.rows))
        if linker.size > BATCH_ROWS:
            pa.default_memory_pool().release_unused()

    def _batch(self, rows: Ints, attempt: int = 0) -> Batch:
        families = self.linker.families[rows]
        return Batch(
            rows,
            families.positions.astype(np.int64),
            families.follows,
            gather(self.run, self.name, rows, families, self.model.features),
            self.linker.tokens[rows],
            self._aims(rows),
            {key: self._input(rows, operand, attempt) for key, operand in self._inputs.items()},
            self.linker.size,
            self.first_key,
            (self.run.seed, self.name, int(rows[0])),
            self._kin(rows) if not attempt and self._draws > 1 and self.linker.size <= KIN_ROWS else {},
            {path: later[rows] for path, later in self.linker.later.items()},
            forced=self._pinned(rows),
        )

    def _aims(self, rows: Ints) -> Tokens:
        owner, slots = self.linker.owner, [measure.summary for measure in self.model.steering.measures]
        if not owner or self.linker.tree or not slots or self._draws == 1:
            return np.zeros((len(rows), len(slots)), np.int16)
        return self.run.tables[owner.parent].tokens(self.linker.rows.parents[owner.name][rows])[:, slots]

    def _kin(self, rows: Ints) -> dict[str, Kin]:
        found = {}
        for link, measures in self.model.steering.others.items():
            every = self.linker.rows.parents[link]
            parents, places, counts = np.unique(every[rows], return_inverse=True, return_counts=True)
            tokens = self.run.tables[self.run.targets[link]].tokens(parents)
            aims = tokens[:, [measure.summary for measure in measures]]
            found[link] = Kin(places, aims, counts / np.bincount(every + 1)[parents + 1])
        return found

    def _pinned(self, rows: Ints) -> dict[str, tuple[pa.StringArray, Mask]]:
        pins = self.model.pins
        if not pins or rows.min() >= pins.size:
            return {}
        which = np.where(rows < pins.size, rows, -1)
        return {column: (take(values, which), which >= 0) for column, values in pins.values.items()}

    def _input(self, rows: Ints, operand: Operand, attempt: int) -> pa.StringArray:
        if operand.path[0] not in self.plan.late_links:
            return self.run.text(self.name, rows, operand)
        # The parent does not exist yet. A stand-in of the key's type lets the engine judge the row.
        assert operand.column
        column = self.run.schema.tables[self.run.targets[operand.path[0]]].by_name[operand.column]
        rng = stream(self.run.seed, operand.path[0], "stand-in", int(rows[0]), attempt)
        if column.type.kind == Kind.INTEGER:
            numbers = rows + self.linker.size * (1 + sorted(self.plan.late_links).index(operand.path[0]))
            # A CHECK may want it below another column, or above.
            numbers = (2 ** rng.uniform(0, 30, len(rows))).astype(np.int64) - 1 if attempt else numbers + 1
            keys = pa.array(numbers % min(int(column.type.maximum or 2**31), 2**31)).cast(pa.string())
        else:
            nothing = Evidence(pa.array([], pa.string()), rows[:0], 1, 0)
            codec = fit_codec(
                Field(self.name, column.name, column.type, nullable=False, unique=True), nothing
            )
            draw = Draw(rng, rows, mix(rng.integers(2**62, size=len(rows))), self.linker.size, attempt)
            keys = codec.decode(np.zeros((len(rows), 0), np.int16), draw)
        return take(
            keys, np.where(self.linker.rows.parents[operand.path[0]][rows] < 0, -1, np.arange(len(rows)))
        )

    def _faults(self, drawn: Drawn, attempt: int) -> dict[Fault, Ints]:
        found: dict[Fault, Ints] = {}
        excused = np.zeros(len(drawn.rows), bool)
        marked = [
            (Fault(link.name, link.columns), rows) for link, rows in self.linker.unlinked(drawn.rows, attempt)
        ]
        if (tree := self.linker.tree) and not tree.optional:
            marked.append(
                (Fault(tree.name, (*tree.columns, *tree.parent_columns)), self._bad_roots(tree, drawn))
            )
        for fault, rows in [*marked, (_DOUBT, drawn.doubtful & (attempt < DOUBTS))]:
            if (rows := rows & ~excused).any():
                found[fault] = np.union1d(found.get(fault, []), np.flatnonzero(rows)).astype(np.int64)
                excused |= rows
        return found | self.referee.faults(drawn.values, excused, attempt < self._keys_yield)

    def _bad_roots(self, tree: Link, drawn: Drawn) -> Mask:
        """Under NOT NULL a root is its own parent, which takes a key that is filled and that it repeats."""
        own = np.ones(len(drawn.rows), bool)
        for column, key in zip(tree.columns, tree.parent_columns, strict=True):
            own &= as_mask(pc.equal(flat(drawn.values[column]), flat(drawn.values[key])))
        return ~own & (self.linker.rows.parents[tree.name][drawn.rows] < 0)

    def _settle(self, drawn: Drawn) -> Drawn:
        settled, last_gain, stalls = [], 0, 0
        for attempt in range(MOST_ATTEMPTS + 1):
            faults = self._faults(drawn, attempt)
            if not faults:
                break
            if attempt == MOST_ATTEMPTS or attempt - last_gain > PATIENCE:
                for fault, refused in faults.items():
                    self.lost[fault] += len(refused)
                    self.linker.rows.drop(drawn.rows[refused])
                break
            passed = np.setdiff1d(np.arange(len(drawn.rows)), np.concatenate(list(faults.values())))
            if len(passed):
                settled.append(drawn.take(passed))
                last_gain = attempt
                self._passed = max(filter(None, [self._passed, settled[-1].values]), key=len)
            stalls += len(passed) < STALLED * len(drawn.rows)
            strain = max(1, 2 * (stalls - MOST_STALLS), attempt - LAST_CALL)
            drawn = Drawn.join(
                [self._redraw(drawn.take(rows), fault, attempt + 1, strain) for fault, rows in faults.items()]
            )
        if not attempt:
            return drawn
        drawn = Drawn.join([*settled, drawn])
        return drawn.take(np.argsort(drawn.rows))

    def _redraw(self, refused: Drawn, fault: Fault, attempt: int, strain: int) -> Drawn:
        rows, blamed = refused.rows, set(fault.columns)
        for producer in reversed(self.plan.producers):
            if producer.column in blamed:
                blamed |= {
                    operand.column for operand in producer.operands if operand.column and not operand.path
                }
        if attempt >= RELINK and attempt % 2:
            self.linker.relink(rows, self._linked, attempt)
        elif blamed <= self._linked or attempt >= RELINK:
            self.linker.relink(rows, blamed, attempt)
        seed = (self.run.seed, self.name, int(rows[0]), attempt)
        forced = remedies(self.plan, fault, len(rows), self._passed, attempt, stream(*seed, "remedies"))
        batch = self._batch(rows, attempt)
        if series := self.plan.series:
            batch.given[(self._next,), series.own.column] = refused.following
            # The series was laid out for the whole family, so one row leaves its place only if it must.
            if series.columns[0] not in blamed and attempt < PLAUSIBLE:
                forced[series.columns[0]] = flat(refused.values[series.columns[0]]), np.ones(len(rows), bool)
        drawn = {producer.column for producer in self.plan.producers if modelled(producer)}
        at_fault = blamed & drawn if blamed else set(self.plan.operands)
        if blamed and attempt >= MEDDLE and attempt % AFRESH:
            # What it took to meet the other CHECKs stays, or a row would have to meet all by one luck.
            for column in drawn.intersection(self._checked) - blamed - forced.keys():
                forced[column] = flat(refused.values[column]), np.ones(len(rows), bool)
        # NULL meets any unique key, so a crowded column would otherwise empty itself.
        crowded = at_fault if fault.between_rows and attempt < RULES_YIELD else ()
        alone = np.zeros(len(rows), bool)
        batch = replace(
            batch,
            follows=alone,
            seed=seed,
            attempt=strain if fault.between_rows and len(fault.columns) > 1 else attempt,
            # Other parents may give the row other values, which would still go with them.
            loose=attempt >= (PLAUSIBLE if fault.between_rows and self.model.choices else LOOSEN),
            blamed=frozenset(at_fault),
            forced=forced | batch.forced,
            fallback={column: flat(refused.values[column]) for column in crowded},
        )
        return draw_rows(self.model, batch)
