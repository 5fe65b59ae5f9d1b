"""Which tables are kept as they are. Keeping needs positive evidence; in doubt a table is synthesised."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import pyarrow.compute as pc

from dbsynth.config import Config
from dbsynth.planning.glance import Glance
from dbsynth.planning.links import by_child, by_parent
from dbsynth.planning.matching import joined
from dbsynth.planning.names import (
    is_known,
    is_listed,
    is_stamp,
    known,
    singular,
    split_key,
    table_words,
    words,
)
from dbsynth.planning.people import absent_people, party_of_word, personal_columns
from dbsynth.planning.selection import is_excluded
from dbsynth.privacy.subjects import Party
from dbsynth.schema import Column, Kind, Link, Role, Table

# No table larger than this is kept unless the config says so, or it is migration history.
MOST_KEPT = 10_000
# For each list in known.toml: the most rows, and the most columns that are not keys, flags or dates.
SHAPES = {
    "standards": (MOST_KEPT, 40),
    "places": (MOST_KEPT, 8),
    "enumerations": (1000, 8),
    "classes": (300, 6),
}
# A vocabulary's entries each have a label of their own, give or take a few repeats.
LABELLED = 0.7
# Entries that fewer than this many rows use, on average, describe those rows and are no vocabulary.
SHARED_USE = 2.0
# Below this many entries in use, a short list of roles beside a short list of staff would fail that test.
FEWEST_JUDGED = {"places": 10, "enumerations": 25, "classes": 8}
# Categories that this many people made are their own words, not the application's.
MANY_AUTHORS = 20
# A longer `job_status` that no table uses is more likely a log than a list.
MOST_UNUSED = 50

_PRIVATE = frozenset(
    {"email", "password", "secret", "first_name", "last_name", "national_id", "iban", "card"}
)
# A list of countries has dialling codes, address formats and heads of state, which pass for these.
_PERSONAL = _PRIVATE | {"phone", "street", "full_name", "account", "username"}
_LEADING_NOUNS = frozenset(
    {
        "tipo",
        "tipi",
        "type",
        "typy",
        "estado",
        "stato",
        "statut",
        "statusy",
        "etat",
        "motivo",
        "rodzaj",
        "rodzaje",
    }
)
# `zahlungsart` is a kind of payment, but `start`, `chart` and `karten` are not kinds of anything.
_GLUED_NOUNS = r"...(?:(?<![kg])arten|sart|stufen|klassen)$|.(?:種別|種類|区分|状態|类型|状态|유형)$"
_BOOKKEEPING = re.compile(
    r"^id$|version|migrat|name|file|script|batch|checksum|hash|appl|execut|install|run|creat|updat|time|date|"
    r"description|success|dirty|status|number"
)


@dataclass(frozen=True)
class Decision:
    role: Role
    reason: str
    settings: bool = False


def configured(table: Table, config: Config) -> Decision | None:
    if role := config.table(table.name).role:
        return Decision(role, "set in the config", role == Role.KEEP and _is_settings(table, 0))
    return (
        Decision(Role.EMPTY, "excluded, but nullable keys refer to it")
        if is_excluded(table, config)
        else None
    )


def is_history(table: Table) -> bool:
    """Whether a table records which migrations have run."""
    if is_listed(table, "tables", "history"):
        return True
    named = re.search(
        r"migrat(ion|e)s?(history|log|versions?)?$|schema(history|versions?)$", "".join(words(table.path[-1]))
    )
    technical = [column for column in table.columns if _BOOKKEEPING.search(column.name.lower())]
    return bool(named) and not table.foreign_keys and len(technical) > 0.75 * len(table.columns)


def is_transient(table: Table) -> bool:
    """Whether a table looks like a store of sessions, cached values or waiting jobs."""
    if is_listed(table, "transient", "names"):
        return True
    named = is_known(table_words(table)[-1], "transient", "tables")
    return named and any(
        re.search("expir|payload|data$|value$|token", name.lower()) for name in table.by_name
    )


def decide_roles(
    glance: Glance, links: list[Link], people: Mapping[str, Party], config: Config
) -> dict[str, Decision]:
    judge = _Judge(glance, links, people)
    tables = glance.schema.tables
    fixed = {name: decision for name, table in tables.items() if (decision := configured(table, config))}
    for name, table in tables.items():
        if name not in fixed and is_history(table):
            fixed[name] = Decision(Role.KEEP, "migration history")
    decisions = {name: fixed.get(name) or judge.alone(table) for name, table in tables.items()}

    # A table is kept only if all that it depends on is, which may hold of several tables in a cycle.
    waiting = [name for name in tables if decisions[name].role != Role.KEEP]
    while waiting:
        parent = waiting.pop()
        for link in judge.incoming[parent]:
            # A framework's site row must stay, whichever page it comes to name.
            own = is_listed(tables[link.child], "tables", "frameworks") and parent not in people
            if (
                decisions[link.child].role == Role.KEEP
                and link.child not in fixed
                and judge.binds(link)
                and not own
            ):
                decisions[link.child] = Decision(Role.SYNTHESISE, f"its rows depend on {parent}")
                waiting.append(link.child)

    waiting = [name for name in tables if decisions[name].role == Role.KEEP]
    kept = set(waiting)
    while waiting:
        for link in judge.incoming[waiting.pop()]:
            name = link.child
            if name not in kept and name not in fixed and (reason := judge.attached(tables[name], kept)):
                decisions[name] = Decision(Role.KEEP, reason)
                kept.add(name)
                waiting.append(name)
    return decisions


def _vocabulary_list(table: Table) -> str | None:
    """The list in known.toml that a table's name belongs to."""
    parts = table_words(table)
    head = parts[-1]
    if (
        party_of_word(head)
        or is_known(head, "people", "things")
        or is_known(head, "vocabularies", "lookalikes")
    ):
        return "places" if is_known("".join(parts[-2:]), "vocabularies", "phrases") else None
    if any(is_known("".join(parts[start:]), "vocabularies", "phrases") for start in range(len(parts))):
        return "enumerations"
    markers = known("vocabularies", "markers")
    if len(parts) > 1 and singular(head) in markers | {"code"}:
        head = parts[-2] if any(is_known(parts[-2], "vocabularies", entry) for entry in SHAPES) else head
    for entry in SHAPES:
        if is_known(head, "vocabularies", entry):
            return entry
    # `tipo_documento` puts the noun first; `devicerole` and `auftragsstatus` leave no gap before it.
    if len(parts) > 1 and singular(parts[0]) in _LEADING_NOUNS:
        return "enumerations"
    if re.search(_GLUED_NOUNS, head):
        return "enumerations"
    if re.search(r"...(?:type?|typen|status|role|rolle|reason|method|permission|priority)$", singular(head)):
        return "enumerations"
    if re.search(r"...(?:category|kategorien?|class|level)$", singular(head)):
        return "classes"
    return "classes" if len(parts) > 1 and markers.intersection((parts[0], parts[-1])) else None


