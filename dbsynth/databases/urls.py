"""Database addresses as people paste them."""

import os
import re
from urllib.parse import parse_qsl, unquote

import sqlalchemy as sa

from dbsynth.errors import UsageError

# A URL's scheme, less any +driver -> the engine's package, and SQLAlchemy's name for the driver we use.
SCHEMES = {
    **dict.fromkeys(("postgresql", "postgres", "postgis", "pgsql"), ("postgres", "postgresql+psycopg2")),
    **dict.fromkeys(("mysql", "mysql2", "mariadb"), ("mysql", "mysql+pymysql")),
    **dict.fromkeys(("sqlite", "sqlite3", "file"), ("sqlite", "sqlite")),
}
FORMS = "Give postgresql://user@host/name, mysql://user@host/name, or the path of a SQLite file."
HIGHEST_PORT = 65535

SCHEME = re.compile(r"(?:jdbc:)?([a-z][a-z0-9_]+)(?:\+\w+)?:(.*)", re.IGNORECASE | re.DOTALL)
PLACE = re.compile(
    r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^\s:/?#@\[\]]*))(?::(?P<port>\d*))?"
    r"(?:/(?P<database>[^?@]*))?(?:\?(?P<query>.*))?"
)
# Addresses that are not paths, though they have no scheme: user:secret@host/name, host:5432/name, host=...
SCHEMELESS = re.compile(r"[^/\\]+:.*@|[\w.-]+:\d+(/|$)|.*\b(host|server|dbname|password)\s*=", re.IGNORECASE)


def parse_url(text: str) -> tuple[str, sa.URL]:
    """The engine's package, and the address. No message repeats the text, which may hold a password."""
    text = os.fspath(text).strip()
    if len(text) > 1 and text[0] in "'\"`“‘<" and text[-1] in "'\"`”’>":
        text = text[1:-1].strip()
    if not text:
        raise UsageError(f"a database URL is empty, perhaps from a variable that is not set.\n{FORMS}")
    match = SCHEME.fullmatch(text)
    if not match or match[1].lower() not in SCHEMES:
        if match and match[2].startswith("//"):
            raise UsageError(f'"{match[1]}" is not a kind of database that dbsynth knows.\n{FORMS}')
        if "://" in text or (SCHEMELESS.match(text) and not os.path.exists(text)):
            raise UsageError(f"a database URL does not start with its scheme.\n{FORMS}")
        return "sqlite", _file_url(text)
    scheme, rest = match[1].lower(), match[2]
    engine, driver = SCHEMES[scheme]
    if engine == "sqlite":
        path = rest.partition("?")[0]
        if scheme == "file":
            return engine, _file_url(unquote(re.sub(r"^//(localhost)?", "", path)))
        path = re.sub(r"^///?", "", path)
        return engine, _file_url(path if os.path.exists(path) else unquote(path))
    if not rest.startswith("//"):
        raise UsageError(f'a database URL lacks the "//" after "{scheme}:".\n{FORMS}')
    return engine, _server_url(driver, rest[2:])


def _file_url(path: str) -> sa.URL:
    if path in ("", ":memory:"):
        raise UsageError("a SQLite database in memory is lost when dbsynth ends.\nGive the path of a file.")
    return sa.URL.create("sqlite", database=os.path.expanduser(path))


def _server_url(driver: str, rest: str) -> sa.URL:
    # A password may hold any of @ # / ? unescaped, and an option may hold @. So the login ends at the
    # first @ that leaves a well-formed place, or there is no login.
    for at in [-1, *(found.start() for found in re.finditer("@", rest))]:
        place = PLACE.fullmatch(rest, at + 1)
        # An @ is in an option's value only after an =, and only if the place can be no user:1234.
        doubtful = ".*@" if place and place["port"] and place["database"] is None else "[^=]*@"
        if place and not re.match(doubtful, place["query"] or ""):
            break
    else:
        raise UsageError(f"the host or port in a database URL is not well formed.\n{FORMS}")
    if place["port"] and int(place["port"]) > HIGHEST_PORT:
        raise UsageError(f"the port in a database URL is above {HIGHEST_PORT}.\n{FORMS}")
    user, _, password = rest[: max(at, 0)].partition(":")
    query = dict(parse_qsl((place["query"] or "").replace("+", "%2B")))
    # JDBC puts the login among the options.
    listed_user, listed_password = query.pop("user", None), query.pop("password", None)
    return sa.URL.create(
        driver,
        username=unquote(user) or listed_user,
        password=_unescaped(password) or listed_password,
        host=place["ipv6"] or unquote(place["host"]) or None,
        port=int(place["port"]) if place["port"] else None,
        database=unquote(place["database"] or "").rstrip("/") or None,
        query=query,
    )


def _unescaped(password: str) -> str:
    """A password whose escapes spell no text was never escaped."""
    decoded = unquote(password)
    return password if "\ufffd" in decoded else decoded
