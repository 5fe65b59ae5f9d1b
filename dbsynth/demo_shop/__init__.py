"""The database that `dbsynth demo` clones: a made-up shop, the same every time."""

import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from dbsynth.demo_shop.shop import Shop
from dbsynth.errors import UsageError

# Marks a folder as the demo's own, whose files the next demo may replace.
MARKER = ".dbsynth-demo"
FILES = ("shop.sqlite", "synthetic.sqlite", "report.html")

EXHIBITS = {
    "Customers: new people": """
        SELECT first_name || ' ' || last_name AS name, substr(born_on, 1, 4) AS born, tier
        FROM customers ORDER BY id LIMIT 5""",
    "Their e-mail addresses: invented to match, at reserved domains": """
        SELECT email FROM customers ORDER BY id LIMIT 5""",
    "Orders: times in order, and totals that match their lines": """
        SELECT substr(placed_at, 1, 10) AS placed,
               round(julianday(shipped_at) - julianday(placed_at), 1) AS days,
               count(*) AS lines, total_cents AS cents
        FROM orders JOIN order_lines ON order_id = id GROUP BY id ORDER BY id LIMIT 5""",
    "Buying habits by tier: the same pattern across three tables": """
        SELECT tier, round(1.0 * count(DISTINCT o.id) / count(DISTINCT c.id), 1) AS orders,
               round(avg(quantity), 1) AS quantity, round(100 * avg(channel = 'phone')) AS "% phone"
        FROM customers c LEFT JOIN orders o ON customer_id = c.id LEFT JOIN order_lines ON order_id = o.id
        GROUP BY tier ORDER BY tier""",
}


def create(path: Path) -> None:
    """Write the shop to a new file."""
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("BEGIN;" + files(__name__).joinpath("schema.sql").read_text("utf-8"))
        for table, rows in Shop().tables.items():
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        connection.commit()


def prepare(folder: Path) -> tuple[Path, Path, Path]:
    """Put the shop in `folder`, and return its path, then free paths for its clone and the report."""
    source, target, html = (folder / name for name in FILES)
    if not (folder / MARKER).exists():
        for path in source, target, html:
            if path.exists():
                raise UsageError(f"{path} already exists.\nName another folder: dbsynth demo FOLDER.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / MARKER).touch()
        for path in source, target, html:
            path.unlink(missing_ok=True)
        create(source)
    except (OSError, sqlite3.OperationalError) as error:
        raise UsageError(
            f"cannot write the demo's files: {error}.\nName another folder: dbsynth demo FOLDER."
        ) from None
    return source, target, html


def exhibit(database: Path, title: str) -> tuple[list[str], list[list[str]]]:
    """The headings and rows of one of `EXHIBITS`."""
    with closing(sqlite3.connect(database)) as connection:
        cursor = connection.execute(EXHIBITS[title])
        rows = [["" if value is None else str(value) for value in row] for row in cursor]
        return [column[0] for column in cursor.description], rows
