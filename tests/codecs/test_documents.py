import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbsynth.codecs.runs import MOST_SLOTS
from dbsynth.schema import Kind, Limits
from tests.codecs.columns import any_tokens, decode, field_of, fit, held, invent, round_trip, text


def profile(n):
    return {
        "theme": ["light", 'da"rk\n\\'][n % 2],
        "volume": n % 11,
        "seen": f"2024-03-{1 + n % 28:02}T10:{n % 60:02}:00Z",
        "tags": ["red", "green", "blue"][: n % 4],
        "password": {"value": "plimsoll"},
        "friends": {"harrowgate@example.com" if n % 3 else f"u{n}@example.com": True},
        "pet": "Snagglethorpe" if n == 7 else None if n % 5 else "cat",
        **({"beta": n % 8 == 0} if n % 4 == 0 else {}),
        **({"quillonbrace": 1} if n < 4 else {}),
    }


@pytest.mark.parametrize("kind", [Kind.JSON, Kind.TEXT])
def test_documents_keep_their_shape_and_lose_their_secrets(kind):
    source = [profile(n) for n in range(300)]
    values = [*map(json.dumps, source), None]
    drawn = round_trip(field_of(kind), values)
    assert drawn.pop() is None
    for old, new in zip(source, map(json.loads, drawn), strict=True):
        assert list(new) == [key for key in old if key != "quillonbrace"]
        assert all(new.get(key) == old.get(key) for key in ("theme", "volume", "tags", "beta"))
        assert new["seen"].startswith("2024-03-") and list(new["friends"].values()) == [True]
    everything = held(fit(field_of(kind), values)) + str(drawn)
    assert not [
        word for word in ("plimsoll", "harrowgate", "Snagglethorpe", "quillonbrace") if word in everything
    ]


def test_keys_are_counted_by_subject():
    values = [json.dumps({"vexley": 1} if n < 200 else {"plain": 1}) for n in range(400)]
    assert "vexley" not in str(round_trip(field_of(Kind.JSON), values, [0] * 200 + list(range(200))))


def test_wide_and_deep_documents_are_simplified():
    wide = [json.dumps({f"k{key}": (n + key) % 3 for key in range(130)}) for n in range(30)]
    codec = fit(field_of(Kind.JSON), wide)
    assert len(codec.slots) == MOST_SLOTS
    assert all(len(json.loads(value)) > 100 for value in decode(codec, codec.encode(text(wide))))
    for depth in (40, 100_000):
        drawn = round_trip(field_of(Kind.JSON), ["[" * depth + "]" * depth] * 8)
        assert all(isinstance(json.loads(value), list | dict) for value in drawn)


def test_json_in_text_fits_its_length_and_keeps_its_blanks():
    values = [
        "" if n % 4 == 0 else json.dumps({"a": "x" * (n % 9), "b": "y" * (8 - n % 9)}) for n in range(200)
    ]
    codec = fit(field_of(Kind.TEXT, length=26, nullable=False), values)
    drawn = decode(codec, any_tokens(codec, 300))
    assert "" in drawn and all(
        len(value) <= 26 and isinstance(json.loads(value), dict) for value in drawn if value
    )


def test_long_numbers_keep_every_digit():
    values = ['{"n":12345678901234567891,"x":0.10}'] * 20
    assert round_trip(field_of(Kind.JSON), values) == values


def test_maps_keep_their_keys():
    values = ['"lang"=>"e\\"n", "gone"=>NULL' if n % 3 else "" for n in range(60)]
    assert round_trip(field_of(Kind.MAP), values) == values


def test_seeded_json_is_valid():
    assert all(isinstance(json.loads(v), dict | list) for v in invent(field_of(Kind.JSON, nullable=False)))
    assert set(invent(field_of(Kind.JSON, limits=Limits(default="[]")))) == {"[]"}
    assert set(invent(field_of(Kind.JSON), values=['["Thistlewood"]'])) == {"[]"}


LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
DOCUMENTS = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(DOCUMENTS, min_size=1, max_size=8))
def test_any_tokens_give_valid_json(documents):
    picks = np.random.default_rng(0).integers(0, len(documents), 40)
    codec = fit(field_of(Kind.JSON, nullable=False), [json.dumps(documents[at]) for at in picks])
    for value in decode(codec, any_tokens(codec, 50)):
        json.loads(value, parse_constant=pytest.fail)


def test_a_unique_column_of_a_few_documents_does_not_run_out():
    codec = fit(field_of(Kind.JSON, unique=True, nullable=False), ['{"a": 1}', '{"a": 2}'])
    assert len(set(decode(codec, any_tokens(codec, 30)))) == 30
