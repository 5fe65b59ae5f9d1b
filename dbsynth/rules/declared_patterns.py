"""SQL's four pattern languages as Python regular expressions."""

import re
import warnings

CLASSES = {
    "alnum": "A-Za-z0-9",
    "alpha": "A-Za-z",
    "blank": " \\t",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": "!-/:-@\\[-`{-~",
    "space": "\\s",
    "upper": "A-Z",
    "word": "\\w",
    "xdigit": "0-9A-Fa-f",
}
ESCAPES = {"\\y": "\\b", "\\m": "\\b", "\\M": "\\b", "\\z": "$", "\\Z": "$", "\\A": "^"}
BRACKETS = r"\[\^?\]?(?:\[:\w+:\]|[^\]])*\]"
WILDCARDS = {"%": ".*", "_": "."}


def from_posix(pattern: str) -> str | None:
    """None for what Python cannot compile, or might read another way."""
    pattern = re.sub(r"\[:(\w+):\]", lambda found: CLASSES.get(found[1], found[0]), pattern)
    pattern = re.sub(r"\\.", lambda found: ESCAPES.get(found[0], found[0]), pattern)
    # Flags for the whole expression would stop it being joined to another.
    pattern = re.sub(r"^\(\?([isx]+)\)(.*)", r"(?\1:\2)", pattern)
    try:
        with warnings.catch_warnings(action="error"):
            re.compile(f"(?:{pattern})")
    except re.error, Warning, OverflowError:
        return None
    return pattern


def from_like(pattern: str, escape: str = "\\") -> str:
    parts = re.findall(f"{re.escape(escape)}?." if escape else ".", pattern, re.DOTALL)
    return _whole("".join(WILDCARDS.get(part) or re.escape(part[-1]) for part in parts))


def from_similar(pattern: str, escape: str = "\\") -> str | None:
    def translated(part: str) -> str:
        if part[0] == escape:
            return "\\" + part[-1]
        return WILDCARDS.get(part) or ("\\" + part if part in ".^$\\" else part)

    parts = re.findall(f"{BRACKETS}|{re.escape(escape)}?.", pattern, re.DOTALL)
    return from_posix(f"^(?:{''.join(map(translated, parts))})$")


def from_glob(pattern: str) -> str | None:
    def translated(part: str) -> str:
        return (
            part.replace("\\", "\\\\") if len(part) > 1 else {"*": ".*", "?": "."}.get(part, re.escape(part))
        )

    return from_posix(_whole("".join(map(translated, re.findall(f"{BRACKETS}|.", pattern, re.DOTALL)))))


def opposite(pattern: str) -> str | None:
    """The usual way to limit an alphabet is to refuse any character outside it."""
    found = re.fullmatch(r"(?:\^\.\*)?\[(\^?)([^\]]+)\](?:\.\*\$)?", pattern)
    return found and f"^[{'' if found[1] else '^'}{found[2]}]*$"


def _whole(pattern: str) -> str:
    return f"^{pattern}$"
