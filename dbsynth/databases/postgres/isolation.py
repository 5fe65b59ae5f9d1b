"""Taking out of the source's DDL whatever would let the target reach another system."""

import re

from dbsynth.databases.postgres.pg_dump import Entry

NOWHERE = "unreachable.invalid"  # a reserved name, where no host at all would mean the target's own server
NAME = r'(?:"(?:[^"]|"")*"|[^\s".,;()]+)'
LITERAL = r"E?'(?:[^']|'')*'"

OPTIONS = re.compile(rf"(FOREIGN DATA WRAPPER {NAME}.*?)(?: OPTIONS \(.*\))?;\Z", re.DOTALL)
ADDRESSED = re.compile(r"^    (host|hostaddr|service) |WRAPPER (postgres_fdw|dblink_fdw)\b", re.MULTILINE)
FILE = re.compile(rf"^    (?:filename|program) {LITERAL}", re.MULTILINE)
SECRET = re.compile(
    rf"^(    \"?\w*(?:password|secret|token|key_id|url|uri|host)\w*\"?) {LITERAL}", re.MULTILINE
)
KEYWORD = (
    r"(?:host|hostaddr|port|dbname|user|password|service|sslmode|options|application_name|connect_timeout)"
)
# The way to connect to one's own database, which in the target is the target.
ITSELF = r"dbname='\s*\|\|\s*current_database\(\)"
CONNECTION = re.compile(rf"(?<=')(?!{ITSELF})(?:\s*{KEYWORD}\s*=[^'\n]*|postgres(?:ql)?://[^'\n]*)(?=')")


def isolated(entry: Entry) -> str | None:
    """The entry's SQL with no address or login in it, or None if it must stay behind."""
    if entry.is_a("USER MAPPING", "SUBSCRIPTION", "PUBLICATION"):
        return None
    if entry.is_a("SERVER", "FOREIGN DATA WRAPPER"):
        address = (
            f" OPTIONS (host '{NOWHERE}')" if entry.is_a("SERVER") and ADDRESSED.search(entry.sql) else ""
        )
        return OPTIONS.sub(rf"\1{address};", entry.sql)
    if entry.is_a("FOREIGN TABLE"):
        return SECRET.sub(r"\1 ''", FILE.sub("    filename '/dev/null'", entry.sql))
    if "dblink" in entry.sql.lower():
        return CONNECTION.sub(f"host={NOWHERE}", entry.sql)
    return entry.sql
