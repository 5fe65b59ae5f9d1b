"""Reads limits, literals and orders out of a table's SQL conditions."""

import json
import math
import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

import sqlglot
from sqlglot import exp

from dbsynth.rules import declared_patterns as patterns
from dbsynth.rules.declared_values import NOTHING, NUMBERS, in_text_form, narrowed, rank, widened
from dbsynth.schema import Kind, Limits, Table

Node = Any  # sqlglot's base class has another name from one release to the next
Found = dict[str, Limits]
Terms = list[tuple[int, tuple[str, ...]]]  # each a factor, and the columns that it multiplies
MOST_TERMS = 64  # brackets multiply out without bound

SIGNS: dict[type, str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "=",
    exp.NullSafeNEQ: "<>",
}
OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
MATCHES = (exp.Like, exp.ILike, exp.Glob, exp.SimilarTo, exp.RegexpLike, exp.RegexpILike)
LENGTHS = ("length", "char_length", "character_length", "octet_length")
ORDERED = (*NUMBERS, Kind.DATE, Kind.TIMESTAMP, Kind.TIME, Kind.INTERVAL)
HAS_KEYS = ("jsonbcontains", "jsonbcontainstopkey", "jsonbcontainsalltopkeys", "jsonbcontainsanytopkeys")
EMPTY_JSON = {"object": "{}", "array": "[]"}
ARRAY_ITEM = re.compile(r'"((?:[^"\\]|\\.)*)"|([^,{}\s][^,{}]*)')


@lru_cache(maxsize=256)  # each condition is read for limits, for literals and for orders
def _parse(sql: str, dialect: str) -> Node:
    try:
        return sqlglot.parse_one(f"({sql})", read=dialect)
    except sqlglot.errors.SqlglotError, RecursionError:
        return exp.Null()


def _bare(node: Node) -> Node:
    """Without the brackets, casts and character sets that an engine adds when it prints SQL."""
    while isinstance(node, exp.Paren | exp.Cast | exp.Collate | exp.Introducer):
        node = node.expression if isinstance(node, exp.Introducer) else node.this
    return node


def _call(node: Node) -> tuple[str, list[Node]]:
    """A function's name and arguments."""
    if isinstance(node, exp.Anonymous):
        return node.name.lower(), node.expressions
    if isinstance(node, exp.Func | exp.Any | exp.All):
        return node.key, [node.this] if isinstance(node.this, exp.Expression) else []
    return "", []


def _affirmed(node: Node, negated: bool = False) -> tuple[Node, bool]:
    """The condition under any NOTs, and whether they negate it."""
    while isinstance(node := _bare(node), exp.Not):
        node, negated = node.this, not negated
    return node, negated != bool((node.this if isinstance(node, exp.Escape) else node).args.get("negate"))


def _terms(node: Node, negated: bool, conjunction: bool) -> Iterator[tuple[Node, bool]]:
    """The conditions that an AND, or an OR, joins, with NOT moved inwards."""
    waiting = [(node, negated)]
    while waiting:
        node, negated = waiting.pop()
        inner, inverted = _affirmed(node, negated)
        if isinstance(inner, exp.And if conjunction != inverted else exp.Or):
            waiting += [(inner.right, inverted), (inner.left, inverted)]
        elif isinstance(inner, exp.Between) and conjunction != inverted:
            for compare, end in ((exp.LTE, "high"), (exp.GTE, "low")):
                waiting.append((compare(this=inner.this.copy(), expression=inner.args[end].copy()), inverted))
        else:
            yield node, negated


