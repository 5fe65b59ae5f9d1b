"""The kinds that are nothing but templates: titles, products, web addresses and short vocabularies."""

from dataclasses import replace
from functools import cache

import pyarrow as pa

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
    "hex_colour": ("", ("#{h}{h}{h}{h}{h}{h}",)),
    "mac": ("", ("02:{h}{h}:{h}{h}:{h}{h}:{h}{h}:{h}{h}",)),
    "file_name": (
        "-",
        tuple(f"{{which}}-{{thing}}-{{n}}{{d}}{{d}}{{d}}.{end}" for end in ("pdf", "csv", "docx")),
    ),
    "image_name": ("-", tuple(f"{{quality}}-{{image}}-{{n}}{{d}}{{d}}{{d}}.{end}" for end in ("jpg", "png"))),
    "path": ("-", ("/{thing}s/{quality}-{image}", "/{thing}s/{n}{d}{d}{d}/{quality}-{image}")),
    # RFC 2606 reserves example.com, .org and .net, and all of .test.
    "host": ("", ("{tree}{land}-{l}{l}{d}{d}.example.{tld}", "{l}{l}{l}{d}{d}{d}.test")),
    "url": (
        "-",
        (
            "https://{tree}{land}.example.{tld}/{quality}-{image}",
            "https://example.{tld}/{thing}s/{quality}-{image}-{n}{d}{d}{d}",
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
    "category": "General, Home, Office, Outdoor, Kitchen, Books, Music, Sports, Toys, Garden, Travel, Health",
    "role": "member, editor, viewer, manager, admin, owner, guest",
    "priority": "normal, low, high, urgent",
    "action": "view, update, create, delete, login, logout, export",
    "channel": "web, mobile, email, store, phone, partner",
    "payment": "card, transfer, cash, wallet, voucher",
    "size": "M, L, S, XL, XS, XXL",
    "unit": "each, kg, box, g, l, m, pack",
    "gender": "female, male, other",
    "letter": "F, M, X",
    "honorific": "Ms., Mr., Mrs., Dr., Mx.",
    "colour": "black, white, blue, red, green, grey, yellow, orange, purple, brown, pink, teal, navy, beige",
    "currency": "USD, EUR, GBP, JPY, CAD, AUD, CHF, CNY, SEK, NZD, MXN, INR, BRL, NOK, DKK, PLN, SGD, ZAR",
    "language": """English, Spanish, German, French, Portuguese, Japanese, Italian, Dutch, Chinese, Korean,
        Polish, Swedish, Turkish, Arabic, Hindi""",
    "language_code": "en, es, de, fr, pt, ja, it, nl, zh, ko, pl, sv, tr, ar, hi",
    "locale": "en_US, en_GB, de_DE, fr_FR, es_ES, pt_BR, ja_JP, it_IT, nl_NL, zh_CN",
    "time_zone": """UTC, America/New_York, Europe/London, America/Los_Angeles, Europe/Berlin, America/Chicago,
        Asia/Tokyo, Europe/Paris, Australia/Sydney, Asia/Kolkata, America/Sao_Paulo, Asia/Singapore""",
    "media_type": "image/jpeg, image/png, application/pdf, text/plain, text/csv, application/json, video/mp4",
}
# Each kind of country, and the attribute of Faker's countries that gives it.
_COUNTRIES = {"country": "name", "country_code": "alpha_2_code", "country_code3": "alpha_3_code"}
_USUAL_COUNTRIES = "US GB DE FR CA ES IT JP AU BR NL IN MX SE PL"
# Most rows are in the locale's own country, as their towns are.
_HOME_WEIGHT = 12

# The kinds whose values are real things, of which there are only so many.
VOCABULARIES = (*_LISTS, *_COUNTRIES)
LABEL_KINDS = (*_PHRASES, *VOCABULARIES)
# Without a source to say otherwise, a title has this many characters.
_USUAL_LENGTHS = {"title": (13, 16, 20, 26), "word": (6, 9, 12)}


def _countries(kind: str, locale: str) -> list[str]:
    from faker.providers.date_time import Provider

    first = [locale[-2:], *_USUAL_COUNTRIES.split()]
    ranks = {code: rank for rank, code in reversed(list(enumerate(first)))}
    ranked = sorted(Provider.countries, key=lambda country: ranks.get(country.alpha_2_code, len(first)))
    return [name for country in ranked if (name := getattr(country, _COUNTRIES[kind])).isascii()]


@cache
def _templates(kind: str, locale: str) -> Templates:
    if kind in _PHRASES:
        return Templates([template(text) for text in _PHRASES[kind][1]])
    words = listed(_LISTS[kind]) if kind in _LISTS else _countries(kind, locale)
    return Templates([((word,),) for word in words])


def label(kind: str, request: Request) -> pa.StringArray:
    templates = _templates(kind, request.locale)
    count = len(templates.spaces)
    if kind in VOCABULARIES:
        weights = [1 / rank for rank in range(1, count + 1)]
        weights[0] *= _HOME_WEIGHT if kind in _COUNTRIES and not request.distinct else 1
        return templates.draw(request, weights)
    lengths = request.lengths or _USUAL_LENGTHS.get(kind)
    if kind in _CRAMPED:
        # A name that was cut short might no longer be a reserved one, and a unique value is never cut.
        weights, request = [1.0] * (count - 1) + [1e-9], replace(request, unique=True)
    else:
        weights = templates.near(lengths).tolist() if lengths else []
    return templates.draw(request, weights, _PHRASES[kind][0])
