"""Putting names and counts into messages, and making those safe to show."""

import re
from collections.abc import Iterable

NAMES_SHOWN = 5  # enough to recognise a database by

_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)\S*@")
_NAMED_PASSWORD = re.compile(r"(?i)\b((?:ssl)?password|passwd|pwd)=[^\s&;)]+")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listing(names: Iterable[str]) -> str:
    """The first few distinct names, and how many more there are."""
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - NAMES_SHOWN
    return ", ".join(distinct[:NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def printable(text: str) -> str:
    """Spell out control and direction characters, so that a name can neither move a cursor nor end a line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def without_passwords(text: str) -> str:
    """For messages that quote an argument, which may be a URL typed in the wrong place."""
    return _NAMED_PASSWORD.sub(r"\1=***", _URL_PASSWORD.sub(r"\1***@", text))
