"""What a target holds, and how that is dropped or set aside within the server's limit on locks.

A transaction holds a lock on everything that it creates or drops, in a table of fixed size.
"""

import secrets
from typing import NamedTuple

from dbsynth.databases.postgres.session import USER_SCHEMA, PostgresSession, outside_extensions

ASIDE = "dbsynth_replaced_"  # starts the name of what only waits to be dropped
UNFINISHED = "dbsynth_unfinished"  # a schema that marks a build made in several transactions
# The mark's comment. Only the first says that nothing in the database is the user's.
WAS_EMPTY = "dbsynth has not finished building this database. Run the same command again."
WAS_IN_USE = "dbsynth has not finished replacing this database. Run the same command again."

# Objects that stand alone in a schema. A table brings its sequences along, and an extension its members.
OBJECTS = f"""
SELECT d.classid, d.objid, o.type, o.identity, n.nspname, coalesce(o.name, o.identity),
  EXISTS (SELECT FROM pg_depend i
    WHERE (i.classid, i.objid, i.objsubid, i.deptype) = (d.classid, d.objid, 0, 'i'))
FROM pg_depend d JOIN pg_namespace n ON (d.refclassid, d.refobjid) = (n.tableoid, n.oid),
  pg_identify_object(d.classid, d.objid, 0) o
WHERE d.deptype = 'n' AND d.classid <> 'pg_extension'::regclass AND {USER_SCHEMA}
  AND {outside_extensions("d.classid", "d.objid")}
  AND NOT (o.type = 'sequence' AND EXISTS (SELECT FROM pg_depend s
    WHERE (s.classid, s.objid, s.refclassid) = (d.classid, d.objid, d.classid) AND s.deptype IN ('a', 'i')))
  AND NOT EXISTS (SELECT FROM pg_depend i
    JOIN pg_depend x ON (x.classid, x.objid) = (i.refclassid, i.refobjid)
    WHERE (i.classid, i.objid, i.deptype, x.deptype) = (d.classid, d.objid, 'i', 'e'))
UNION ALL
SELECT g.tableoid, g.oid, o.type, o.identity, NULL, o.name, false
FROM (SELECT tableoid, oid FROM pg_event_trigger UNION ALL SELECT tableoid, oid FROM pg_foreign_server
      UNION ALL SELECT tableoid, oid FROM pg_foreign_data_wrapper) g,
  pg_identify_object(g.tableoid, g.oid, 0) o
WHERE {outside_extensions("g.tableoid", "g.oid")}"""
KEYWORDS = {
    "composite type": "TYPE",
    "statistics object": "STATISTICS",
    "foreign-data wrapper": "FOREIGN DATA WRAPPER",
}
EVENT_STATES = {"O": "ENABLE", "D": "DISABLE", "R": "ENABLE REPLICA", "A": "ENABLE ALWAYS"}


class Object(NamedTuple):
    catalog: int
    oid: int
    type: str
    identity: str
    schema: str | None
    name: str
    internal: bool  # made and dropped with another, as a multirange is with its range

    @property
    def keyword(self) -> str:
        return KEYWORDS.get(self.type, self.type.upper())

    @property
    def aside(self) -> bool:
        return (self.schema or self.name).startswith(ASIDE)


def objects(session: PostgresSession) -> list[Object]:
    """Event triggers come first, since they would fire on all that follows, and then tables."""
    found = [Object(*row) for row in session.rows(OBJECTS)]
    return sorted(found, key=lambda o: (o.type != "event trigger", o.type != "table", o.identity))


def schemas(session: PostgresSession) -> set[str]:
    return set(session.column(f"SELECT nspname FROM pg_namespace n WHERE {USER_SCHEMA}"))


def mark(session: PostgresSession) -> str | None:
    """The comment on the mark of an unfinished build, if there is one."""
    return session.value(
        f"SELECT min(coalesce(obj_description(oid, 'pg_namespace'), '{WAS_IN_USE}')) FROM pg_namespace"
        f" WHERE nspname = '{UNFINISHED}'"
    )


def lock_room(session: PostgresSession) -> int:
    """The locks that the server promises room for, less those that others hold."""
    return session.value(
        "SELECT current_setting('max_locks_per_transaction')::int"
        " * (current_setting('max_connections')::int + current_setting('max_prepared_transactions')::int)"
        " - (SELECT count(*) FROM pg_locks WHERE NOT fastpath)"
    )


def locks_to_drop(session: PostgresSession) -> int:
    """About how many locks dropping everything takes: one for each index, type, trigger and constraint."""
    return session.value(
        "SELECT count(DISTINCT (classid, objid)) FROM pg_depend d WHERE objid >= 16384"
        f" AND {outside_extensions('d.classid', 'd.objid')}"
    )


def _current(session: PostgresSession, held: Object) -> str | None:
    """What names the object now, or None if it has gone with another. A function's changes with its types."""
    return session.value(f"SELECT identity FROM pg_identify_object({held.catalog}, {held.oid}, 0)")


def drop(session: PostgresSession, doomed: list[Object]) -> None:
    for held in doomed:
        if not held.internal and (identity := _current(session, held)):
            session.execute(f"DROP {held.keyword} {identity} CASCADE")


def set_aside(session: PostgresSession, held: list[Object], undo: list[str]) -> None:
    """Free every name at the cost of one lock a table, adding to `undo` what brings each back, last first."""
    prefix = f"{ASIDE}{secrets.token_hex(4)}_"
    shelves: dict[str, str] = {}
    for item in held:
        alter = f"ALTER {item.keyword}"
        if item.schema is None:
            if item.type == "event trigger":
                state = session.value(f"SELECT evtenabled FROM pg_event_trigger WHERE oid = {item.oid}")
                session.execute(f"{alter} {item.identity} DISABLE")
                undo.append(f"{alter} {item.identity} {EVENT_STATES[state]}")
            session.execute(f"{alter} {item.identity} RENAME TO {prefix}{item.oid}")
            undo.append(f"{alter} {prefix}{item.oid} RENAME TO {item.identity}")
            continue
        if item.schema not in shelves:
            shelves[item.schema] = f"{prefix}{len(shelves)}"
            session.execute(f"CREATE SCHEMA {shelves[item.schema]}")
            undo.append(f"DROP SCHEMA {shelves[item.schema]}")
        session.execute(f"{alter} {_current(session, item)} SET SCHEMA {shelves[item.schema]}")
        undo.append(f"{alter} {_current(session, item)} SET SCHEMA {session.quote(item.schema)}")


def drop_aside(session: PostgresSession) -> None:
    """Outside a transaction, so that each drop gives up its locks."""
    drop(session, [held for held in objects(session) if held.aside])
    for name in schemas(session):
        if name.startswith(ASIDE):
            session.execute(f"DROP SCHEMA {session.quote(name)} CASCADE")
