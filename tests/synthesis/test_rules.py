"""Rules that no constraint declares are found, and hold in the target."""

from datetime import date, timedelta
from random import Random

import pytest

import dbsynth
from dbsynth.errors import UsageError

DAY_ONE = date(2022, 1, 3)
STABLES = """
CREATE TABLE yard (id INT PRIMARY KEY, currency VARCHAR(3) NOT NULL, opened DATE NOT NULL);
CREATE TABLE horse (id INT PRIMARY KEY, yard_id INT NOT NULL, bills INT NOT NULL,
  FOREIGN KEY (yard_id) REFERENCES yard (id));
CREATE TABLE farrier (id INT PRIMARY KEY, yard_id INT NOT NULL, fee DECIMAL(6, 2) NOT NULL,
  FOREIGN KEY (yard_id) REFERENCES yard (id));
CREATE TABLE bill (id INT PRIMARY KEY, horse_id INT NOT NULL, farrier_id INT NOT NULL,
  state VARCHAR(8) NOT NULL, sent DATE NOT NULL, settled DATE, total DECIMAL(9, 2) NOT NULL,
  FOREIGN KEY (horse_id) REFERENCES horse (id), FOREIGN KEY (farrier_id) REFERENCES farrier (id));
CREATE TABLE shoeing (bill_id INT NOT NULL, line INT NOT NULL, shoes INT NOT NULL,
  price DECIMAL(6, 2) NOT NULL, cost DECIMAL(8, 2) NOT NULL, PRIMARY KEY (bill_id, line),
  FOREIGN KEY (bill_id) REFERENCES bill (id));
"""


def stables(build, engine):
    r = Random(4)
    yards = [(i, r.choice(["EUR", "SEK"]), DAY_ONE + timedelta(r.randrange(400))) for i in range(30)]
    bills, lines = [], []
    for i in range(500):
        horse, done = r.randrange(150), r.random() < 0.6
        sent = yards[horse % 30][2] + timedelta(r.randrange(300))
        items = [(r.randint(1, 4), r.randint(9, 60)) for _ in range(r.randint(1, 4))]
        lines += [(i, at, shoes, price, shoes * price) for at, (shoes, price) in enumerate(items, 1)]
        settled = str(sent + timedelta(r.randrange(40))) if done else None
        farrier, total = horse % 30 + 30 * r.randrange(3), sum(a * b for a, b in items)
        bills.append((i, horse, farrier, "settled" if done else "open", str(sent), settled, total))
    return build(
        engine,
        STABLES,
        yard=[(i, currency, str(opened)) for i, currency, opened in yards],
        horse=[(i, i % 30, sum(bill[1] == i for bill in bills)) for i in range(150)],
        farrier=[(i, i % 30, r.randint(20, 90)) for i in range(90)],
        bill=bills,
        shoeing=lines,
    )


def test_the_rules_of_a_billing_database_hold(engine, build, clone):
    target = clone(stables(build, engine))
    for broken in (
        "shoeing WHERE cost <> shoes * price",
        "bill b WHERE total <> (SELECT SUM(cost) FROM shoeing WHERE bill_id = b.id)",
        "horse h WHERE bills <> (SELECT COUNT(*) FROM bill WHERE horse_id = h.id)",
        "(SELECT 1 AS one FROM shoeing GROUP BY bill_id HAVING MIN(line) <> 1 OR MAX(line) <> COUNT(*)) t",
        "bill WHERE settled < sent OR (settled IS NULL) <> (state = 'open')",
        "bill JOIN horse h ON h.id = horse_id JOIN farrier f ON f.id = farrier_id"
        " WHERE h.yard_id <> f.yard_id",
    ):
        assert target.value(f"SELECT COUNT(*) FROM {broken}") == 0, broken
    assert target.value("SELECT COUNT(*) FROM bill") == 500


def test_the_config_switches_a_rule_off(build, clone):
    source = stables(build, "sqlite")
    off = {"tables": {"shoeing": {"rules": {"formula": False}}}}
    assert clone(source, config=off).value("SELECT COUNT(*) FROM shoeing WHERE cost <> shoes * price") > 0
    with pytest.raises(UsageError, match='Did you mean "formula"'):
        dbsynth.plan(source.url, config={"rules": {"formulas": False}})


