"""Names, e-mail addresses and homes. All follow the persona, so the columns of a row agree."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import Hashes, as_mask, mix
from dbsynth.invent import locales
from dbsynth.invent.request import STRAY, Request, below, digits_of, join, pick
from dbsynth.invent.templates import numbered
from dbsynth.invent.words import listed

# RFC 2606 reserves these, so no mail can reach anyone. The last is for columns too short for the others.
_DOMAINS = ("@example.com", "@example.org", "@example.net")
_SHORT_DOMAIN = "@x.test"
# Sources made for testing hold first.last@example.com, often with two digits after the name. With more
# digits than that, an invented address practically never equals one of theirs.
_EMAIL_DIGITS = 3
# A unique column keeps plain names while it needs at most this share of them, as few then collide.
_PLAIN_SHARE = 0.05
_TRAITS = ("first", "last", "town", "street", "house")
# How a column of sexes, or of titles, spells them.
_WOMEN = listed(
    """f, w, female, woman, women, girl, weiblich, femme, féminin, mujer, femenino, feminino, vrouw,
    ж, 女, 女性, ms, mrs, miss, madam, frau, mme, mlle, madame, sra, srta"""
)
_MEN = listed(
    """m, h, male, man, men, boy, männlich, homme, masculin, hombre, masculino, м, 男, 男性,
    mr, sir, herr, monsieur, sr"""
)


def _trait(request: Request, name: str) -> Hashes:
    return mix((request.personas >> np.uint64(1)) + np.uint64(_TRAITS.index(name)))


def of_sex(personas: Hashes, said: pa.StringArray) -> Hashes:
    """The same personas, each of the sex that `said` names for it, if it names one."""
    words = pc.utf8_lower(pc.utf8_trim(said, " ."))
    if pc.any(pc.equal(words, "h")).as_py():  # beside the H of hombre, M is mujer
        words = pc.replace_substring_regex(words, "^m$", "f")
    women, men = (as_mask(pc.is_in(words, pa.array(sex))) for sex in (_WOMEN, _MEN))
    return (personas | women) & ~men.astype(np.uint64)


def _name(request: Request, part: str, typed: bool = False) -> pa.StringArray:
    names = locales.names(part, request.locale, request.charset)
    woman = request.women.astype(np.int64)
    sizes = np.array([names.men, len(names.written) - names.men])
    places = woman * names.men + below(_trait(request, part), sizes[woman])
    return (names.typed if typed else names.written).take(places)


def _told_apart(values: pa.StringArray, request: Request, variety: int) -> pa.StringArray:
    crowded = request.crowd > _PLAIN_SHARE * variety or request.attempt >= STRAY
    return numbered(values, request) if request.unique and crowded else values


def _variety(request: Request, part: str) -> int:
    return locales.names(part, request.locale, request.charset).men


def first_name(request: Request) -> pa.StringArray:
    return _told_apart(_name(request, "first"), request, _variety(request, "first"))


def last_name(request: Request) -> pa.StringArray:
    return _told_apart(_name(request, "last"), request, _variety(request, "last"))


def full_name(request: Request) -> pa.StringArray:
    first, last = _name(request, "first"), _name(request, "last")
    between = locales.surname_first(request.locale)
    if between is None or locales.names("last", request.locale, request.charset) is locales.names(
        "last", locales.DEFAULT, request.charset
    ):
        values = join(first, " ", last)
    else:
        values = join(last, between, first)
    return _told_apart(values, request, _variety(request, "first") * _variety(request, "last"))


def username(request: Request) -> pa.StringArray:
    initial = pc.utf8_slice_codeunits(_name(request, "first", typed=True), 0, 1)
    return numbered(join(initial, _name(request, "last", typed=True)), request, "", fewest=2)


def email(request: Request) -> pa.StringArray:
    roomy = request.longest is None or request.longest >= 2 * len(_DOMAINS[0])
    domains = _DOMAINS if roomy else (_SHORT_DOMAIN,)
    person = join(_name(request, "first", typed=True), ".", _name(request, "last", typed=True))
    if request.longest is not None and request.longest <= len(_SHORT_DOMAIN):
        return numbered(person, request, "")
    local = numbered(person, request, "", _EMAIL_DIGITS, ending=len(domains[0]))
    return join(local, pick(pa.array(domains), request.seeds))


def street(request: Request) -> pa.StringArray:
    names, number_first = locales.streets(request.locale, request.charset)
    houses = 9900 if request.locale == locales.DEFAULT else 400
    road, house = (
        pick(names, _trait(request, "street")),
        digits_of(1 + below(_trait(request, "house"), houses)),
    )
    values = join(house, " ", road) if number_first else join(road, " ", house)
    return _told_apart(values, request, len(names) * houses)


def _of_town(request: Request, attribute: str) -> pa.StringArray:
    pool = getattr(locales.towns(request.locale, request.charset), attribute)
    return _told_apart(pick(pool, _trait(request, "town")), request, 0)


def city(request: Request) -> pa.StringArray:
    return _of_town(request, "city")


def state(request: Request) -> pa.StringArray:
    return _of_town(request, "state")


def state_code(request: Request) -> pa.StringArray:
    return _of_town(request, "state_code")


def postcode(request: Request) -> pa.StringArray:
    return _of_town(request, "postcode")


def address(request: Request) -> pa.StringArray:
    """A whole address on one line."""
    plain = replace(request, unique=False)
    if request.locale == locales.DEFAULT:
        return join(street(request), ", ", city(plain), ", ", state_code(plain), " ", postcode(plain))
    return join(street(request), ", ", postcode(plain), " ", city(plain))
