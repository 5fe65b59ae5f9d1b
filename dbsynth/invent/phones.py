"""Phone numbers that ring nobody."""

import re
from collections.abc import Sequence

import pyarrow as pa

from dbsynth.invent.request import Request, Shape
from dbsynth.invent.templates import DIGITS, compiled, run_of

# The North American plan sets 555-0100 to 555-0199 aside for fiction, and assigns no area code with 9 in
# the middle. Each range here is larger than the one before.
_AREA, _NO_AREA = ("234567", "012345678", "023456789"), (DIGITS[2:], "9", DIGITS)
_FICTION = (*_AREA, *"55501", DIGITS, DIGITS)
_UNASSIGNED_555 = (*_NO_AREA, *"555", *run_of(DIGITS, 4))
_UNASSIGNED = (*_NO_AREA, DIGITS[2:], *run_of(DIGITS, 6))
# The most rows for which the first two ranges leave room to spare.
_FICTION_ROWS, _UNASSIGNED_555_ROWS = 20_000, 200_000
# A source with 555 numbers of its own would meet more of the invented ones than one in 4,000 beyond this.
_SHARED_555_ROWS = 2000

# Other regulators' ranges for drama, where # is any digit.
_NATIONAL = {
    "GB": ("07700 900###", "020 7946 0###", "0161 496 0###", "0113 496 0###"),
    "DE": ("030 23125###", "069 90009###", "040 66969###", "089 99998###"),
    "FR": ("06 39 98 ## ##", "01 99 00 ## ##"),
    "AU": ("02 5550 ####", "03 7010 ####"),
}
_NATIONAL_ROWS = 2000
FICTIONAL = r"555\D?01\d\d|7700\D?900|(?:7946|496)\D?0|23125|90009|66969|99998|39\D?98|99\D?00|5550|7010"

# A North American layout, with 9 for every digit.
_LAYOUT = re.compile(r"(\+?9[ .-]?)?(\(999\) ?|999[ .-]?)999[ .-]?9999")
_USUAL_LAYOUTS = ("+9-999-999-9999", "+99999999999", "9999999999", "9999999")


def _laid_out(layout: str, digits: Shape) -> Shape:
    # A short layout drops the area code, and a long one starts with the country's.
    supply = list(("1", *digits)[-layout.count("9") :])
    return tuple(supply.pop(0) if mark == "9" else mark for mark in layout)


def phone_shapes(
    layouts: Sequence[str], rows: int, longest: int | None, locale: str, fictional: bool, has_555: bool
) -> tuple[Shape, ...]:
    """Shapes in the source's layouts where those are North American, and else in a layout that fits.

    A source that is itself fictional pushes the choice to a range so large that the two hardly meet.
    """
    if rows <= _FICTION_ROWS and not fictional:
        digits = _FICTION
    elif rows <= (_SHARED_555_ROWS if has_555 else _UNASSIGNED_555_ROWS):
        digits = _UNASSIGNED_555
    else:
        digits = _UNASSIGNED
    usable = [layout for layout in layouts if _LAYOUT.fullmatch(layout)]
    fitting = [layout for layout in _USUAL_LAYOUTS if longest is None or len(layout) <= longest]
    national = _NATIONAL.get(locale[-2:], ())
    if (
        not usable
        and national
        and rows <= _NATIONAL_ROWS
        and not fictional
        and fitting == list(_USUAL_LAYOUTS)
    ):
        return tuple(tuple(DIGITS if mark == "#" else mark for mark in form) for form in national)
    return tuple(_laid_out(layout, digits) for layout in usable or fitting[:1] or _USUAL_LAYOUTS[-1:])


def phone(request: Request) -> pa.StringArray:
    shapes = request.shapes or phone_shapes((), request.total, request.longest, request.locale, False, False)
    return compiled(*shapes).draw(request, separator=" x")