def test_a_series_keeps_its_cadence_and_its_intervals_touch(build, clone):
    r = Random(5)
    rows = []
    for lease in range(80):
        start = DAY_ONE + timedelta(7 * r.randrange(40))
        for week in range(r.randint(4, 12)):
            begins = start + timedelta(7 * week)
            rows.append((lease, str(begins), str(begins + timedelta(7)), begins.month, r.randint(50, 90)))
    source = build(
        "sqlite",
        "CREATE TABLE lease (id INTEGER PRIMARY KEY);"
        "CREATE TABLE rent (lease_id INT NOT NULL REFERENCES lease, begins DATE NOT NULL, ends DATE NOT NULL,"
        " month INT NOT NULL, due INT NOT NULL, PRIMARY KEY (lease_id, begins))",
        lease=[(i,) for i in range(80)],
        rent=rows,
    )
    target = clone(source)
    steps = target.rows(
        "SELECT DISTINCT julianday(next) - julianday(begins), next = ends FROM (SELECT *,"
        " LEAD(begins) OVER (PARTITION BY lease_id ORDER BY begins) AS next FROM rent) WHERE next NOT NULL"
    )
    assert steps == [(7, 1)]
    assert target.value("SELECT MIN(month = strftime('%m', begins) + 0) FROM rent") == 1


def test_a_forest_keeps_its_depth_path_and_nested_sets(build, clone):
    r, rows, edge = Random(6), [], iter(range(1, 10_000))

    def grow(parent, depth, path):
        row = [len(rows) + 1, parent, depth, f"{path}{len(rows) + 1}/", next(edge), None]
        rows.append(row)
        for _ in range(r.randint(0, 3) if depth < 3 else 0):
            grow(row[0], depth + 1, row[3])
        row[5] = next(edge)

    for _ in range(25):
        grow(None, 0, "/")
    source = build(
        "sqlite",
        "CREATE TABLE burrow (id INTEGER PRIMARY KEY, parent_id INT REFERENCES burrow, depth INT NOT NULL,"
        " path TEXT NOT NULL UNIQUE, lft INT NOT NULL, rgt INT NOT NULL)",
        burrow=rows,
    )
    target = clone(source)
    assert target.rows(
        "SELECT DISTINCT c.depth - p.depth, c.path = p.path || c.id || '/', c.lft > p.lft AND c.rgt < p.rgt"
        " FROM burrow c JOIN burrow p ON p.id = c.parent_id"
    ) == [(1, 1, 1)]
    edges = target.rows("SELECT lft FROM burrow UNION ALL SELECT rgt FROM burrow ORDER BY 1")
    assert [edge for (edge,) in edges] == list(range(1, 2 * len(rows) + 1))


def test_a_column_fixed_by_an_invented_one_stays_fixed(build, clone):
    r = Random(7)
    batches = [(f"B-{r.randrange(10**6):06}", r.randint(1, 500)) for _ in range(300)]
    source = build(
        "sqlite",
        "CREATE TABLE jar (id INTEGER PRIMARY KEY, batch TEXT NOT NULL, sugar INT NOT NULL)",
        jar=[(None, *batch) for batch in batches for _ in range(3)],
    )
    target = clone(source)
    assert target.value("SELECT COUNT(DISTINCT batch) FROM jar") < 700
    assert target.value("SELECT MAX(n) FROM (SELECT COUNT(DISTINCT sugar) n FROM jar GROUP BY batch)") == 1


