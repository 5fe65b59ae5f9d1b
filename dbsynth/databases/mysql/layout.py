"""A CREATE TABLE statement taken apart, so that it can be read, trimmed and put together again."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from dbsynth.databases.mysql.syntax import Token, after, find, outline, quote, split

PART_KINDS = {
    "PRIMARY": "primary",
    "UNIQUE": "unique",
    "KEY": "key",
    "FULLTEXT": "search",
    "SPATIAL": "search",
    "VECTOR": "search",
    "FOREIGN": "foreign",
    "CHECK": "check",
    "PERIOD": "period",
}
# What may follow a column's default.
AFTER_DEFAULT = {"ON", "COMMENT", "CHECK", "INVISIBLE", "AUTO_INCREMENT", "WITHOUT", "NOT", "STORAGE", "SRID"}


@dataclass(frozen=True)
class Part:
    """One column, key or constraint."""

    sql: str

    @cached_property
    def tokens(self) -> list[Token]:
        return outline(self.sql)

    @cached_property
    def kind(self) -> str:
        return PART_KINDS.get(self.tokens[2 if self.tokens[0].key == "CONSTRAINT" else 0].key, "column")

    @cached_property
    def name(self) -> str:
        if self.kind == "primary":
            return "PRIMARY"
        return next((token.identifier or "" for token in self.tokens if token.kind == "name"), "")

    @property
    def groups(self) -> list[str]:
        """What each pair of brackets holds."""
        return [token.inside for token in self.tokens if token.kind == "group"]

    def has(self, *keys: str) -> bool:
        return find(self.tokens, *keys) is not None

    def setting(self, *keys: str) -> str | None:
        token = after(self.tokens, *keys)
        return None if token is None else token.text

    @property
    def type_end(self) -> int:
        """Where a column's type ends, its sign included."""
        last = 1
        for token in self.tokens[2:]:
            if token.kind != "group" and token.key not in ("UNSIGNED", "ZEROFILL"):
                break
            last += 1
        return self.tokens[last].end

    @property
    def declared_type(self) -> str:
        return self.sql[self.tokens[1].start : self.type_end]

    @property
    def default_span(self) -> tuple[int, int] | None:
        at = find(self.tokens, "DEFAULT")
        if at is None:
            return None
        last = at + 1
        while last + 1 < len(self.tokens) and self.tokens[last + 1].key not in AFTER_DEFAULT:
            last += 1
        return self.tokens[at + 1].start, self.tokens[last].end

    @property
    def default(self) -> str | None:
        span = self.default_span
        return self.sql[span[0] : span[1]] if span else None

    @property
    def parent(self) -> tuple[str, ...]:
        """The table that a foreign key names, after its database if that is another one."""
        rest = self.tokens[(find(self.tokens, "REFERENCES") or 0) + 1 :]
        return tuple(token.identifier or "" for token in rest if token.kind == "name")


@dataclass(frozen=True)
class Layout:
    name: str
    parts: tuple[Part, ...]
    options: str  # with the partitioning

    @classmethod
    def parse(cls, sql: str) -> Layout:
        tokens = outline(sql)
        at = next(at for at, token in enumerate(tokens) if token.kind == "group")
        parts = tuple(map(Part, split(tokens[at].inside)))
        return cls(tokens[at - 1].identifier or "", parts, sql[tokens[at].end :].strip())

    @property
    def sql(self) -> str:
        parts = ",\n  ".join(part.sql for part in self.parts)
        return f"CREATE TABLE {quote(self.name)} (\n  {parts}\n) {self.options}"

    @cached_property
    def option_tokens(self) -> list[Token]:
        return outline(self.options)

    def option(self, key: str) -> str | None:
        token = after(self.option_tokens, key)
        return None if token is None else token.text

    @property
    def engine(self) -> str:
        return (self.option("ENGINE") or "InnoDB").lower()

    @property
    def transactional(self) -> bool:
        return self.engine == "innodb"

    @property
    def versioned(self) -> bool:
        return find(self.option_tokens, "WITH", "SYSTEM", "VERSIONING") is not None

    @property
    def text_options(self) -> str:
        """The default character set and collation."""
        return " ".join(f"{key}={value}" for key in ("CHARSET", "COLLATE") if (value := self.option(key)))

    def of_kind(self, *kinds: str) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    def with_parts(self, parts: Iterable[Part]) -> Layout:
        return replace(self, parts=tuple(parts))
