"""Foreign keys that no one declared, found by name and by value."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from math import prod

import pyarrow.compute as pc

from dbsynth.config import Config
from dbsynth.planning.candidates import KEY_KINDS, Candidate, Clue, Key, Keys, plain_name
from dbsynth.planning.evidence import Agreement, Evidence, Values
from dbsynth.planning.glance import Glance
from dbsynth.planning.links import CONFIGURED, by_child, is_disabled, new_link
from dbsynth.planning.matching import NONE_VALUES
from dbsynth.planning.names import (
    MOST_NAMESAKES,
    is_actor,
    known,
    names_one,
    singular,
    split_key,
    table_words,
    words,
)
from dbsynth.planning.polymorphic import find_arms, guess_arms
from dbsynth.schema import Column, Kind, Link, Table

# Real keys have some orphans, since nothing enforces them.
CONTAINED = 0.9
# `user_id` beside `users` is a key even after many of its users were deleted.
CONTAINED_WHEN_NAMED = 0.6
# With no help from its name, a column of small numbers must use this many of a key's values, and this
# share of them, from the smallest to the largest.
FEWEST_UNNAMED, UNNAMED_COVERAGE = 20, 0.8
# A number named like a table, with no `id`, must reach this far up the key: a rating of 1 to 5 does not.
BARE_REACH = 0.5
# Numbers up to this, each in more than so many rows, are a code rather than a table's own first rows.
LARGEST_CODE, ROWS_PER_CODE = 9, 100
# A composite key shows only when its table holds at most this share of its columns' combinations.
SPARSE_PAIRS = 0.5


def discover(
    glance: Glance,
    given: list[Link],
    people: Collection[str],
    empty: Collection[str],
    config: Config,
    notes: list[str],
) -> list[Link]:
    """The given links, and those that names and values reveal."""
    tables = [table for name, table in glance.schema.tables.items() if name not in empty]
    finder = _Finder(Keys(glance, tables, [name for name in people if name not in empty]), notes)
    links = by_child(given, glance.schema.tables)
    for table in tables:
        if glance.source and glance.totals[table.name]:
            links[table.name] = finder.by_value(table, links[table.name])
        elif not glance.totals[table.name] and (
            not glance.source or config.rows or config.table(table.name).rows
        ):
            links[table.name] += finder.by_name(table, links[table.name])
    if glance.source:
        _add_composites(finder.keys, links)
    # Two columns hold the same values whichever of them refers to the other, and a given key says which.
    mirrored = {(link.parent, link.parent_columns, link.child, link.columns) for link in given}
    found = [
        link
        for own in links.values()
        for link in own
        if link.declared or (link.child, link.columns, link.parent, link.parent_columns) not in mirrored
    ]
    dropped = {link.name for link in found if not link.declared and is_disabled(link, config)}
    notes += [f"{name} is turned off in the config." for name in sorted(dropped)]
    return [link for link in found if link.name not in dropped]


def _free_columns(table: Table, links: list[Link]) -> list[Column]:
    taken = {name for link in links for name in (*link.columns, *(link.when or ())[:1])}
    return [column for column in table.loaded if column.name not in taken and column.type.kind in KEY_KINDS]


class _Finder:
    def __init__(self, keys: Keys, notes: list[str]) -> None:
        self.keys, self.glance, self.evidence, self.notes = keys, keys.glance, Evidence(keys), notes

    def by_name(self, table: Table, given: list[Link]) -> Iterator[Link]:
        """With no values to check, only a name that points at one key of the same type counts."""
        for column in _free_columns(table, given):
            if arms := guess_arms(self.keys, table, column.name, given):
                yield from arms
                continue
            target, mark = split_key(column.name)
            stamp = is_actor(column.name) and column.type.kind != Kind.TEXT
            paired = any(split_key(other.name) == ((*target, "type"), "") for other in table.loaded)
            if paired or not (mark or stamp) or (column.serial and column.name not in table.primary_key):
                continue
            fitting = [
                found
                for found in self.keys.candidates(table, column)
                if self._type(found.key) == column.type.kind and self._plain_enough(found, column, table)
            ]
            ranks = [(found.clue, found.closeness) for found in fitting[:2]]
            if fitting and len(set(ranks)) == len(ranks):
                key, default = fitting[0].key, (column.default or "?").strip("'()")
                none = (
                    default
                    if default in NONE_VALUES and not column.nullable and key.table == table.name
                    else None
                )
                yield new_link(table, [column.name], key.table, [key.column], "found by name", none=none)

    def _type(self, key: Key) -> Kind:
        return self.keys.table(key.table).by_name[key.column].type.kind

    def _plain_enough(self, found: Candidate, column: Column, table: Table) -> bool:
        target, mark = split_key(column.name)
        if known("keys", "outside").intersection(target[:-1]):
            return False
        if found.key.table == table.name:
            return found.clue == Clue.PART and found.closeness > 0
        if found.clue == Clue.NAME:
            return self.keys.is_token(table.name, column.name) or mark == split_key(found.key.column)[1]
        if found.clue == Clue.PART:
            return found.closeness > 0 and mark == "id" and column.type.kind != Kind.TEXT
        role = is_actor(column.name) or names_one(column.name, "holders")
        return role and column.type.kind != Kind.TEXT and self.keys.is_users(found.key.table)

    def by_value(self, table: Table, given: list[Link]) -> list[Link]:
        links = [self._with_none(table, link) if link.reason == CONFIGURED else link for link in given]
        named = {}
        for column in _free_columns(table, given):
            if candidates := self.keys.candidates(table, column):
                named[column.name] = self._named(table, column, candidates)
        for column in _free_columns(table, given):
            known_links = [*links, *filter(None, named.values())]
            if arms := find_arms(self.keys, self.evidence, table, column.name, known_links):
                links += arms
                named.pop(column.name, None)
        links += filter(None, named.values())
        for column in _free_columns(table, links):
            if link := self._unnamed(table, column, links):
                links.append(link)
        return links

    def _with_none(self, table: Table, link: Link) -> Link:
        if len(link.columns) > 1 or link.when:
            return link
        column, key = table.by_name[link.columns[0]], Key(link.parent, link.parent_columns[0])
        return self._link(table, column, key, self._values(table, column), link.reason)

    def _values(self, table: Table, column: Column) -> Values:
        if self.keys.is_token(table.name, column.name):
            return Values(self.glance.column(table.name, column.name))
        return Values(self.glance.spread(table.name, [column.name]).column(0))

    def _link(self, table: Table, column: Column, key: Key, values: Values, reason: str) -> Link:
        none = self.evidence.none_value(values, key)
        return new_link(table, [column.name], key.table, [key.column], reason, none=none)

    def _named(self, table: Table, column: Column, candidates: list[Candidate]) -> Link | None:
        values = self._values(table, column)
        if not values.count:
            return self._only_zero(table, column, candidates[0], values)
        mark = split_key(column.name)[1]
        token = self.keys.is_token(table.name, column.name) or is_actor(column.name)
        token |= words(column.name)[-1] == "by"
        passed: list[tuple[tuple[float, ...], Key, Agreement]] = []
        for found in candidates:
            if not self.glance.totals[found.key.table] or (
                passed and found.clue < passed[0][0][1] and passed[0][0][0]
            ):
                continue
            agreement = self.evidence.agreement(values, found.key)
            plain = found.clue == Clue.NAME and self.keys.is_token(table.name, column.name)
            enough = agreement.share >= (CONTAINED_WHEN_NAMED if plain else CONTAINED)
            marked = token or (bool(mark) and mark == split_key(found.key.column)[1])
            phrase = len(words(column.name)) > 1 and names_one(column.name, "relatives")
            relative = found.key.table == table.name and (phrase or names_one(column.name, "parents"))
            if relative and len(words(column.name)) == 1 and found.clue == Clue.ROLE:
                enough &= self._may_be_forest(table, column, found.key, values, agreement)
            if enough and (marked or relative or agreement.telling or agreement.reach >= BARE_REACH):
                rank = (agreement.share >= CONTAINED, found.clue, agreement.telling, found.closeness)
                passed.append(((*rank, agreement.share, agreement.coverage), found.key, agreement))
            elif plain and found is candidates[0]:
                self.notes.append(
                    f"{table.name}({column.name}) is not taken as a key into {found.key.table}: "
                    f"{agreement.share:.0%} of its values are there."
                )
        if not passed:
            return None
        _, key, agreement = max(passed, key=lambda entry: entry[0])
        return self._link(
            table, column, key, values, f"found by name, and {agreement.share:.0%} of its values match"
        )

    def _may_be_forest(
        self, table: Table, column: Column, key: Key, values: Values, agreement: Agreement
    ) -> bool:
        """A name such as `manager` or `pid` is as often a flag, a code or a number of the row's own."""
        if values.numbers is not None and values.numbers[-1] <= LARGEST_CODE:
            flag = values.count == 1 and values.blanks.get("0", 0) > 1
            few_roots = 0 < values.nulls + sum(values.blanks.values()) <= values.count
            if flag or (values.counts.mean() > ROWS_PER_CODE and not few_roots):
                return False
        own, keys = (self.glance.column(table.name, name) for name in (column.name, key.column))
        rooted = own.null_count or values.blanks or not self.glance.is_whole(table.name)
        return bool(
            rooted or (values.repeats and (agreement.share < 1 or pc.any(pc.equal(own, keys)).as_py()))
        )

    def _only_zero(self, table: Table, column: Column, found: Candidate, values: Values) -> Link | None:
        """A column of zeros is a key only if a row numbered 0 exists."""
        if found.clue == Clue.NAME and list(values.blanks) == ["0"] and split_key(column.name)[1]:
            link = self._link(
                table, column, found.key, Values(self.glance.column(table.name, column.name).drop_null()), ""
            )
            if link.none is None:
                return replace(link, reason="found by name, and its one value matches")
        return None

    def _unnamed(self, table: Table, column: Column, links: list[Link]) -> Link | None:
        """A reference under a name that gives no clue, such as `path_id`, or one in another language."""
        own, token = Key(table.name, column.name), self.keys.is_token(table.name, column.name)
        identifies = column.name in self.keys.of[table.name][:1]
        # Where keys are declared, only what looks like a forgotten one is worth a search.
        if (table.foreign_keys and not token) or column.type.kind in (Kind.FLOAT, Kind.DECIMAL):
            return None
        if not self.glance.filled(table.name, [column.name]):
            return None
        values = self._values(table, column)
        if not values.count:
            return None
        outside = names_one(column.name, "outside")
        dense = (
            token
            and values.repeats
            and not (table.foreign_keys or outside)
            and values.count >= FEWEST_UNNAMED
        )
        passed = []
        for key in self.evidence.holders(values) if dense or values.may_tell else ():
            if key == own or (identifies and self.keys.standing(key) <= self.keys.standing(own)):
                continue
            if key.table == table.name and not values.repeats and self._is_alias(column.name, key):
                continue
            if not token and any(link.parent == key.table for link in links) and values.numbers is None:
                continue
            agreement = self.evidence.agreement(values, key)
            covers = dense and agreement.coverage >= UNNAMED_COVERAGE
            # Round numbers are sparse too, so a measure must also use much of the key.
            telling = agreement.telling and (token or values.numbers is None or agreement.coverage >= 0.5)
            if agreement.share >= CONTAINED and (telling or covers):
                standing = self.keys.standing(key)
                passed.append(((round(agreement.share, 2), standing[0], agreement.coverage, standing), key))
        if not passed:
            return None
        key = max(passed, key=lambda entry: entry[0])[1]
        return self._link(table, column, key, values, "found by value")

    def _is_alias(self, column: str, key: Key) -> bool:
        """Whether a column that never repeats is another name for its own row, such as an earlier key."""
        same = pc.equal(self.glance.column(key.table, column), self.glance.column(key.table, key.column))
        return column in self.keys.of[key.table] or (pc.mean(same).as_py() or 0) > 0.5


