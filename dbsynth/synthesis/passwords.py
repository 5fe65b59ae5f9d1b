"""Hashes a password the way that a sample hash was made."""

import base64
import hashlib
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from secrets import token_bytes, token_hex

from passlib import registry

# Each is told from the others by the form of its hashes.
_SCHEMES = (
    "django_pbkdf2_sha256",
    "django_pbkdf2_sha1",
    "django_argon2",
    "django_bcrypt",
    "django_bcrypt_sha256",
    "django_salted_sha1",
    "django_salted_md5",
    "bcrypt",
    "argon2",
    "pbkdf2_sha256",
    "pbkdf2_sha512",
    "sha512_crypt",
    "sha256_crypt",
    "md5_crypt",
    "phpass",
    "ldap_salted_sha1",
    "mysql41",
    "hex_md5",
    "hex_sha1",
    "hex_sha256",
    "hex_sha512",
)
# Columns that mark a framework's table of users, without their underscores, and a blank hash in its scheme.
FRAMEWORKS = {
    ("lastlogin", "issuperuser"): f"pbkdf2_sha256$1000000$salt${'A' * 43}=",  # Django
    ("securitystamp", "normalizedusername"): "AQAAAAIAA",  # ASP.NET Identity
    ("remembertoken", "emailverifiedat"): f"$2y$12${'.' * 53}",  # Laravel
}


def _werkzeug(password: bytes, found: re.Match[str]) -> str:
    salt, (method, *settings) = token_hex(8), found[1].split(":")
    if method == "scrypt":
        n, r, p = map(int, settings)
        digest = hashlib.scrypt(password, salt=salt.encode(), n=n, r=r, p=p, maxmem=132 * n * r * p)
    else:
        digest = hashlib.pbkdf2_hmac(settings[0], password, salt.encode(), int(settings[1]))
    return f"{found[1]}${salt}${digest.hex()}"


def _aspnet_identity(password: bytes, _: re.Match[str]) -> str:
    salt, rounds = token_bytes(16), 100_000
    # Version 3's header: its marker, then the hash function (2 is SHA-512), the rounds and the salt's length.
    header = struct.pack(">BIII", 1, 2, rounds, len(salt))
    return base64.b64encode(
        header + salt + hashlib.pbkdf2_hmac("sha512", password, salt, rounds, 32)
    ).decode()


def _spring(password: bytes, _: re.Match[str]) -> str:
    return "{bcrypt}" + registry.get_crypt_handler("bcrypt").using(ident="2a").hash(password)


_OTHERS: dict[str, Callable[[bytes, re.Match[str]], str]] = {
    r"(pbkdf2:sha(?:1|256|512):\d{1,7}|scrypt:\d{1,6}:\d{1,2}:\d)\$": _werkzeug,
    r"AQAAAA[A-Za-z]AA": _aspnet_identity,
    r"\{bcrypt\}": _spring,
}


def hash_like(sample: str, password: str) -> str | None:
    """`password` under the scheme and cost of `sample`, or None if that is no known scheme."""
    for pattern, hasher in _OTHERS.items():
        if found := re.match(pattern, sample):
            return hasher(password.encode(), found)
    for handler in map(registry.get_crypt_handler, _SCHEMES):
        if handler.identify(sample):
            with suppress(ValueError, AttributeError):
                parsed = handler.from_string(sample)
                costs = {"ident", "rounds"}.intersection(handler.setting_kwds)
                handler = handler.using(**{name: getattr(parsed, name) for name in costs})
            hashed = handler.hash(password)
            return hashed.upper() if handler.name.startswith("hex_") and sample.isupper() else hashed
    return None