class Reader:
    def __init__(self, table: Table, dialect: str) -> None:
        self.types = {column.name: column.type for column in table.columns}
        self.names = {name.lower(): name for name in self.types} | {name: name for name in self.types}
        self.dialect = dialect

    def parse(self, sql: str) -> Node:
        return _parse(sql, self.dialect)

    def column(self, node: Node) -> str | None:
        """The column that `node` is, unless a cast changes how it compares."""
        inner, cast = _bare(node), node.unnest()
        name = isinstance(inner, exp.Column) and (
            self.names.get(inner.name) or self.names.get(inner.name.lower())
        )
        if name and isinstance(cast, exp.Cast):
            as_text = cast.to.is_type(*exp.DataType.TEXT_TYPES)
            return name if as_text != (self.types[name].kind in ORDERED) else None
        return name or None

    def text(self, node: Node) -> str | None:
        node = _bare(node)
        if isinstance(node, exp.Neg):
            inner = self.text(node.this)
            return inner and (inner[1:] if inner[0] == "-" else "-" + inner)
        if isinstance(node, exp.Boolean):
            return str(int(node.this))
        if isinstance(node, exp.Literal | exp.ByteString | exp.National | exp.RawString):
            return str(node.this)
        # Where an engine lets double quotes stand for a string.
        if isinstance(node, exp.Column) and node.this.args.get("quoted") and not self.column(node):
            return node.name
        return None

    def constant(self, node: Node, name: str) -> str | None:
        type, inner = self.types[name], _bare(node)
        if isinstance(inner, exp.HexString | exp.BitString):
            digits = str(inner.this).lower()
            if type.kind in (Kind.INTEGER, Kind.BOOLEAN):
                return str(int(digits or "0", 16 if isinstance(inner, exp.HexString) else 2))
            return "\\x" + digits if isinstance(inner, exp.HexString) else digits
        text = self.text(inner)
        if type.kind in ORDERED and text in ("now", "today", "tomorrow", "yesterday"):
            return None
        return None if text is None else in_text_form(text, type)

    def constants(self, node: Node, name: str) -> tuple[str, ...] | None:
        """The values of a constant, an IN list, or the array in ANY or ALL."""
        function, arguments = _call(node)
        items = node.expressions if isinstance(node, exp.In) else [node]
        if function in ("any", "all") and arguments:
            if (text := self.text(arguments[0])) is not None:
                found = (
                    plain or re.sub(r"\\(.)", r"\1", quoted) for quoted, plain in ARRAY_ITEM.findall(text)
                )
                return tuple(in_text_form(item, self.types[name]) for item in found if item != "NULL")
            array = _bare(arguments[0])
            items = array.expressions if isinstance(array, exp.Array) else []
        values = [self.constant(item, name) for item in items if not isinstance(_bare(item), exp.Null)]
        return None if None in values or not values else tuple(map(str, values))

    def relation(self, node: Node, negated: bool = False) -> tuple[Node, str, Node] | None:
        """A comparison as (subject, sign, object), with any constant last."""
        node, negated = _affirmed(node, negated)
        if isinstance(node, exp.In):
            return node.this, "<>" if negated else "=", node
        if type(node) not in SIGNS:
            return None
        left, sign, right = node.this, SIGNS[type(node)], node.expression
        # `= ANY` is IN and `<> ALL` is NOT IN. Their other uses say nothing simple.
        if _call(right)[0] in {"any", "all"} - {{"=": "any", "<>": "all"}.get(sign)}:
            return None
        if self.text(left) is not None:
            left, sign, right = right, MIRRORED.get(sign, sign), left
        return left, OPPOSITE[sign] if negated else sign, right

    def limits(self, sql: str) -> Found:
        return self.implied(self.parse(sql), False)

    def implied(self, node: Node, negated: bool) -> Found:
        """What each column's values, NULL aside, must meet for the condition to pass."""
        found: Found = {}
        for term in _terms(node, negated, conjunction=True):
            branches = list(_terms(*term, conjunction=False))
            each = [self.implied(*branch) for branch in branches] if branches[1:] else [self.atom(*term)]
            for name in set(each[0]).intersection(*each):
                type = self.types[name]
                either = each[0][name]
                for branch in each[1:]:
                    either = widened(either, branch[name], type)
                found[name] = narrowed(found.get(name, Limits()), either, type)
        return found

    def atom(self, node: Node, negated: bool) -> Found:
        if relation := self.relation(node, negated):
            return self.compared(*relation)
        node, negated = _affirmed(node, negated)
        if isinstance(node, (*MATCHES, exp.Escape)):
            return self.matched(node, negated)
        function, arguments = _call(node)
        if name := self.column(node):
            return (
                {name: Limits(allowed=("0" if negated else "1",))}
                if self.types[name].kind == Kind.BOOLEAN
                else {}
            )
        if isinstance(node, exp.Is) and (name := self.column(node.this)):
            if isinstance(node.expression, exp.Null):
                return {name: Limits(required=True) if negated else NOTHING}
            return {name: Limits(json=True)} if isinstance(node.expression, exp.JSON) and not negated else {}
        if (
            function.replace("_", "") == "jsonvalid"
            and arguments
            and not negated
            and (name := self.column(arguments[0]))
        ):
            return {name: Limits(json=True)}
        return {}

    def compared(self, subject: Node, sign: str, other: Node) -> Found:
        if sign == "=" and (spelled := self.spelled(subject, other) or self.spelled(other, subject)):
            return spelled
        if name := self.column(subject):
            values, type = self.constants(other, name), self.types[name]
            if values is None:
                return {}
            if sign in ("=", "<>"):
                return {name: Limits(allowed=values) if sign == "=" else Limits(forbidden=values)}
            return {} if rank(values[0], type) is None else {name: _bound(sign, values[0], type.kind)}
        function, arguments = _call(_bare(subject))
        text = self.text(other)
        if text is None or not arguments:
            return {}
        if function == "json_valid":
            return self.atom(subject, (sign, text) not in (("=", "1"), (">", "0"), ("<>", "0")))
        if function in LENGTHS and text.isdecimal():
            return self.measured(arguments[0], sign, int(text))
        if name := self.column(arguments[0]):
            if function == "trim" and (sign, text) == ("<>", ""):
                return {name: Limits(forbidden=("",))}
            type = self.types[name]
            if function == "abs" and sign in ("<", "<=") and rank("-" + text, type) is not None:
                ends = _bound(sign, text, type.kind), _bound(MIRRORED[sign], "-" + text, type.kind)
                return {name: narrowed(*ends, type)}
        return {}

    def spelled(self, call: Node, other: Node) -> Found:
        """The pattern that `lower(a) = a` or `substr(a, 3, 1) = '-'` asks for."""
        call, text = _bare(call), self.text(other)
        name = isinstance(call, exp.Lower | exp.Upper | exp.Substring | exp.Left) and self.column(call.this)
        if not name or self.types[name].kind != Kind.TEXT:
            return {}
        if isinstance(call, exp.Lower | exp.Upper):
            banned = "A-Z" if isinstance(call, exp.Lower) else "a-z"
            return {name: Limits(pattern=f"^[^{banned}]*$")} if self.column(other) == name else {}
        start = self.text(call.args["start"]) if call.args.get("start") else "1"
        if not (text and start and start.isdecimal() and int(start)):
            return {}
        return {name: Limits(pattern=f"^{'.' * (int(start) - 1)}{re.escape(text)}.*$")}

    def measured(self, node: Node, sign: str, size: int) -> Found:
        function, arguments = _call(_bare(node))
        name = self.column(arguments[0] if function == "trim" else node)
        shortest = {"=": size, ">=": size, ">": size + 1, "<>": None if size else 1}.get(sign)
        longest = {"=": size, "<=": size, "<": size - 1}.get(sign)
        if not name or self.types[name].kind in ORDERED:
            return {}
        return {name: Limits(shortest=shortest, longest=None if function == "trim" else longest)}

    def matched(self, node: Node, negated: bool) -> Found:
        escape = "\\"
        if isinstance(node, exp.Escape):
            node, escape = node.this, self.text(node.expression) or ""
        function, arguments = _call(_bare(node.expression))
        similar = function in ("similar_to_escape", "similar_escape")
        if similar and arguments[1:]:
            escape = self.text(arguments[1]) or escape
        name, text = self.column(node.this), self.text(arguments[0] if similar else node.expression)
        if not name or text is None:
            return {}
        if similar or isinstance(node, exp.SimilarTo):
            pattern = patterns.from_similar(text, escape)
        elif isinstance(node, exp.Like | exp.ILike):
            pattern = patterns.from_like(text, escape)
        else:
            pattern = patterns.from_glob(text) if isinstance(node, exp.Glob) else patterns.from_posix(text)
        if pattern and negated:
            pattern = patterns.opposite(pattern)
        if pattern and isinstance(node, exp.ILike | exp.RegexpILike):
            pattern = f"(?i:{pattern})"
        return {name: Limits(pattern=pattern)} if pattern else {}

    def literals(self, sql: str) -> Iterator[tuple[str, str]]:
        """(column, value) for the constants that a column is tested to equal or not, wherever they stand.

        A bound is no state of the application, so it is not among them.
        """
        yield from self.documents(self.parse(sql))
        for node in self.parse(sql).dfs():
            pairs = []
            if isinstance(node, exp.Case) and node.this:
                pairs = [(node.this, branch.this) for branch in node.args["ifs"]]
            elif (
                isinstance(node, (exp.In, *SIGNS))
                and (found := self.relation(node))
                and found[1] in ("=", "<>")
            ):
                pairs = [(found[0], found[2])]
            for subject, other in pairs:
                function, arguments = _call(_bare(subject))
                if name := self.column(arguments[0] if function in ("upper", "lower") else subject):
                    yield from ((name, value) for value in self.constants(other, name) or ())

    def documents(self, condition: Node) -> Iterator[tuple[str, str]]:
        """The least JSON that has every key that a column is tested for, or is of the type asked for."""
        keys: dict[str, dict[str, None]] = {}
        for node in condition.dfs():
            if node.key in HAS_KEYS and (name := self.column(node.this)):
                found = (literal.this for literal in node.expression.find_all(exp.Literal))
                keys.setdefault(name, {}).update(dict.fromkeys(found))
            elif isinstance(node, exp.EQ) and (
                empty := EMPTY_JSON.get((self.text(node.expression) or "").lower())
            ):
                function, arguments = _call(_bare(node.this))
                if "json" in function and arguments and (name := self.column(arguments[0])):
                    yield name, empty
        yield from ((name, json.dumps(members)) for name, members in keys.items())

    def equations(self, sql: str) -> Iterator[Terms]:
        """The sums of products that the condition demands to be zero."""
        for term in _terms(self.parse(sql), False, conjunction=True):
            if (relation := self.relation(*term)) and relation[1] == "=":
                left, right = self.polynomial(relation[0]), self.polynomial(relation[2])
                if left and right:
                    yield [*left, *((-factor, names) for factor, names in right)]

    def polynomial(self, node: Node) -> Terms:
        """Empty for anything but whole numbers and number columns under +, - and *."""
        text, node = self.text(node), _bare(node)
        if text and (whole := re.fullmatch(r"(-?\d{1,9})(\.0*)?", text)):
            return [(int(whole[1]), ())]
        if name := self.column(node):
            return [(1, (name,))] if self.types[name].kind in NUMBERS else []
        if not isinstance(node, exp.Add | exp.Sub | exp.Mul):
            return []
        left, right = self.polynomial(node.this), self.polynomial(node.expression)
        if not (left and right) or len(left) * len(right) > MOST_TERMS:
            return []
        if isinstance(node, exp.Mul):
            return [(a * b, (*ours, *theirs)) for a, ours in left for b, theirs in right]
        return [
            *left,
            *((factor if isinstance(node, exp.Add) else -factor, names) for factor, names in right),
        ]

    def comparisons(self, sql: str) -> Iterator[tuple[str, str, bool]]:
        yield from self.orders(self.parse(sql), False)

    def orders(self, node: Node, negated: bool) -> Iterator[tuple[str, str, bool]]:
        for term in _terms(node, negated, conjunction=True):
            branches = list(_terms(*term, conjunction=False))
            if branches[1:]:
                # An order in one branch holds if each other branch needs one of its columns to be NULL.
                nulls = [{n for n, x in self.implied(*b).items() if x.allowed == ()} for b in branches]
                for at, branch in enumerate(branches):
                    others = nulls[:at] + nulls[at + 1 :]
                    if all(others):
                        yield from (o for o in self.orders(*branch) if all(n & {o[0], o[1]} for n in others))
            elif (relation := self.relation(*term)) and relation[1] in MIRRORED:
                left, sign, right = self.column(relation[0]), relation[1], self.column(relation[2])
                if left and right and left != right:
                    yield (left, right, sign == "<") if sign[0] == "<" else (right, left, sign == ">")


def _bound(sign: str, value: str, kind: Kind) -> Limits:
    excluded = "=" not in sign
    if kind == Kind.INTEGER and "." in value:
        value, excluded = str((math.ceil if sign[0] == ">" else math.floor)(Decimal(value))), False
    if sign[0] == ">":
        return Limits(minimum=value, above_minimum=excluded)
    return Limits(maximum=value, below_maximum=excluded)
