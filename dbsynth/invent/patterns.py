"""Turns the regular expression of a CHECK into shapes whose values match it."""

import math
import random
import re
import string
from functools import lru_cache
from typing import Any

from dbsynth.invent.request import Shape
from dbsynth.invent.templates import DIGITS, LOWER, UPPER

# The standard library's own parser is the one way to read a pattern exactly as `re` will match it.
_PARSER: Any = re._parser  # type: ignore[attr-defined]

# Enough walks through an expression to meet its alternatives and its lengths.
_WALKS = 96
# An open repeat such as + takes up to this many characters, and more only when the rows need them.
_STRETCHES = (4, 8, 16, 64, 256)
# A walk longer than this is given up, so that nested repeats cannot fill the memory.
_LONGEST = 4096
_CANDIDATES = LOWER + UPPER + DIGITS + string.punctuation + " "
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}


def _in_class(items: list[tuple[Any, Any]], letter: str) -> bool:
    found = False
    for operation, argument in items:
        if operation.name == "LITERAL":
            found |= ord(letter) == argument
        elif operation.name == "RANGE":
            found |= argument[0] <= ord(letter) <= argument[1]
        elif operation.name == "CATEGORY":
            matched = re.match(_CATEGORIES[argument.name.rsplit("_", 1)[1]], letter) is not None
            found |= matched != ("NOT" in argument.name)
    return found != (items[0][0].name == "NEGATE")


@lru_cache(maxsize=512)
def _alphabet(items: tuple[tuple[Any, Any], ...]) -> str:
    """The plainest characters of a class, in one case where it has both, as keys often ignore case."""
    named = [chr(a) for o, a in items if o.name == "LITERAL"]
    named += [chr(c) for o, a in items if o.name == "RANGE" for c in range(a[0], min(a[1], a[0] + 63) + 1)]
    allowed = [c for c in dict.fromkeys([*_CANDIDATES, *named]) if _in_class(list(items), c)]
    plain = [c for c in allowed if c.isalnum() and not (c.isupper() and c.lower() in allowed)]
    return "".join(plain or allowed)


def _walk(nodes: Any, rng: random.Random, stretch: int, shape: list[str]) -> None:
    for operation, argument in nodes:
        if len(shape) > _LONGEST:
            return
        if operation.name == "LITERAL":
            shape.append(chr(argument))
        elif operation.name == "NOT_LITERAL":
            shape.append(LOWER.replace(chr(argument), ""))
        elif operation.name == "ANY":
            shape.append(LOWER)
        elif operation.name == "IN":
            shape.append(_alphabet(tuple(argument)) or "?")
        elif operation.name == "BRANCH":
            _walk(rng.choice(argument[1]), rng, stretch, shape)
        elif operation.name in ("SUBPATTERN", "ATOMIC_GROUP"):
            _walk(argument[-1] if operation.name == "SUBPATTERN" else argument, rng, stretch, shape)
        elif operation.name.endswith("_REPEAT"):
            fewest, most, inner = argument
            # Repeats of a whole group grow a value fast, so they stretch less.
            reach = stretch if inner.getwidth()[1] <= 1 else stretch // 4
            count = rng.randint(min(most, fewest + reach // 2 * rng.randint(0, 1)), min(most, fewest + reach))
            for _ in range(min(count, _LONGEST)):
                _walk(inner, rng, stretch, shape)


def _narrowed(shape: list[str], rng: random.Random) -> list[str]:
    """The shape with some classes cut down to their letters or digits, as a lookahead may demand."""
    groups = [rng.choice((LOWER, UPPER, DIGITS)) for _ in shape]
    kept = (
        "".join(c for c in group if c.lower() in pool.lower())
        for pool, group in zip(shape, groups, strict=True)
    )
    return [narrow if narrow and len(pool) > 1 else pool for pool, narrow in zip(shape, kept, strict=True)]


@lru_cache(maxsize=256)
def pattern_shapes(pattern: str, shortest: int, longest: int | None, wanted: int) -> tuple[Shape, ...]:
    """Shapes of an allowed length that match the pattern, with `wanted` values in all if it has so many.

    Empty when no walk matches, as with back references. The target then judges what is drawn instead.
    """
    expression, nodes, rng = re.compile(pattern), _PARSER.parse(pattern), random.Random(0)
    limit = _LONGEST if longest is None else longest
    shapes: dict[Shape, None] = {}
    for stretch in _STRETCHES:
        for walk in range(_WALKS):
            shape: list[str] = []
            _walk(nodes, rng, stretch if walk % 4 else 1, shape)
            # A pattern without anchors, as LIKE 'A%' gives, leaves room before or after itself.
            extra = [LOWER] * min(
                max(rng.randint(stretch // 2, stretch), shortest - len(shape)), limit - len(shape)
            )
            for form in (shape + extra, extra + shape, shape, _narrowed(shape, rng)):
                trials = ("".join(map(rng.choice, form)) for _ in range(4))
                if shortest <= len(form) <= limit and all(map(expression.search, trials)):
                    shapes[tuple(form)] = None
                    break
        if sum(math.prod(map(len, shape)) for shape in shapes) >= wanted:
            break
    return tuple(shapes)
