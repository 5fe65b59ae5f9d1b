"""What a table's CHECKs and defaults spell out, so that most rows meet them by construction.

Whatever is not understood here is passed over, since the target's engine judges every row anyway.
"""

import re
from dataclasses import replace

from dbsynth.rules.declared_values import admits, in_text_form, narrowed
from dbsynth.schema import Column, Limits, Table

# The defaults of most tables, which are not worth importing a SQL parser for.
PLAIN_CONSTANT = re.compile(
    r"(?:'(?P<text>(?:[^'\\]|'')*)'|(?P<word>-?\d+(?:\.\d+)?|true|false))(?:::[\w .\"]+)*", re.IGNORECASE
)
PLAIN_VARIABLE = re.compile(r"null\b|current_|'now'::|nextval\(|\w+\(\)", re.IGNORECASE)


def limits(table: Table, dialect: str) -> dict[str, Limits]:
    """The limits of every column."""
    found = dict.fromkeys(table.by_name, Limits())
    literals: dict[str, list[str]] = {}
    checks = [check.sql for check in table.checks]
    predicates = [unique.where for unique in table.uniques if unique.where]
    if checks or predicates:
        from dbsynth.rules.declared_sql import Reader

        reader = Reader(table, dialect)
        for sql in checks:
            for name, implied in reader.limits(sql).items():
                found[name] = narrowed(found[name], implied, table.by_name[name].type)
        for sql in checks + predicates:
            for name, value in reader.literals(sql):
                literals.setdefault(name, []).append(value)
    return {
        column.name: _completed(found[column.name], column, _default(column, table, dialect), literals)
        for column in table.columns
    }


def comparisons(table: Table, dialect: str) -> list[tuple[str, str, bool]]:
    """(low column, high column, strict) for each order that the CHECKs demand where neither is NULL."""
    checks = [check.sql for check in table.checks if len(check.columns) != 1]
    if not checks:
        return []
    from dbsynth.rules.declared_sql import Reader

    reader = Reader(table, dialect)
    pairs: dict[tuple[str, str], bool] = {}
    for low, high, strict in (found for sql in checks for found in reader.comparisons(sql)):
        pairs[low, high] = strict or pairs.get((low, high), False)
    return [(low, high, strict) for (low, high), strict in pairs.items()]


def equations(table: Table, dialect: str) -> list[list[tuple[int, tuple[str, ...]]]]:
    """The sums of products of columns that the CHECKs demand to be zero."""
    checks = [check.sql for check in table.checks if len(check.columns) != 1]
    if not checks:
        return []
    from dbsynth.rules.declared_sql import Reader

    reader = Reader(table, dialect)
    return [terms for sql in checks for terms in reader.equations(sql)]


def _default(column: Column, table: Table, dialect: str) -> str | None:
    if column.default is None or PLAIN_VARIABLE.match(column.default):
        return None
    if plain := PLAIN_CONSTANT.fullmatch(column.default):
        word = plain["word"] and {"true": "1", "false": "0"}.get(plain["word"].lower(), plain["word"])
        return in_text_form(word or plain["text"].replace("''", "'"), column.type)
    from dbsynth.rules.declared_sql import Reader

    reader = Reader(table, dialect)
    return reader.constant(reader.parse(column.default), column.name)


def _completed(found: Limits, column: Column, default: str | None, literals: dict[str, list[str]]) -> Limits:
    """Drop the values that the limits themselves rule out."""

    def admitted(*values: str | None) -> tuple[str, ...]:
        return tuple(v for v in dict.fromkeys(values) if v is not None and admits(found, v, column.type))

    return replace(
        found,
        allowed=admitted(*found.allowed or ()) or None,
        literals=admitted(*literals.get(column.name, ()), default),
        default=next(iter(admitted(default)), None),
    )
