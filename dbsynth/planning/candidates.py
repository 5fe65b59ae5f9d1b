"""The keys that a column's name could be pointing at."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import IntEnum

from dbsynth.planning.glance import Glance
from dbsynth.planning.names import (
    MOST_NAMESAKES,
    SHORTEST_ENDING,
    TableNames,
    digits,
    is_actor,
    is_known,
    is_position,
    known,
    names_one,
    singular,
    split_key,
    table_words,
    words,
)
from dbsynth.schema import Column, Kind, Table

KEY_KINDS = (Kind.INTEGER, Kind.TEXT, Kind.UUID, Kind.DECIMAL, Kind.FLOAT, Kind.BINARY, Kind.ANY)
# Column prefixes such as the `ps` of `ps_partkey` are no longer than this.
LONGEST_PREFIX = 4
# A longer word is meant as it is written.
LONGEST_ABBREVIATION = 5


class Clue(IntEnum):
    """How plainly a column's name points at a key."""

    ROLE = 1  # author_id, created_by, manager
    PART = 2  # shipping_address_id, cust_id
    NAME = 3  # customer_id, customer, prod_id beside products.prod_id


@dataclass(frozen=True)
class Key:
    table: str
    column: str


@dataclass(frozen=True)
class Candidate:
    key: Key
    clue: Clue
    closeness: float = 0  # orders candidates with the same clue


def plain_name(table: Table, column: str) -> tuple[str, ...]:
    """A column's words, without a prefix that all of its table's columns carry."""
    parts = words(column)
    ends = (words(other.name) for other in (*table.columns[:3], table.columns[-1]))
    shared = len(table.columns) > 1 and all(len(end) > 1 and end[0] == parts[0] for end in ends)
    return parts[1:] if shared and len(parts) > 1 and len(parts[0]) <= LONGEST_PREFIX else parts


def _abbreviates(short: str, long: str) -> bool:
    letters = iter(long)
    return len(short) >= 3 and short[:2] == long[:2] and all(letter in letters for letter in short)


