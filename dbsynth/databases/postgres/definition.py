"""The source's DDL, sorted into the sections that a build runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from dbsynth.databases.postgres.catalog import READABLE, Catalog
from dbsynth.databases.postgres.isolation import isolated
from dbsynth.databases.postgres.pg_dump import dump
from dbsynth.databases.postgres.session import USER_SCHEMA, PostgresSession, oid_array, outside_extensions
from dbsynth.errors import DatabaseError
from dbsynth.schema import Definition, Schema

# Sections of statements, in the order they run.
TABLES = "tables"  # all that precedes the rows
KEYS = "keys"  # indexes, constraints, triggers and rules
GUARDS = "guards"  # row-level security and event triggers, which would get in the way of the checks before
# Statements of KEYS again, for judging rows: these for every table, and `keys_of` for one.
LATE_CHECKS = "late checks"
# Sections of other text.
UNFILLED = "unfilled views"
SEARCH_PATH = "search path"
NOTES = "notes"
PROGRAMS = "programs"  # in an outline: the first words of each view, trigger and the like

RELATION, CONSTRAINT, DEFAULT = 1259, 2606, 2604  # the oids of pg_class, pg_constraint and pg_attrdef
FIRST_USER_OID = 16384

Object = tuple[int, int]  # the oids of a catalog and of a row in it

DEPENDENCIES = (
    f"SELECT classid, objid, refclassid, refobjid, deptype FROM pg_depend WHERE refobjid >= {FIRST_USER_OID}"
)
TABLE_PARTS = f"""
SELECT adrelid, {DEFAULT}, oid FROM pg_attrdef
UNION ALL SELECT conrelid, {CONSTRAINT}, oid FROM pg_constraint WHERE contype = 'c'"""
UNIQUE_KEYS = f"""
SELECT {RELATION}, indexrelid, indrelid FROM pg_index WHERE indisunique
UNION ALL SELECT {CONSTRAINT}, oid, conrelid FROM pg_constraint WHERE contype IN ('p', 'u', 'x')"""
QUALIFIED = """
SELECT '"' || replace(nspname, '"', '""') || '"."' || replace(relname, '"', '""') || '"'
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE {} ORDER BY 1"""
UNFILLED_VIEWS = QUALIFIED.format("relkind = 'm' AND NOT relispopulated")
DATABASE_SEARCH_PATH = """
SELECT substr(setting, length('search_path=') + 1) FROM pg_db_role_setting, unnest(setconfig) setting
WHERE setrole = 0 AND setdatabase = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND setting LIKE 'search\\_path=%'"""
PROGRAM_HEADS = f"""
SELECT 'CREATE VIEW ' || c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('v', 'm') AND {USER_SCHEMA} AND {outside_extensions("c.tableoid", "c.oid")}
UNION SELECT 'CREATE ' || CASE prokind WHEN 'p' THEN 'PROCEDURE ' ELSE 'FUNCTION ' END || p.oid::regproc
FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
WHERE {USER_SCHEMA} AND {outside_extensions("p.tableoid", "p.oid")}
UNION SELECT 'CREATE TRIGGER ' || quote_ident(tgname) FROM pg_trigger
WHERE NOT tgisinternal AND tgrelid = ANY ({{tables}})
UNION SELECT 'CREATE POLICY ' || quote_ident(polname) FROM pg_policy WHERE polrelid = ANY ({{tables}})
UNION SELECT 'CREATE RULE ' || quote_ident(rulename) FROM pg_rewrite WHERE ev_class = ANY ({{tables}})
ORDER BY 1"""


def keys_of(table: str) -> str:
    return f"keys of {table}"


def read_outline(session: PostgresSession, catalog: Catalog, schema: Schema) -> Definition:
    """From the catalog alone, so that a run which recreates no DDL needs no pg_dump."""
    tables = oid_array(oid for oid, name in catalog.owners.items() if name in schema.tables)
    queries = {UNFILLED: UNFILLED_VIEWS, PROGRAMS: PROGRAM_HEADS.format(tables=tables)}
    sections = {name: tuple(session.column(query)) for name, query in queries.items()}
    return Definition(session.engine, str(session.release), sections)


def read_definition(session: PostgresSession, catalog: Catalog, schema: Schema) -> Definition:
    owners = catalog.owners
    gone = _left_behind(session, owners, schema)
    oids = oid_array(oid for oid in owners if (RELATION, oid) in gone)
    _require_rights(session, [oid for oid in owners if (RELATION, oid) not in gone])
    entries = dump(session, session.column(QUALIFIED.format(f"c.oid = ANY ({oids})")))
    keyed = {(kind, oid): owners.get(table) for kind, oid, table in session.rows(UNIQUE_KEYS)}

    sections: dict[str, list[str]] = defaultdict(list)
    dropped: set[int] = set()
    guards: set[int] = set()
    foreign = {entry.number for entry in entries if entry.is_a("FOREIGN TABLE")}
    for entry in entries:
        sql = isolated(entry)
        if entry.identity in gone or dropped.intersection(entry.needs):
            dropped.add(entry.number)
            continue
        if entry.is_a("TABLE ATTACH") and foreign.intersection(entry.needs):
            # With its server out of reach, it would make every query on the whole table fail.
            sections[NOTES].append(f"A foreign table is no longer a partition: {entry.sql}")
            continue
        # Only an extension's owner may comment on it, and it brings its own comment.
        if not sql or sql.startswith(("COMMENT ON EXTENSION ", "-- *not* ")):
            continue
        if entry.is_a("POLICY", "ROW SECURITY", "EVENT TRIGGER") or guards.intersection(entry.needs):
            guards.add(entry.number)
            sections[GUARDS].append(sql)
            continue
        sections[KEYS if entry.after_rows else TABLES].append(sql)
        if table := keyed.get(entry.identity):
            sections[keys_of(table)].append(sql)
        elif entry.after_rows and entry.identity[0] == CONSTRAINT and not entry.is_a("FK CONSTRAINT"):
            sections[LATE_CHECKS].append(sql)

    sections[UNFILLED] = session.column(UNFILLED_VIEWS)
    sections[SEARCH_PATH] = session.column(DATABASE_SEARCH_PATH)
    if views := sum(entry.number in dropped and entry.is_a("VIEW", "MATERIALIZED VIEW") for entry in entries):
        sections[NOTES].append(f"Views that read a table that was left out were not created ({views}).")
    return Definition(
        session.engine, str(session.release), {name: tuple(sql) for name, sql in sections.items()}
    )


def _require_rights(session: PostgresSession, oids: Iterable[int]) -> None:
    """Rows are read through a partitioned table, but pg_dump locks each partition by its own name."""
    chosen = f"c.oid = ANY ({oid_array(oids)}) AND relkind <> 'f' AND NOT ({READABLE})"
    if names := session.column(QUALIFIED.format(chosen)):
        role = session.value("SELECT quote_ident(current_user)")
        raise DatabaseError(
            f"copying the schema takes the right to read each partition and parent table, and the role "
            f"{role} lacks it on {len(names)}, such as {names[0]}.\n"
            f"Ask for SELECT on those, or for: GRANT pg_read_all_data TO {role};"
        )


def _left_behind(session: PostgresSession, owners: Mapping[int, str], schema: Schema) -> set[Object]:
    """The tables outside `schema`, and everything that cannot exist without them.

    One that a chosen table is built on, by inheriting from it or using its sequence, comes over empty.
    """
    others = {(RELATION, oid) for oid, name in owners.items() if name not in schema.tables}
    if not others:
        return others
    needs: dict[Object, list[Object]] = defaultdict(list)
    takes_along: dict[Object, list[Object]] = defaultdict(list)
    for catalog, oid, needed_catalog, needed_oid, how in session.rows(DEPENDENCIES):
        dependent, needed = (catalog, oid), (needed_catalog, needed_oid)
        needs[dependent].append(needed)
        takes_along[needed].append(dependent)
        if how == "i":  # a part of the other, as its query is of a view
            takes_along[dependent].append(needed)
    for table, catalog, oid in session.rows(TABLE_PARTS):
        needs[RELATION, table].append((catalog, oid))
    chosen = {(RELATION, oid) for oid in owners} - others
    required = _reached(chosen, needs)
    return _reached(others - required, takes_along) - required


def _reached(start: Iterable[Object], edges: Mapping[Object, list[Object]]) -> set[Object]:
    found = set(start)
    pending = list(found)
    while pending:
        new = set(edges.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
