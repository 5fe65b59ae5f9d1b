import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from dbsynth.codecs.axes import find_axis
from dbsynth.schema import Kind, Limits
from tests.codecs.columns import any_tokens, decode, field_of, fit, held, invent, round_trip, text


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def share(values, test):
    return sum(map(test, values)) / len(values)


@pytest.mark.parametrize(
    ("kind", "values", "scale", "ticks"),
    [
        (Kind.DECIMAL, ["12.50", "-0.05", "1000.00"], 2, [1250, -5, 100_000]),
        (Kind.DECIMAL, ["1234567890123456.78", "0.01"], 2, [123456789012345678, 1]),
        (Kind.INTEGER, ["4000000000000000001", "-3"], 0, [4000000000000000001, -3]),
        (Kind.FLOAT, ["1.5", "2", "0.125"], 3, [1500, 2000, 125]),
        (Kind.FLOAT, ["1.0", "2.25"], 2, [100, 225]),
    ],
)
def test_an_axis_reads_and_writes_exactly(kind, values, scale, ticks):
    axis = find_axis(field_of(kind), text([*values, None, "NaN"]))
    found, valid = axis.ticks(text([*values, None, "NaN"]))
    assert (axis.scale, found.tolist(), valid.tolist()) == (
        scale,
        [*ticks, 0, 0],
        [True] * len(values) + [False] * 2,
    )
    assert axis.text(np.array(ticks)).to_pylist() == values


def test_binary_noise_is_no_precision():
    assert find_axis(field_of(Kind.FLOAT), text([0.1 + 0.2, 13.860000000000001])).scale == 2
    assert find_axis(field_of(Kind.FLOAT, precision=32), text([0.10000000149011612, 2.5])).scale == 1


def test_bounds_come_from_the_type_and_its_checks():
    field = field_of(Kind.DECIMAL, precision=4, scale=2, limits=Limits(minimum="0", above_minimum=True))
    assert find_axis(field, text([])).bounds == (1, 9999)


@pytest.mark.parametrize("start", [4 * 10**18, 9 * 10**18, 18 * 10**18, -(10**37)])
def test_long_integers_keep_their_last_digits(rng, start):
    values = [start + int(step) for step in rng.integers(0, 10**17, 400)]
    drawn = list(map(int, round_trip(field_of(Kind.INTEGER), values)))
    assert min(values) <= min(drawn) and max(drawn) <= max(values)
    assert share(drawn, lambda value: value % 64 != 0) > 0.9 and not set(drawn) & set(values)


def test_decimals_of_38_digits(rng):
    values = [
        f"{int(high) * 10**11 + 7}.{abs(high) % 10**10:010}" for high in rng.integers(-(10**16), 10**16, 300)
    ]
    drawn = round_trip(field_of(Kind.DECIMAL, precision=38, scale=10), values)
    assert all(re.fullmatch(r"-?[1-9]\d{20,27}\.\d{10}", value) for value in drawn)
    assert np.corrcoef(np.array(values, float), np.array(drawn, float))[0, 1] > 0.98


def test_a_sentinel_beyond_the_axis_leaves_small_values_exact(rng):
    values = rng.choice(["1", "2", "3", str(2**63 - 1)], 200).tolist()
    assert round_trip(field_of(Kind.INTEGER), values) == values


def test_floats_of_every_size(rng):
    powers = rng.uniform(-300, 300, 2000)
    drawn = np.array(round_trip(field_of(Kind.FLOAT), 10**powers * np.sign(powers % 2 - 1)), float)
    assert np.mean(np.sign(drawn) == np.sign(powers % 2 - 1)) > 0.98
    assert np.median(np.abs(np.log10(np.abs(drawn)) - powers)) < 15


