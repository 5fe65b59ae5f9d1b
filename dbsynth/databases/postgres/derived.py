"""What follows from the loaded rows: the positions of sequences, and materialized views."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from dbsynth.databases.postgres.session import USER_SCHEMA, PostgresSession, outside_extensions
from dbsynth.schema import Column, Kind, Table

# The default is read as text, since one written as nextval('name'::text) leaves no dependency.
NEXTVAL = re.compile(r"nextval\(+('(?:[^']|'')+')")
SHARED_BY_HIBERNATE = "hibernate_sequence"

SEQUENCES = """
SELECT seqrelid, seqrelid::regclass, n.nspname, c.relname, seqincrement, seqmin, seqmax,
  (SELECT ARRAY[tn.nspname, t.relname, attname]::text[] FROM pg_depend
   JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
   JOIN pg_class t ON t.oid = attrelid JOIN pg_namespace tn ON tn.oid = t.relnamespace
   WHERE (classid, objid, refclassid) = (c.tableoid, c.oid, c.tableoid) LIMIT 1)
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = c.relnamespace"""
# A view is deeper than every view that it reads, materialized or not.
VIEWS_IN_ORDER = f"""
WITH RECURSIVE reads AS (
  SELECT DISTINCT ev_class AS reader, refobjid AS read FROM pg_rewrite r
  JOIN pg_depend ON (classid, objid, refclassid) = (r.tableoid, r.oid, 'pg_class'::regclass)
  WHERE ev_type = '1' AND refobjid <> ev_class
), depths (oid, depth) AS (
  SELECT oid, 0 FROM pg_class WHERE relkind = 'm'
  UNION SELECT reader, depth + 1 FROM depths JOIN reads ON read = oid WHERE depth < 100)
SELECT n.nspname, c.relname FROM depths JOIN pg_class c USING (oid)
JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind = 'm' AND {USER_SCHEMA} AND {outside_extensions("c.tableoid", "c.oid")}
GROUP BY 1, 2 ORDER BY max(depth), 1, 2"""


def advance_sequences(session: PostgresSession, tables: Sequence[Table]) -> None:
    """Move each sequence past the values in every column that draws from it. None moves back."""
    sequences = session.rows(SEQUENCES)
    drawing = _drawing(session, tables, sequences)
    for oid, name, _, _, step, lowest, highest, _ in sequences:
        if not drawing[oid]:
            continue
        furthest = "max" if step > 0 else "min"
        ends = " UNION ALL ".join(
            f"SELECT {furthest}(v)::numeric"
            f" FROM (SELECT {_number(session, column)} FROM {session.relation(table)})"
            f" AS numbers (v) WHERE v BETWEEN {lowest} AND {highest}"
            for table, column in drawing[oid]
        )
        with session.atomic(keep=False):
            end, following = session.rows(
                f"SELECT (SELECT {furthest}(v)::int8 FROM ({ends}) AS ends (v)),"
                f" last_value::numeric + is_called::int * {step} FROM {name}"
            )[0]
        if end is not None and (end - following) * step >= 0:
            # setval alone would outlive a rollback. After RESTART, which needs ownership, it does not.
            move = f"SELECT setval({oid}::regclass, {end})"
            if session.attempt(f"ALTER SEQUENCE {name} RESTART; {move}"):
                session.execute(move)


def _drawing(
    session: PostgresSession, tables: Sequence[Table], sequences: Sequence[tuple]
) -> dict[int, list[tuple[Table, Column]]]:
    """The columns whose values come from each sequence."""
    home = session.value("SELECT current_schema")
    by_path = {(home, *table.path)[-2:]: table for table in tables}
    drawing = defaultdict(list)
    for table in tables:
        for column in table.columns:
            if column.type.kind in (Kind.INTEGER, Kind.DECIMAL, Kind.TEXT):
                for name in NEXTVAL.findall(column.default or ""):
                    drawing[session.value(f"SELECT to_regclass({name})::oid")].append((table, column))
    for oid, _, schema, name, *_, owner in sequences:
        if owner and (holder := by_path.get((owner[0], owner[1]))) and not drawing[oid]:
            owning = [c for c in holder.columns if c.name == owner[2] and c.type.kind == Kind.INTEGER]
            drawing[oid] += [(holder, column) for column in owning]
        elif not owner and not drawing[oid]:
            drawing[oid] += _by_convention(
                name, [table for path, table in by_path.items() if path[0] == schema]
            )
    return drawing


def _by_convention(sequence: str, tables: Sequence[Table]) -> Iterator[tuple[Table, Column]]:
    """The keys that an application fills by calling a sequence itself, going by its name."""
    for table in tables:
        if len(table.primary_key) == 1:
            name, key = table.path[-1].lower(), table.by_name[table.primary_key[0]]
            usual = (f"{name}_seq", f"{name}_{key.name.lower()}_seq", f"{name}_sequence", f"seq_{name}")
            named = sequence.lower() in usual or (sequence == SHARED_BY_HIBERNATE and not key.serial)
            if named and key.type.kind in (Kind.INTEGER, Kind.DECIMAL):
                yield table, key


def _number(session: PostgresSession, column: Column) -> str:
    name = session.quote(column.name)
    # A default such as 'INV-' || nextval(...) puts the number last.
    return (
        rf"substring({name}::text FROM '([0-9]+)[^0-9]*$')::numeric"
        if column.type.kind == Kind.TEXT
        else name
    )


def refresh_views(session: PostgresSession, unfilled: Collection[str]) -> Iterator[str]:
    """Fill the materialized views, each after those it reads, and yield a note for each that fails."""
    for path in session.rows(VIEWS_IN_ORDER):
        name = ".".join(map(session.quote, path))
        if name not in unfilled and (
            error := session.attempt(f"REFRESH MATERIALIZED VIEW {name}; ANALYZE {name}")
        ):
            yield f"The materialized view {name} could not be refreshed: {session.explain(error)}"
