"""One connection, with the settings that make values mean the same on every server."""

from __future__ import annotations

import re
from contextlib import closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pymysql
from pymysql.constants import ER

from dbsynth.databases.mysql.column_types import UNICODE_CHARSETS
from dbsynth.databases.mysql.connecting import connect
from dbsynth.databases.mysql.layout import Layout
from dbsynth.databases.mysql.syntax import hex_binary_strings, literal, quote
from dbsynth.databases.mysql.wire import Wire
from dbsynth.databases.session import Session

if TYPE_CHECKING:
    from sqlalchemy import URL

# Nothing is cut to fit, yet zero dates and a key of 0 go in as they are.
ROW_MODE = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO"
IDLE_SECONDS = 2_000_000  # training may take hours; this is near the most that a server on Windows allows
LOCK_SECONDS = 60  # the default wait for another session's table lock is a year
SETTINGS = (
    f"SET sql_mode = '{ROW_MODE}', time_zone = '+00:00', sql_quote_show_create = 1, sql_notes = 0,"
    " sql_safe_updates = 0, sql_big_selects = 1, sql_auto_is_null = 0,"
    f" sql_select_limit = {2**64 - 1}, wait_timeout = {IDLE_SECONDS}, lock_wait_timeout = {LOCK_SECONDS},"
    " net_read_timeout = 3600, net_write_timeout = 3600"
)

DENIED = {1044, 1142, 1143, 1227, 1370}
LOST = {0, 1053, 1927, 2006, 2013, 2014, 4031}
DUPLICATE = {1022, 1062, 1586}
FAILED_CHECK = {3819, 4025}
# Errors whose text is made of names alone.
PLAIN = {
    *DENIED,
    *FAILED_CHECK,
    *(1005, 1021, 1030, 1048, 1049, 1050, 1054, 1059, 1061, 1067, 1071, 1074, 1101, 1114, 1115, 1118, 1136),
    *(1146, 1153, 1170, 1203, 1205, 1213, 1215, 1226, 1264, 1265, 1267, 1273, 1286, 1290, 1304, 1305, 1317),
    *(1356, 1359, 1364, 1406, 1412, 1418, 1419, 1449, 1451, 1452, 1792, 1822, 1824, 1826, 1969, 3024, 3780),
}
VANISHED = (1054, 1146)  # a column, a table
CHANGED = "If the schema changed during the read, run the command again."
ADVICE = {
    1114: "The server may be out of disk space.",
    1205: "Another session holds a lock on it. End that session, and run the command again.",
    1412: "The schema changed during the read. Run the command again.",
    1419: "Set log_bin_trust_function_creators = 1 on the target server.",
    1969: "Raise max_statement_time for this account.",
    3024: "Raise max_execution_time for this account.",
    **dict.fromkeys(DENIED, "Grant that right to the account."),
}
REASONS = {
    **dict.fromkeys(DUPLICATE, "a duplicate value"),
    **dict.fromkeys((1292, 1366, 1367, 1411, 3140), "a value that its type cannot hold"),
    **dict.fromkeys((1416, 3037, 3643), "invalid geometry"),
    1064: "a syntax error",
    1526: "a row that belongs to no partition",
    1644: "an error signalled by a trigger or routine",
    1690: "a result out of range",
}
# A value always comes before these, so the last match is the server's own.
NAMED = re.compile(r"(?s).* for (key|column) (['`].*['`])(?: at row \d+)?\.?")
ERROR_NAMES = {code: name for name, code in vars(ER).items() if isinstance(code, int)}


def code_of(error: Exception) -> int:
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


class MysqlSession(Session):
    engine = "mysql"
    dialect = "mysql"
    driver_error = pymysql.MySQLError
    quote_mark = "`"
    connection: Wire

    def __init__(self, url: URL, side: str) -> None:
        super().__init__(connect(url, side))
        self.url, self.side = url, side
        with self.doing(f"set up the {side} session"):
            self.execute(SETTINGS)
            [facts] = self.rows("SELECT DATABASE(), VERSION(), @@max_allowed_packet, CONNECTION_ID()")
        self.database, self.version, self.packet_bytes, self.number = facts
        self.mariadb = is_mariadb(self.version)

    def another(self) -> MysqlSession:
        return MysqlSession(self.url, self.side)

    def close(self) -> None:
        with suppress(pymysql.MySQLError):
            self.connection.close()

    def string(self, text: str) -> str:
        return literal(text)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return [
            tuple(item.decode(errors="surrogateescape") if isinstance(item, bytes) else item for item in row)
            for row in super().rows(sql)
        ]

    def attempt(self, sql: str) -> bool:
        """Run what only some servers know or allow, and say whether it worked."""
        try:
            self.execute(sql)
        except pymysql.MySQLError as error:
            if code_of(error) in LOST:
                raise
            return False
        return True

    def write(self, sql: bytes) -> tuple[int, int]:
        """Run a statement, and give the rows stored and the warnings raised."""
        with closing(self.connection.cursor()) as cursor:
            return cursor.execute(sql), cursor.warning_count  # type: ignore[call-overload]

    def explain(self, error: Exception) -> str:
        code = code_of(error)
        if code in LOST:
            return f"the connection to the {self.side} was lost.\nRun the command again."
        text = str(error.args[-1])
        if code not in PLAIN:
            named = NAMED.fullmatch(text) if code in REASONS and code not in (1064, 1644) else None
            text = REASONS.get(code) or ERROR_NAMES.get(code, "refused").lower().replace("_", " ")
            text += f" for {named[1]} {named[2]}" if named else ""
        advice = CHANGED if self.side == "source" and code in VANISHED else ADVICE.get(code)
        return f"{text.rstrip('.')} (error {code})." + (f"\n{advice}" if advice else "")

    def objects(self) -> list[tuple[str, str]]:
        """The kind and name of everything in the database that the account can see, triggers aside."""
        found = self.rows(
            "SELECT table_type, table_name FROM information_schema.tables WHERE table_schema = DATABASE()"
        )
        kinds = {"BASE TABLE": "TABLE", "SYSTEM VERSIONED": "TABLE", "VIEW": "VIEW", "SEQUENCE": "SEQUENCE"}
        relations = sorted((kinds[kind], name) for kind, name in found if kind in kinds)
        routines = self.rows(
            "SELECT routine_type, routine_name FROM information_schema.routines"
            " WHERE routine_schema = DATABASE()"
        )
        events = self.rows(
            "SELECT 'EVENT', event_name FROM information_schema.events WHERE event_schema = DATABASE()"
        )
        return [*relations, *sorted(routines), *sorted(events)]

    def triggers(self) -> list[tuple[str, str, str]]:
        """The name, table and event of each trigger, in the order in which they fire."""
        return self.rows(
            "SELECT trigger_name, event_object_table, event_manipulation FROM information_schema.triggers"
            " WHERE trigger_schema = DATABASE() ORDER BY 2, 3, action_timing, action_order"
        )

    def layout(self, table: str) -> Layout:
        with self.doing(f'read the definition of "{table}"'):
            return Layout.parse(hex_binary_strings(self.rows(f"SHOW CREATE TABLE {quote(table)}")[0][1]))

    @cached_property
    def collations(self) -> set[str]:
        names = {name for (name,) in self.rows("SELECT collation_name FROM information_schema.collations")}
        # MariaDB lists these once for all its Unicode character sets.
        shared = [name for name in names if name.startswith("uca")]
        return names | {f"{charset}_{name}" for charset in UNICODE_CHARSETS for name in shared}


def is_mariadb(version: str) -> bool:
    return "mariadb" in version.lower()
