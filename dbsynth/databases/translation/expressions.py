"""CHECKs, defaults and other expressions in another engine's SQL.

Only what means the same on every engine is carried. Types are followed through each expression, since SQL
that one engine coerces is an error in the next.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import sqlglot
from sqlglot import exp

from dbsynth.databases.session import Session
from dbsynth.databases.translation.traits import TRAITS
from dbsynth.databases.translation.values import FORMS, NUMBER, Conversion
from dbsynth.schema import Kind

Node = Any  # sqlglot's base class has another name from one release to the next

SIGNS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*"}
FUNCTIONS: dict[type, Kind] = {
    exp.Lower: Kind.TEXT,
    exp.Upper: Kind.TEXT,
    exp.Trim: Kind.TEXT,
    exp.Abs: Kind.DECIMAL,
}
# Kinds that compare with one another go by one of their number.
FAMILIES = {Kind.INTEGER: Kind.DECIMAL, Kind.FLOAT: Kind.DECIMAL, Kind.ENUM: Kind.TEXT}
COMPARABLE = (Kind.DECIMAL, Kind.TEXT, Kind.BOOLEAN, Kind.DATE, Kind.TIMESTAMP, Kind.TIME)
TRUTHS = {"1": "TRUE", "0": "FALSE", "t": "TRUE", "f": "FALSE", "true": "TRUE", "false": "FALSE"}
NOW = re.compile(
    r"[(\s]*(current_timestamp|current_date|localtimestamp|(now|curdate|\w+_timestamp)\("
    r"|date(time)?\('now'\)|'now'::)[\w\s():]*",
    re.IGNORECASE,
)


class Untranslatable(Exception):
    pass


FAILURES = (Untranslatable, sqlglot.errors.SqlglotError, RecursionError)


def _bare(node: Node) -> Node:
    while isinstance(node, exp.Paren | exp.Cast | exp.Introducer):
        node = node.expression if isinstance(node, exp.Introducer) else node.this
    return node


def _constant(node: Node) -> str | None:
    node = _bare(node)
    if isinstance(node, exp.Neg) and (inner := _constant(node.this)):
        return "-" + inner
    if isinstance(node, exp.Boolean | exp.BitString):
        return str(int(node.this, 2) if isinstance(node, exp.BitString) else int(node.this))
    return node.this if isinstance(node, exp.Literal) else None


class Expressions:
    def __init__(self, dialect: str, session: Session, conversions: Mapping[str, Conversion]) -> None:
        """`conversions` has the columns that may be read, by their names in `dialect`."""
        self.dialect, self.session, self.traits = dialect, session, TRAITS[session.engine]
        self.conversions = {name.lower(): each for name, each in conversions.items()} | dict(conversions)

    def predicate(self, sql: str) -> str | None:
        with suppress(*FAILURES):
            return self.truth(self.parse(sql))
        return None

    def value(self, sql: str, kind: Kind | None = None) -> str | None:
        """An expression that gives a value of `kind`, or of any."""
        with suppress(*FAILURES):
            return self.alike([self.parse(sql)], kind and FAMILIES.get(kind, kind))[0][0]
        return None

    def default(self, sql: str, conversion: Conversion) -> str | None:
        type = conversion.target.type
        if type.kind in (Kind.TIMESTAMP, Kind.DATE) and NOW.fullmatch(sql):
            return "(CURRENT_DATE)" if type.kind == Kind.DATE else self.traits.now.format(scale=type.scale)
        with suppress(*FAILURES, ValueError):
            text = _constant(self.parse(sql))
            if text is None or type.kind == Kind.BINARY or len(text) > (type.length or len(text)):
                return None
            if type.kind == Kind.BOOLEAN:
                return TRUTHS.get(text.lower())
            converted, unfit = conversion(pa.array([text]))
            text = converted[0].as_py()
            if type.kind == Kind.JSON:
                json.loads(text)
            literal = self.constant(text, FAMILIES.get(type.kind, type.kind)) if not unfit else None
            # MySQL takes a default for a long type only as an expression.
            return (
                f"({literal})"
                if literal and type.kind in (Kind.TEXT, Kind.JSON) and not type.length
                else literal
            )
        return None

    def parse(self, sql: str) -> Node:
        return sqlglot.parse_one(f"({sql})", read=self.dialect)

    def constant(self, text: str, family: Kind) -> str:
        if family == Kind.BOOLEAN and text.lower() in TRUTHS:
            return TRUTHS[text.lower()]
        if family == Kind.DECIMAL and re.fullmatch(NUMBER, text):
            return text
        text = text.removesuffix("+00") if family == Kind.TIMESTAMP else text
        if family in FORMS and not re.fullmatch(FORMS[family][0], text):
            raise Untranslatable
        return self.session.string(text)

    def alike(self, nodes: list[Node], family: Kind | None = None) -> tuple[list[str], Kind]:
        """The SQL of values that must be of one family. Constants take the family of the rest."""
        terms = {at: self.term(node) for at, node in enumerate(nodes) if _constant(node) is None}
        families = {found for _, found in terms.values()} | ({family} if family else set())
        if len(families) != 1 or not families.issubset(COMPARABLE):
            raise Untranslatable
        family = families.pop()
        return [
            terms[at][0] if at in terms else self.constant(str(_constant(node)), family)
            for at, node in enumerate(nodes)
        ], family

    def column(self, node: Node) -> Conversion:
        found = self.conversions.get(node.name) or self.conversions.get(node.name.lower())
        if not isinstance(node, exp.Column) or found is None:
            raise Untranslatable
        return found

    def term(self, node: Node) -> tuple[str, Kind]:
        while isinstance(node, exp.Paren):
            node = node.this
        if isinstance(node, exp.Cast):
            # Only the casts that change nothing, such as Postgres adds from VARCHAR to TEXT.
            sql, family = self.term(node.this)
            harmless = {Kind.TEXT: exp.DataType.TEXT_TYPES, Kind.DECIMAL: exp.DataType.REAL_TYPES}
            if not node.to.is_type(*harmless.get(family, ())) or node.to.expressions:
                raise Untranslatable
            return sql, family
        if isinstance(node, exp.Column):
            found = self.column(node)
            source, target = (FAMILIES.get(t.kind, t.kind) for t in (found.source, found.target.type))
            return self.session.quote(found.target.name), target if source == target else Kind.UNKNOWN
        if type(node) in ARITHMETIC:
            return self.joined(
                ARITHMETIC[type(node)], [node.this, node.expression], Kind.DECIMAL
            ), Kind.DECIMAL
        if type(node) in FUNCTIONS and not any(node.args.get(name) for name in ("expression", "position")):
            (inner,), family = self.alike([node.this], FUNCTIONS[type(node)])
            return f"{node.key}({inner})", family
        if isinstance(node, exp.Length):
            return f"{self.traits.length}({self.alike([node.this], Kind.TEXT)[0][0]})", Kind.DECIMAL
        if isinstance(node, exp.Coalesce) and node.expressions:
            parts, family = self.alike([node.this, *node.expressions])
            return f"coalesce({', '.join(parts)})", family
        if isinstance(node, exp.DPipe) or (isinstance(node, exp.Concat) and not node.args.get("coalesce")):
            opening, between, closing = self.traits.concatenation
            parts, family = self.alike(node.expressions or [node.this, node.expression], Kind.TEXT)
            return opening + between.join(parts) + closing, family
        condition = self.condition(node)
        return f"(NOT {condition})" if node.args.get("negate") else condition, Kind.BOOLEAN

    def joined(self, sign: str, nodes: list[Node], family: Kind | None = None) -> str:
        return "(" + f" {sign} ".join(self.alike(nodes, family)[0]) + ")"

    def truth(self, node: Node) -> str:
        sql, family = self.term(node)
        if family not in (Kind.BOOLEAN, Kind.DECIMAL):
            raise Untranslatable
        if family == Kind.DECIMAL:
            return f"({sql} <> 0)"
        # MySQL does not take a bare column for a condition.
        return sql if sql.startswith("(") else f"({sql} = TRUE)"

    def condition(self, node: Node) -> str:
        if isinstance(node, exp.And | exp.Or):
            return "(" + f" {node.key.upper()} ".join(map(self.truth, node.flatten())) + ")"
        if isinstance(node, exp.Not):
            return f"(NOT {self.truth(node.this)})"
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            return f"({self.term(node.this)[0]} IS NULL)"
        if isinstance(node, exp.Between):
            return "({} BETWEEN {} AND {})".format(
                *self.alike([node.this, node.args["low"], node.args["high"]])[0]
            )
        if isinstance(node, exp.In) and node.expressions:
            return self.listed("IN", node.this, node.expressions)
        if isinstance(node, exp.Like | exp.ILike) and "\\" not in (_constant(node.expression) or "\\"):
            blind = isinstance(node, exp.ILike) or TRAITS[self.dialect].like_ignores_case
            sign = "ILIKE" if blind and not self.traits.like_ignores_case else "LIKE"
            return self.joined(sign, [node.this, node.expression], Kind.TEXT)
        if type(node) not in SIGNS:
            raise Untranslatable
        sign, other = SIGNS[type(node)], node.expression
        quantifier = other.name.lower() if isinstance(other, exp.Anonymous) else other.key
        if listing := {("=", "any"): "IN", ("<>", "all"): "NOT IN"}.get((sign, quantifier)):
            array = _bare(other.expressions[0] if other.expressions else other.this)
            if isinstance(array, exp.Array):
                return self.listed(listing, node.this, array.expressions)
        return self.joined(sign, [node.this, other])

    def listed(self, sign: str, subject: Node, items: list[Node]) -> str:
        first, *rest = self.alike([subject, *items])[0]
        return f"({first} {sign} ({', '.join(rest)}))"