def _stands_alone(table: Table, entry: str, total: int) -> bool:
    """Whether a name is plain enough to need no table that uses it: `us_states`, but not `sync_state`."""
    parts = table_words(table)
    if entry == "classes" or any(column.type.kind in (Kind.JSON, Kind.XML) for column in table.loaded):
        return False
    if entry == "places":
        return len("".join(parts[:-1])) <= 2
    return entry == "standards" or total <= MOST_UNUSED or singular(parts[-1]) == "permission"


def _is_settings(table: Table, total: int) -> bool:
    parts = table_words(table)
    if not any(
        is_known(word, "settings", "tables") for word in parts[-1 - (parts[-1] in ("data", "values")) :]
    ):
        return False
    ends = {end for column in table.loaded for end in (words(column.name)[-1], column.name.lower()[-5:])}
    if ends & known("settings", "names") and ends & known("settings", "values"):
        return True
    return total == 1 and bool(re.search("setting|config", parts[-1]))


class _Judge:
    def __init__(self, glance: Glance, links: list[Link], people: Mapping[str, Party]) -> None:
        self.glance, self.people = glance, people
        self.outgoing = by_child(links, glance.schema.tables)
        self.incoming = by_parent(links, glance.schema.tables)

    def binds(self, link: Link) -> bool:
        """Whether a link makes its rows part of the parent's data."""
        return not is_stamp(link.columns[-1]) and self.glance.filled(link.child, link.columns) > 0

    def alone(self, table: Table) -> Decision:
        """What a table's own name and shape say."""
        total = self.glance.totals[table.name]
        if table.name in self.people:
            return Decision(Role.SYNTHESISE, "people or organisations")
        if not total:
            return Decision(Role.SYNTHESISE, "no rows in the source")
        if total <= MOST_KEPT and not self._names_someone(table):
            if is_listed(table, "tables", "frameworks"):
                return Decision(Role.KEEP, "a framework's own table")
            if _is_settings(table, total):
                return Decision(Role.KEEP, "settings", settings=True)
            if entry := _vocabulary_list(table):
                doubt = next(self._doubts(table, entry), None)
                if doubt is None:
                    return Decision(Role.KEEP, "a vocabulary, by its name and shape")
                if sum(map(self.binds, self.outgoing[table.name])) < 2:  # a junction's name is its parents'
                    return Decision(Role.SYNTHESISE, f"named like a vocabulary, but {doubt}")
        return Decision(Role.SYNTHESISE, "no sign of a vocabulary")

    def attached(self, table: Table, kept: Collection[str]) -> str | None:
        """Why a table that only joins or translates kept tables is kept with them, if it is."""
        links = [link for link in self.outgoing[table.name] if self.binds(link)]
        total = self.glance.totals[table.name]
        if not 0 < total <= MOST_KEPT or table.name in self.people or self._names_someone(table):
            return None
        if not links or any(link.parent not in kept or link.when for link in links):
            return None
        content, parts = self._content(table), table_words(table)
        name = "".join(map(singular, parts))
        named = [singular(table_words(self.glance.schema.tables[link.parent])[-1]) in name for link in links]
        if is_known(parts[-1], "vocabularies", "translations") and any(named) and not self._is_private(table):
            return "the text of a kept table"
        keys = dict.fromkeys(column for link in links for column in link.columns)
        if len(links) < 2 or not self.glance.is_distinct(table.name, *keys):
            return None
        bare = len(table.loaded) <= len(keys) + 1 and not content
        small = len(content) <= 1 and all(column.type.kind == Kind.INTEGER for column in content)
        return "joins kept tables" if bare or (small and sum(named) >= 2) else None

    def _content(self, table: Table) -> list[Column]:
        """The columns that are not keys, flags or bookkeeping."""
        keys = {name for link in self.outgoing[table.name] for name in link.columns}
        return [
            column
            for column in table.loaded
            if column.name not in keys
            and column.type.kind not in (Kind.BOOLEAN, Kind.TIMESTAMP, Kind.DATE, Kind.UUID)
            and not (split_key(column.name)[1] == "id" and column.type.kind == Kind.INTEGER)
            and not re.search(r"creat|updat|modif|^is_|^(lft|rght|rgt)$|sort|order$", column.name.lower())
        ]

    def _names_someone(self, table: Table) -> bool:
        return bool(absent_people(self.glance, table, self.outgoing[table.name]))

    def _is_private(self, table: Table, kinds: Collection[str] = _PERSONAL) -> bool:
        return any(kind in kinds for _, kind in personal_columns(self.glance, table, by_value=True))

    def _doubts(self, table: Table, entry: str) -> Iterator[str]:
        most_rows, most_columns = SHAPES[entry]
        total, content = self.glance.totals[table.name], self._content(table)
        users = [link for link in self.incoming[table.name] if link.child != table.name]
        filled = [column for column in content if self.glance.filled(table.name, [column.name])]
        if total > most_rows:
            yield "it has too many rows"
        measures = [column for column in filled if column.type.kind in (Kind.DECIMAL, Kind.FLOAT)]
        if len(filled) > most_columns or (entry != "standards" and len(measures) > 3):
            yield "it has too many columns"
        if not self._is_labelled(table, content, users):
            yield "its rows have no labels of their own"
        if not users and not _stands_alone(table, entry, total):
            yield "no table refers to it"
        stamps = [column.name for column in table.loaded if is_stamp(column.name)]
        authors = [pc.count_distinct(self.glance.column(table.name, name)).as_py() for name in stamps]
        if entry == "classes" and max(authors, default=0) >= MANY_AUTHORS:
            yield "many people wrote its rows"
        if self._is_private(table, _PRIVATE if entry == "standards" else _PERSONAL):
            yield "it has personal columns"
        if entry != "standards" and users and self._is_one_to_one(users, FEWEST_JUDGED[entry], total):
            yield "its rows map nearly one to one onto people"

    def _is_labelled(self, table: Table, content: list[Column], users: list[Link]) -> bool:
        texts = [
            column.name
            for column in content
            if column.type.kind in (Kind.TEXT, Kind.ENUM, Kind.ANY, Kind.JSON)
        ]
        children = (self.glance.schema.tables[link.child] for link in users)
        if any(is_known(table_words(child)[-1], "vocabularies", "translations") for child in children):
            return True
        if not texts:
            return False
        rows = self.glance.rows[table.name]
        labels = joined([rows[name].fill_null("") for name in texts])
        return bool(pc.count_distinct(labels).as_py() >= LABELLED * len(rows))

    def _is_one_to_one(self, users: list[Link], fewest: int, total: int) -> bool:
        link = max(
            users,
            key=lambda link: self.glance.totals[link.child] * self.glance.filled(link.child, link.columns),
        )
        around = [*self.outgoing[link.child], *self.incoming[link.child]]
        personal = any(other.child in self.people or other.parent in self.people for other in around)
        if not personal or not self.glance.is_whole(link.child):
            return False
        keys = joined(self.glance.rows[link.child].select(list(link.columns)).columns).drop_null()
        used = pc.count_distinct(keys).as_py()
        return bool(used >= max(fewest, total / 2) and len(keys) < SHARED_USE * used)
