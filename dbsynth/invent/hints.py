"""What a column that is not personal probably holds, going by its name."""

from functools import lru_cache

from dbsynth.privacy.personal import says, words_of

# The first rule that matches the name's words wins. Most look at its last word, which says what it is.
_RULES = {
    "url": "url|uri|link$|href|website|homepage|home page|webhook|endpoint|referr?er",
    "host": "host(?: name)?$|domain(?: name)?$|server$|fqdn",
    "uuid": "uuid|guid",
    "secret": "hash$|digest$|checksum$|fingerprint$|signature$|md 5$|sha (?:1|256)$|etag$|nonce$",
    "user_agent": "user agent",
    "slug": "slug|permalink|handle$|subdomain$|alias$",
    "media_type": "(?:mime|content|media) type$|mime$",
    "image_name": "(?:image|photo|picture|avatar|logo|thumbnail|icon|cover)(?: file)?(?: path| name)?$",
    "file_name": "file(?: name| path)?$|attachment$",
    "path": "path$|route$",
    "time_zone": "time zone|tz$",
    "currency": "currency(?: code)?$|ccy$|wahrung|devise|moneda",
    "locale": "locale$|culture$",
    "language_code": "lang(?:uage)? code$|lang$",
    "language": "language$|sprache|langue|idioma",
    "country_code": "country (?:code|iso)$|iso (?:code|2)$|alpha 2$",
    "country": "country(?: name)?$|nation(?:ality)?$|land$|pays$|pais$",
    "postcode": "zip(?: code)?$|post(?:al)? code$|plz|code postal|codigo postal|cep$",
    "city": "city(?: name)?$|town$|stadt$|ort$|ville$|ciudad$|cidade$|citta$|birth place$|location$",
    "state": "province$|region$|county$|district$|(?:billing|shipping|ship|address|home|us) state$",
    "colour": "colou?r$|farbe$|couleur$",
    "gender": "gender$|sex$|geschlecht$|sexe$|sexo$",
    "honorific": "salutation$|honorific$|courtesy$|anrede$",
    "job_title": "job(?: title)?$|occupation$|profession$|position$|contact title$",
    "department": "department(?: name)?$|dept(?: name)?$|division$",
    "company": "(?:company|organi[sz]ation|employer|manufacturer|brand|vendor|supplier|publisher)(?: name)?$",
    "product": "(?:product|item|article)(?: name| title)?$",
    "status": "status$|state$|stage$|phase$|estado$|statut$",
    "role": "role$|permission$",
    "priority": "priority$|severity$|level$",
    "action": "action$|event$|operation$|verb$",
    "payment": "payment (?:method|type)$",
    "channel": "channel$|source$|platform$|medium$",
    "category": "category$|genre$|topic$|tag$|section$",
    "type": "type$|kind$|tier$|plan$|mode$|class$|typ$|tipo$",
    "size": "size$",
    "unit": "unit$|uom$",
    "version": "version$",
    "date": "date$|day$|on$|dob$",
    "moment": "at$|timestamp$|date time$|time$",
    "json": "json|payload$|metadata$|settings$|preferences$|options$|config$",
    "html": "html",
    "subject": "subject$|headline$|caption$|reason$",
    "title": "title$|titel$|titre$|titulo$",
    "prose": "description|desc$|notes?$|comments?$|body$|content$|text$|message$|summary$|"
    "bio$|biography$|about$|remarks?$|details?$|excerpt$|review$|instructions$|question$|answer$|"
    "beschreibung|descripcion",
    "key": "key$|codename$|setting$",
    "digits": "barcode$|ean$|upc$|isbn|gtin$",
    "code": "code$|sku$|ref$|reference$|number$|num$|no$|nr$|id$|serial$|identifier$",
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
}
# A column that holds no more than this is a code of some sort, whatever it is called.
_CODE_LENGTH = 4


def _by_rule(words: str) -> str | None:
    return next((kind for kind, alternatives in _RULES.items() if says(words, alternatives)), None)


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


@lru_cache(maxsize=4096)
def hinted_kind(name: str, table: str, people: bool, longest: int | None) -> str | None:
    """The kind that a column's name suggests. The `name` of a table of countries is a country."""
    words, owner = words_of(name), _singular(words_of(table))
    kind = _by_rule(words) or _by_rule(_singular(words))
    if words in ("name", "label", "title", "code"):
        of_table = _by_rule(f"{owner} code" if words == "code" else owner)
        if of_table not in (None, "prose", "json", "date", "moment", "secret", "url", "action", "subject"):
            kind = of_table
    if words == "title" and people:
        kind = "title" if longest is not None and longest <= 10 else "job_title"
    if words == "state" and (longest == 2 or people or says(owner, "address|location|store|office|city")):
        kind = "state"
    if kind == "colour" and longest == len("#rrggbb"):
        return "hex_colour"
    if longest is None:
        return kind
    short = next((form for most, form in _SHORT.get(kind or "", ()) if longest <= most), None)
    return short or kind or ("code" if longest <= _CODE_LENGTH else None)
