"""CHECKs, unique keys and generated columns to add to a drawn table.

The engine refuses the rows that break them, so only those that few rows would meet by chance need a fix.
"""

from datetime import timedelta
from itertools import pairwise

from tests.random_schemas.tables import listed
from tests.random_schemas.values import DAY, SECOND, WORDS, Type, code, email, literal, moment, when

INT = Type("INTEGER", "integer", lambda rng: rng.randint(0, 100))
MONEY = Type("DECIMAL(10,2)", "decimal", lambda rng: rng.randint(1, 50000) / 100)
DATE = when("DATE", "date", DAY)
FLAG = Type("BOOLEAN", "boolean", lambda rng: rng.random() < 0.3)
STATES = ("new", "paid", "void")
STATE = Type("VARCHAR(10)", "text", lambda rng: rng.choice(STATES))


def varchar(draw, length=60):
    return Type(f"VARCHAR({length})", "text", draw)


def maybe_null(rng):
    return rng.choice((None, None, 0.0, 0.3))


ON_ONE_COLUMN = {
    "integer": (
        "{0} >= 0",
        "{0} > 0",
        "{0} BETWEEN 1 AND 100",
        "{0} <> 3",
        "{0} % 2 = 0",
        "{0} NOT IN (1, 2)",
    ),
    "wide integer": ("{0} <> 0", "{0} > -5"),
    "decimal": ("{0} > 0", "{0} >= 0.01", "NOT ({0} < 0)"),
    "float": ("{0} >= 0", "{0} > 0 AND {0} < 50", "abs({0}) <= 90"),
    "text": ("{0} <> ''", "length({0}) >= 2", "{0} = trim({0})", "{0} NOT LIKE '% %'", "length({0}) < 30"),
    "date": ("{0} >= '2020-01-01'", "{0} < '2023-06-01'"),
    "timestamp": ("{0} > '2020-01-01 00:00:00'",),
    "array": ("cardinality({0}) > 0", "cardinality({0}) <= 3"),
    "blob": ("length({0}) > 2",),
}


def check_a_column(table, rng):
    if columns := [column for column in table.columns if column.free and column.type.family in ON_ONE_COLUMN]:
        column = rng.choice(columns)
        table.checks.append(rng.choice(ON_ONE_COLUMN[column.type.family]).format(column))


def listed_values(table, rng):
    values = rng.choice((STATES, (1, 2, 3, 5, 8), ("A", "b", "it's")))
    type = Type("INTEGER" if values[0] == 1 else "VARCHAR(10)", "other", lambda rng: rng.choice(values[:-1]))
    column = table.add(type, nulls=maybe_null(rng))
    literals = [literal(value, table.engine) for value in values]
    forms = (f"{column} IN ({listed(literals)})", " OR ".join(f"{column} = {value}" for value in literals))
    table.checks.append(rng.choice(forms))


def patterned(table, rng):
    matches = {"postgres": "~ '^[A-Z]{{2}}-[0-9]{{4}}$'", "sqlite": "GLOB '[A-Z][A-Z]-[0-9][0-9][0-9][0-9]'"}
    draw, check = rng.choice(
        (
            (code, "{0} " + matches.get(table.engine, "REGEXP '^[A-Z]{{2}}-[0-9]{{4}}$'")),
            (code, "{0} = upper({0}) AND length({0}) = 7"),
            (code, "{0} LIKE '__-%'"),
            (code, "substr({0}, 3, 1) = '-'"),
            (email, "{0} LIKE '%_@_%._%'"),
            (email, "{0} = lower({0})"),
        )
    )
    column = table.add(varchar(draw), nulls=maybe_null(rng))
    table.checks.append(check.format(column))
    if rng.random() < 0.4 and not table.partitioned:
        table.uniques.append([column])


def ordered(table, rng):
    stamp = when("DATETIME" if table.mysql else "TIMESTAMP", "timestamp", SECOND)
    type = rng.choice((INT, MONEY, DATE, stamp))
    first, second = table.add(type), table.add(type, nulls=maybe_null(rng))
    forms = (
        "{0} <= {1}",
        "{1} > {0}",
        "{1} IS NULL OR {1} >= {0}",
        "NOT ({0} > {1})",
        "coalesce({1}, {0}) >= {0}",
    )
    table.checks.append(rng.choice(forms).format(first, second))
    if rng.random() < 0.3:
        table.checks[-1] = f"{table.add(type)} BETWEEN {first} AND {second}"


def arithmetic(table, rng):
    a, b, c = table.add(INT), table.add(INT), table.add(INT)
    check, value = rng.choice(
        (
            (f"{c} = {a} + {b}", lambda row: row[a] + row[b]),
            (f"{c} = {a} * {b}", lambda row: row[a] * row[b]),
            (f"{a} - {b} = {c}", lambda row: row[a] - row[b]),
            (f"{a} + {b} + {c} = 100", lambda row: 100 - row[a] - row[b]),
            (f"{a} + {b} <= {c} * 2", lambda row: row[c]),
            (f"{a} <> {b} AND {c} % 5 = 0", lambda row: row[c] * 5),
        )
    )
    table.checks.append(check)
    table.fixes.append(lambda row: row.update({c: value(row)}))


