"""A family's series keeps the calendar that it had."""

from datetime import date, datetime, timedelta
from random import Random

import pytest

METERS = """
CREATE TABLE meter (id INTEGER PRIMARY KEY);
CREATE TABLE reading (meter_id INT NOT NULL REFERENCES meter, day DATE NOT NULL, units INT NOT NULL,
  PRIMARY KEY (meter_id, day));
"""


def metered(build, days_of):
    r = Random(1)
    rows = [(m, str(day), r.randrange(500)) for m in range(120) for day in days_of(m, r)]
    return build("sqlite", METERS, meter=[(m,) for m in range(120)], reading=rows)


def days_in(database):
    return {day for (day,) in database.rows("SELECT DISTINCT day FROM reading")}


def test_families_that_share_their_dates_get_just_those(build, clone):
    firsts = [date(1980 + month // 12, month % 12 + 1, 1) for month in range(520)]
    source = metered(build, lambda m, r: firsts)
    assert days_in(clone(source)) == days_in(source)


def test_no_family_lands_between_unevenly_spaced_dates(build, clone):
    waves = [date(year, 6, 1) for year in (2001, 2002, 2003, 2005, 2008, 2009, 2012, 2013, 2017)]
    source = metered(build, lambda m, r: r.sample(waves, r.randint(3, 9)))
    assert days_in(clone(source)) == days_in(source)


def test_a_monthly_family_keeps_its_own_day_of_the_month(build, clone):
    def monthly(meter, r):
        first, day = r.randrange(200), r.randint(1, 28)
        return [date(2000 + month // 12, month % 12 + 1, day) for month in range(first, first + 30)]

    target = clone(metered(build, monthly))
    drifting = (
        "SELECT 1 FROM reading GROUP BY meter_id HAVING MIN(substr(day, 9)) < MIN(MAX(substr(day, 9)), '28')"
    )
    assert not target.rows(drifting)


def test_an_age_follows_the_gaps_between_visits(build, clone):
    r, rows = Random(2), []
    for person in range(600):
        born = r.randrange(1950, 1990)
        rows += [(person, year, year - born + 7) for year in r.sample(range(2000, 2020), 8)]
    source = build(
        "sqlite",
        "CREATE TABLE person (id INTEGER PRIMARY KEY);"
        "CREATE TABLE visit (person_id INT NOT NULL REFERENCES person, year INT NOT NULL, age INT NOT NULL,"
        " PRIMARY KEY (person_id, year))",
        person=[(person,) for person in range(600)],
        visit=rows,
    )
    moves = "SELECT age - LAG(age) OVER w AS aged, year - LAG(year) OVER w AS gap FROM visit"
    moves += " WINDOW w AS (PARTITION BY person_id ORDER BY year)"
    steps = f"SELECT AVG(aged = 1) FROM ({moves}) WHERE gap = 1"
    assert clone(source).rows(steps)[0][0] > 0.9


@pytest.mark.parametrize("training_rows", [200_000, 1000])
def test_a_series_under_a_kept_parent_stays_with_it_and_keeps_its_cadence(build, clone, training_rows):
    codes = [a + b + "X" for a in "ABCDEF" for b in "KLMNOP"]
    hours = [str(datetime(2024, 1, 1) + timedelta(hours=hour)) for hour in range(1500)]
    r = Random(3)
    source = build(
        "sqlite",
        "CREATE TABLE currency (code TEXT PRIMARY KEY, name TEXT);"
        "CREATE TABLE quote (code TEXT NOT NULL REFERENCES currency, at DATETIME NOT NULL, bid INT NOT NULL,"
        " PRIMARY KEY (code, at))",
        currency=[(code, f"{code} mark") for code in codes],
        quote=[(code, at, r.randrange(900)) for code in codes[:3] for at in hours],
    )
    spans = (
        "SELECT code, COUNT(*), ROUND((julianday(MAX(at)) - julianday(MIN(at))) * 24) FROM quote GROUP BY 1"
    )
    target = clone(source, config={"training_rows": training_rows})
    assert target.rows(spans) == [(code, 1500, pytest.approx(1499, abs=24)) for code in codes[:3]]


def test_siblings_repeat_an_invented_address_and_a_binned_amount(build, clone):
    r, rows = Random(4), []
    for user in range(300):
        street, rent = f"{r.randrange(1, 900)} Quarry{user} Road", r.randrange(40_000, 300_000)
        rows += [(user, street, rent + 1000 * (month > 5)) for month in range(10)]
    source = build(
        "sqlite",
        "CREATE TABLE users (id INTEGER PRIMARY KEY);"
        "CREATE TABLE bill (user_id INT NOT NULL REFERENCES users, street TEXT NOT NULL, rent INT NOT NULL)",
        users=[(user,) for user in range(300)],
        bill=rows,
    )
    kinds = (
        "SELECT COUNT(DISTINCT street) AS streets, COUNT(DISTINCT rent) AS rents FROM bill GROUP BY user_id"
    )
    ((streets, rents),) = clone(source, config={"rules": {"all": False}}).rows(
        f"SELECT AVG(streets), AVG(rents) FROM ({kinds})"
    )
    assert streets == 1
    assert 1.3 < rents < 4


VISITS = """
CREATE TABLE pet (id INT PRIMARY KEY);
CREATE TABLE visit (id INT PRIMARY KEY, pet_id INT NOT NULL, seen DATE NOT NULL, before_id INT, after_id INT,
  FOREIGN KEY (pet_id) REFERENCES pet (id));
"""


@pytest.mark.parametrize("unique", [False, True])
def test_a_linked_list_stays_one_list_in_the_order_of_its_dates(engine, build, clone, unique):
    r, visits = Random(3), []
    for pet in range(80):
        days = sorted(r.sample(range(900), r.randint(1, 14)))
        ids = [None, *range(len(visits), len(visits) + len(days)), None]
        visits += [
            (ids[at], pet, str(date(2020, 1, 1) + timedelta(day)), ids[at - 1], ids[at + 1])
            for at, day in enumerate(days, 1)
        ]
    after = "CREATE UNIQUE INDEX one_after ON visit (before_id);" * unique
    config = {
        "tables": {
            "visit": {"keys": [{"columns": [f"{end}_id"], "parent": "visit"} for end in ("before", "after")]}
        }
    }
    target = clone(build(engine, VISITS, after, pet=[(at,) for at in range(80)], visit=visits), config=config)
    window = "OVER (PARTITION BY pet_id ORDER BY seen, id)"
    rows = target.rows(f"SELECT before_id, after_id, LAG(id) {window}, LEAD(id) {window}, seen FROM visit")
    assert len(rows) == len(visits)
    assert [row[:2] for row in rows] == [row[2:4] for row in rows]
    assert max(str(row[4]) for row in rows) < "2022-07"


def test_the_dates_of_long_lists_do_not_pile_up_at_the_end(build, clone):
    r, visits = Random(3), []
    for pet in range(24):
        days = sorted(r.sample(range(9000), 200 if pet < 3 else 12))
        first = len(visits)
        visits += [
            (first + at, pet, str(date(2000, 1, 1) + timedelta(day)), first + at - 1 if at else None, None)
            for at, day in enumerate(days)
        ]
    ddl = VISITS.replace("before_id INT", "before_id INT REFERENCES visit")
    target = clone(build("sqlite", ddl, pet=[(at,) for at in range(24)], visit=visits))
    assert target.rows("SELECT AVG(seen >= '2024-01-01') FROM visit")[0][0] < 0.1
    assert target.rows("SELECT COUNT(DISTINCT before_id) FROM visit") == [(len(visits) - 24,)]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_count_that_only_rises_or_falls_with_time_still_does(build, clone, sign):
    r, rows = Random(3), []
    for car in range(150):
        day, miles = date(2020, 1, 1), r.randrange(100_000, 190_000)
        for _ in range(r.randrange(2, 9)):
            day, miles = day + timedelta(r.randrange(1, 200)), miles + sign * r.randrange(900)
            rows.append((car, str(day), miles, str(day + timedelta(r.randrange(300, 400)))))
    source = build(
        "sqlite",
        "CREATE TABLE car (id INTEGER PRIMARY KEY);"
        "CREATE TABLE mot (car_id INT REFERENCES car, day DATE, miles INT,"
        " due DATE CHECK (due > day))",
        car=[(car,) for car in range(150)],
        mot=r.sample(rows, len(rows)),
    )
    wrong = "SELECT COUNT(*) FROM mot a JOIN mot b USING (car_id)"
    wrong += f" WHERE a.day < b.day AND {sign} * (b.miles - a.miles) < 0"
    assert clone(source).value(wrong) == 0


def test_times_held_as_text_are_times_and_follow_the_line_numbers(build, clone):
    r = Random(4)
    minutes = [sorted(r.sample(range(300, 1400), 6)) for _ in range(60)]
    source = build(
        "sqlite",
        "CREATE TABLE trip (id INTEGER PRIMARY KEY);"
        "CREATE TABLE halt (trip_id INT REFERENCES trip, seq INT, due TEXT)",
        trip=[(trip,) for trip in range(60)],
        halt=[(t, n, f"{m // 60:02}:{m % 60:02}") for t in range(60) for n, m in enumerate(minutes[t], 1)],
    )
    target = clone(source)
    assert target.value("SELECT COUNT(*) FROM halt WHERE due IS strftime('%H:%M', due)") == 360
    assert not target.rows(
        "SELECT 1 FROM halt a JOIN halt b USING (trip_id) WHERE a.seq < b.seq AND a.due > b.due"
    )


def test_the_lines_of_a_basket_share_their_moment(build, clone):
    r, rows = Random(5), []
    for basket in range(1200):
        moment = str(datetime(2024, 1, 1) + timedelta(seconds=r.randrange(30_000_000)))
        rows += [(basket * 7919, item, basket % 60, moment) for item in r.sample(range(400), 5)]
    source = build(
        "sqlite",
        """CREATE TABLE customer (id INTEGER PRIMARY KEY); CREATE TABLE item (id INTEGER PRIMARY KEY);
           CREATE TABLE line (basket INT, item_id INT REFERENCES item, customer_id INT REFERENCES customer,
             paid DATETIME, PRIMARY KEY (basket, item_id))""",
        customer=[(i,) for i in range(60)],
        item=[(i,) for i in range(400)],
        line=rows,
    )
    target = clone(source)
    assert 1000 < target.value("SELECT COUNT(DISTINCT customer_id || paid) FROM line") < 1500


def test_readings_taken_round_the_clock_keep_their_daily_cycle(build, clone):
    r, hours = Random(6), [datetime(2024, 1, 1) + timedelta(hours=n) for n in range(24 * 30)]
    source = build(
        "sqlite",
        METERS.replace("day DATE", "day DATETIME"),
        meter=[(m,) for m in range(30)],
        reading=[
            (m, str(at), r.randrange(20) + 100 * (8 <= at.hour < 18)) for m in range(30) for at in hours
        ],
    )
    working = "strftime('%H', day) BETWEEN '08' AND '17'"
    assert clone(source).value(f"SELECT AVG((units >= 100) = ({working})) FROM reading") > 0.99
