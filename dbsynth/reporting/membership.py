"""The membership attack: can synthetic rows show who was in the source?

A model is fitted to half of the subjects, with the clone's settings. Each subject of either half is then
scored by how near their rows lie to its synthetic ones. An AUC of 0.5 is a coin toss, and 1 is a copy.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy.stats import rankdata
from sklearn.metrics import pairwise_distances_argmin_min, roc_auc_score

from dbsynth.arrays import follow, stream
from dbsynth.config import Config
from dbsynth.display import counted
from dbsynth.errors import ConstraintError
from dbsynth.planning.frames import Frame
from dbsynth.planning.plan import RULE_KINDS
from dbsynth.progress import Progress
from dbsynth.reporting.features import Coding, Matrix
from dbsynth.reporting.findings import Check, Finding, TableReport
from dbsynth.reporting.pair import Pair
from dbsynth.schema import Role, Schema, Structure, Use
from dbsynth.synthesis.fit import learn
from dbsynth.synthesis.sample import generate_in_memory
from dbsynth.tokens import Mask
from dbsynth.workers import Workers

NAME = "Membership attack"
# With fewer subjects in a half, an AUC says nothing.
FEWEST_SUBJECTS = 15
# Rows of a table in each half, and rows probed of those. Fewer subjects only make the attack easier.
HALF_ROWS, PROBES = 30_000, 3000
MOST_CELLS = 30_000_000
# How far above 0.5 an AUC may be, after this many standard errors, before a warning and before a fault.
WARNING_EDGE, FAULT_EDGE, ERRORS = 0.02, 0.1, 3


def check_membership(pair: Pair, codings: Mapping[str, Coding], tables: Mapping[str, TableReport]) -> Check:
    subjects = _subject_tables(pair, codings)
    if not subjects:
        return Check(NAME, "Too few subjects with measurable columns to attack.", ran=False)
    halves = [_half(pair, subjects, side) for side in (0, 1)]
    attacked = [name for name in tables if tables[name].subject in subjects and codings[name].columns]
    try:
        synthetic = _clone_of(pair, attacked, halves[0])
    except ConstraintError:
        return Check(NAME, "Half of the subjects alone cannot meet the schema's constraints.", ran=False)
    findings, aucs = [], []
    for name in attacked:
        sides = [halves[0][name] & ~halves[1][name], halves[1][name] & ~halves[0][name]]
        if not (result := _attack(pair.real[name], sides, synthetic[name], codings[name])):
            continue
        auc, error = result
        tables[name].attack_auc = round(auc, 3)
        aucs.append((auc, error))
        if (edge := auc - 0.5 - ERRORS * error) > WARNING_EDGE:
            findings.append(Finding(name, f"Members can be told apart, at AUC {auc:.2f}.", edge > FAULT_EDGE))
    if not aucs:
        return Check(NAME, "Too few subjects with measurable columns to attack.", ran=False)
    overall = np.average([auc for auc, _ in aucs], weights=[error**-2 for _, error in aucs])
    summary = f"AUC {overall:.2f} over {counted(len(aucs), 'table')}, where 0.50 is a coin toss."
    return Check(NAME, summary, findings)


def _subject_tables(pair: Pair, codings: Mapping[str, Coding]) -> list[str]:
    """People first, then the most populous. No two share a descendant, which halving both would quarter."""
    tables = pair.structure.tables
    candidates = {t.subject for t in tables.values() if t.role == Role.SYNTHESISE and codings[t.name].columns}
    chosen, taken = [], set[str]()
    for name in sorted(candidates, key=lambda name: (not tables[name].people, -pair.real[name].total, name)):
        below = {name}
        for table in tables.values():
            if any(link.parent in below and link.use in (Use.OWNER, Use.OTHER) for link in table.links):
                below.add(table.name)
        if len(np.unique(pair.real[name].subjects)) >= 2 * FEWEST_SUBJECTS and not below & taken:
            chosen.append(name)
            taken |= below
    return chosen


def _half(pair: Pair, subjects: list[str], side: int) -> dict[str, Mask]:
    """The rows of each table that are left when only one half of the subjects is."""
    left: dict[str, Mask] = {}
    for name, table in pair.structure.tables.items():
        frame = pair.real[name]
        left[name] = np.ones(len(frame.values), bool)
        if name in subjects:
            rows = max(
                len(pair.real[t.name].values) for t in pair.structure.tables.values() if t.subject == name
            )
            count = int(frame.subjects.max()) + 1
            size = min(count // 2, max(count * HALF_ROWS // rows, 2 * FEWEST_SUBJECTS))
            left[name] = stream(0, "halves", name).permutation(count)[frame.subjects] // size == side
        for link in table.links:
            if link.use in (Use.OWNER, Use.OTHER):
                left[name] &= np.append(left[link.parent], True)[frame.parents[link.name]]
    return left


def _clone_of(pair: Pair, attacked: list[str], left: Mapping[str, Mask]) -> dict[str, pa.Table]:
    needed = list(attacked)
    for name in needed:  # grows as parents come along
        needed += {link.parent for link in pair.structure.tables[name].links}.difference(needed)
    structure = Structure({name: table for name, table in pair.structure.tables.items() if name in needed})
    schema = Schema(pair.schema.dialect, {name: pair.schema.tables[name] for name in structure.tables})
    frames = {}
    for name in structure.tables:
        size, frame = int(left[name].sum()), pair.real[name]
        frames[name] = Frame(
            frame.values.filter(left[name]).combine_chunks(), size, size, frame.subjects[left[name]]
        )
    for link in (link for table in structure.tables.values() for link in table.links):
        child, parent = frames[link.child], frames[link.parent]
        places = np.where(left[link.parent], np.cumsum(left[link.parent]) - 1, -1)
        rows = follow(places, pair.real[link.child].parents[link.name][left[link.child]])
        child.parents[link.name], child.orphans[link.name] = rows, 0
        parent.children[link.name] = np.bincount(rows[rows >= 0], minlength=parent.total)
        parent.whole[link.name] = np.ones(parent.total, bool)
    config = _for_a_half(pair.config)
    return generate_in_memory(learn(schema, structure, frames, config, Workers(), Progress()), config)


def _for_a_half(config: Config) -> Config:
    """Without sizes, and without switches for rules that a half may not show."""

    def by_kind(switches: Mapping[str, bool]) -> dict[str, bool]:
        return {name: on for name, on in switches.items() if name in RULE_KINDS}

    tables = {
        name: table.model_copy(update={"rows": None, "rules": by_kind(table.rules)})
        for name, table in config.tables.items()
    }
    changes = {"scale": 1.0, "rows": None, "seed": 0, "rules": by_kind(config.rules), "tables": tables}
    return config.model_copy(update=changes)


def _attack(
    frame: Frame, sides: list[Mask], synthetic: pa.Table, coding: Coding
) -> tuple[float, float] | None:
    """The AUC of telling members from the others, and its standard error under no effect."""
    random = stream(0, "probes")
    probes = [random.permutation(np.flatnonzero(side))[:PROBES] for side in sides]
    if not len(synthetic) or min(len(np.unique(frame.subjects[rows])) for rows in probes) < FEWEST_SUBJECTS:
        return None
    real = coding.apply(frame.values.take(np.concatenate(probes)))
    room = MOST_CELLS // sum(count or 1 for count in real.labels)
    both = Matrix.stacked([real, coding.apply(synthetic.take(random.permutation(len(synthetic))[:room]))])
    ranks = rankdata(np.nan_to_num(both.values, nan=-np.inf), axis=0) / len(both)
    points = replace(both, values=np.where(np.array(both.labels) > 0, both.values, ranks)).one_hot()
    distances = pairwise_distances_argmin_min(points[: len(real)], points[len(real) :])[1].round(4)
    means = []
    for rows, part in zip(probes, np.split(distances, [len(probes[0])]), strict=True):
        subjects = np.unique(frame.subjects[rows], return_inverse=True)[1]
        means.append(np.bincount(subjects, part) / np.bincount(subjects))
    inside, outside = map(len, means)
    auc = roc_auc_score(np.arange(inside + outside) < inside, -np.concatenate(means).round(6))
    return float(auc), ((inside + outside + 1) / (12 * inside * outside)) ** 0.5
