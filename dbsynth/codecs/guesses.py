"""Believable numbers, moments and NULL shares for a column that has nothing to be learned from."""

import re
from datetime import UTC, datetime
from functools import lru_cache

import pyarrow as pa

from dbsynth.codecs.bins import Span
from dbsynth.codecs.categories import takes_null
from dbsynth.codecs.interface import Field
from dbsynth.codecs.moments import DAY, HOUR, SECOND
from dbsynth.codecs.numerals import NUMBER, read_floats
from dbsynth.invent.hints import spellings
from dbsynth.privacy.personal import says, words_of
from dbsynth.schema import Kind

Range = tuple[float, float, float]  # low, high, and the bend of a bin

UNIX_JULIAN_DAY = 2_440_587.5
_MONEY = r"\w*price|cost|charge|fare|preis|prix|precio|preco|prezzo"

_PRICES: Range = (2, 300, 5)
_FLAG = (
    r"(?:^is|^has|^can|^use|^allow|^show|^notify|^posted)(?= \w)|(?:active|enabled|disabled|deleted|flag|"
    r"visible|hidden|locked|verified|published|archived|approved|required|featured|discontinued|admin|default|"
    r"notify|newsletter|valid)$"
)
# An `amount` after one of these words, or in a table named so, is that thing.
_PAID = "salary|wage|budget|price|fee|tax"
# Likewise, the `size` of these is in bytes.
_FILES = r"\w*file|blob|content|upload|attachment|document|image|disk"
# These say what is measured only as a name's last word: `sort_order`, but not `order_size`.
_ONLY_LAST = ("order", "port", "ports")
# What follows qualifies the thing measured: `price_per_day` is a price.
_QUALIFIER = re.compile(r" (?:per|since|until|for|by|on|above|below|last|this) .*")

