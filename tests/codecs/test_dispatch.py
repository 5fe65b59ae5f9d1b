"""The contract of every codec, for every kind of column and whatever it holds."""

import numpy as np
import pytest

from dbsynth.schema import ColumnType, Kind
from dbsynth.tokens import MAX_TOKENS
from tests.codecs.columns import any_tokens, decode, field_of, fit, text

ODD = [
    *["", " ", "NULL", "NaN", "-Infinity", "infinity", "n/a", "🦊", '"', "\\", "a\nb", None],
    *["0", "-0", "007", "+1", ".5", "5.", "0x1F", "1e400", "1e-400", "5e-324", "1.7976931348623157e308"],
    *["12.50", "-3", str(2**63 - 1), str(-(2**63)), str(2**64 - 1), "9" * 80, "0." + "3" * 90, "1E+5"],
    *[
        "0000-00-00",
        "2023-02-30",
        "0001-01-01",
        "9999-12-31 23:59:59.999999",
        "12345-01-01",
        "20240501",
        "31/12/1999",
        "1/2/2024 8:05",
        "2024-05-01",
    ],
    *[
        "0001-01-01T00:00:00+14:00",
        "2024-05-01 24:00:00",
        "24:00:00",
        "-838:59:59",
        "P178000000Y",
        "P",
        "PT1S",
    ],
    *[
        "{}",
        "{",
        "[1,",
        '{"a":"\\ud800"}',
        '{"":[]}',
        "{{1},{2}}",
        "(,)",
        "[1,2)",
        "empty",
        "()",
        "\\x",
        "\\x0",
    ],
    *["POINT EMPTY", "POINT Z (1 2 3)", "SRID=4326;TIN(((0 0,1 1)))", "1.2.3.4/99", "::/x", "{1:1}/3"],
]
ELEMENT = ColumnType(Kind.DECIMAL)
OPTIONS = {
    Kind.ARRAY: {"element": ELEMENT},
    Kind.RANGE: {"element": ELEMENT},
    Kind.MULTIRANGE: {"element": ColumnType(Kind.RANGE, element=ELEMENT)},
    Kind.COMPOSITE: {"fields": (("a", ELEMENT), ("b", ColumnType(Kind.DATE)))},
    Kind.ENUM: {"labels": ("a", "b")},
    Kind.SET: {"labels": ("a", "b")},
    Kind.NETWORK: {"name": "cidr"},
    Kind.GEOMETRY: {"name": "geometry", "spatial": True},
}


def check_contract(kind, seed):
    rng = np.random.default_rng(seed)
    some = rng.choice(len(ODD), rng.integers(1, 7))
    values = [ODD[at] for at in rng.choice(some, rng.choice([0, 1, 6, 40, 300]))]
    field = field_of(kind, nullable=bool(seed % 2), unique=seed % 5 == 0, **OPTIONS.get(kind, {}))
    codec = fit(field, values)
    assert codec.describe() and all(1 <= slot.labels <= slot.size <= MAX_TOKENS for slot in codec.slots)
    assert bool(codec.slots) == (len(values) >= 5)
    tokens = codec.encode(text(ODD))
    assert ((tokens >= 0) & (tokens < [slot.size for slot in codec.slots])).all()
    for attempt in (0, 40):
        drawn = decode(codec, any_tokens(codec, 40), attempt)
        assert field.nullable or None not in drawn


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("kind", list(Kind))
def test_no_column_stops_a_run(kind):
    for seed in range(12):
        check_contract(kind, 100 * list(Kind).index(kind) + seed)


def test_times_written_in_two_forms_keep_them():
    values = ["09:00", "17:30"] * 200 + ["09:00:00"]
    codec = fit(field_of(Kind.TEXT), values)
    assert set(decode(codec, codec.encode(text(values)))) == {"09:00", "17:30"}
