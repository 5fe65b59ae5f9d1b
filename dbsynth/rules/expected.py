"""The order of times that their names imply, for tables with too few rows to show it."""

import re
from collections.abc import Iterator, Sequence

from dbsynth.rules.cells import Operand
from dbsynth.rules.orderings import Ordering

# Each group of words comes no earlier than the one before it.
_LIFE = (
    r"birth|born|dob",
    r"creat|join|regist|insert|added|placed|order|open|issu|submit|hire|sign_?up|first",
    r"start|begin|from|since|check_?in|sent|ship|publish|approv|paid",
    r"end|until|to$|due|expir|finish|complet|clos|deliver|return|check_?out|resolv|cancel|updat|modif|chang|last",
    r"delet|archiv|remov",
)
_CREATED = 1


def _stage(operand: Operand) -> int | None:
    if not operand.axis or not operand.axis.moment:
        return None
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", operand.column or "").lower()
    return next(
        (at for at, words in reversed(list(enumerate(_LIFE))) if re.search(rf"(^|[_ ])({words})", name)), None
    )


def expected_orderings(own: Sequence[Operand], inherited: Sequence[Operand]) -> Iterator[Ordering]:
    stages = [(operand, _stage(operand)) for operand in own if operand.axis and operand.axis.moment]
    for high, stage in stages:
        if stage != 0:
            yield from (Ordering(low, high) for low in inherited if _stage(low) == _CREATED)
        if stage is not None:
            yield from (
                Ordering(low, high) for low, before in stages if before is not None and before < stage
            )
