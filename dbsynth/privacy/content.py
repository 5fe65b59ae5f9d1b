"""Personal details that a value gives away by its content alone, wherever in the value they stand."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.privacy.names import holds_full_name
from dbsynth.tokens import Mask

# The patterns read the same in Arrow's RE2 and in Python's re. Arrow compiles one on every call, and
# Unicode classes take it milliseconds, so a letter is an ASCII one or anything beyond ASCII.
LETTER = r"(?:[A-Za-z]|[^\x00-\x7f])"
_WORD = r"[^\s,;:=<>\"]+"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
# Without the endings that are also file extensions or common last parts of a dotted name (pl, sh, md, id).
# The short ones count in lower case only, as dotted codes in capitals end in any two letters.
_DOMAINS = (
    "(?i:com|net|org|edu|gov|mil|biz|local|internal|intranet|corp|example)|io|ai|xyz|cloud|online|lan|"
    "uk|de|fr|nl|es|ru|cn|jp|br|au|ca|ch|se|dk|fi|cz|eu|nz|za|mx|kr|tw|ua|hu|gr|ie|pt|sg|hk"
)
_DEEP_DOMAINS = "info|dev|app|co|it|in|us|me|tv|no|be|at|pl|ro|tr|ar|cl|il"
_STREET_ENDINGS = (
    "Street|St|Road|Rd|Avenue|Ave|Lane|Ln|Drive|Dr|Boulevard|Blvd|Way|Close|Court|Ct|Place|Pl|Terrace|"
    "Crescent|Square|Sq|Rise|Wynd|Row|Mews|Gardens|Grove|Hill|Parade|Parkway|Pkwy|Highway|Hwy|Circle|"
    "Trail|Alley|Plaza|Quay|Walk|Loop|Broadway|STREET|ST|ROAD|RD|AVENUE|AVE|LANE|LN|DRIVE|DR|BLVD|WAY|"
    "COURT|PLACE|street|road|avenue|ave|blvd|boulevard"
)
_STREET_SUFFIXES = (
    r"straße|strasse|str\.|weg|gasse|platz|allee|straat|laan|gracht|plein|gatan|vägen|vej|veien|gade|"
    r"gata|katu|utca"
)
_STREET_PREFIXES = (
    r"Rue|Avenue|Avenida|Avda\.?|Av\.|Boulevard|Chemin|Impasse|Calle|Carrera|Paseo|Carrer|Rua|Travessa|"
    r"Via|Viale|Piazza|Corso|Strada|Jalan|[Uu]l\.|ул\.|улица"
)

# In order of precedence: a URL that holds a token is a URL.
PATTERNS = {
    "url": r"(?i:\b[a-z][a-z0-9+.-]*:\\?/\\?/[^\s\"'<>]+|\bwww\.[^\s\"'<>]+)",
    "email": r"(?:[\w.+%'-]|[^\x00-\x7f])+(?:@|%40)(?:(?:[\w-]|[^\x00-\x7f])+\.)*" + LETTER + r"{2,}[\w-]*",
    "password": (
        r"\$(?:2[abxy]?|argon2\w*|scrypt|pbkdf2[\w-]*|apr1|[1567yPHS])\$[\w./+=$,-]{8,}"
        r"|(?i:\b(?:pbkdf2|argon2|bcrypt|scrypt|scram|sha\d|md5)[\w-]*[$:]|\{s?(?:sha|md5)\d*\})"
        r"[\w./+=$:,-]{8,}"
    ),
    "uuid": r"(?i:\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)",
    "ip": (
        rf"(?:^|[^\w./]|[^A-Za-z]/){_OCTET}(?:\.{_OCTET}){{3}}(?:$|[^\w.]|\.(?:$|\s))"
        r"|(?i:\b(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}\b|\b[0-9a-f]{4}(?::[0-9a-f]{1,4})*::(?:[0-9a-f:]+\b|$|/))"
    ),
    "mac": r"(?i:\b[0-9a-f]{2}(?::[0-9a-f]{2}){5}\b)",
    "iban": r"\b[A-Z]{2}\d\d ?[A-Z0-9]{4} ?\d{4} ?\d{3}(?: ?[A-Z0-9]{1,4}){0,6}\b",
    "card": r"\b[2-6]\d{3}(?:[ -]\d{4}){3}\b|\b3[47]\d\d[ -]\d{6}[ -]\d{5}\b",
    "national_id": (
        r"\b(?:\d{3}-\d\d-\d{4}|\d{3}\.\d{3}\.\d{3}-\d\d|[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]"
        r"|[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]|\d\d[01]\d[0-3]\d-\d{4}|756\.\d{4}\.\d{4}\.\d\d)\b"
    ),
    "phone": (
        r"(?:\B\+[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?\d|\d+[ -]\d|\d+\.\d+\.\d|\d{3})(?:[ .-]?\d){5,11}"
        r"|\(\d{1,5}\)[ .-]?\d{2,4}[ .-]?\d\d(?:[ .-]?\d){2,4}"
        r"|\b(?:1[-. ])?[2-9]\d\d(?:-\d{3}-|\.\d{3}\.| \d{3}[ -])\d{4}"
        r"|\b0[1-9](?:[ .-]\d\d){4}|(?:^|[ :])0[1-9]\d{0,3}(?:[ /-]\d{3,4}[ -]?\d{3,4}|\d{8})"
        r"|(?i:\b(?:tel|phone|call|fax|mobile|cell)\b[.: ]+)\d(?:[ .-]?\d){6,})(?: ?(?:x|ext\.? ?)\d+)?\b"
    ),
    "street": (
        rf"\b\d{{1,5}}[A-Za-z]?,? (?:{_WORD} ){{1,4}}(?:{_STREET_ENDINGS})\b"
        rf"|(?:{_WORD} ?)?(?i:{LETTER}(?:{_STREET_SUFFIXES})| straße| strasse| str\.) ?\d+"
        rf"|(?:^|[ ,])(?:{_STREET_PREFIXES}) (?:{_WORD},? ){{1,5}}\d+"
        rf"|\b\d+,? (?:bis )?(?:{_STREET_PREFIXES}|rue|avenue|boulevard|chemin|impasse|allée)(?: {_WORD})+"
        r"|(?i:\b(?:p\.? ?o\.? box|postfach|apartado) \d+)|\d+丁目[\d-]*|[路街道]\d+[号號]"
    ),
    "host": (
        rf"(?:\b[A-Za-z0-9][A-Za-z0-9-]+\.(?:{_DOMAINS})"
        rf"|\b(?:[a-z0-9][a-z0-9-]*\.){{2,}}(?:{_DEEP_DOMAINS}))(?:$|[^\w.-]|\.(?:$|\s))"
    ),
    "secret": (
        r"(?i:(?:passw(?:or)?[dt]|passphrase|pwd|secret|token|(?:api|access|private)[_-]?key)"
        r"(?:\s*=\s*|\":\s*\"|: +| is:? )[^\s\"]*[^\sa-z\".][^\s\"]*|(?:passw(?:or)?d|pwd|secret)=[^\s\"]+)"
        r"|\b(?:[sprw]k_(?:live|test)_|sk-|gh[pousr]_|glpat-|xox[abps]-|AKIA|AIza|eyJ|Bearer )[\w.-]{12,}"
        r"|-----BEGIN [A-Z ]+-----[^-]*|\bssh-(?:rsa|ed25519) \S+"
    ),
}

# A long run that keeps changing between digits and letters is a key or a digest; words and part numbers
# change once or twice.
RUN = r"[A-Za-z0-9+/]{14,}"
SCRAMBLED = (
    r"[a-z][A-Z][A-Za-z]*\d+[A-Za-z]+\d|\d[A-Za-z]*(?:[a-z][A-Z]|[A-Z][a-z])[A-Za-z]*\d"
    r"|(?:\d+[A-Za-z]+){4}|(?:[a-z]{1,2}[A-Z]{1,3}){5}|[0-9a-f]{19}[a-f]|[a-f][0-9a-f]{19}"
)
# What people choose as a password: one word with a digit and a symbol that labels do not use.
CHOSEN = r"^[\w-]*[A-Za-z]{4}[\w-]*(?:[!$*^?&]+[\w!$*^?&#-]*\d|\d[\w-]*[!$*^?&#])[\w!$*^?&#-]*$"
CARD = r"(?:^|[^\w.])(?P<digits>(?:4\d|5[1-5]|2[2-7]|6[025]|35)\d{14}|3[47]\d{13})(?:$|[^\w.]|\.(?:$|\s))"
# Goods and technologies that read like a street or a host.
HARMLESS = (
    r"(?i)\b(?:(?:wheel|hard|flash|dis[ck]|usb|optical|state|thumb|ssd|dvd|tape|belt) drive"
    r"|(?:asp|ado|vb)\.net|socket\.io|(?:one|two|three|four|\d)[ -]way|off[ -]road)\b"
)
# Every pattern needs one of these, so most labels are cleared in one cheap pass.
_SUSPECT = r"[\d@=:]|\.\w|\w{14}|-----|(?i:passw|secret)"

CONTENT_KINDS = (*PATTERNS, "full_name")


def matches(values: pa.StringArray, pattern: str) -> Mask:
    """Where an RE2 pattern is found. False for NULL."""
    if not len(values):
        return np.zeros(0, bool)
    return pc.match_substring_regex(values, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def luhn_sums(numbers: np.ndarray) -> np.ndarray:
    """The Luhn checksum of each number, which is 0 for a valid card."""
    digits = numbers[:, None] // 10 ** np.arange(17) % 10
    digits[:, 1::2] = digits[:, 1::2] * 2 % 10 + digits[:, 1::2] // 5
    return digits.sum(axis=1) % 10


def _bare_cards(values: pa.StringArray) -> Mask:
    found = matches(values, r"\d{15}")
    if found.any():
        digits = pc.struct_field(pc.extract_regex(values.filter(found), CARD), 0)
        found[found] = luhn_sums(digits.cast(pa.int64()).fill_null(1).to_numpy()) == 0
    return found


def _scrambled(values: pa.StringArray) -> Mask:
    found = matches(values, RUN)
    found[found] = matches(values.filter(found), SCRAMBLED)
    return found


def content_kinds(values: pa.StringArray) -> np.ndarray:
    """For each value, the place in CONTENT_KINDS of the personal detail that it holds, or -1."""
    kinds = np.full(len(values), -1, np.int8)
    rows = np.flatnonzero(matches(values, _SUSPECT))
    suspects = values.take(rows)
    if matches(suspects, HARMLESS).any():
        suspects = pc.replace_substring_regex(suspects, HARMLESS, ";")
    for code, (kind, pattern) in enumerate(PATTERNS.items()):
        if not len(rows):
            break
        found = matches(suspects, pattern)
        if kind == "card":
            found |= _bare_cards(suspects)
        elif kind == "secret":
            found |= _scrambled(suspects) | matches(suspects, CHOSEN)
        if found.any():
            kinds[rows[found]] = code
            rows, suspects = rows[~found], suspects.filter(~found)
    kinds[(kinds < 0) & holds_full_name(values)] = CONTENT_KINDS.index("full_name")
    return kinds
