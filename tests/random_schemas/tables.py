"""A drawn table, and the SQL that creates it."""

from dataclasses import dataclass, field

from tests.random_schemas.values import Type, quote

COLUMN_NAMES = (
    *(
        "name",
        "first_name",
        "last_name",
        "email",
        "phone",
        "city",
        "title",
        "notes",
        "status",
        "kind",
        "code",
    ),
    *("price", "quantity", "total", "amount", "age", "rating", "position", "is_active", "password", "token"),
    *("created_at", "updated_at", "starts_on", "ends_on", "born", "data", "slug", "url", "value", "depth"),
    *("a", "b", "c", "x1", "x2", "betrag", "fecha", "nazwisko", "external_id", "year", "path", "ip"),
)
ODD_NAMES = (
    *(
        "select",
        "order",
        "Mixed Case",
        'dou"ble',
        "back`tick",
        "it's",
        "50% off",
        "%s",
        "what?",
        ":bind",
        "a.b",
    ),
    *(
        "名前",
        "größe",
        "semi;colon",
        "back\\slash",
        "(paren)",
        "1st",
        "[x]",
        "a,b",
        "-- c",
        "$1",
        "{0}",
        "rowid",
    ),
    "a_very_long_name_that_goes_on_and_on_and_on_until_the_end",
)


def fresh_name(rng, odd, names, taken):
    name = rng.choice(ODD_NAMES if rng.random() < odd else names)
    taken = {other.lower() for other in taken}
    return next(new for new in (name, *(f"{name}{n}" for n in range(2, 99))) if new.lower() not in taken)


@dataclass(eq=False)
class Column:
    name: str
    quoted: str
    type: Type
    nulls: float | None = None  # the share of NULLs, or None for NOT NULL
    suffix: str = ""
    origin: Column | None = None  # for a link's column, the key column that its values start from
    pool: list | None = None
    free: bool = False  # no key or CHECK of its own decides its values
    generated: bool = False
    automatic: bool = False

    def __str__(self):
        return self.quoted

    @property
    def root(self):
        return self.origin or self

    def draw(self, rng):
        if self.nulls and rng.random() < self.nulls:
            return None
        return self.pool[int(rng.random() ** 2 * len(self.pool))] if self.pool else self.type.draw(rng)


@dataclass(eq=False)
class Link:
    columns: list
    parent: Table
    key: list
    nulls: float | None
    skew: float
    action: str = ""
    late: bool = False  # closes a cycle

    def sql(self):
        return (
            f"FOREIGN KEY ({listed(self.columns)}) REFERENCES {self.parent} ({listed(self.key)}){self.action}"
        )


@dataclass(eq=False)
class Table:
    name: str
    engine: str
    rng: object
    odd: float
    size: int
    vocabulary: bool = False
    columns: list = field(default_factory=list)
    primary: list = field(default_factory=list)
    keys: list = field(default_factory=list)  # what a link can refer to
    links: list = field(default_factory=list)
    uniques: list = field(default_factory=list)
    checks: list = field(default_factory=list)
    clauses: list = field(default_factory=list)
    indexes: list = field(default_factory=list)  # what follows CREATE UNIQUE INDEX name ON table
    fixes: list = field(default_factory=list)  # each adjusts a drawn row, so that a tight CHECK can hold
    options: str = ""
    partitions: list = field(default_factory=list)
    partitioned: bool = False
    rows: list = field(default_factory=list)

    def __str__(self):
        return quote(self.name, self.engine)

    @property
    def mysql(self):
        return self.engine in ("mysql", "mariadb")

    def add(self, type, *names, **traits):
        name = fresh_name(self.rng, self.odd, names or COLUMN_NAMES, [column.name for column in self.columns])
        self.columns.append(Column(name, quote(name, self.engine), type, **traits))
        return self.columns[-1]

    def create(self, number):
        parts = [self._define(column) for column in self.columns]
        if self.primary and "PRIMARY KEY" not in self.primary[0].suffix:
            parts.append(f"PRIMARY KEY ({listed(self.primary)})")
        parts += [f"UNIQUE ({listed(columns)})" for columns in self.uniques]
        # MySQL would name a CHECK after its table, and refuse the length.
        parts += [f"CONSTRAINT check_{number}_{n} CHECK ({check})" for n, check in enumerate(self.checks)]
        parts += self.clauses
        if self.engine != "postgres":
            parts += [f"CONSTRAINT link_{number}_{n} {link.sql()}" for n, link in enumerate(self.links)]
        body = ",\n  ".join(parts)
        return [
            f"CREATE TABLE {self} (\n  {body}\n) {self.options}",
            *(
                f"CREATE TABLE part_{number}_{n} PARTITION OF {self} {b}"
                for n, b in enumerate(self.partitions)
            ),
            *(f"CREATE UNIQUE INDEX unique_{number}_{n} ON {self} {i}" for n, i in enumerate(self.indexes)),
        ]

    def _define(self, column):
        null = "" if column.generated else " NOT NULL" if column.nulls is None else " NULL"
        return f"{column} {column.type.sql}{null} {column.suffix}".rstrip()


def listed(items):
    return ", ".join(map(str, items))
