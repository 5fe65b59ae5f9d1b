"""The kinds that are nothing but templates: titles, products, web addresses and short vocabularies."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.invent.request import Request
from dbsynth.invent.templates import Templates
from dbsynth.invent.words import listed, template

# Each kind's templates, and what stands before the number that tells its values apart once they run out.
_PHRASES: dict[str, tuple[str, tuple[str, ...]]] = {
    "title": (
        " ",
        (
            "{Quality} {Image}",
            "{Image} {Image}",
            "The {Quality} {Image}",
            "{Image} of the {Image}",
            "{Tree}{land} {Image}",
            "{Image} of the {Quality} {Image}",
            "The {Image} and the {Quality} {Image}",
            "{Quality} {Image}, {Quality} {Image}",
            "Beyond the {Quality} {Image} of {Tree}{land}",
            "The {Quality} {Image}: Notes on the {Image} and the {Image}",
        ),
    ),
    "name": (" ", ("{Tree}{land}", "{Quality} {Image}", "{Tree}{land} {Image}")),
    "word": (
        "",
        (
            "{Tree}",
            "{Image}",
            "{Tree}{land}",
            "{Quality}{image}",
            "{Quality}{tree}{land}",
            "{Quality}{image}{image}",
        ),
    ),
    "town": (" ", ("{Tree}{land}", "{side} {Tree}{land}", "{Tree}{land} {Image}")),
    "slug": ("-", ("{quality}-{image}", "{quality}-{tree}-{image}", "{quality}-{image}-{which}-{thing}")),
    "key": ("_", ("{which}_{thing}", "{thing}_{thing}", "{do}_{which}_{thing}")),
    "subject": (" ", ("{Which} {thing}", "{Do} the {which} {thing}", "{Which} {thing} {done} {when}")),
    "product": (" ", ("{Material} {Goods}", "{Style} {Material} {Goods}", "{Tree}{land} {Material} {Goods}")),
    "company": (" ", ("{Tree}{land} {form}", "{Tree}{land} {trade}", "{Tree}{land} {trade} {form}")),
    "job_title": (" ", ("{area} {job}", "{rank} {area} {job}")),
    "department": (" ", ("{area}",)),
    "address2": ("-", ("Apt {n}{d}", "Suite {n}{d}{d}", "Unit {n}{d}{u}", "Floor {n}, Room {n}{d}{d}")),
    "version": (".", ("{n}.{d}.{d}",)),
    "year": ("", ("200{d}", "201{d}")),
    "hex_colour": ("", ("#{h}{h}{h}{h}{h}{h}",)),
    "bare_hex_colour": ("", ("{h}{h}{h}{h}{h}{h}",)),
    "mac": ("", ("02:{h}{h}:{h}{h}:{h}{h}:{h}{h}:{h}{h}",)),
    "file_name": (
        "-",
        tuple(f"{{which}}-{{thing}}-{{n}}{{d}}{{d}}{{d}}.{end}" for end in ("pdf", "csv", "docx")),
    ),
    "image_name": ("-", tuple(f"{{quality}}-{{image}}-{{n}}{{d}}{{d}}{{d}}.{end}" for end in ("jpg", "png"))),
    "path": ("-", ("/{thing}/{quality}-{image}", "/{thing}/{n}{d}{d}{d}/{quality}-{image}")),
    # RFC 2606 reserves example.com, .org and .net, and all of .test.
    "host": ("", ("{tree}{land}-{l}{l}{d}{d}.example.{tld}", "{l}{l}{l}{d}{d}{d}.test")),
    "url": (
        "-",
        (
            "https://{tree}{land}.example.{tld}/{quality}-{image}",
            "https://example.{tld}/{thing}/{quality}-{image}-{n}{d}{d}{d}",
            "http://{l}{l}{l}{d}{d}{d}.test",
        ),
    ),
    "user_agent": (
        " ",
        (
            "Mozilla/5.0 (X11; Linux x86_64; rv:12{d}.0) Gecko/20100101 Firefox/12{d}.0",
            "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/12{d}.0 Safari/537.36",
        ),
    ),
}
# The last template of these kinds is only for columns too short for the others.
_CRAMPED = ("host", "url")

# Earlier entries are drawn more often, as in real columns.
_LISTS = {
    "status": "active, pending, completed, inactive, draft, cancelled, archived",
    "type": "standard, basic, premium, custom, internal, external, other",
    "category": """General, Home, Office, Outdoor, Kitchen, Books, Music, Sports, Toys, Garden, Travel,
        Health, Beauty, Clothing, Shoes, Electronics, Computers, Phones, Cameras, Games, Film, Art, Crafts,
        Stationery, Furniture, Lighting, Bedding, Bathroom, Storage, Cleaning, Tools, Hardware, Motoring,
        Cycling, Camping, Fitness, Swimming, Pets, Baby, Gifts, Jewellery, Watches, Bags, Groceries, Bakery,
        Drinks, Snacks, Science, History, Nature""",
    "role": "member, editor, viewer, manager, admin, owner, guest",
    "priority": "normal, low, high, urgent",
    "action": "view, update, create, delete, login, logout, export",
    "channel": "web, mobile, email, store, phone, partner",
    "payment": "card, transfer, cash, wallet, voucher",
    "delivery": "standard, express, pickup, overnight, freight",
    "http_method": "GET, POST, PUT, DELETE, PATCH",
    "protocol": "tcp, https, udp, http, ssh",
    "frequency": "monthly, weekly, daily, yearly, quarterly",
    "visibility": "public, private, internal",
    "extension": "pdf, jpg, png, csv, txt, docx",
    "time_unit": "days, hours, minutes, weeks, months",
    "length_unit": "m, cm, mm, km, in, ft",
    "weight_unit": "kg, g, lb, oz",
    "initial": "A, C, P, S, D, N",
    "yes_no": "Y, N",
    "size": "M, L, S, XL, XS, XXL",
    "unit": "each, kg, box, g, l, m, pack",
    "gender": "female, male, other",
    "letter": "F, M, X",
    "honorific": "Ms., Mr., Mrs., Dr., Mx.",
    "colour": "black, white, blue, red, green, grey, yellow, orange, purple, brown, pink, teal, navy, beige",
    "language": """English, Spanish, German, French, Portuguese, Japanese, Italian, Dutch, Chinese, Korean,
        Polish, Swedish, Turkish, Arabic, Hindi, Russian, Danish, Finnish, Norwegian, Czech, Greek, Hebrew,
        Hungarian, Indonesian, Romanian, Thai, Ukrainian, Vietnamese, Bengali, Swahili""",
    "language_code": """en, es, de, fr, pt, ja, it, nl, zh, ko, pl, sv, tr, ar, hi, ru, da, fi, no, cs, el,
        he, hu, id, ro, th, uk, vi, bn, sw""",
    "locale": "en_US, en_GB, de_DE, fr_FR, es_ES, pt_BR, ja_JP, it_IT, nl_NL, zh_CN",
    "time_zone": """UTC, America/New_York, Europe/London, America/Los_Angeles, Europe/Berlin, America/Chicago,
        Asia/Tokyo, Europe/Paris, Australia/Sydney, Asia/Kolkata, America/Sao_Paulo, Asia/Singapore""",
    "media_type": "image/jpeg, image/png, application/pdf, text/plain, text/csv, application/json, video/mp4",
}
# Each kind of country, and its place in a country's row.
_COUNTRIES = {"country_code": 0, "country_code3": 1, "country": 2}
_USUAL_COUNTRIES = "US GB DE FR CA ES IT JP AU BR NL IN MX SE PL"
# Likewise for Faker's currencies, each of which is a code and a name.
_CURRENCIES = {"currency": 0, "currency_name": 1}
_USUAL_CURRENCIES = "USD EUR GBP JPY CAD AUD CHF CNY SEK NZD MXN INR BRL NOK DKK PLN SGD ZAR"
# Most rows are in the locale's own country, as their towns are.
_HOME_WEIGHT = 12
# Past the usual countries and currencies, each is this much rarer than its rank alone would make it.
_RARE_WEIGHT = 0.05

# The kinds whose values are real things, of which there are only so many.
VOCABULARIES = (*_LISTS, *_COUNTRIES, *_CURRENCIES)
LABEL_KINDS = (*_PHRASES, *VOCABULARIES)
# Without a source to say otherwise, a title has this many characters.
_USUAL_LENGTHS = {"title": (13, 16, 20, 26), "word": (6, 9, 12)}


def _ranked(rows: Iterable[tuple[str, ...]], first: Sequence[str]) -> list[tuple[str, ...]]:
    """The rows that any character set holds, led by those whose first field is in `first`."""
    plain = (row for row in rows if "".join(row).isascii())
    return sorted(plain, key=lambda row: first.index(row[0]) if row[0] in first else len(first))


@cache
def _vocabulary(kind: str, locale: str) -> tuple[str, ...]:
    """Commonest first. A thing's name and its codes stand at the same place in their vocabularies."""
    if kind in _COUNTRIES:
        from faker.providers.date_time import Provider as Dates

        countries = ((c.alpha_2_code, c.alpha_3_code, c.name) for c in Dates.countries)
        ranked = _ranked(countries, [locale[-2:], *_USUAL_COUNTRIES.split()])
        return tuple(row[_COUNTRIES[kind]] for row in ranked)
    if kind in _CURRENCIES:
        from faker.providers.currency import Provider as Money

        return tuple(row[_CURRENCIES[kind]] for row in _ranked(Money.currencies, _USUAL_CURRENCIES.split()))
    return listed(_LISTS[kind])


