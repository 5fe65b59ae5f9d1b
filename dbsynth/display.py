"""Making names and messages safe to show."""

import re

_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)\S*@")
_NAMED_PASSWORD = re.compile(r"(?i)\b((?:ssl)?password|passwd|pwd)=[^\s&;)]+")


def printable(text: str) -> str:
    """Spell out control and direction characters, so that a name can neither move a cursor nor end a line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def without_passwords(text: str) -> str:
    """For messages that quote an argument, which may be a URL typed in the wrong place."""
    return _NAMED_PASSWORD.sub(r"\1=***", _URL_PASSWORD.sub(r"\1***@", text))
