"""Ties between columns that no equation of the schema, and no table of values, would state."""

import math
from datetime import UTC, date, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

import dbsynth
from dbsynth.synthesis.model_file import load


@pytest.fixture
def cloned(build, clone):
    def run(columns, row, size=3000):
        r = Random(1)
        rows = [(at, *row(r)) for at in range(size)]
        return clone(build("sqlite", f"CREATE TABLE t (id INTEGER PRIMARY KEY, {columns})", t=rows))

    return run


def test_a_tax_at_one_rate_is_exact(cloned):
    target = cloned(
        "net DECIMAL(9,2), tax DECIMAL(9,2)",
        lambda r: ((cents := r.randrange(100, 90_000)) / 100, (cents * 19 + 50) // 100 / 100),
    )
    assert not target.rows("SELECT 1 FROM t WHERE ABS(tax - net * 0.19) > 0.00501")


def test_a_logarithm_follows_its_number(cloned):
    target = cloned("n INT, log_n REAL", lambda r: (n := r.randrange(2000, 900_000), round(math.log(n), 5)))
    assert (
        max(abs(math.log(n) - log) for n, log in target.rows("SELECT n, log_n FROM t WHERE n > 20000")) < 0.03
    )


def test_a_grade_is_the_band_of_its_score(cloned):
    def row(r):
        score = r.choice([40, 75, *[round(r.uniform(0, 100), 3)] * 50])
        return score, "low" if score < 40 else "fair" if score <= 75 else "high"

    banded = "CASE WHEN score < 40 THEN 'low' WHEN score <= 75 THEN 'fair' ELSE 'high' END"
    assert not cloned("score REAL, grade TEXT", row).rows(f"SELECT 1 FROM t WHERE grade <> {banded}")


def test_the_parts_of_a_date_are_read_from_the_local_clock(cloned):
    zone = ZoneInfo("Australia/Sydney")

    def row(r):
        moment = datetime(2023, 1, 1, tzinfo=UTC) + timedelta(minutes=r.randrange(500_000))
        return f"{moment:%Y-%m-%d %H:%M:%S}", moment.astimezone(zone).day, moment.astimezone(zone).hour

    for at, day, hour in cloned("at DATETIME, d INT, h INT", row).rows("SELECT at, d, h FROM t"):
        local = datetime.fromisoformat(at).replace(tzinfo=UTC).astimezone(zone)
        assert (day, hour) == (local.day, local.hour)


def test_a_sum_with_a_few_mistakes_is_kept_and_its_rare_part_stays_rare(cloned):
    def row(r):
        goods, fee = r.randrange(1000, 90_000), r.choice([0] * 9 + [r.randrange(100, 900)])
        return goods + fee + 50 * (r.random() < 0.005), goods, fee

    target = cloned("due INT, goods INT, fee INT", row)
    assert target.rows("SELECT AVG(due = goods + fee), AVG(fee = 0) FROM t") == [
        (1, pytest.approx(0.9, abs=0.03))
    ]


def test_a_short_list_of_periods_ends_after_it_starts(cloned):
    def row(r):
        start = date(2024, 1, 1) + timedelta(r.randrange(300))
        return str(start), str(start + timedelta(r.randrange(90, 150)))

    assert not cloned("start_date DATE, end_date DATE", row, 24).rows(
        "SELECT 1 FROM t WHERE end_date < start_date"
    )


@pytest.fixture
def baskets(build):
    def make(columns="", row=lambda total, r: (), paid=False):
        r = Random(2)
        lines = [(order, r.randrange(100, 9000)) for order in range(800) for _ in range(r.randint(1, 6))]
        sums = [sum(cents for of, cents in lines if of == order) for order in range(800)]
        totals = [round(total * r.uniform(1.05, 1.2)) for total in sums]
        return build(
            "sqlite",
            f"CREATE TABLE basket (id INTEGER PRIMARY KEY, charged INT NOT NULL {columns});"
            "CREATE TABLE line (basket_id INT NOT NULL REFERENCES basket, cents INT NOT NULL);"
            "CREATE TABLE payment (basket_id INT NOT NULL REFERENCES basket, amount INT NOT NULL)",
            basket=[(order, total, *row(total, r)) for order, total in enumerate(totals)],
            line=lines,
            **({"payment": list(enumerate(totals))[::2]} if paid else {}),
        )

    return make


def test_a_total_with_its_surcharges_stays_near_the_sum_of_its_lines(baskets, clone):
    ratios = "SELECT 1.0 * charged / SUM(cents) FROM basket JOIN line ON basket_id = id GROUP BY id"
    assert all(1.04 < ratio < 1.21 for (ratio,) in clone(baskets()).rows(ratios))


@pytest.mark.parametrize(
    ("columns", "row", "broken"),
    [
        (", paid INT", lambda total, r: (r.randrange(total),), "paid > charged"),
        (
            ", paid INT, due INT CHECK (due >= 0)",
            lambda t, r: (p := r.randrange(t), t - p),
            "due + paid <> charged",
        ),
        (", tax INT", lambda total, r: ((total * 19 + 50) // 100,), "ABS(tax - charged * 0.19) > 0.51"),
    ],
)
def test_exact_rules_on_such_a_total_outrank_it(baskets, clone, columns, row, broken):
    assert not clone(baskets(columns, row)).rows(f"SELECT 1 FROM basket WHERE {broken}")


def test_a_payment_still_copies_such_a_total(baskets, clone):
    assert not clone(baskets(paid=True)).rows(
        "SELECT 1 FROM payment JOIN basket ON basket_id = id WHERE amount <> charged"
    )


def test_an_exact_sum_yields_to_a_check_on_what_is_derived_from_it(build, clone):
    r = Random(3)
    lines = [(order, r.randrange(100, 9000)) for order in range(400) for _ in range(r.randint(1, 6))]
    sums = [sum(cents for of, cents in lines if of == order) for order in range(400)]
    source = build(
        "sqlite",
        "CREATE TABLE basket (id INTEGER PRIMARY KEY, total INT, paid INT,"
        " due INT AS (total - paid) CHECK (due >= 0));"
        "CREATE TABLE line (basket_id INT NOT NULL REFERENCES basket, cents INT NOT NULL)",
        basket=[(order, total, r.randrange(total // 2, total)) for order, total in enumerate(sums)],
        line=lines,
    )
    assert clone(source).rows("SELECT COUNT(*), MIN(due) >= 0 FROM basket") == [(400, 1)]


def test_a_table_of_values_outranks_a_curve(cloned):
    target = cloned("level INT, points INT", lambda r: (level := r.randint(1, 60), 100 * level**2))
    assert not target.rows("SELECT 1 FROM t WHERE points <> 100 * level * level")


def test_a_start_and_an_end_keep_the_time_between_them(cloned):
    starts = iter(range(10**9, 2 * 10**9, 1000))
    target = cloned("started INT, ended INT", lambda r: (start := next(starts), start + r.randint(1, 300)))
    assert target.rows("SELECT MIN(ended - started) < 20, MAX(ended - started) > 280 FROM t") == [(1, 1)]


def test_no_knot_of_a_curve_shows_an_outlier(build, tmp_path):
    r = Random(5)
    incomes = [987_654_321, *(r.randrange(5000, 90_000) for _ in range(999))]
    source = build(
        "sqlite",
        "CREATE TABLE t (id INTEGER PRIMARY KEY, income INT, levy REAL)",
        t=[(at, income, round(income**0.5, 4)) for at, income in enumerate(incomes)],
    )
    dbsynth.fit(source.url, tmp_path / "m.dbsynth")
    (curve,) = load(tmp_path / "m.dbsynth").tables["t"].plan.producers[2].adjustments
    assert curve.xs.max() < 90_000


@pytest.mark.parametrize("check", ["", "CHECK (slug NOT GLOB '*[^a-z]*')"])
def test_pages_of_one_parent_never_share_a_slug_unless_a_check_forbids_numbers(build, clone, check):
    slugs, pages = ["news", "about", "help", "team", "jobs", "press"], [(1, None, "home", "/home/")]
    for parent in range(40):
        pages += [
            (len(pages) + 1 + at, parent + 1, s, f"{pages[parent][3]}{s}/") for at, s in enumerate(slugs)
        ]
    source = build(
        "sqlite",
        "CREATE TABLE page (id INTEGER PRIMARY KEY, parent_id INT REFERENCES page, slug VARCHAR(7) NOT NULL,"
        f" trail TEXT NOT NULL {check})",
        page=pages,
    )
    paths = (
        "SELECT COUNT(DISTINCT trail), MAX(LENGTH(slug)) <= 7, MIN(trail LIKE '%/' || slug || '/') FROM page"
    )
    ((distinct, fits, agrees),) = clone(source).rows(paths)
    assert fits and agrees
    assert check or distinct == len(pages)


def test_frequent_floats_on_a_line_keep_their_last_digits(cloned):
    centred = {score / 8 - 6.285684288569668 for score in range(64)}
    target = cloned("score REAL, centred REAL", lambda r: (s := r.randrange(64) / 8, s - 6.285684288569668))
    assert {value for (value,) in target.rows("SELECT centred FROM t")} <= centred


def test_dates_over_many_years_keep_their_season(cloned):
    target = cloned(
        "picked DATE",
        lambda r: (str(date(r.randrange(1950, 2020), 8, 10) + timedelta(r.randrange(50))),),
        600,
    )
    assert target.rows("SELECT AVG(strftime('%m', picked) IN ('08', '09')) FROM t")[0][0] > 0.85


def test_a_number_that_too_few_rows_have_is_left_out_of_the_search(cloned):
    numbers = iter([7, 9, *[None] * 300])
    target = cloned("n INT, m INT", lambda r: (next(numbers), r.randrange(999)), 300)
    assert target.rows("SELECT COUNT(m) FROM t") == [(300,)]


@pytest.mark.parametrize("total", [0, 100])
def test_rounded_parts_still_add_up_to_their_whole(build, clone, total):
    r, rows = Random(6), []
    for mix in range(300):
        parts = [r.uniform(1, 9) for _ in range(r.randint(3, 7))]
        exact = [100 * part / sum(parts) - (100 - total) / len(parts) for part in parts]
        rows += [(mix, round(share, 2)) for share in exact]
    source = build(
        "sqlite",
        "CREATE TABLE mix (id INTEGER PRIMARY KEY);"
        "CREATE TABLE part (mix_id INT NOT NULL REFERENCES mix, share REAL NOT NULL)",
        mix=[(mix,) for mix in range(300)],
        part=rows,
    )
    assert clone(source).rows("SELECT DISTINCT ROUND(SUM(share), 2) FROM part GROUP BY mix_id") == [(total,)]


def test_a_near_formula_leaves_a_coarse_column_its_own_values(cloned):
    def row(r):
        rate, usual = r.randrange(20, 60) * 5 / 10, round(r.uniform(5, 9), 3)
        return rate, usual, round(rate - usual + r.uniform(-0.09, 0.09), 3)

    assert not cloned("rate REAL, usual REAL, over REAL", row).rows(
        "SELECT 1 FROM t WHERE rate * 10 % 5 <> 0"
    )


def test_a_number_is_not_ordered_against_a_parents_id(build):
    r = Random(1)
    source = build(
        "sqlite",
        "CREATE TABLE shelf (id INTEGER PRIMARY KEY);"
        "CREATE TABLE jar (id INTEGER PRIMARY KEY, shelf_id INT NOT NULL REFERENCES shelf, price REAL);",
        shelf=[(at,) for at in range(1, 31)],
        jar=[(at, shelf := r.randint(1, 30), 9.5 if shelf > 15 else 0.5) for at in range(600)],
    )
    assert "price <" not in str(dbsynth.plan(source.url))


@pytest.mark.parametrize(
    ("formula", "sql"),
    [
        (lambda a, b: round(a / b, 2), "ROUND(1.0 * a / b, 2)"),
        (lambda a, b: round(100 * b / a, 1), "ROUND(100.0 * b / a, 1)"),
        (lambda a, b: round(703 * a / b**2, 1), "ROUND(703.0 * a / b / b, 1)"),
        (lambda a, b: round(a * b / 100, 2), "ROUND(a * b / 100.0, 2)"),
        (lambda a, b: a // b, "a / b"),
        (lambda a, b: round(a * b / 60, 2), "ROUND(a * b / 60.0, 2)"),
    ],
)
def test_a_quotient_or_a_scaled_product_follows_its_columns(cloned, formula, sql):
    target = cloned(
        "a INT, b INT, c REAL", lambda r: (a := r.randrange(90, 9000), b := r.randrange(1, 90), formula(a, b))
    )
    # An exact half goes up. As a float it may lie a hair below, which newer SQLites round down.
    assert not target.rows(f"SELECT a, b, c FROM t WHERE ABS(c - {sql.replace(',', ' + 1e-9,')}) > 0.001")


@pytest.mark.parametrize("undefined", [None, 0])
def test_an_average_of_nothing_stays_as_the_source_writes_it(cloned, undefined):
    def row(r):
        visits = r.choice([0, *range(1, 8)])
        spent = sum(r.randrange(500, 9000) for _ in range(visits))
        return visits, spent, round(spent / visits, 2) if visits else undefined

    target = cloned("visits INT, spent INT, mean REAL", row)
    assert target.rows("SELECT DISTINCT mean FROM t WHERE visits = 0") == [(undefined,)]
    assert not target.rows("SELECT 1 FROM t WHERE ABS(mean - 1.0 * spent / visits) > 0.00501")


def test_a_total_of_many_parts_adds_up(cloned):
    def row(r):
        goods, post, wrap = r.randrange(900, 90_000), r.choice([0, 395, 695]), r.choice([0] * 9 + [250])
        duty, rebate = r.randrange(2000), r.choice([0, 0, r.randrange(800)])
        return [
            cents / 100 for cents in (goods + post + wrap + duty - rebate, goods, post, wrap, duty, rebate)
        ]

    target = cloned("due REAL, goods REAL, post REAL, wrap REAL, duty REAL, rebate REAL", row)
    assert not target.rows("SELECT 1 FROM t WHERE ABS(goods + post + wrap + duty - rebate - due) > 0.001")
    assert target.rows("SELECT DISTINCT wrap FROM t ORDER BY 1") == [(0,), (2.5,)]


def test_two_sets_of_flags_make_no_sum(cloned):
    def row(r):
        colour, size = r.randrange(3), r.randrange(3)
        return [int(choice == at) for choice in (colour, size) for at in range(3)]

    target = cloned(", ".join(f"{name} INT" for name in "abcdef"), row)
    assert not target.rows("SELECT 1 FROM t WHERE MIN(a, b, c, d, e, f) < 0 OR MAX(a, b, c, d, e, f) > 1")


def test_an_average_follows_the_sum_and_the_count_of_the_children(engine, build, clone):
    r = Random(2)
    tips = [(at, r.randrange(200), r.randrange(100, 5000)) for at in range(900)]
    sums = [[cents for _, whose, cents in tips if whose == at] for at in range(200)]
    source = build(
        engine,
        "CREATE TABLE jar (id INT PRIMARY KEY, tips INT, total INT, mean DECIMAL(8, 2) NOT NULL);"
        "CREATE TABLE tip (id INT PRIMARY KEY, jar_id INT NOT NULL, cents INT,"
        " FOREIGN KEY (jar_id) REFERENCES jar (id));",
        jar=[(at, len(own), sum(own), round(sum(own) / max(len(own), 1), 2)) for at, own in enumerate(sums)],
        tip=tips,
    )
    true = "COALESCE((SELECT AVG(cents) FROM tip WHERE jar_id = jar.id), 0)"
    assert not clone(source).rows(f"SELECT 1 FROM jar WHERE ABS(mean - {true}) > 0.0051")


@pytest.mark.parametrize(("users", "shown"), [(2, False), (30, True)])
def test_a_rate_that_few_subjects_share_is_not_learned(build, users, shown):
    r = Random(2)
    shifts = [(at, at % users, r.randrange(20, 600), r.randrange(1, 9)) for at in range(400)]
    shifts += [(400 + at, users + at, 1, 1) for at in range(8)]  # these would fit many a rate
    source = build(
        "sqlite",
        "CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT);"
        "CREATE TABLE shift (id INTEGER PRIMARY KEY, user_id INT NOT NULL REFERENCES users,"
        " a INT, b INT, pay REAL);",
        users=[(at, f"u{at}@example.com") for at in range(users + 8)],
        shift=[(*shift, round(43.27 * shift[2] * shift[3], 2)) for shift in shifts],
    )
    assert ("43.27" in str(dbsynth.plan(source.url))) == shown


def test_a_mean_rating_is_exact_and_stays_in_its_range(cloned):
    def row(r):
        votes = r.choice([0, int(2 ** r.uniform(0, 9))])
        stars = round(votes * r.uniform(3, 5))
        return votes, stars, round(stars / votes, 2) if votes else None

    target = cloned("votes INT NOT NULL, stars INT NOT NULL, mean REAL", row, size=900)
    assert target.rows("SELECT MIN(mean) >= 2.9, MAX(mean) <= 5.1 FROM t") == [(1, 1)]
    assert target.rows("SELECT DISTINCT stars, mean FROM t WHERE votes = 0") == [(0, None)]
    assert not target.rows("SELECT 1 FROM t WHERE ABS(mean - 1.0 * stars / votes) > 0.00501")


def test_a_column_of_few_values_is_no_markup(build, clone):
    ages = [6 + 2 * (at % 5) for at in range(400)]
    source = build(
        "sqlite",
        "CREATE TABLE pupil (id INTEGER PRIMARY KEY, first_age INT);"
        "CREATE TABLE exam (id INTEGER PRIMARY KEY, pupil_id INT NOT NULL REFERENCES pupil, age INT);",
        pupil=list(enumerate(ages)),
        exam=[(3 * at + n, at, age + 2 * n) for at, age in enumerate(ages) for n in range(3)],
    )
    assert clone(source).rows("SELECT DISTINCT first_age FROM pupil ORDER BY 1") == [
        (6,),
        (8,),
        (10,),
        (12,),
        (14,),
    ]


def test_a_rating_over_a_count_of_children_stays_in_its_range(build, clone):
    r = Random(2)
    counts = [int(2 ** r.uniform(0, 7)) for _ in range(300)]
    stars = [round(count * r.uniform(3, 5)) for count in counts]
    source = build(
        "sqlite",
        "CREATE TABLE inn (id INTEGER PRIMARY KEY, stay_count INT, stars INT, mean REAL);"
        "CREATE TABLE stay (id INTEGER PRIMARY KEY, inn_id INT NOT NULL REFERENCES inn);",
        inn=[(at, n, s, round(s / n, 2)) for at, (n, s) in enumerate(zip(counts, stars, strict=True))],
        stay=list(enumerate(at for at, count in enumerate(counts) for _ in range(count))),
    )
    target = clone(source)
    assert not target.rows("SELECT mean FROM inn WHERE mean NOT BETWEEN 2.9 AND 5.1")
    assert not target.rows("SELECT 1 FROM inn WHERE ABS(stars - mean * stay_count) > 0.501")
