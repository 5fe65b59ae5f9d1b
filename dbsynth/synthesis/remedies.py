"""What a row tries when drawing it again has not been enough to meet a constraint."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import take
from dbsynth.planning.producers import modelled
from dbsynth.planning.table_plan import TablePlan
from dbsynth.synthesis.referee import Fault
from dbsynth.tokens import Mask

MEDDLE = 4  # the refusals after which a row meddles with the columns of a CHECK


def remedies(
    plan: TablePlan,
    fault: Fault,
    size: int,
    passed: pa.Table | None,
    attempt: int,
    rng: np.random.Generator,
) -> dict[str, tuple[pa.StringArray, Mask]]:
    """Values to force on some of the refused rows' cells."""
    columns = [p.column for p in plan.producers if modelled(p) and p.column in fault.columns]
    if fault.between_rows or attempt < MEDDLE:
        return {}
    forced = {}
    # A row that passed shows one combination that does.
    donors = np.full(size, -1)
    if passed is not None and len(passed):
        donors = np.where(rng.random(size) < 0.5, rng.integers(len(passed), size=size), -1)
    for column in columns:
        options = _options(plan, column)
        values = (
            pa.array(options, pa.string()).take(rng.integers(len(options), size=size)) if options else None
        )
        where = rng.random(size) < 0.4 * bool(options)
        if passed is not None and (donors >= 0).any():
            lent = take(passed[column], donors)
            values = lent if values is None else pc.if_else(donors >= 0, lent, values)
        if values is not None:
            forced[column] = values, where | (donors >= 0)
    return forced


def _options(plan: TablePlan, column: str) -> list[str | None]:
    """The values that conditions tend to ask for: those the schema spells out, zero, and NULL."""
    limits, axis = plan.limits[column], plan.operands[column].axis
    options: list[str | None] = [*limits.literals]
    if axis and not axis.moment:
        options += axis.text(np.clip([0, 10**axis.scale], *axis.bounds)).to_pylist()
    return options + [None] * max(len(options), 1) * plan.table.by_name[column].nullable
