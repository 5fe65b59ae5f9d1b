"""What a column that is not personal probably holds, going by its name."""

import re
from functools import lru_cache

from dbsynth.privacy.personal import says, words_of

# The first rule that matches the name's words wins. Most look at its last word, which says what it is.
_RULES = {
    "uuid": "uuid|guid",
    "identifier": r"ids?(?: \d)?$|uid$",
    "url": "(?:url|uri|link|href|web site|home page|web page|webhook|endpoint|referr?er)$|^url|"
    "(?:artifact|storage|remote|upload|backup|archiv(?:e|al)) (?:location|root)$",
    "host": "host(?: name)?$|domain(?: name)?$|server$|fqdn",
    "secret": "hash$|digest$|checksum$|fingerprint$|signature$|md 5$|sha (?:1|256)$|etag$|nonce$|"
    "psk$|(?:pre)?shared key$",
    "user_agent": "user agent",
    "slug": "slug|permalink|handle$|subdomain$|alias$",
    "media_type": "(?:mime|content|media) type$|mime$",
    "image_name": "(?:image|photo|picture|avatar|logo|thumbnail|icon|cover)(?: file)?(?: path| name)?$",
    "extension": "file (?:extension|ext|type|format)$",
    "file_name": "file(?: name| path)?$|attachment$",
    "path": "path$|route$|directory$|dir$|folder$|file (?:root|location)$",
    "time_zone": "time zone|tz$",
    "currency": "currency(?: code)?$|ccy$|wahrung|devise|moneda",
    "locale": "locale$|culture$|accept language$",
    "language_code": "lang(?:uage)? code$|lang$",
    "language": "language$|sprache|langue|idioma",
    "country_code": "country (?:code|iso)$|iso (?:code|(?:code )?2)$|alpha 2$",
    "country_code3": "iso (?:code )?3$|alpha 3$",
    "country": "country(?: name| region)?$|nation(?:ality)?$|land$|pays$|pais$",
    "street": "address line(?: 1)?$",
    "postcode": "zip(?: code)?$|post(?:al)? code$|plz|code postal|codigo postal|cep$",
    "city": "city(?: name)?$|town$|stadt$|ort$|ville$|ciudad$|cidade$|citta$|birth place$|location$",
    "state_code": "(?:state|province) abbr(?:ev(?:iation)?)?$",
    "state": "province$|region$|county$|district$|(?:billing|shipping|ship|address|home|us) state$",
    "colour": "colou?r$|farbe$|couleur$",
    "gender": "gender$|sex$|geschlecht$|sexe$|sexo$",
    "honorific": "salutation$|honorific$|courtesy$|anrede$",
    "job_title": "job(?: title| position)?$|occupation$|profession$|contact title$",
    "department": "department(?: name)?$|dept(?: name)?$|division$",
    "full_name": "(?:composer|creator|actor|director|writer|editor|inventor|speaker|instructor|president|"
    r"head of \w+|(?:from|to) name)$",
    "company": "(?:company|organi[sz]ation|employer|manufacturer|brand|vendor|supplier|publisher)(?: name)?$|"
    "(?:bank|store|shop|courier|carrier) name$",
    "product": "(?:product|item|article)(?: name| title)?$",
    "status": "status$|state$|stage$|phase$|estado$|statut$",
    "role": "role$|permission$",
    "priority": "priority$|severity$|level$",
    "action": "action$|event$|operation$|verb$",
    "payment": "payment(?: method| type)?$",
    "delivery": "(?:ship(?:ping)?|delivery) (?:method|type|mode)$",
    "http_method": "(?:http|request) (?:method|verb)$",
    "protocol": "protocol$",
    "frequency": "frequency$|recurrence$|(?:billing|repeat) (?:cycle|period|interval)$",
    "visibility": "visibility$|scope$",
    "time_unit": "(?:time|duration|interval|period) unit$",
    "length_unit": "(?:length|distance|height|width|dimension) unit$",
    "weight_unit": "(?:weight|mass) unit$",
    "channel": "channel$|source$|platform$|medium$",
    "category": r"category$|genre$|topic$|(?<!asset\s)(?<!service\s)tag$|keyword$|section$",
    "type": "type$|kind$|tier$|plan$|mode$|class$|typ$|tipo$",
    "size": "size$",
    "unit": r"(?<!per\s)unit$|uom$",
    "version": "version$|revision$",
    "year": "year$",
    "date": "date$|day$|on$|dob$|expir(?:y|ation)$",
    "moment": "at$|timestamp$|date time$|time$",
    "json": "json|payload$|metadata$|settings$|preferences$|options$|config$|params$|"
    "parameters$|headers$|properties$|attributes$",
    "xml": "xml$",
    "html": "html",
    "subject": "subject$|headline$|caption$|reason$|query$|error$|cause$",
    "title": "title$|titel$|titre$|titulo$",
    "prose": "description|desc$|notes?$|comments?$|body$|content$|text$|message$|summary$|"
    "bio$|biography$|about$|remarks?$|details?$|excerpt$|review$|instructions?$|rationale$|overview$|abstract$|preview$|question$|answer$|"
    "beschreibung|descripcion",
    "key": "key$|codename$|setting$|trigger$|(?:metric|param|field|column|queue|job) name$",
    "digits": "barcode$|ean$|upc$|isbn|gtin$",
    "code": "code$|sku$|mpn$|ref$|reference$|number$|num$|no$|nr$|serial$|identifier$|tag$|tracking$|"
    "account$|abbr(?:ev(?:iation)?)?$",
    "name": "name$|label$|nom$|nombre$|nome$|naam$|bezeichnung$",
}
# Kinds that have a short form: the most characters for which it is used, and the kind that gives it.
_SHORT = {
    "country": ((2, "country_code"), (3, "country_code3")),
    "country_code": ((2, "country_code"), (3, "country_code3")),
    "language": ((3, "language_code"), (5, "locale")),
    "locale": ((4, "language_code"),),
    "state": ((3, "state_code"),),
    "gender": ((5, "letter"),),
    "title": ((10, "honorific"),),
    **dict.fromkeys(("status", "type", "role", "priority", "action", "category"), ((3, "initial"),)),
}
# An identifier of exactly this many characters is a UUID, with or without its hyphens.
_IDENTIFIERS: dict[int | None, str] = {32: "secret", 36: "uuid"}
# What the `name`, and the `code`, of a table of such things is.
_NAMED_THINGS = (
    *("country", "state", "city", "language", "currency", "time_zone", "colour", "gender", "size", "unit"),
    *("company", "department", "job_title", "product", "category", "status", "type", "role", "priority"),
    *("payment", "delivery", "file_name"),
)
_CODED_THINGS = {"country": "country_code", "language": "language_code", "currency": "currency"}
_OWN_NAME = "name|label|title"
# `product_translation` holds the names of products.
_TRANSLATED = re.compile(r" (?:description|translation|i 18 n|l 10 n|lang)$")
# Last words that a name without separators, such as `categoryname`, is split before.
_GLUED = re.compile(
    r"(?<=[a-z]{3})(?=(?:name|code|type|status|category|title|description|summary|file|date|time|year|month|"
    r"hours|days|number|amount|amt|total|price|cost|rate|discount|quota|due|ytd|last|count|quantity|qty|area|"
    r"weight|level|flag|percent|pct|url|path|expiration|(?<!pa)id)+$)"
)
_FLAG = r"^(?:is|has|can)(?= \w)|(?:active|enabled|deleted|flag|yn)$"
# A column that holds no more than this is a code of some sort, whatever it is called.
_CODE_LENGTH = 4