def _add_composites(keys: Keys, links: dict[str, list[Link]]) -> None:
    """Add references to primary keys of several columns, in place of the links that they imply."""
    glance = keys.glance
    tables = [keys.table(name) for name in keys.of if glance.totals[name]]
    spelled = {t.name: {"".join(plain_name(t, c.name)): c.name for c in t.loaded} for t in tables}
    frequency = Counter(name for names in spelled.values() for name in names)
    wanted: dict[str, list[tuple[Table, list[str]]]] = defaultdict(list)
    for parent in tables:
        if len(parent.primary_key) > 1 and all(
            name in spelled[parent.name].values() for name in parent.primary_key
        ):
            names = ["".join(plain_name(parent, column)) for column in parent.primary_key]
            names = [singular(table_words(parent)[-1]) + name if name == "id" else name for name in names]
            wanted[min(names, key=frequency.__getitem__)].append((parent, names))
    for table in tables:
        own = spelled[table.name]
        for parent, names in [entry for name in own for entry in wanted.get(name, [])[:MOST_NAMESAKES]]:
            if parent is table or not all(name in own for name in names):
                continue
            columns = [own[name] for name in names]
            covered = [link for link in links[table.name] if set(link.columns) & set(columns)]
            if any(
                len(link.columns) > 1 or link.when or link.declared or link.reason == CONFIGURED
                for link in covered
            ):
                continue
            if _is_composite(keys, table, columns, parent, links[parent.name]):
                link = new_link(table, columns, parent.name, parent.primary_key, "found by name and value")
                implied = [] if link.optional else covered
                links[table.name] = [other for other in links[table.name] if other not in implied] + [link]


def _is_composite(
    keys: Keys, table: Table, columns: list[str], parent: Table, parent_links: list[Link]
) -> bool:
    glance = keys.glance
    linked = {name for link in parent_links for name in link.columns}
    numbered = [name for name in parent.primary_key if name not in linked]
    if not all(split_key(name)[1] or names_one(name, "positions") for name in numbered):
        return False
    sizes = [(glance.totals[each.name], -len(each.name), each.name) for each in (table, parent)]
    if set(columns) == set(table.primary_key) and sizes[0] > sizes[1]:
        return False
    seen = glance.rows[parent.name]
    variety = [pc.count_distinct(seen[name]).as_py() for name in parent.primary_key]
    named = any(keys.is_own(parent, name) or names_one(name, "positions") for name in numbered)
    sample = glance.spread(table.name, columns, 2000).drop_null()
    if (
        min(variety) < 2
        or len(sample) < FEWEST_UNNAMED
        or not (named or len(seen) <= SPARSE_PAIRS * prod(variety))
    ):
        return False
    return bool(glance.contains(parent.name, parent.primary_key, sample).mean() >= CONTAINED)
