"""The order of times that their names imply, for tables with too few rows to show it."""

import re
from collections.abc import Iterator, Sequence

from dbsynth.rules.cells import Operand
from dbsynth.rules.orderings import DAY, Ordering

# Each group of words comes no earlier than the one before it.
_LIFE = (
    r"birth|born|dob",
    r"creat|join|regist|insert|added|placed|order|open|issu|submit|hire|sign_?up|first",
    r"start|begin|from|since|check_?in|sent|ship|publish|approv|paid",
    r"end|until|to(_|$)|required|expected|receiv|due|expir|finish|complet|clos|deliver|return|check_?out|resolv|cancel",
    r"updat|modif|chang|last",
    r"delet|archiv|remov",
)
_CREATED, _ENDED = 1, 3
# Steps that follow the one before within weeks, as shipping follows an order.
_SOON = re.compile(
    r"sent|ship|approv|paid|due|required|expected|receiv|finish|complet|deliver|return|check_?out|resolv"
)
_GAP = 30 * DAY


def _stage(operand: Operand) -> int | None:
    if not operand.axis or not operand.axis.moment:
        return None
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", operand.column or "").lower()
    # `invoice_date` is when the row came to be, unless another of its words says otherwise.
    return next(
        (at for at, words in reversed(list(enumerate(_LIFE))) if re.search(rf"(^|[_ ])({words})", name)),
        _CREATED if name.endswith("date") else None,
    )


def expected_orderings(own: Sequence[Operand], inherited: Sequence[Operand]) -> Iterator[Ordering]:
    stages = [(operand, _stage(operand)) for operand in own if operand.axis and operand.axis.moment]
    for high, stage in stages:
        if stage != 0:
            yield from (Ordering(low, high) for low in inherited if _stage(low) == _CREATED)
        if stage is not None:
            gap = _GAP if _SOON.search((high.column or "").lower()) else 0
            # A row is not touched at each of its deadlines, which may lie ahead.
            earlier = (low for low, before in stages if before is not None and before < stage)
            yield from (
                Ordering(low, high, gap=gap if _stage(low) else 0) for low in earlier if _stage(low) != _ENDED
            )
