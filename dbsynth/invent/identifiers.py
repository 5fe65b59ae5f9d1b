"""Secrets, account numbers and network names: well formed, and of no use to anyone."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.invent.request import Request, Shape, below, digits_of, join
from dbsynth.invent.templates import ALPHANUMERIC, DIGITS, HEX, UPPER, compiled, run_of
from dbsynth.privacy.content import luhn_sums

# The scheme and the costs at the start of a hash, or the maker's mark at the start of a key. Neither
# holds anything of the secret.
HEADER = re.compile(
    r"(?:\{bcrypt\}|bcrypt(?:_sha256)?\$)?\$2[abxy]?\$\d\d\$"
    r"|(?:argon2)?\$argon2\w{1,2}\$(?:v=\d+\$)?m=\d+,t=\d+,p=\d+\$"
    r"|\$(?:pbkdf2[\w-]{0,7}\$\d+|[56](?:\$rounds=\d+)?|1|apr1|y\$\w{3})\$|\$[PHS]\$."
    r"|pbkdf2_sha\d+\$\d+\$|(?:pbkdf2:sha\d+|scrypt)(?::\d+)*\$|SCRAM-SHA-256\$\d+:|(?:sha\d+|md5|scrypt)\$"
    r"|\{[A-Z0-9]{3,8}\}|AQAAAA[A-Za-z]AA[A-Za-z]{3}AAAAE|[sprw]k_(?:live|test)_|gh[pousr]_|glpat-|xox[abps]-|eyJ|"
)
SEPARATORS = "$:.-=_* "
# The last character of base64 holds spare bits, which strict decoders want to be 0. These do for any
# number of spare bits, in the standard alphabet, in bcrypt's, and in the one that crypt(3) reads backwards.
_LAST_BASE64, _LAST_BCRYPT, _LAST_CRYPT = "AQgw", ".Oeu", "./01"
_BCRYPT_SALT = 22


def secret_shape(header: str, layout: str, alphabet: str) -> Shape:
    """A hash or key that starts with `header`, with a random character for each x of the layout."""
    shape = [alphabet if mark == "x" else mark for mark in layout]
    ends = [found.end() - 1 for found in re.finditer("x{20,}", layout)] if alphabet == ALPHANUMERIC else []
    last = _LAST_CRYPT if re.match(r"\$(?:[156yPHS]|apr1)\$", header) else _LAST_BASE64
    if "$2" in header and "argon" not in header and "pbkdf2" not in header and len(layout) > _BCRYPT_SALT:
        ends, last = [_BCRYPT_SALT - 1, len(layout) - 1], _LAST_BCRYPT
    for end in ends if header else ():
        shape[end] = last
    return (*header, *shape)


def _follow(request: Request, *usual: Shape) -> pa.StringArray:
    """Draw from the request's shapes, or from the first usual shape that fits."""
    if request.shapes:
        return compiled(*request.shapes).draw(request, request.weights, "")
    fitting = (shape for shape in usual if request.longest is None or len(shape) <= request.longest)
    return compiled(next(fitting, usual[-1][: request.longest])).draw(request, separator="")


def password(request: Request) -> pa.StringArray:
    bcrypt = secret_shape("$2b$12$", "x" * 53, ALPHANUMERIC)
    return _follow(request, bcrypt, run_of(HEX, 40), run_of(HEX, 32))


def secret(request: Request) -> pa.StringArray:
    return _follow(request, run_of(HEX, max(request.lengths, default=32)))


def code(request: Request) -> pa.StringArray:
    """A reference such as KD-48213."""
    if request.lengths and not request.shapes:
        return compiled(*(run_of(DIGITS + UPPER, length) for length in request.lengths)).draw(
            request, separator=""
        )
    width = max(5, len(str(request.total)))
    return _follow(request, (UPPER, UPPER, "-", *run_of(DIGITS, width)), run_of(UPPER, 3) + run_of(DIGITS, 9))


def digits(request: Request) -> pa.StringArray:
    return _follow(request, (DIGITS[1:], *run_of(DIGITS, 9)))


# No US social security number starts with 9, and no taxpayer number that does has a group under 50.
SSN = ("9", DIGITS, DIGITS, "-", "01234", DIGITS, "-", *run_of(DIGITS, 4))


def national_id(request: Request) -> pa.StringArray:
    return _follow(request, SSN, tuple(pool for pool in SSN if pool != "-"))


def _body(request: Request, prefix: str, width: int) -> np.ndarray:
    plain = replace(request, longest=None, unique=False)
    return compiled((*prefix, *run_of(DIGITS, width))).draw(plain).cast(pa.int64()).to_numpy()


def card(request: Request) -> pa.StringArray:
    """Sixteen digits that pass the Luhn check, in a range that payment processors use for tests."""
    if request.shapes or (request.longest or 16) < 16:
        return digits(request)
    numbers = _body(request, "400000", 9) * 10
    return digits_of(numbers + -luhn_sums(numbers) % 10)


def iban(request: Request) -> pa.StringArray:
    """A German IBAN with valid check digits and the bank code 0, which no bank has."""
    accounts = _body(request, "1", 9)
    # "DE00" counts as 131400 at the end of the number.
    check = 98 - (accounts * 1_000_000 + 131_400) % 97
    return join("DE", pc.utf8_lpad(digits_of(check), 2, "0"), "00000000", digits_of(accounts))


def uuid(request: Request) -> pa.StringArray:
    marks = {"x": HEX, "y": "89ab"}
    return _follow(
        replace(request, shapes=()),
        tuple(marks.get(mark, mark) for mark in "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx"),
        run_of(HEX, 32),
    )


_OCTETS = tuple(map(str, range(1, 255)))


def ip(request: Request) -> pa.StringArray:
    """An address that is never routed: from the benchmarking block, then the block reserved for the future.

    The blocks for documentation hold only 762, which sources made for testing often use up.
    """
    small = (("198.18.", "198.19."), _OCTETS, ".", _OCTETS)
    large = (tuple(f"{first}." for first in range(240, 255)), _OCTETS, ".", _OCTETS, ".", _OCTETS)
    return compiled(small if request.crowd <= 50_000 else large).draw(request)


def moment(request: Request) -> pa.StringArray:
    first, span = np.datetime64("2021-01-01", "s"), 4 * 365 * 86_400
    return pa.array(first + below(request.seeds, span)).cast(pa.string())


def date(request: Request) -> pa.StringArray:
    return pc.utf8_slice_codeunits(moment(request), 0, 10)
