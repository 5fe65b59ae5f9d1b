"""Pools of names and places for a locale, filled from Faker once a process."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from dbsynth.errors import UsageError
from dbsynth.invent.words import WORDS, listed
from dbsynth.privacy.names import provider_names

DEFAULT = "en_US"
# Faker's calls are slow, and this many streets and towns look varied in any table that a person reads.
_STREETS, _TOWNS = 1500, 300
# With fewer names than this left by a column's character set, the default locale serves instead.
_FEWEST = 20

# Town, state, its code and the first digits of its postcodes, so that the three agree.
_US_TOWNS = listed(
    """Albany/New York/NY/122, Albuquerque/New Mexico/NM/871, Anchorage/Alaska/AK/995, Atlanta/Georgia/GA/303,
    Austin/Texas/TX/787, Baltimore/Maryland/MD/212, Billings/Montana/MT/591, Birmingham/Alabama/AL/352,
    Boise/Idaho/ID/837, Boston/Massachusetts/MA/021, Buffalo/New York/NY/142, Burlington/Vermont/VT/054,
    Charleston/South Carolina/SC/294, Charlotte/North Carolina/NC/282, Cheyenne/Wyoming/WY/820,
    Chicago/Illinois/IL/606, Cincinnati/Ohio/OH/452, Cleveland/Ohio/OH/441, Columbus/Ohio/OH/432,
    Dallas/Texas/TX/752, Denver/Colorado/CO/802, Des Moines/Iowa/IA/503, Detroit/Michigan/MI/482,
    El Paso/Texas/TX/799, Eugene/Oregon/OR/974, Fargo/North Dakota/ND/581, Fresno/California/CA/937,
    Hartford/Connecticut/CT/061, Honolulu/Hawaii/HI/968, Houston/Texas/TX/770, Indianapolis/Indiana/IN/462,
    Jackson/Mississippi/MS/392, Kansas City/Missouri/MO/641, Las Vegas/Nevada/NV/891,
    Little Rock/Arkansas/AR/722, Los Angeles/California/CA/900, Louisville/Kentucky/KY/402,
    Madison/Wisconsin/WI/537, Memphis/Tennessee/TN/381, Miami/Florida/FL/331, Milwaukee/Wisconsin/WI/532,
    Minneapolis/Minnesota/MN/554, Nashville/Tennessee/TN/372, New Orleans/Louisiana/LA/701,
    New York/New York/NY/100, Newark/New Jersey/NJ/071, Oakland/California/CA/946, Omaha/Nebraska/NE/681,
    Orlando/Florida/FL/328, Philadelphia/Pennsylvania/PA/191, Phoenix/Arizona/AZ/850,
    Pittsburgh/Pennsylvania/PA/152, Portland/Oregon/OR/972, Providence/Rhode Island/RI/029,
    Raleigh/North Carolina/NC/276, Reno/Nevada/NV/895, Richmond/Virginia/VA/232, Sacramento/California/CA/958,
    Salt Lake City/Utah/UT/841, San Antonio/Texas/TX/782, San Diego/California/CA/921,
    San Francisco/California/CA/941, Seattle/Washington/WA/981, Spokane/Washington/WA/992,
    Tampa/Florida/FL/336, Tucson/Arizona/AZ/857, Tulsa/Oklahoma/OK/741, Wichita/Kansas/KS/672"""
)


@dataclass(frozen=True)
class Names:
    """Men's names, then women's, since in many languages the surname follows the gender."""

    written: pa.StringArray
    typed: pa.StringArray  # the same names as they would stand in an e-mail address
    men: int


@dataclass(frozen=True)
class Towns:
    """Entries with the same index belong together."""

    city: pa.StringArray
    state: pa.StringArray
    state_code: pa.StringArray
    postcode: pa.StringArray


def check_locale(locale: str) -> None:
    """Raise UsageError unless names can be invented in this locale."""
    if locale == DEFAULT:
        return
    from faker.config import AVAILABLE_LOCALES

    if locale not in AVAILABLE_LOCALES:
        known = {name.lower(): name for name in AVAILABLE_LOCALES}
        typed = re.split(r"[.@]", locale.lower().replace("-", "_"))[0]
        nearest = difflib.get_close_matches(typed if "_" in typed else f"{typed}_{typed}", known, 1, 0)
        raise UsageError(f'There is no locale "{locale}". The nearest is "{known[nearest[0]]}".')


def _offered(provider: str, locale: str) -> str:
    return locale if find_spec(f"faker.providers.{provider}.{locale}") else DEFAULT


def _holds(charset: str | None, text: str) -> bool:
    return charset is None or text.encode(charset, "replace").decode(charset) == text


def _typed(name: str) -> str:
    if not name.isascii():
        from faker.decode import unidecode

        name = unidecode(name)
    return re.sub("[^a-z]", "", name.lower()) or "user"


@cache
def names(part: str, locale: str, charset: str | None) -> Names:
    """The "first" or "last" names of a locale."""
    source = _offered("person", locale)
    everyone = provider_names(source, f"{part}_names", f"unisex_{part}_names")
    men, women = (
        [
            name
            for name in provider_names(source, f"{part}_names_{gender}") or everyone
            if _holds(charset, name)
        ]
        for gender in ("male", "female")
    )
    if min(len(men), len(women)) < _FEWEST and locale != DEFAULT:
        return names(part, DEFAULT, charset)
    return Names(pa.array(men + women), pa.array([_typed(name) for name in men + women]), len(men))


@cache
def surname_first(locale: str) -> str | None:
    """What stands between the surname and the given name, in a locale that writes them in that order."""
    formats = import_module(f"faker.providers.person.{_offered('person', locale)}").Provider.formats
    found = re.match(r"\{\{last_name\w*\}\}( ?)\{\{first_name", next(iter(formats)))
    return found[1] if found else None


def _faker(locale: str) -> Any:
    from faker import Faker

    faker = Faker(locale, use_weighting=False)
    faker.seed_instance(0)
    return faker


def _column(values: Iterable[str]) -> pa.StringArray:
    return pa.array([" ".join(str(value).split()) for value in values], pa.string())


@cache
def streets(locale: str, charset: str | None) -> tuple[pa.StringArray, bool]:
    """Street names, and whether the house number comes before them."""
    if not locale.startswith("en") and _offered("address", locale) == locale:
        faker = _faker(locale)
        formats = import_module(f"faker.providers.address.{locale}").Provider.street_address_formats
        found = sorted({name for _ in range(_STREETS) if _holds(charset, name := faker.street_name())})
        if len(found) >= _FEWEST:
            return _column(found), next(iter(formats)).startswith("{{building_number")
    stems = [f"{tree}{land}".title() for tree in WORDS["tree"] for land in WORDS["land"]]
    return pa.array([f"{stem} {road}" for stem in stems for road in WORDS["road"]]), True


@cache
def towns(locale: str, charset: str | None) -> Towns:
    rows = []
    if locale != DEFAULT and _offered("address", locale) == locale:
        faker = _faker(locale)
        region = getattr(faker, "administrative_unit", faker.city)
        by_name = {faker.city(): (str(region()), faker.postcode()) for _ in range(_TOWNS)}
        rows = [(city, state, state[:2].upper(), code) for city, (state, code) in by_name.items()]
        rows = [row for row in rows if _holds(charset, "".join(map(str, row)))]
    if len(rows) < _FEWEST:
        parts = (town.split("/") for town in _US_TOWNS)
        rows = [
            (city, state, code, f"{area}{n:02}") for city, state, code, area in parts for n in range(1, 30)
        ]
    return Towns(*map(_column, zip(*rows, strict=True)))