class Keys:
    """Every column that identifies its table's rows, and the ways in which names lead to one."""

    def __init__(self, glance: Glance, tables: Collection[Table], people: Collection[str]) -> None:
        self.glance = glance
        self.names = TableNames(tables)
        self.of = {table.name: self._identifying(table) for table in tables}
        self._by_name: dict[str, list[Key]] = defaultdict(list)
        self._by_initials: dict[str, list[Table]] = defaultdict(list)
        for table in tables:
            self._by_initials[table_words(table)[-1][:2]].append(table)
            for column in self.of[table.name][:1]:
                parts = plain_name(table, column)
                if split_key("_".join(parts))[0] and parts != ("name",):
                    self._by_name["".join(parts)].append(Key(table.name, column))
        for keys in self._by_name.values():
            keys.sort(key=self.standing, reverse=True)
        accounts = sorted(people, key=lambda name: (not self.is_users(name), -glance.totals[name], name))
        self._people = [key for name in accounts[:MOST_NAMESAKES] for key in self.main(name)]

    def table(self, name: str) -> Table:
        return self.glance.schema.tables[name]

    def main(self, table: str) -> list[Key]:
        """The key that a reference goes to unless it names another."""
        return [Key(table, column) for column in self.of.get(table, [])[:1]]

    def is_users(self, table: str) -> bool:
        return singular(table_words(self.table(table))[-1]) in ("user", "account")

    def is_own(self, table: Table, column: str) -> bool:
        """Whether a column is named as its table's own identifier: `id`, or `prod_id` in `products`."""
        parts, mark = split_key("_".join(plain_name(table, column)))
        name, own = singular("".join(parts)), table_words(table)
        endings = [singular("".join(own[start:])) for start in range(len(own))]
        if not parts or name in endings:
            return digits(column) in ([], digits(table.path[-1]))
        short = bool(mark) and len(name) <= LONGEST_ABBREVIATION and _abbreviates(name, endings[-1])
        return short and not self.names.find(name, table)  # `order_id` in `orderline` abbreviates nothing

    def is_token(self, table: str, column: str) -> bool:
        """Whether a column's type or name says that it holds identifiers."""
        kind = self.table(table).by_name[column].type.kind
        return kind == Kind.UUID or split_key(column)[1] in ("id", "uuid", "guid", "fk", "pk", "sk", "ref")

    def standing(self, key: Key) -> tuple[bool, int, int, str]:
        """Of two keys that hold the same values, the one with more standing is the parent."""
        return (
            self.is_own(self.table(key.table), key.column),
            self.glance.totals[key.table],
            -len(key.table),
            key.table,
        )

    def _identifying(self, table: Table) -> list[str]:
        usable = [column.name for column in table.loaded if column.type.kind in KEY_KINDS]
        uniques = sorted(table.uniques, key=lambda unique: not unique.primary)
        declared = [u.columns[0] for u in uniques if len(u.columns) == 1 and not (u.where or u.overlaps)]
        if len(table.primary_key) != 1 and self.glance.source:
            marked = [name for name in usable if split_key(name)[1] or name in declared or name == usable[0]]
            marked = [name for name in marked if self.is_own(table, name) or not table.uniques]
            marked.sort(key=lambda name: not self.is_own(table, name))
            declared = [name for name in marked[:2] if self.glance.is_distinct(table.name, name)] + declared
        return [name for name in dict.fromkeys(declared) if name in usable]

    def candidates(self, table: Table, column: Column) -> list[Candidate]:
        """The keys that a column may refer to, likeliest first."""
        if column.type.kind not in KEY_KINDS:
            return []
        best: dict[Key, Candidate] = {}
        for found in sorted(self._search(table, column.name), key=lambda c: (-c.clue, -c.closeness)):
            if found.key not in best and self._may_refer(table, column.name, found):
                best[found.key] = found
        return list(best.values())[:MOST_NAMESAKES]

    def _may_refer(self, table: Table, column: str, found: Candidate) -> bool:
        """Serial numbers fall within each other's ranges, so a table's own identifier needs a plain name."""
        own, parent = Key(table.name, column), self.table(found.key.table)
        identifies = column in self.of[table.name][:1]
        if parent is table:
            return not identifies and found.key != own and not is_position(column)
        if identifies and self.standing(found.key) <= self.standing(own):
            return False
        if self.is_own(table, column) and (identifies or column == table.columns[0].name):
            return found.clue == Clue.NAME and len(table_words(parent)) < len(table_words(table))
        return not identifies or found.clue > Clue.ROLE or names_one(column, "holders")

    def _search(self, table: Table, column: str) -> Iterator[Candidate]:
        parts = plain_name(table, column)
        name = "".join(parts)
        target, mark = split_key("_".join(parts))
        if not target:
            return
        if mark and (numbers := digits(column)):
            for parent in self.names.numbered(target[-1], numbers, table):
                yield from (Candidate(key, Clue.NAME, 2) for key in self.main(parent.name))
        for key in self._by_name.get(name, [])[:MOST_NAMESAKES]:
            home = self.is_own(self.table(key.table), key.column)
            yield Candidate(
                key, Clue.NAME if home else Clue.PART, 1 - len(table_words(self.table(key.table))) / 10
            )
        yield from self._by_table(table, "".join(target), mark, Clue.NAME)
        if mark:
            yield from self._by_table(table, name, "", Clue.PART)
        for cut in range(1, len(parts)):  # clip_public_id
            for skipped, parent in self.names.find("".join(parts[:cut]), table):
                for key_column in self.of[parent.name]:
                    if plain_name(parent, key_column) == parts[cut:]:
                        yield Candidate(Key(parent.name, key_column), Clue.NAME, -skipped)
        if mark or is_actor(column):
            yield from self._by_ending(table, target, mark)
        yield from self._by_role(table, "_".join(parts), mark)

    def _by_table(
        self, table: Table, name: str, mark: str, clue: Clue, closeness: float = 0
    ) -> Iterator[Candidate]:
        # `orders` beside a table of that name counts them.
        if not mark and name != singular(name) and name.endswith("s"):
            return
        for skipped, parent in self.names.find(name, table):
            nearby = 0.2 * (parent.path[:-1] == table.path[:-1]) - 0.5 * (parent is table)
            for place, column in enumerate(self.of[parent.name]):
                same_mark = split_key(column)[1] == mark
                if not place or same_mark or mark not in ("id", "fk", "pk"):
                    rank = closeness + nearby - skipped + 0.1 * same_mark - 0.01 * place
                    yield Candidate(
                        Key(parent.name, column), min(clue, Clue.PART) if skipped > 2 else clue, rank
                    )

    def _by_ending(self, table: Table, target: tuple[str, ...], mark: str) -> Iterator[Candidate]:
        """Names that add a role to the parent's, or shorten it."""
        name = "".join(target)
        endings = ["".join(target[start:]) for start in range(1, len(target))]
        endings += [target[-1][start:] for start in range(2, len(target[-1]) - SHORTEST_ENDING + 1)]
        for ending in endings:
            closeness = len(ending) / len(name)
            yield from self._by_table(table, ending, mark or "id", Clue.PART, closeness)
            for key in self._by_name.get(ending + mark, [])[:1]:
                yield Candidate(key, Clue.PART, closeness)
        for end in range(1, len(target)):  # user_from_id
            if target[end] in ("from", "to", "a", "b", "z", "one", "two", "src", "dst", "old", "new"):
                yield from self._by_table(table, "".join(target[:end]), mark or "id", Clue.PART)
        for parent in self.names.containing(name, table) if mark == "id" else ():
            kindred = table_words(parent)[0] == table_words(table)[0]
            # `race_results` that has a `race_id` of its own, beside its key, is not the table of races.
            namesakes = {c.name for c in parent.columns if split_key(c.name) == (target, mark)}
            keys = (key for key in self.main(parent.name) if namesakes <= {key.column})
            yield from (Candidate(key, Clue.PART, kindred - 2) for key in keys)
        if len(target[-1]) <= LONGEST_ABBREVIATION:
            for parent in self._by_initials[target[-1][:2]][: 4 * MOST_NAMESAKES]:
                if parent is not table and _abbreviates(target[-1], table_words(parent)[-1]):
                    yield from (Candidate(key, Clue.PART, -1) for key in self.main(parent.name))

    def _by_role(self, table: Table, column: str, mark: str) -> Iterator[Candidate]:
        target = split_key(column)[0]
        parent_like = names_one(column, "parents") or target[0] in known("keys", "parents")
        if parent_like or names_one(column, "relatives"):
            plain = target[-1] == "parent" or column in ("reports_to", "reportsto")
            yield from (Candidate(key, Clue.PART if plain else Clue.ROLE, 1) for key in self.main(table.name))
        person = any(is_known(target[-1], "people", entry) for entry in ("persons", "handlers"))
        if is_actor(column) or names_one(column, "holders") or (mark and person):
            for key in self._people:
                head = singular(table_words(self.table(key.table))[-1])
                staff = is_actor(column) and head in ("employee", "staff", "admin", "agent", "operator")
                likely = (
                    0.5
                    if self.is_users(key.table)
                    else 0.4
                    if staff
                    else 0.2 * is_known(head, "people", "persons")
                )
                yield Candidate(key, Clue.ROLE, likely)
