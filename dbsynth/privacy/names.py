"""Tells people's names from other words, with Faker's lists of names as the dictionary."""

from functools import cache
from importlib import import_module

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import as_mask
from dbsynth.tokens import Mask

# A whole column is judged against many languages. A single value is judged against the commonest English
# names only, since the long lists hold a name for almost any pair of words (Santa Cruz, Sierra Leone).
COMMON = ("en_US",)
MANY = (
    *COMMON,
    *("en_GB", "en_IN", "de_DE", "fr_FR", "es_ES", "it_IT", "pt_BR", "nl_NL", "sv_SE", "pl_PL", "tr_TR"),
    *("ru_RU", "ja_JP"),
)
# Names that a database more often holds as colours, months, places or plain labels.
_ORDINARY = """
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue wed thu fri sat sun
    april may june august autumn summer winter spring dawn day black white brown green gray grey blue rose
    amber ruby jade crystal olive violet gold silver stone wood woods forest hill park lake river rivers
    field fields beach bay west north south east church hall house king queen prince knight young long short
    little small best good price rich cash bill mark max min grant page post case chase hunter baker cook
    farmer porter mason miller carpenter fisher driver nurse major marine marina grace hope faith joy love
    christian san santa santo saint são sao el la le de del van new city york france india china jordan
    georgia chad israel holland virginia carolina dakota montana washington london paris berlin madrid roma
    sydney victoria florence austin dallas houston phoenix orlando lincoln sierra costa english french
    german male man will can art bird fox wolf lamb berry rice bean ball bell key lane street low high
    strong free open
"""
# Words that make a place or a thing of the name before them.
_NOT_SURNAMES = """
    island islands town city county province district region territory springs falls heights valley river lake
    bay beach park creek point harbor harbour station airport center centre school college university
    street road avenue square bridge north south east west french dutch pepper
"""
# The share of a column's distinct values that must read as names. Lists of cities and products stay under
# a quarter, and no dictionary knows every name in a real staff list.
NAMED_SHARE = 0.5
# Fewer single words than this can all be names by chance (Lincoln, Ford, Mercedes).
FEWEST_WORDS = 6

_TITLE = r"(?:Mrs?|Ms|Miss|Dr|Prof|Herr|Frau|Mme|Sra)\.?"
# Chinese and Japanese put the title after the name. The honoured customer, and everyone, are no one.
_HONOURED = r"[^\x00-\x7fぁ-ん客皆仕同模多各、。] ?(?:様|さん|先生|女士|小姐)"
_MARKS = ".,;:!?()[]{}\"'"
_NAME_WORD = r"(?:[A-Za-z'.-]|[^\x00-\x7f])+"


def provider_names(locale: str, *attributes: str) -> list[str]:
    """Faker's names for a locale, sorted, read without building a Faker."""
    provider = import_module(f"faker.providers.person.{locale}").Provider
    lists = (getattr(provider, attribute, ()) for attribute in attributes)
    return sorted({name for names in lists if not isinstance(names, property) for name in names})


@cache
def _dictionary(locales: tuple[str, ...], part: str) -> pa.StringArray:
    attributes = [f"{part}_names{ending}" for ending in ("", "_male", "_female")]
    attributes += [f"{part}_romanized_names", f"unisex_{part}_names", f"male_{part}_names"]
    names = {name.lower() for locale in locales for name in provider_names(locale, *attributes)}
    return pa.array([name for name in names.difference(_ORDINARY.split()) if len(name) > 1])


def _known(words: pa.StringArray, locales: tuple[str, ...], part: str) -> Mask:
    return pc.is_in(pc.utf8_lower(words), _dictionary(locales, part)).to_numpy(zero_copy_only=False)


def _where(values: pa.StringArray, pattern: str) -> Mask:
    return as_mask(pc.match_substring_regex(values, pattern))


def holds_full_name(values: pa.StringArray) -> Mask:
    """Where a title or a common given name stands beside what could be a surname."""
    found = _where(values, _HONOURED).copy()
    rows = np.flatnonzero(_where(values, r"[A-Z][A-Za-z]+\.? (?:[A-Z]\.? )?(?:[A-Z][A-Za-z']|[À-Ž])"))
    if not len(rows):
        return found
    split = pc.ascii_split_whitespace(pc.replace_substring_regex(values.take(rows), r" [A-Z]\.? ", " "))
    words, owners = split.flatten(), pc.list_parent_indices(split).to_numpy()
    before, after = pc.ascii_ltrim(words[:-1], _MARKS), pc.ascii_rtrim(words[1:], _MARKS)
    given = _known(before, COMMON, "first") & _where(before, "^[A-Z]")
    pairs = np.flatnonzero((given | _where(before, rf"^{_TITLE}$")) & (owners[:-1] == owners[1:]))
    after = after.take(pairs)
    ordinary = pc.is_in(pc.utf8_lower(after), pa.array(_NOT_SURNAMES.split()))
    # Text in capitals gives no sign of where a name ends, so there the surname has to be a known one.
    unknown = _where(after, r"^[A-ZÀ-Ž]\S*[a-z]") & ~ordinary.to_numpy(zero_copy_only=False)
    known = _known(after, COMMON, "last") & _where(after, "^[A-Z]")
    found[rows[owners[pairs[unknown | known]]]] = True
    return found


def name_kind(distinct: pa.StringArray) -> str | None:
    """Whether a column's distinct values are mostly full names, given names, surnames or logins."""
    shaped = distinct.filter(pc.match_substring_regex(distinct, rf"^{_NAME_WORD}(?:[,_]? ?{_NAME_WORD})*$"))
    needed = NAMED_SHARE * len(distinct)
    if not len(shaped) or len(shaped) < needed:
        return None
    plain = pc.replace_substring_regex(shaped, rf"(?i)^{_TITLE} ", "")
    split = pc.split_pattern_regex(plain, r"[ ,._]+")
    words, bounds = split.flatten(), split.offsets.to_numpy()
    counts, first, last = np.diff(bounds), bounds[:-1], bounds[1:] - 1
    several = (counts > 1) & (counts <= 4)
    if several.sum() < needed and ((counts == 1).sum() < needed or len(distinct) < FEWEST_WORDS):
        return None
    given, family = _known(words, MANY, "first"), _known(words, MANY, "last")
    if (several & (given[first] | (family[first] & given[last]))).sum() >= needed:
        spaced = pc.any(pc.match_substring(shaped, " ")).as_py()
        return "full_name" if spaced else "username"
    singles = first[counts == 1]
    if len(singles) >= FEWEST_WORDS and (given | family)[singles].sum() >= (1 + NAMED_SHARE) / 2 * len(
        distinct
    ):
        return "first_name" if given[singles].sum() > family[singles].sum() else "last_name"
    return None