def test_shared_words_stay_and_rare_ones_go(rng):
    values = [*rng.integers(0, 900, 300), *["NaN", "n/a", "", None] * 20, "ask Wrenfield"]
    field = field_of(Kind.FLOAT)
    drawn = round_trip(field, values)
    assert drawn[300:-1] == values[300:-1] and drawn[-1].isdigit()
    assert "Wrenfield" not in held(fit(field, values))


def test_an_untyped_column_keeps_each_kind_of_value(rng):
    values = [[n, n + 0.25, "shard", f"\\x00ff{n:04x}"][n % 4] for n in rng.integers(0, 9000, 400).tolist()]
    for old, new in zip(map(str, values), round_trip(field_of(Kind.ANY), values), strict=True):
        assert re.fullmatch(
            r"\\x[0-9a-f]{8}" if old[0] == "\\" else old if old == "shard" else r"[\d.]+", new
        )


def test_many_different_words_among_numbers_stay_words(rng):
    values = [f"lot-{n}" if n % 3 == 0 else n for n in rng.integers(1000, 9000, 400)]
    assert 0.2 < share(round_trip(field_of(Kind.INTEGER), values), lambda value: not value.isdigit()) < 0.45


def test_price_endings_and_round_hundreds_survive(rng):
    prices = [f"{n // 100}.{99 if n % 7 < 4 else n % 100:02}" for n in rng.integers(100, 10**6, 2000)]
    drawn = round_trip(field_of(Kind.DECIMAL, precision=8, scale=2), prices)
    assert share(drawn, lambda price: price.endswith(".99")) == pytest.approx(4 / 7, abs=0.06)
    wages = [n if n % 3 == 0 else n // 100 * 100 for n in rng.integers(10**4, 10**7, 2000)]
    drawn = round_trip(field_of(Kind.INTEGER), wages)
    assert share(drawn, lambda wage: wage.endswith("00")) == pytest.approx(2 / 3, abs=0.06)


def test_any_tokens_meet_the_checks(rng):
    limits = Limits(minimum="-5", maximum="40", below_maximum=True, forbidden=("0",), required=True)
    codec = fit(field_of(Kind.INTEGER, limits=limits), rng.integers(-50, 50, 300))
    for attempt in (0, 20, 60):
        drawn = set(map(int, decode(codec, any_tokens(codec, 2000), attempt)))
        assert drawn <= set(range(-5, 40)) - {0}


def test_a_unique_column_runs_out_only_with_its_type():
    codec = fit(
        field_of(Kind.INTEGER, unique=True, nullable=False, minimum="-128", maximum="127"), range(10, 90)
    )
    seen = {int(v) for attempt in range(20) for v in decode(codec, any_tokens(codec, 250), attempt, attempt)}
    assert seen == set(range(-128, 128))


def test_values_of_too_few_subjects_are_not_learned():
    values = [None] * 200 + [87_654] * 200
    codec = fit(field_of(Kind.INTEGER), values, [*range(200), *[1, 2, 3, 4] * 50])
    drawn = decode(codec, codec.encode(text(values)))
    assert drawn[:200] == [None] * 200 and max(map(int, drawn[200:])) <= 100
    assert "87654" not in held(codec)


def test_phone_numbers_held_as_integers_are_invented():
    assert "7700900417" not in round_trip(field_of(Kind.INTEGER, "phone"), [7700900417] * 60)
    assert "7700900417.0" not in round_trip(field_of(Kind.FLOAT, "phone"), [7700900417.0] * 60)


@pytest.mark.parametrize(
    ("column", "kind", "options", "low", "high"),
    [
        ("age", Kind.INTEGER, {}, 18, 80),
        ("lat", Kind.FLOAT, {}, 20, 90),
        ("rating", Kind.INTEGER, {}, 1, 5),
        ("rating", Kind.INTEGER, {"limits": Limits(minimum="0", maximum="10")}, 0, 10),
        ("isActive", Kind.INTEGER, {}, 0, 1),
        ("release_year", Kind.INTEGER, {}, 2000, 2025),
        ("unit_price", Kind.DECIMAL, {"precision": 4, "scale": 2}, 2, 99.99),
        ("salary", Kind.INTEGER, {"maximum": "32767"}, 1, 32767),
        ("start_time", Kind.INTEGER, {"name": "bigint"}, 1.6e12, 1.8e12),
        ("response_time", Kind.INTEGER, {"name": "bigint"}, 1, 5000),
        ("drift", Kind.FLOAT, {"limits": Limits("0", "0.001", True, True)}, 1e-9, 0.000999),
        ("big", Kind.DECIMAL, {"limits": Limits(minimum="1" + "0" * 25)}, 10**25, 10**27),
    ],
)
def test_seeded_numbers_are_believable(column, kind, options, low, high):
    drawn = list(map(Decimal, invent(field_of(kind, column, nullable=False, **options))))
    assert low <= min(drawn) < max(drawn) <= Decimal(str(high))


def test_a_few_rows_give_only_their_format_and_whether_null():
    field = field_of(Kind.DECIMAL)
    assert all(re.fullmatch(r"\d{1,3}\.\d{3}", v) for v in invent(field, values=["98765.432", "98765.431"]))
    assert set(invent(field, values=[None, None])) == {None}


@pytest.mark.parametrize("others", [0, 4, 40])
def test_no_leading_digits_of_one_subjects_long_numbers_are_stored(others):
    own = [73519428660177351942866017735194286601 + n for n in range(100)]
    rest = [n * 10**36 + n for n in range(60, 60 + others)]
    assert "7351942" not in held(
        fit(field_of(Kind.DECIMAL), own + rest, [0] * 100 + list(range(1, others + 1)))
    )


def test_decimals_beyond_a_scale_that_is_not_enforced_are_kept():
    values = ["1.5", "2.25"] * 10
    assert round_trip(field_of(Kind.DECIMAL, precision=10, scale=0), values) == values


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 5), (-3, -1), (7, 7), (1000, 1003)])
def test_seeded_integers_fill_a_narrow_range_with_whole_numbers(low, high):
    drawn = invent(field_of(Kind.INTEGER, nullable=False, limits=Limits(str(low), str(high))))
    assert set(drawn) == set(map(str, range(low, high + 1)))