def home_country(locale: str) -> set[str]:
    """The ways to write the locale's own country, in lower case."""
    return {_vocabulary(kind, locale)[0].lower() for kind in _COUNTRIES}


@cache
def _templates(kind: str, locale: str) -> Templates:
    if kind in _PHRASES:
        return Templates([template(text) for text in _PHRASES[kind][1]])
    return Templates([((word,),) for word in _vocabulary(kind, locale)])


def _from_vocabulary(kind: str, request: Request) -> pa.StringArray:
    words = _vocabulary(kind, request.locale)
    enough = not request.unique or request.total <= len(words)
    fit = request.longest is None or max(map(len, words[: request.total])) <= request.longest
    if request.distinct and not request.attempt and enough and fit:
        # By row number, so that a row's name and its codes are those of one thing.
        return pa.array(words).take(request.rows % len(words))
    weights = 1 / np.arange(1, len(words) + 1)
    if kind not in _LISTS and not request.distinct:
        usual = _USUAL_COUNTRIES if kind in _COUNTRIES else _USUAL_CURRENCIES
        weights[len(usual.split()) :] *= _RARE_WEIGHT
        weights[0] *= _HOME_WEIGHT if kind in _COUNTRIES else 1
    return _templates(kind, request.locale).draw(request, weights.tolist())


def _suit_sex(titles: pa.StringArray, request: Request) -> pa.StringArray:
    hers, his = pc.replace_substring(titles, "Mr.", "Ms."), pc.replace_substring_regex(titles, "Mr?s", "Mr")
    return pc.if_else(request.women, hers, his)


def label(kind: str, request: Request) -> pa.StringArray:
    if kind == "honorific" and not request.distinct:
        return _suit_sex(_from_vocabulary(kind, request), request)
    if kind in VOCABULARIES:
        return _from_vocabulary(kind, request)
    templates = _templates(kind, request.locale)
    count = len(templates.spaces)
    lengths = request.lengths or _USUAL_LENGTHS.get(kind)
    if kind in _CRAMPED:
        # A name that was cut short might no longer be a reserved one, and a unique value is never cut.
        weights, request = [1.0] * (count - 1) + [1e-9], replace(request, unique=True)
    else:
        weights = templates.near(lengths).tolist() if lengths else []
    return templates.draw(request, weights, _PHRASES[kind][0])