def test_invented_times_of_a_tiny_parent_do_not_drag_learned_ones_along(build, clone):
    r = Random(14)
    opened = [date(1990 + 2 * i, 1, 1) for i in range(3)]
    source = build(
        "sqlite",
        "CREATE TABLE ferry (id INTEGER PRIMARY KEY, launched DATE NOT NULL);"
        "CREATE TABLE passenger (id INTEGER PRIMARY KEY, email TEXT NOT NULL,"
        " ferry_id INT NOT NULL REFERENCES ferry, sailed DATE NOT NULL)",
        ferry=[(i, str(day)) for i, day in enumerate(opened)],
        passenger=[
            (i, f"p{i}@sea.test", i % 3, str(opened[i % 3] + timedelta(r.randrange(900)))) for i in range(300)
        ],
    )
    joined = "passenger JOIN ferry f ON f.id = ferry_id"
    assert clone(source).rows(f"SELECT MIN(sailed >= launched), MAX(sailed) < '1997' FROM {joined}") == [
        (1, 1)
    ]


def test_entries_balance_and_durations_follow_their_times(build, clone):
    r, rows = Random(15), []
    for voucher in range(120):
        amounts = [r.randint(-900, 900) for _ in range(r.randint(1, 3))]
        for amount in [*amounts, -sum(amounts)]:
            start, days = DAY_ONE + timedelta(r.randrange(500)), r.randint(1, 30)
            rows.append((None, voucher, amount, str(start), str(start + timedelta(days)), days))
    source = build(
        "sqlite",
        "CREATE TABLE voucher (id INTEGER PRIMARY KEY); CREATE TABLE entry (id INTEGER PRIMARY KEY,"
        " voucher_id INT NOT NULL REFERENCES voucher, amount INT, starts DATE, ends DATE, days INT)",
        voucher=[(i,) for i in range(120)],
        entry=rows,
    )
    target = clone(source)
    assert target.rows("SELECT DISTINCT SUM(amount) FROM entry GROUP BY voucher_id") == [(0,)]
    assert target.value("SELECT MIN(days = julianday(ends) - julianday(starts)) FROM entry") == 1


def test_a_page_tree_in_paths_keeps_one_root_and_each_page_its_subtype(build, clone):
    pages = [(1, "0001", 1, 4, "page"), *((2 + i, f"0001000{i + 1}", 2, 6, "section") for i in range(4))]
    pages += [(6 + i, f"0001000{i // 6 + 1}000{i % 6 + 1}", 3, 0, "article") for i in range(24)]
    source = build(
        "sqlite",
        "CREATE TABLE page (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, depth INT NOT NULL,"
        " numchild INT NOT NULL, type TEXT NOT NULL);"
        "CREATE TABLE section (page_id INTEGER PRIMARY KEY REFERENCES page);"
        "CREATE TABLE article (page_id INTEGER PRIMARY KEY REFERENCES page)",
        page=pages,
        section=[(page[0],) for page in pages if page[4] == "section"],
        article=[(page[0],) for page in pages if page[4] == "article"],
    )
    assert clone(source).rows(
        "SELECT depth, length(path), type, COUNT(*), MIN(numchild = (SELECT COUNT(*) FROM page c"
        " WHERE substr(c.path, 1, length(c.path) - 4) = p.path)), SUM(id IN (SELECT page_id FROM section)),"
        " SUM(id IN (SELECT page_id FROM article)) FROM page p GROUP BY 1, 2, 3"
    ) == [(1, 4, "page", 1, 1, 0, 0), (2, 8, "section", 4, 1, 4, 0), (3, 12, "article", 24, 1, 0, 24)]


def test_a_long_family_in_time_order_keeps_its_shares(build, clone):
    r, rows = Random(16), []
    for i in range(12_000):
        # Each day ends in a run of cancelled trips, which an unbounded chain never leaves.
        cancelled = i // 6 % 100 >= 96
        rows.append(
            (None, i % 6, str(DAY_ONE + timedelta(i // 600)), None if cancelled else r.randint(20, 90))
        )
    source = build(
        "sqlite",
        "CREATE TABLE line (id INTEGER PRIMARY KEY); CREATE TABLE trip (id INTEGER PRIMARY KEY,"
        " line_id INT NOT NULL REFERENCES line, day DATE NOT NULL, minutes INT)",
        line=[(i,) for i in range(6)],
        trip=rows,
    )
    [(cancelled, days)] = clone(source).rows("SELECT AVG(minutes IS NULL), COUNT(DISTINCT day) FROM trip")
    assert (cancelled, days) == (pytest.approx(0.04, abs=0.03), 20)