@pytest.mark.parametrize("seed", range(4))
def test_values_fit_any_precision_and_checks(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        precision = int(rng.integers(2, 45))
        scale = int(rng.integers(0, precision + 1))
        most = 10 ** int(rng.integers(2, precision + 1)) - 1
        wholes = sorted(int(share * 10**6) * most // 10**6 for share in rng.uniform(-0.99, 0.99, 60))
        values = [f"{Decimal(f'{whole}e-{scale}'):f}" for whole in wholes]
        low, high = (values[end] if rng.random() < 0.6 else None for end in (0, -1))
        column = str(rng.choice(["price", "lat", "age", "created_at", "reading"]))
        options = {"precision": precision, "scale": scale, "unique": rng.random() < 0.3}
        field = field_of(Kind.DECIMAL, column, nullable=False, limits=Limits(low, high), **options)
        codec = fit(field, values[: rng.choice([0, 2, 60])])
        for value in decode(codec, any_tokens(codec, 30), attempt=int(rng.choice([0, 30, 150]))):
            exact = Fraction(value)
            assert (exact * 10**scale).denominator == 1 and abs(exact) < 10 ** (precision - scale)
            assert Fraction(low or value) <= exact <= Fraction(high or value)


@pytest.mark.parametrize("others", [[n / 100 for n in range(200)], [10.0**n for n in range(-100, 100)]])
def test_frequent_floats_come_back_to_the_last_digit(others):
    frequent = [7.8224399999999985, *(n + 0.1 + 0.2 for n in range(20))]
    drawn = round_trip(field_of(Kind.FLOAT), frequent * 40 + others)
    assert all(list(map(float, drawn)).count(value) >= 40 for value in frequent)
