import re
from datetime import date, datetime, timedelta

import numpy as np
import pytest

from dbsynth.codecs.axes import find_axis
from dbsynth.codecs.durations import IntervalRuler
from dbsynth.codecs.moments import DAY, HOUR
from dbsynth.schema import Kind, Limits
from tests.codecs.columns import any_tokens, decode, field_of, fit, held, invent, round_trip, text

START = datetime(2022, 1, 3)  # a Monday


def numbers(high, count=1000):
    return np.random.default_rng(3).integers(0, high, count).tolist()


@pytest.mark.parametrize(
    "value",
    [
        "0001-01-01",
        "9999-12-31 23:59:59",
        "1969-12-31 23:59:59.999999",
        "2024-05-01T13:30:00Z",
        "2024-05-01T13:30:00.120+05:45",
        "2024-05-01 13:30:00+00",
        "2024-05-01 13:30",
        "2024/05/01",
        "20240501",
        "01.05.2024",
        "5/1/2024 13:30",
        "31/01/2024 08:00:05",
        "2024-05-01 13:30:00 UTC",
        "2024-05-01 13:30:00.1234560",
    ],
)
def test_an_axis_writes_the_format_that_it_read(value):
    axis = find_axis(field_of(Kind.TEXT), text([value]))
    assert axis.moment and axis.text(axis.ticks(text([value]))[0]).to_pylist() == [value]


def test_offsets_and_impossible_dates():
    values = text(
        ["1970-01-02T02:00:00+02:00", "1970-01-01 19:00-05", "2023-02-30", "0000-00-00", "infinity", None]
    )
    ticks, valid = find_axis(field_of(Kind.TIMESTAMP), values).ticks(values)
    assert (ticks.tolist(), valid.tolist()) == (
        [DAY, DAY, 0, 0, 0, 0],
        [True, True, False, False, False, False],
    )


def test_office_hours_survive():
    moments = [
        START + timedelta(weeks=n % 150, days=n % 7 % 5, seconds=9 * 3600 + n % 28_800)
        for n in numbers(10**8)
    ]
    drawn = list(map(datetime.fromisoformat, round_trip(field_of(Kind.TIMESTAMP), moments)))
    assert [new.weekday() for new in drawn] == [old.weekday() for old in moments]
    assert {moment.hour for moment in drawn} == set(range(9, 17))
    assert min(moments) <= min(drawn) and max(drawn) <= max(moments) and len(set(drawn) & set(moments)) < 5


def test_the_weekday_slot_is_honoured_whatever_the_first_says():
    codec = fit(
        field_of(Kind.DATE, nullable=False), [START.date() + timedelta(2 + n) for n in numbers(60, 4000)]
    )
    tokens = any_tokens(codec, 2000)
    tokens = tokens[tokens[:, 1] > 0]
    drawn = list(map(date.fromisoformat, decode(codec, tokens)))
    assert [day.isoweekday() for day in drawn] == tokens[:, 1].tolist()
    assert (min(drawn), max(drawn)) == (date(2022, 1, 5), date(2022, 3, 5))