# The rule that matches the latest of a name's words wins, and of those the first.
_NUMBERS: dict[str, Range] = {
    "lat|latitude": (25, 60, 1),
    "lon|lng|longitude": (-120, 30, 1),
    "(?:birth|born) year|year of birth|yob": (1950, 2005, 1),
    "years|experience|tenure": (0, 30, 2),
    "year|yr|jahr|annee|ano|anno": (2000, 2025, 0.5),
    "quarter": (1, 4, 1),
    "month|months|monat|mois|mes": (1, 12, 1),
    "weekday|day of week|dow": (1, 6, 1),
    "week|weeks": (1, 52, 1),
    "day": (1, 28, 1),
    "days": (1, 90, 3),
    "hour": (0, 23, 1),
    "hours": (1, 40, 2),
    "minute|second": (0, 59, 1),
    "^milliseconds$|(?:duration|length) (?:ms|millis)": (30_000, 600_000, 2),
    "ms|millis|milliseconds|latency": (5, 5000, 10),
    "seconds|secs?|timeout|ttl|elapsed": (5, 3600, 6),
    "minutes|mins|duration|runtime": (5, 180, 2),
    "cents": (100, 50_000, 5),
    r"percent\w*|pct|progress": (0, 100, 1),
    "(?:exchange|currency|fx) rate": (0.5, 2, 1.5),
    "(?:sample|sampling|conversion|error|success|bounce|discount) rate": (0, 0.5, 2),
    "ratio|probability|prob|confidence|share|fraction|discount": (0, 0.5, 2),
    "age|alter|edad|idade": (18, 80, 1.4),
    "decimals|decimal places?|precision": (0, 4, 1),
    "(?:reorder|stock|target) (?:level|point)": (5, 100, 2),
    "rating|stars|priority|severity|level|grade|tier": (1, 5, 1),
    "status|state|type|kind|mode|gender|role|category|stage": (0, 3, 2),
    "(?:version|revision)(?: number| no)?|rev|attempts?|retries|retry|tries|depth|floor": (1, 5, 3),
    "quantity|qty|units|seats|guests|rooms|menge|cantidad|quantite": (1, 12, 4),
    "position|pos|rank|sort|order|ordinal|index|idx|seq|sequence|step": (1, 20, 2),
    "line|line (?:number|no|nr|num)": (1, 20, 2),
    "salary|income|wage|gehalt|salaire|salario": (28_000, 160_000, 2.5),
    "revenue|budget|turnover|sales|quota|population": (5000, 2_000_000, 10),
    "total|subtotal|amount|amt|balance|payment|credit|debit|limit|betrag|montant|importe": (5, 2500, 8),
    "tax|taxes|vat|shipping|freight|tip|fees?|commission": (1, 40, 3),
    _MONEY: _PRICES,
    "rate": (0.5, 20, 3),
    rf"bytes|(?:{_FILES}) size": (1000, 5_000_000, 20),
    "size": (1, 50, 1.5),
    "(?:image|photo|screen|video) (?:width|height)|pixels|px": (200, 2400, 2),
    "(?:http|response) (?:status|code)|status code": (200, 204, 3),
    "ports?": (1024, 49_151, 4),
    "zip|zipcode|postcode|postal": (10_000, 99_999, 1),
    "temp|temperature": (-5, 35, 1),
    "weight|mass|kg": (1, 120, 2),
    "height|width|length|cm": (10, 200, 1.5),
    "distance|km|miles|mileage|area|capacity|volume": (1, 1000, 5),
    "score|points": (0, 100, 0.7),
    "views|impressions|tokens|clicks|hits|downloads|likes|followers|votes|visits": (0, 5000, 30),
    "count|cnt|num|stock|inventory": (0, 200, 6),
    "id|number|no|nr|code": (1, 10_000, 1),
}
_BIRTH = r"\w*birth\w*|dob|born|geburt\w*|naissance|nacimiento|nascimento|nascita"
_GONE = (
    r"(?:delet|remov|archiv|cancell?|revok|bann|suspend|disabl|lock|block|terminat|fail|discard|void)ed"
    r"|death"
)
_ENDED = r"(?:clos|end|finish|complet|resolv|shipp|deliver|return|approv|confirm|verifi)ed|paid|end|read|last"
_TOUCHED = "updated?|modified|changed|edited"
# A fixed window, so that one seed gives the same rows whenever it runs.
_YEARS: dict[str, tuple[int, int]] = {
    _BIRTH: (1950, 2005),
    r"hire\w*|founded|established": (2012, 2023),
    r"expir\w*|due|until|deadline|next|valid to|renew\w*": (2026, 2028),
    rf"{_TOUCHED}|seen|{_GONE}|{_ENDED}": (2025, 2026),
}
_RECENT = (2023, 2025)
_EPOCH = r"(?:\w*timestamp|ts|epoch|date|created|updated|modified|\w+ed\son|\w+\s(?:at|time))"
# The words that may follow those, and how many of the unit they name make a second.
_EPOCH_UNITS = {
    "ms|millis|milliseconds": 10**3,
    "us|micros?": 10**6,
    "ns|nanos?": 10**9,
    "s|secs?|seconds": 1,
}
_EPOCH += rf"(?:\s(?:unix|epoch|utc))?(?:\s(?:{'|'.join(_EPOCH_UNITS)}))?$"
_ELAPSED = r"response|elapsed|execution|processing|run|wait|lead|prep|cook|total|load|cpu|duration|timeout"


def is_birth(field: Field) -> bool:
    return says(words_of(field.name), _BIRTH)


def guess_null_share(field: Field, values: pa.StringArray) -> float:
    """From a few rows, only whether the column is always or never NULL."""
    if not takes_null(field):
        return 0.0
    if len(values) and values.null_count in (0, len(values)):
        return values.null_count / len(values)
    words = words_of(field.name)
    timed = field.type.kind in (Kind.DATE, Kind.TIMESTAMP) or says(words, "at|on$|time|timestamp|date")
    if timed and says(words, _GONE):
        return 0.92
    if len(values) or (timed and says(words, _ENDED) and not says(words, _TOUCHED)):
        return 0.25
    # Applications count on a row's other times, such as when it was placed or started.
    return 0.0 if timed or field.unique or field.limits.default else 0.05


def guess_moments(field: Field) -> Span:
    words = " ".join(spellings(field.name))
    years = next((years for rule, years in _YEARS.items() if says(words, rule)), _RECENT)
    low, high = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) * SECOND for year in years)
    return low, high - SECOND, 1.0


def guess_clock(field: Field) -> Span:
    words = words_of(field.name)
    low, high = (7, 11) if says(words, r"open\w*|start\w*|from|begin\w*") else (8, 20)
    low, high = (15, 22) if says(words, r"clos\w*|ends?|to|until") else (low, high)
    return low * HOUR, high * HOUR, 1.0


