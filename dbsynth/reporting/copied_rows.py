"""Source rows that are in the target, whole or with only their personal cells masked."""

from collections.abc import Sequence

import numpy as np

from dbsynth.arrays import Hashes, hash_rows, hash_text, mix, stream
from dbsynth.display import counted
from dbsynth.planning.producers import Modelled, modelled
from dbsynth.privacy.release import subject_counts
from dbsynth.reporting.chance import beyond_chance
from dbsynth.reporting.findings import Check, Finding
from dbsynth.reporting.pair import Pair
from dbsynth.schema import Role

# A table is a plain copy when this share of its rows are the source's, keys and all.
NEARLY_ALL = 0.98
# A well-learned pattern rebuilds some rows, such as a pegged currency's rate on each day. It is a leak from
# this share of the rows that chance leaves, and a warning below it.
LEAKING = 0.5


def check_copied_rows(pair: Pair) -> Check:
    findings, compared = [], 0
    for name, plan in pair.plans.items():
        size = len(pair.synthetic[name].values)
        if plan.structure.role != Role.SYNTHESISE or not size or not len(pair.real[name].values):
            continue
        # Rows that follow from their own number alone are the same in any clone.
        if not any(modelled(p) or any(operand.path for operand in p.operands) for p in plan.producers):
            continue
        compared += size
        free = [p for p in plan.producers if isinstance(p, Modelled) and not p.adjustments]
        learned = [p.column for p in free if not p.codec.invented]
        copies, chance = _matches(pair, name, list(pair.fields[name]))
        if copies < NEARLY_ALL * size or not beyond_chance(copies, size, chance):
            copies, chance = _matches(pair, name, learned) if len(learned) > 1 else (0, 1.0)
        if beyond_chance(copies, size, chance):
            most = copies / size > chance + LEAKING * (1 - chance)
            text = f"{copies:,} of {counted(size, 'row')} repeat a source row."
            findings.append(Finding(name, f"{text} Chance explains {chance * size:,.0f}.", most))
    return Check("Copied rows", f"{counted(compared, 'row')} compared with the source's.", findings)


def _matches(pair: Pair, table: str, columns: Sequence[str]) -> tuple[int, float]:
    """The target's rows that equal a source row on these columns, and the share that chance explains."""
    real, synthetic = ([_hashes(pair, table, c, side) for c in columns] for side in (False, True))
    known, codes, rows = np.unique(hash_rows(real), return_inverse=True, return_counts=True)
    # Chance is the higher of two rates: a real row equals another subject's, or a row of shuffled cells does.
    twins = rows[subject_counts(codes, pair.real[table].subjects, len(known)) > 1].sum() / len(codes)
    random = stream(0, "copies", table)
    shuffled = np.isin(hash_rows([random.permutation(column) for column in synthetic]), known).mean()
    return int(np.isin(hash_rows(synthetic), known).sum()), float(max(twins, shuffled))


def _hashes(pair: Pair, table: str, column: str, synthetic: bool) -> Hashes:
    values = (pair.synthetic if synthetic else pair.real)[table].column(column)
    if not (axis := pair.plans[table].operands[column].axis):
        return hash_text(values)
    # By value, since another engine writes 12.50 as 12.5.
    ticks, valid = axis.ticks(values)
    return np.where(valid, mix(ticks), hash_text(values))