@pytest.mark.parametrize(
    ("make", "holds"),
    [
        (lambda n: date(2010, 1, 1) + timedelta(weeks=n), lambda day: day.weekday() == 4),
        (lambda n: date(1950 + n // 12, 1 + n % 12, 1), lambda day: day.day == 1),
        (
            lambda n: date(1950 + n // 12, 1 + n % 12, 1) - timedelta(1),
            lambda day: (day + timedelta(1)).day == 1,
        ),
        (lambda n: date(1200 + n, 7, 1), lambda day: (day.month, day.day) == (7, 1)),
    ],
)
def test_cadence_survives(make, holds):
    drawn = round_trip(field_of(Kind.DATE), list(map(make, numbers(700, 600))))
    assert all(holds(date.fromisoformat(day)) for day in drawn) and len(set(drawn)) > 200


def test_sentinels_come_back_and_stretch_nothing():
    odd = ["9999-12-31", "infinity", "0044-03-15 BC", "0000-00-00"]
    values = [odd[n % 4] if n % 5 == 0 else str(date(1150, 1, 1) + timedelta(n)) for n in numbers(170_000)]
    for old, new in zip(values, round_trip(field_of(Kind.DATE), values), strict=True):
        assert new == old if old in odd else "1150" < new < "1616"


def test_no_birth_date_is_stored():
    days = [n - 9000 for n in numbers(20_000, 300)]
    codec = fit(field_of(Kind.DATE, "born"), [date(1970, 1, 1) + timedelta(day) for day in days])
    assert not codec.bins.exact.any() and (codec.bins.highs - codec.bins.lows).min() > 300 * DAY


def test_one_subjects_timestamp_is_not_kept():
    values = ["2031-07-19 04:11:59"] * 300 + [START + timedelta(seconds=n) for n in numbers(10**7, 300)]
    subjects = [0] * 300 + list(range(300))
    assert max(round_trip(field_of(Kind.TIMESTAMP), values, subjects)) < "2023"
    assert "2031" not in held(fit(field_of(Kind.TIMESTAMP), values, subjects).words)


def test_numbers_in_a_date_column_stay_numbers():
    drawn = round_trip(field_of(Kind.DATE), [2459700.5 + n for n in numbers(400)])
    assert all(re.fullmatch(r"24(59|60)\d{3}\.5", day) for day in drawn)
    assert all(1.6e12 < int(n) < 1.8e12 for n in invent(field_of(Kind.TIMESTAMP), values=[1_234_567_890_123]))


def test_long_and_negative_times():
    values = [f"{'-' * (n % 2)}{n % 55:02}:{n % 59:02}:{n % 60:02}" for n in numbers(10**6)]
    drawn = round_trip(field_of(Kind.TIME, minimum="-838:59:59", maximum="838:59:59"), values)
    hours = [int(value.split(":")[0]) for value in drawn]
    assert (
        min(hours) < -48
        and max(hours) > 48
        and all(re.fullmatch(r"-?\d\d:[0-5]\d:[0-5]\d", v) for v in drawn)
    )


def test_intervals_keep_months_apart_from_hours():
    values = ["P1M" if n % 4 == 0 else f"PT{1 + n % 199}H" for n in numbers(10**6)]
    for old, new in zip(values, round_trip(field_of(Kind.INTERVAL), values), strict=True):
        assert new == old if old == "P1M" else re.fullmatch(r"PT\d+H", new)


def test_intervals_are_written_as_they_are_read():
    values = ["P1Y2M3DT4H5M6.5S", "PT0S", "P-1DT-2H", "P3D"]
    ruler = IntervalRuler(months=True)
    ticks = ruler.ticks(text(values))[0]
    assert ticks[2] == -26 * HOUR and ruler.text(ticks).to_pylist() == values


def test_seeded_moments_are_believable_and_in_bounds():
    assert all("2023" < moment < "2025" for moment in invent(field_of(Kind.TIMESTAMP, "created_at")))
    assert all("1950" < day < "2005" for day in invent(field_of(Kind.DATE, "date_of_birth", nullable=False)))
    assert invent(field_of(Kind.TIMESTAMP, "deleted_at")).count(None) > 320
    assert all(
        re.fullmatch(r"20\d\d-\d\d-\d\d [\d:]{8}", v) for v in invent(field_of(Kind.TEXT, "updated_at"))
    )
    early = field_of(Kind.DATE, nullable=False, limits=Limits("1990-01-01", "1990-02-01", below_maximum=True))
    assert {day[:7] for day in invent(early)} == {"1990-01"}
    late = field_of(Kind.DATE, nullable=False, limits=Limits("2090-01-01"))
    assert len({day for day in invent(late) if day >= "2090"}) > 100


def test_unique_dates_stray_when_refused():
    codec = fit(
        field_of(Kind.DATE, unique=True, nullable=False), [date(2024, 1, 1) + timedelta(n) for n in range(90)]
    )
    assert len(set(decode(codec, any_tokens(codec, 3000), attempt=12))) > 2500


@pytest.mark.parametrize(
    ("kind", "layout"), [(Kind.INTEGER, "%Y%m%d"), (Kind.TEXT, "%m/%d/%Y"), (Kind.DATE, "%d.%m.%Y")]
)
def test_dates_in_other_layouts_stay_real_dates(kind, layout):
    days = [START + timedelta(n) for n in numbers(3000, 400)]
    drawn = round_trip(field_of(kind), [day.strftime(layout) for day in days])
    gaps = [datetime.strptime(new, layout) - old for old, new in zip(days, drawn, strict=True)]
    assert max(map(abs, gaps)) < timedelta(600)


def test_times_of_day_have_an_axis_in_seconds():
    axis = find_axis(field_of(Kind.TIME), text(["08:15:00", "17:30:00"]))
    assert (axis.moment, axis.scale, axis.step) == (False, 6, HOUR // 4)
    assert axis.text(np.array([9 * HOUR])).to_pylist() == ["09:00:00"]


def test_moments_spread_evenly_by_chance_get_no_time_of_day_and_regular_ones_do():
    def described(seconds):
        return fit(field_of(Kind.TIMESTAMP), [str(START + timedelta(seconds=s)) for s in seconds]).describe()

    assert "time of day" not in described(numbers(70 * 86_400, 5000))
    assert "time of day" in described(range(0, 70 * 86_400, 3600))
