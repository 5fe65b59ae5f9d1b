"""Which tables hold people or organisations."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.planning.glance import Glance
from dbsynth.planning.links import by_child, by_parent
from dbsynth.planning.names import (
    is_actor,
    is_known,
    is_stamp,
    known,
    names_one,
    singular,
    split_key,
    table_words,
    words,
)
from dbsynth.privacy.personal import personal_kind
from dbsynth.privacy.subjects import Party
from dbsynth.schema import Kind, Link, Table

PERSON_NAMES = frozenset({"first_name", "last_name", "full_name"})
ACCOUNTS = frozenset({"email", "username", "national_id"})
# What says who a row is comes among its first columns, and judging values takes about a millisecond each.
COLUMNS_JUDGED = 12
# Under this share of distinct values, a column says who a row belongs to and not who it is.
IDENTIFYING = 0.5
# Shorter than this, a word turns up at the end of unrelated ones.
SHORTEST_ENDING = 6
# A nullable key this full says whose the rows are, as a required one does.
USUALLY_FILLED = 0.9
# A shorter table that only seems to hold people would leave its descendants nothing to learn from.
FEWEST_LIKELY = 20

_VOCABULARIES = ("standards", "places", "enumerations", "classes")
_PARTIES = {"persons": Party.PERSON, "organisations": Party.ORGANISATION, "handlers": Party.HANDLER}


@cache
def party_of_word(word: str) -> Party | None:
    for entry, party in _PARTIES.items():
        if is_known(word, "people", entry):
            return party
    for entry, party in _PARTIES.items():  # Django's `customuser`
        endings = tuple(end for end in known("people", entry) if len(end) >= SHORTEST_ENDING or end == "user")
        if singular(word)[2:].endswith(endings):
            return party
    return None


def named_party(table: Table) -> Party | None:
    return party_of_word(table_words(table)[-1])


def personal_columns(glance: Glance, table: Table, by_value: bool) -> Iterator[tuple[str, str]]:
    """The personal columns of a table, each with its kind."""
    texts = [column.name for column in table.loaded if column.type.kind in (Kind.TEXT, Kind.ANY)]
    nothing = pa.array([], pa.string())
    for place, name in enumerate(texts):
        if (by_value and place < COLUMNS_JUDGED) or personal_kind(name, table.name, False, nothing):
            values = glance.column(table.name, name)
            if not is_actor(name) and (kind := personal_kind(name, table.name, False, values)):
                yield name, kind


def _identities(glance: Glance, table: Table, by_value: bool) -> set[str]:
    """The kinds of the columns that tell one person from another."""
    kinds = set()
    for name, kind in personal_columns(glance, table, by_value):
        credited = kind == "full_name" and party_of_word(words(name)[0]) == Party.HANDLER
        if kind in PERSON_NAMES | ACCOUNTS and not credited:
            values = glance.spread(table.name, [name], 200).column(0)
            if kind == "first_name" or pc.count_distinct(values).as_py() >= IDENTIFYING * len(values):
                kinds.add(kind)
    return kinds


def likely_people(glance: Glance) -> list[str]:
    """The tables that a key such as `author_id` may refer to, before any link is known."""
    return [
        name
        for name, table in glance.schema.tables.items()
        if named_party(table) in (Party.PERSON, Party.HANDLER)
        or (not is_thing(table) and _identities(glance, table, by_value=False))
    ]


def find_people(glance: Glance, links: Iterable[Link]) -> dict[str, Party]:
    tables = glance.schema.tables
    links = [link for link in links if link.child != link.parent]
    referred = {link.parent for link in links}
    outgoing, incoming = by_child(links, tables), by_parent(links, tables)
    people: dict[str, Party] = {}
    detailed = set()
    for name, table in tables.items():
        party = named_party(table)
        if not party and is_thing(table):
            continue
        kinds = _identities(glance, table, by_value=name in referred and not party)
        if kinds:
            detailed.add(name)
        if party:
            people[name] = party
        elif kinds & PERSON_NAMES or "national_id" in kinds or (kinds and name in referred):
            people[name] = Party.PERSON
        elif singular(table_words(table)[-1]) == "account" and name in referred:
            people[name] = Party.ORGANISATION
        elif glance.totals[name] >= FEWEST_LIKELY and _seems_people(table, incoming[name], outgoing[name]):
            people[name] = Party.LIKELY
    return {
        name: party
        for name, party in people.items()
        if (name in detailed and named_party(tables[name]))
        or not _belongs(glance, tables[name], outgoing[name], people)
    }


def _seems_people(table: Table, incoming: list[Link], outgoing: list[Link]) -> bool:
    """Whether a table of any name has a person's key (`patient_no`), or a person's columns (`sex`, `age`)."""
    if any(is_known(table_words(table)[-1], "vocabularies", entry) for entry in _VOCABULARIES):
        return False
    linked = {column for link in outgoing for column in link.columns}
    for link in incoming:
        if len(link.columns) == 1 and link.parent_columns[0] not in linked and not is_actor(link.columns[0]):
            for target, mark in map(split_key, (*link.parent_columns, *link.columns)):
                if mark and target and party_of_word(target[-1]) == Party.PERSON:
                    return True
    # With a parent, such rows may as well be one person's visits.
    traits = {"".join(words(name)) for name in table.by_name} & known("people", "traits")
    return bool(incoming) and not outgoing and len(traits) > 1


def is_thing(table: Table) -> bool:
    head = table_words(table)[-1]
    endings = tuple(end for end in known("people", "things") if len(end) >= SHORTEST_ENDING)
    return is_known(head, "people", "things") or singular(head).endswith(endings)


def _belongs(glance: Glance, table: Table, links: list[Link], people: Mapping[str, Party]) -> bool:
    """Whether rows that look like people are memberships or records of those in another table."""
    party = people[table.name]
    if len(table.primary_key) > 1 and set(table.primary_key) <= {
        name for link in links for name in link.columns
    }:
        return True
    for link in links:
        theirs = people.get(link.parent)
        if theirs and not is_actor(link.columns[-1]) and link.columns != table.primary_key:
            if set(link.columns) < set(table.primary_key) and len(links) > 1:
                return True
            usual = not link.optional or glance.filled(table.name, link.columns) >= USUALLY_FILLED
            if usual and (theirs == party or (theirs == Party.PERSON and len(links) > 1)):
                return True
            if theirs == Party.PERSON and not named_party(table):
                return True
    return False


def absent_people(glance: Glance, table: Table, links: Iterable[Link]) -> list[str]:
    """Keys such as `user_id` that lead to no table: the people are held in another database."""
    linked = {name for link in links for name in link.columns}
    found = []
    for column in table.loaded:
        target, mark = split_key(column.name)
        if mark and target and column.name not in linked and not is_stamp(column.name):
            someone = (
                party_of_word(target[-1]) or names_one(column.name, "holders") or target[-1] == "account"
            )
            if someone and glance.filled(table.name, [column.name]):
                found.append(column.name)
    return found


def person_key(glance: Glance, table: Table, links: Iterable[Link]) -> str | None:
    """The column that says whose a row is, when that person is in no table here."""
    keys = [name for name in absent_people(glance, table, links) if not is_actor(name)]
    persons = [name for name in keys if party_of_word(split_key(name)[0][-1]) == Party.PERSON]
    return _most_varied(glance, table, persons)


def contact_column(glance: Glance, table: Table) -> str | None:
    """The e-mail address or name that says whose a row is, in a table that leads to no people."""
    columns = personal_columns(glance, table, by_value=False)
    return _most_varied(glance, table, [name for name, kind in columns if kind in ACCOUNTS | {"full_name"}])


def _most_varied(glance: Glance, table: Table, columns: list[str]) -> str | None:
    """A column with one value, such as a sender's address, tells no one apart."""
    variety = [(pc.count_distinct(glance.column(table.name, name)).as_py(), name) for name in columns]
    return max(variety)[1] if variety and max(variety)[0] > 1 else None