def conditional(table, rng):
    state = table.add(STATE)
    a, b = (table.add(rng.choice((INT, DATE, varchar(code))), nulls=0.5) for _ in range(2))
    forms = (
        f"({a} IS NULL) <> ({b} IS NULL)",
        f"({a} IS NULL) = ({b} IS NULL)",
        f"{a} IS NOT NULL OR {b} IS NOT NULL",
        f"{state} <> 'paid' OR {a} IS NOT NULL",
        f"({state} = 'paid') = ({a} IS NOT NULL)",
        f"({state} = 'new' AND {a} IS NULL) OR ({state} IN ('paid', 'void') AND {a} IS NOT NULL)",
        f"CASE WHEN {state} = 'void' THEN {a} IS NULL ELSE {b} IS NOT NULL END = TRUE",
    )
    table.checks.append(rng.choice(forms))


def check_documents(table, rng):
    forms = {
        "postgres": ("jsonb_typeof({0}) = 'object'", "{0} ? 'kind'"),
        "sqlite": ("json_valid({0})", "json_type({0}) = 'object'"),
    }
    for column in table.columns:
        if column.type.family == "json":
            choices = forms.get(table.engine, ("json_type({0}) = 'OBJECT'",))
            table.checks.append(rng.choice(choices).format(column))


def check_links(table, rng):
    links = [link for link in table.links if len(link.columns) == 1 and not link.action and not link.late]
    for one, other in pairwise(links):
        a, b = one.columns[0], other.columns[0]
        if one.nulls and other.nulls:
            table.checks.append(f"({a} IS NULL) {rng.choice(('<>', '='))} ({b} IS NULL)")
        elif one.key == other.key:
            table.checks.append(f"{a} {rng.choice(('<>', '<>', '<'))} {b}")
    for link in links:
        if link.parent is table and link.nulls and not link.key[0].automatic:
            table.checks.append(f"{link.columns[0]} <> {link.key[0]}")


def generated(table, rng):
    a, b, word = table.add(INT, nulls=maybe_null(rng)), table.add(MONEY), table.add(varchar(email))
    sql, expression = rng.choice(
        (
            ("DECIMAL(14,2)", f"{a} * {b}"),
            ("VARCHAR(60)", f"upper({word})"),
            ("INTEGER", f"coalesce({a}, 0) + 1"),
        )
    )
    storage = "STORED" if table.engine == "postgres" else rng.choice(("STORED", "VIRTUAL"))
    suffix = f"GENERATED ALWAYS AS ({expression}) {storage}"
    column = table.add(Type(sql, "other", None), suffix=suffix, generated=True)
    if rng.random() < 0.3 and not table.partitioned:
        table.indexes.append(f"({column})")


def _indexable(table, rng, most):
    late = [column for link in table.links if link.late for column in link.columns]
    columns = [c for c in table.columns if c.type.indexable and not c.generated and c not in late]
    return rng.sample(columns, min(len(columns), rng.randint(1, most)))


def unique(table, rng):
    if columns := _indexable(table, rng, 3):
        if table.engine == "postgres" and rng.random() < 0.2:
            table.clauses.append(f"UNIQUE NULLS NOT DISTINCT ({listed(columns)})")
        else:
            table.uniques.append(columns)


def partial_unique(table, rng):
    if not (columns := _indexable(table, rng, 2)):
        return
    type, nulls, condition = rng.choice(
        ((FLAG, None, "{}"), (DATE, 0.7, "{} IS NULL"), (STATE, None, "{} = 'new'"))
    )
    condition = condition.format(table.add(type, nulls=nulls))
    if table.mysql:
        suffix = f"GENERATED ALWAYS AS (IF({condition}, 1, NULL)) VIRTUAL"
        table.indexes.append(f"({listed([*columns, table.add(INT, suffix=suffix, generated=True)])})")
    else:
        table.indexes.append(f"({listed(columns)}) WHERE {condition}")


def expression_unique(table, rng):
    draw = rng.choice((email, code, lambda rng: rng.choice(WORDS).title() + rng.choice(WORDS)))
    column = table.add(varchar(draw), nulls=maybe_null(rng))
    forms = [f"(lower({column}))", f"(substr({column}, 1, 6))", f"(coalesce({column}, ''))"]
    if table.mysql:
        forms = [f"{column}(6)", *(forms if table.engine == "mysql" else ())]
    if table.engine == "sqlite":
        forms.append(f"{column} COLLATE NOCASE DESC")
    others = _indexable(table, rng, 1) if rng.random() < 0.5 else []
    table.indexes.append(
        f"({listed([rng.choice(forms), *(other for other in others if other is not column)])})"
    )


def no_overlaps(table, rng):
    if table.engine != "postgres":
        return
    scope = next((link.columns[0] for link in table.links if not link.late), None) or table.add(INT)
    start, end = table.add(DATE), table.add(DATE)
    table.clauses.append(f"EXCLUDE USING gist ({scope} WITH =, daterange({start}, {end}) WITH &&)")

    def fix(row):
        day = moment(rng).date()
        row.update({start: str(day), end: str(day + timedelta(rng.randint(1, 30)))})

    table.fixes.append(fix)


CHECKS = (
    check_a_column,
    check_a_column,
    listed_values,
    patterned,
    ordered,
    arithmetic,
    conditional,
    generated,
)
CHECKS += (check_documents, check_links, check_links)
UNIQUES = (unique, unique, unique, partial_unique, expression_unique, no_overlaps)