def spellings(name: str) -> tuple[str, ...]:
    """A name's words as they stand, then with known last words split off, then in the singular."""
    words = words_of(name)
    return tuple(dict.fromkeys((words, _GLUED.sub(" ", words), _singular(words))))


def _by_rule(*names: str) -> str | None:
    return next((kind for words in names for kind, rule in _RULES.items() if says(words, rule)), None)


def _singular(words: str) -> str:
    if words.endswith("ies"):
        return words[:-3] + "y"
    return (
        words[:-2]
        if words.endswith(("uses", "sses"))
        else words
        if words.endswith("us")
        else words.removesuffix("s")
    )


def _owner(table: str) -> str:
    return _GLUED.sub(" ", _TRANSLATED.sub("", _singular(words_of(table))))


def names_its_rows(name: str, table: str) -> bool:
    """Whether a column tells its table's rows apart, as `name` and `iso_code` do in a table of countries."""
    owner = _owner(table)
    own = rf"(?:{re.escape(owner.rpartition(' ')[2])} ?)?(?:{_OWN_NAME}|(?:iso |alpha )?(?:code)? ?[23]?)"
    return _by_rule(owner) in _NAMED_THINGS and re.fullmatch(own, words_of(name)) is not None


def _by_name(name: str, owner: str) -> str | None:
    kind = _by_rule(*spellings(name))
    if kind not in ("name", "title", "code"):
        return kind
    thing, _, last = _GLUED.sub(" ", words_of(name)).rpartition(" ")
    of_thing = _by_rule(thing or owner)
    if thing == "state" and _by_rule(owner) == "state":
        of_thing = "state"
    if last == "code":
        return _CODED_THINGS.get(of_thing or "", kind)
    if not says(last, _OWN_NAME) or of_thing not in _NAMED_THINGS:
        return kind
    # A queue's jobs have names, and only a job that a person holds has a title.
    if of_thing == "job_title" and last == "name" and owner.endswith("job"):
        return "subject"
    return "currency_name" if of_thing == "currency" else of_thing


@lru_cache(maxsize=4096)
def hinted_kind(name: str, table: str, people: bool, longest: int | None) -> str | None:
    """The kind that a column's name suggests. The `name` of a table of countries is a country."""
    words, owner = words_of(name), _owner(table)
    kind = _by_name(name, owner)
    if kind == "identifier":
        return _IDENTIFIERS.get(longest, "code")
    if longest == 1 and says(words, _FLAG):
        return "yes_no"
    if words == "position" and people:
        kind = "job_title"
    if words == "title" and (people or owner == "title"):
        kind = "title" if longest is not None and longest <= 10 else "job_title"
    if words == "state" and (longest == 2 or people or says(owner, "address|location|store|office|city")):
        kind = "state"
    if kind == "colour" and longest in (len("rrggbb"), len("#rrggbb")):
        return "hex_colour" if longest % 2 else "bare_hex_colour"
    if longest is None:
        return kind
    short = next((form for most, form in _SHORT.get(kind or "", ()) if longest <= most), None)
    return short or kind or ("code" if longest <= _CODE_LENGTH else None)
