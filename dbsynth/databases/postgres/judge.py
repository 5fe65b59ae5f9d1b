"""Asking the server which rows it would refuse, by inserting them where they will be rolled back."""

from collections.abc import Iterator, Sequence

import numpy as np
import psycopg2
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.databases.postgres.catalog import PARTITION_BOUNDS, Catalog, domain_check_name
from dbsynth.databases.postgres.session import PostgresSession
from dbsynth.databases.postgres.transfer import copy_in
from dbsynth.databases.postgres.types import charset
from dbsynth.schema import Table

CHECK_VIOLATION = "23514"
# Rows tried in one INSERT before they are tried singly. When few rows are bad, most runs pass whole.
RUN_ROWS = 64

BASE_TYPES = """
WITH RECURSIVE chain (name, type) AS (
  SELECT attname, atttypid FROM pg_attribute WHERE attrelid = {table} AND attnum > 0
  UNION ALL SELECT name, typbasetype FROM chain JOIN pg_type ON oid = type WHERE typtype = 'd')
SELECT name, format_type(type, -1) FROM chain JOIN pg_type ON oid = type WHERE typtype <> 'd'"""

# A cast to the type without its length, followed by an assignment, refuses what COPY refuses. A cast to
# the column's own type would cut long strings short.
VERDICTS = """
#variable_conflict use_variable
DECLARE
  staged record;
  candidate {table};
  suspects text[] := {suspects};
BEGIN
  FOR run IN 0 .. total - 1 BY {run_rows} LOOP
    BEGIN
      INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE SELECT {casts}
      FROM pg_temp.dbsynth_staged s WHERE s.n >= run AND s.n < run + {run_rows};
      CONTINUE;
    EXCEPTION WHEN OTHERS THEN NULL;
    END;
    FOR staged IN
      SELECT * FROM pg_temp.dbsynth_staged s WHERE s.n >= run AND s.n < run + {run_rows} ORDER BY s.n
    LOOP
      BEGIN
        {assignments}
        place := NULL;
        INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE VALUES ({fields});
      EXCEPTION WHEN OTHERS THEN
        IF SQLSTATE ~ '^(08|40|53|55P03|57|58|42501)' THEN RAISE; END IF;
        GET STACKED DIAGNOSTICS relation = TABLE_NAME, rule = CONSTRAINT_NAME, field = COLUMN_NAME;
        number := staged.n; code := SQLSTATE; culprit := NULL;
        IF place IS NULL AND code NOT LIKE '23%' THEN
          FOR i IN 1 .. cardinality(suspects) LOOP
            BEGIN
              EXECUTE 'SELECT ' || suspects[i] || ' FROM (SELECT ($1).*) AS one' USING candidate;
            EXCEPTION WHEN OTHERS THEN culprit := i - 1; EXIT;
            END;
          END LOOP;
        END IF;
        RETURN NEXT;
      END;
    END LOOP;
  END LOOP;
END"""


class Judge:
    """Judges rows for one table, which has all its constraints but foreign keys. The caller rolls back."""

    def __init__(self, session: PostgresSession, table: Table) -> None:
        self.session = session
        self.table = table
        self.aliases = Catalog(session, table).aliases if session.is_partitioned(table) else {}
        self.suspects = list(self._expressions())
        self.prepared: list[str] | None = None
        self.clean = True  # whether the last batch passed whole

    def violations(self, rows: pa.Table) -> dict[int, str]:
        session, names = self.session, rows.column_names
        if self.clean:
            try:
                with session.atomic():
                    copy_in(session, session.name(self.table), names, [rows])
                return {}
            except psycopg2.Error as error:
                if session.is_fatal(error):
                    raise
        if self.prepared != names:
            self._prepare(names)
        # Text cannot hold NUL or a character outside the database's encoding, so those rows are not staged.
        refused = self._unstorable(rows)
        numbered = rows.append_column("", pa.array(np.arange(len(rows))))
        staged = numbered.take(np.setdiff1d(np.arange(len(rows)), list(refused))) if refused else numbered
        session.execute("TRUNCATE pg_temp.dbsynth_staged")
        copy_in(session, "pg_temp.dbsynth_staged", [*(f"c{i}" for i in range(len(names))), "n"], [staged])
        for number, *verdict in session.rows(f"SELECT * FROM pg_temp.dbsynth_verdicts({len(rows)})"):
            refused[number] = self._blame(names, *verdict)
        self.clean = not refused
        return dict(sorted(refused.items()))

    def _expressions(self) -> Iterator[tuple[str, str]]:
        """What the server evaluates for a row. It does not say which one failed, when one raises."""
        for column in self.table.columns:
            if column.computed:
                yield column.name, f"({column.computed})::{column.declared_type or 'text'}"
        for check in self.table.checks:
            yield check.name, check.sql
        for unique in self.table.uniques:
            if unique.expressions or unique.where:
                yield (
                    unique.name,
                    f"CASE WHEN {unique.where or 'true'} THEN ROW({', '.join(unique.expressions)}) END",
                )

    def _unstorable(self, rows: pa.Table) -> dict[int, str]:
        codec = charset(self.session)
        refused = {}
        for name in rows.column_names:
            values = rows[name]
            for number in pc.indices_nonzero(pc.match_substring(values, "\0")).to_pylist():
                refused[number] = name
            if codec and self.session.encoding != "SQL_ASCII":
                for number in pc.indices_nonzero(pc.invert(pc.string_is_ascii(values))).to_pylist():
                    text = values[number].as_py()
                    if text.encode(codec, "ignore").decode(codec) != text:
                        refused[number] = name
        return refused

    def _prepare(self, names: Sequence[str]) -> None:
        session = self.session
        types = dict(session.rows(BASE_TYPES.format(table=session.oid(self.table))))
        fields = [f"candidate.{session.quote(name)}" for name in names]
        body = VERDICTS.format(
            table=session.name(self.table),
            columns=session.quote_all(names),
            run_rows=RUN_ROWS,
            suspects=f"ARRAY[{', '.join(session.string(sql) for _, sql in self.suspects)}]::text[]",
            casts=", ".join(f"s.c{i}::{types[name]}" for i, name in enumerate(names)),
            assignments="\n".join(
                f"place := {i}; {fields[i]} := staged.c{i}::{types[name]};" for i, name in enumerate(names)
            ),
            fields=", ".join(fields),
        )
        texts = "".join(f"c{i} text, " for i in range(len(names)))
        session.execute(
            "DROP TABLE IF EXISTS pg_temp.dbsynth_staged;"
            f"CREATE TEMP TABLE dbsynth_staged ({texts}n int PRIMARY KEY);"
            "CREATE OR REPLACE FUNCTION pg_temp.dbsynth_verdicts(total int) RETURNS TABLE"
            " (number int, code text, place int, relation text, rule text, field text, culprit int)"
            f" LANGUAGE plpgsql AS {session.string(body)}"
        )
        self.prepared = list(names)

    def _blame(
        self,
        names: Sequence[str],
        code: str,
        place: int | None,
        relation: str,
        rule: str,
        field: str,
        culprit: int | None,
    ) -> str:
        if place is not None:
            domain = domain_check_name(rule, names[place])
            return domain if any(check.name == domain for check in self.table.checks) else names[place]
        if culprit is not None:
            return self.suspects[culprit][0]
        if rule:
            return self.aliases.get((relation, rule), rule)
        return PARTITION_BOUNDS if code == CHECK_VIOLATION else field