def guess_interval(field: Field) -> Span:
    long = says(words_of(field.name), "period|term|lease|retention|validity|warranty|age|lifetime")
    return (DAY, 365 * DAY, 4.0) if long else (HOUR // 4, 8 * HOUR, 3.0)


def _measured(words: str) -> Range | None:
    """In English a name's last noun says what is measured: `port_count` is a count."""
    parts = _QUALIFIER.sub("", words).split()
    for end in range(len(parts), 0, -1):
        if end == len(parts) or parts[end - 1] not in _ONLY_LAST:
            head = " ".join(parts[:end])
            if found := next((found for rule, found in _NUMBERS.items() if says(head, f"(?:{rule})$")), None):
                return found
    return None


@lru_cache(maxsize=4096)
def _named_range(name: str, table: str) -> Range | None:
    names = spellings(name)
    if any(says(words, _FLAG) for words in names):
        return 0, 1, 1
    qualified = f"{spellings(table)[-1]} {names[0]}" if names[0] in ("amount", "size") else names[0]
    if paid := re.search(rf"\b({_PAID}) ?(?:amount|amt)$", qualified):
        return _measured(paid[1])
    return next(filter(None, map(_measured, (qualified, *names))), None)


def _epoch_range(field: Field, values: pa.StringArray) -> Range | None:
    """Moments held as numbers: seconds or finer since 1970, or Julian days."""
    kind, words = field.type, words_of(field.name)
    most = float(kind.maximum) if kind.maximum and re.match(NUMBER, kind.maximum) else 2.0**63
    named = says(words, _EPOCH) and not says(words, _ELAPSED)
    if not (kind.kind in (Kind.DATE, Kind.TIMESTAMP) or (named and most >= 2**31 - 1)):
        return None
    low, high, _ = (end / SECOND for end in guess_moments(field))
    floats, valid = read_floats(values)
    if not valid.any():
        usual = 1000 if kind.kind == Kind.INTEGER and "big" in kind.name else 1
        per_second = next((unit for rule, unit in _EPOCH_UNITS.items() if says(words, f"(?:{rule})$")), usual)
        return (
            (low * per_second, high * per_second, 1) if high * per_second <= most or per_second == 1 else None
        )
    size = abs(float(floats[valid][0]))  # only its unit is kept
    if 1.7e6 < size < 5.4e6:
        return low / 86_400 + UNIX_JULIAN_DAY, high / 86_400 + UNIX_JULIAN_DAY, 1
    unit = next((10**power for power in (9, 6, 3, 0) if size >= 1e8 * 10**power), None)
    return (low * unit, high * unit, 1) if unit else None


def guess_numbers(field: Field, values: pa.StringArray) -> Range:
    kind, default = field.type, field.limits.default
    if found := _epoch_range(field, values):
        return found
    found = (2000, 2025, 0.5) if kind.name == "year" else _named_range(field.name, field.table)
    if found:
        return (0, 50, 2) if found[1] == 0.5 and kind.kind == Kind.INTEGER else found
    if default and re.match(NUMBER, default) and 1 < abs(float(default)) < 1e15:
        low, high = sorted((float(default) / 2, float(default) * 2))
        return low, high, 2
    if kind.name == "money":
        return _PRICES
    return (0, 5, 3) if kind.name == "tinyint" else (1, 100, 2)


def is_price(field: Field) -> bool:
    return says(words_of(field.name), r"\w*price|preis|prix|precio")


def within(span: Span, bounds: tuple[int, int], declared: bool, step: int) -> Span:
    """A guess moved inside the bounds. When a CHECK `declared` both, they say more than the guess does."""
    (low, high, bend), (least, most) = span, bounds
    width = max(high - low, step)
    if declared and most - least <= 20 * width:
        inside = max(low, least), min(high, most)
        low, high = inside if 4 * (inside[1] - inside[0]) >= most - least else bounds
    elif high <= least:
        low, high = least, least + max(width, 100 * step, abs(least) // 2 if abs(least) < 10**9 else 0)
    elif low >= most:
        low, high = max(most - width, 0 if most > 0 else least), most
    low, high = max(low, least), min(high, most)
    aligned = -(-low // step) * step, high // step * step
    return (*aligned, bend) if aligned[0] <= aligned[1] else (low, low, 1.0)
