"""The table that says a run has not finished, and how to undo what it did.

DDL cannot be rolled back, so each step is written here before it is taken.
"""

from collections.abc import Iterable
from typing import NamedTuple

from dbsynth.databases.mysql.session import MysqlSession
from dbsynth.databases.mysql.syntax import literal

MARKER = "dbsynth_unfinished"
CREATE = (
    f"CREATE TABLE IF NOT EXISTS {MARKER} (step INT AUTO_INCREMENT PRIMARY KEY, action VARCHAR(20) NOT NULL,"
    " name VARCHAR(64) NOT NULL, detail LONGTEXT NOT NULL) ENGINE=InnoDB CHARSET=utf8mb4"
    " COMMENT 'A dbsynth run has not finished. Run the same command again.'"
)

CREATED = "created"  # an object, and its kind
SILENCED = "dropped trigger"  # a trigger, and its `Program`
FILLED = "filled"  # a table that was empty, and the rows put in it
COUNTER = "auto increment"  # a table, and the next number that it would have given


class Step(NamedTuple):
    action: str
    name: str
    detail: str


class Marker:
    def __init__(self, session: MysqlSession) -> None:
        self.session = session

    def is_placed(self) -> bool:
        return (MARKER,) in self.session.rows(f"SHOW TABLES LIKE '{MARKER}'")

    def place(self) -> None:
        self.session.execute(CREATE)

    def record(self, steps: Iterable[Step]) -> None:
        if rows := ", ".join(f"({', '.join(map(literal, step))})" for step in steps):
            self.session.execute(f"INSERT INTO {MARKER} (action, name, detail) VALUES {rows}")

    def steps(self, action: str) -> list[Step]:
        if not self.is_placed():
            return []
        query = f"SELECT action, name, detail FROM {MARKER} WHERE action = {literal(action)} ORDER BY step"
        return [Step(*row) for row in self.session.rows(query)]

    def forget(self) -> None:
        self.session.execute(f"DELETE FROM {MARKER}")

    def remove(self) -> None:
        self.session.execute(f"DROP TABLE IF EXISTS {MARKER}")
