"""What must be true of a target, asked of its engine and not of dbsynth."""

import re
from contextlib import closing

from tests.random_schemas.tables import listed

POSTGRES_SCHEMA = """
SELECT concat_ws(' ', attrelid::regclass, attnum, attname, format_type(atttypid, atttypmod), attnotnull,
                 attidentity, attgenerated, pg_get_expr(adbin, adrelid), pg_get_expr(relpartbound, c.oid))
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND attnum > 0
UNION ALL SELECT concat_ws(' ', conrelid::regclass, pg_get_constraintdef(oid))
FROM pg_constraint WHERE connamespace = 'public'::regnamespace
UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
"""


def schema_of(database, tables):
    if database.engine == "sqlite":
        return set(database.rows("SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_stat%'"))
    if database.engine == "postgres":
        # Postgres regroups brackets and casts when it reads its own CHECKs back.
        return {
            re.sub(r"::(text|character varying)(\[\])?|[()]", "", line)
            for (line,) in database.rows(POSTGRES_SCHEMA)
        }
    lines = {(name,) for (name,) in database.rows("SHOW TABLES")}
    for table in tables:
        text = database.rows(f"SHOW CREATE TABLE {table}")[0][1]
        # MySQL spells out a character set that it was given, even where the collation implies it.
        text = re.sub(r" AUTO_INCREMENT=\d+| CHARACTER SET utf8mb4", "", text)
        lines |= {(table.name, line.rstrip(",")) for line in text.splitlines()}
    return lines


def sizes(database, tables):
    return {table.name: database.value(f"SELECT count(*) FROM {table}") for table in tables}


def about(found, wanted):
    return abs(found - wanted) <= max(2, wanted / 10)


def broken_constraints(database, tables):
    """Loads may switch checks off, so each constraint is asked for again."""
    questions = []
    for table in tables:
        questions += [f"SELECT 1 FROM {table} WHERE NOT ({check})" for check in table.checks]
        for key in filter(None, [table.primary, *table.uniques]):
            filled = " AND ".join(f"{column} IS NOT NULL" for column in key)
            questions.append(
                f"SELECT 1 FROM {table} WHERE {filled} GROUP BY {listed(key)} HAVING count(*) > 1"
            )
        for link in table.links:
            filled = " AND ".join(f"c.{column} IS NOT NULL" for column in link.columns)
            joined = " AND ".join(
                f"p.{key} = c.{column}" for column, key in zip(link.columns, link.key, strict=True)
            )
            parent = f"SELECT 1 FROM {link.parent} p WHERE {joined}"
            questions.append(f"SELECT 1 FROM {table} c WHERE {filled} AND NOT EXISTS ({parent})")
    if database.engine == "sqlite":
        questions.append("SELECT 1 FROM pragma_integrity_check WHERE integrity_check <> 'ok'")
    with closing(database.connect()) as connection:
        cursor = connection.cursor()
        return [question for question in questions if (cursor.execute(question), cursor.fetchall())[1]]


def contents(database, tables):
    """Every cell as lower-case text, with the bytes of a blob among it."""
    if database.engine == "postgres":
        queries = [f"SELECT whole_row::text FROM {table} whole_row" for table in tables]
    else:
        kind = "BLOB" if database.engine == "sqlite" else "BINARY"
        cells = [listed(f"CAST({column} AS {kind})" for column in table.columns) for table in tables]
        queries = [f"SELECT {columns} FROM {table}" for columns, table in zip(cells, tables, strict=True)]
    return repr([database.rows(query) for query in queries]).lower()


def found_markers(markers, text):
    return [marker for marker in markers if marker in text or marker.encode().hex() in text]
