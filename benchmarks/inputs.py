"""SQL that builds databases of awkward shapes, with the same rows on every engine."""

from collections.abc import Callable, Iterator

# A column's name, and its type and SQL. The SQL may use n, which numbers the rows from 1.
Columns = dict[str, tuple[str, str]]

_MODULUS = 1_000_003
_FIRST_NAMES = ("Ada", "Bram", "Chen", "Dara", "Eli", "Fay", "Gus", "Hana", "Ivo", "Jun", "Kai", "Lena")
_WORDS = (
    "parcel",
    "left",
    "with",
    "neighbour",
    "gift",
    "wrap",
    "call",
    "before",
    "noon",
    "fragile",
    "side",
    "door",
)


class Script:
    def __init__(self, engine: str, size: float) -> None:
        self.engine, self._size, self._salt = engine, size, 0

    def scaled(self, count: int) -> int:
        return max(round(count * self._size), 2)

    def random(self, below: int) -> str:
        """A whole number from 0 up, scattered over the rows differently in each use."""
        self._salt += 1
        stirred = f"((n * {7919 + 104_729 * self._salt}) % {_MODULUS} + n)"
        return f"(({stirred} * {stirred} + {self._salt}) % 2147483629 % {below})"

    def parent(self, rows: int) -> str:
        """A key from 1 to `rows`. Low ones are commoner, so that family sizes are skewed."""
        return f"(1 + {self.random(rows)} % (1 + {self.random(4 * rows)}))"

    def text(self, *parts: str) -> str:
        return f"({' || '.join(parts)})" if self.engine == "sqlite" else f"concat({', '.join(parts)})"

    def choice(self, *labels: str) -> str:
        arms = " ".join(f"WHEN {at} THEN '{label}'" for at, label in enumerate(labels))
        return f"(CASE {self.random(len(labels))} {arms} END)"

    def moment(self) -> tuple[str, str]:
        seconds = self.random(100_000_000)
        return {
            "postgres": ("timestamp", f"timestamp '2021-01-01' + {seconds} * interval '1 second'"),
            "mysql": ("datetime", f"timestamp '2021-01-01 00:00:00' + INTERVAL {seconds} SECOND"),
            "sqlite": ("timestamp", f"datetime(1609459200 + {seconds}, 'unixepoch')"),
        }[self.engine]

    def money(self) -> tuple[str, str]:
        return "decimal(10, 2)", f"{self.random(300)} * {self.random(300)} / 100.0"

    def status(self) -> tuple[str, str]:
        return "varchar(12)", self.choice("new", "paid", "paid", "sent", "sent", "sent", "returned")

    def prose(self) -> tuple[str, str]:
        return "varchar(80)", self.text(
            *(part for _ in range(5) for part in (self.choice(*_WORDS), "' '")), "n"
        )

    def document(self) -> tuple[str, str]:
        text = self.text(
            *(
                """'{"kind": "'""",
                self.choice("view", "click", "purchase"),
                """'", "value": '""",
                self.random(5000),
            ),
            *("""', "user": {"email": "user'""", "n", """'@mail.example", "age": '""", self.random(70)),
            *("""'}, "tags": ["'""", self.choice(*_WORDS), """'", "'""", self.choice(*_WORDS)),
            *(
                """'"], "items": [{"sku": "S-'""",
                self.random(9000),
                """'", "quantity": '""",
                self.random(9),
                "'}]}'",
            ),
        )
        return ("jsonb", f"{text}::jsonb") if self.engine == "postgres" else ("json", text)

    def table(
        self, name: str, rows: int, columns: Columns, parents: dict[str, tuple[str, str]] | None = None
    ) -> str:
        """`parents` gives each foreign key's table and SQL."""
        columns = (
            {"id": ("integer PRIMARY KEY", "n")}
            | {key: ("integer NOT NULL", sql) for key, (_, sql) in (parents or {}).items()}
            | columns
        )
        keys = [f"FOREIGN KEY ({key}) REFERENCES {table} (id)" for key, (table, _) in (parents or {}).items()]
        body = ", ".join([*(f"{column} {type}" for column, (type, _) in columns.items()), *keys])
        values = ", ".join(sql for _, sql in columns.values())
        indexes = "".join(f"CREATE INDEX {name}_{key} ON {name} ({key});\n" for key in parents or {})
        insert = f"INSERT INTO {name} SELECT {values} FROM {self._numbers(rows)};\n"
        return f"CREATE TABLE {name} ({body});\n{insert}{indexes}"

    def _numbers(self, rows: int) -> str:
        if self.engine == "postgres":
            return f"generate_series(1::bigint, {rows}) AS n"
        digits = f"({' UNION ALL '.join(f'SELECT {digit} AS d' for digit in range(10))})"
        places = range(len(str(rows - 1)))
        number = " + ".join(f"{10**place} * p{place}.d" for place in places)
        joined = ", ".join(f"{digits} AS p{place}" for place in places)
        return f"(SELECT 1 + {number} AS n FROM {joined}) AS numbers WHERE n <= {rows} ORDER BY n"

    def customers(self, rows: int) -> str:
        columns = {
            "first_name": ("varchar(40)", self.choice(*_FIRST_NAMES)),
            "email": ("varchar(80) UNIQUE", self.text("'customer'", "n", "'@mail.example'")),
            "tier": ("varchar(8)", self.choice("basic", "basic", "basic", "plus", "trade")),
            "joined_at": self.moment(),
        }
        return self.table("customers", rows, columns)


def _shop(script: Script, customers: int) -> Iterator[str]:
    products, orders, lines = max(customers // 10, 30), 5 * customers, 14 * customers
    yield script.customers(customers)
    sku = "varchar(20) UNIQUE", script.text("'SKU-'", "(100000 + n)")
    yield script.table("products", products, {"sku": sku, "price": script.money()})
    order = {"placed_at": script.moment(), "status": script.status(), "note": script.prose()}
    yield script.table("orders", orders, order, {"customer_id": ("customers", script.parent(customers))})
    line = {"quantity": ("integer", script.parent(9)), "amount": script.money(), "status": script.status()}
    keys = {
        "order_id": ("orders", script.parent(orders)),
        "product_id": ("products", script.parent(products)),
    }
    yield script.table("order_lines", lines, line, keys)


def tiny(script: Script) -> Iterator[str]:
    return _shop(script, 40)


def large(script: Script) -> Iterator[str]:
    """A million rows."""
    return _shop(script, script.scaled(50_000))


def wide(script: Script) -> Iterator[str]:
    """500 columns."""
    makers = (script.money, lambda: ("integer", script.parent(50)), script.status, script.moment)
    yield script.table("readings", script.scaled(10_000), {f"c{at}": makers[at % 4]() for at in range(499)})


def many_tables(script: Script) -> Iterator[str]:
    """1,000 tables in one tree."""
    yield script.customers(100)
    for at in range(1, script.scaled(1000)):
        parent = f"t{at // 8}" if at >= 8 else "customers"
        columns = {"amount": script.money(), "status": script.status(), "created_at": script.moment()}
        yield script.table(f"t{at}", 100, columns, {"parent_id": (parent, script.parent(100))})


def json_heavy(script: Script) -> Iterator[str]:
    customers = script.scaled(5000)
    yield script.customers(customers)
    columns = {"payload": script.document(), "context": script.document()}
    yield script.table(
        "events", 20 * customers, columns, {"customer_id": ("customers", script.parent(customers))}
    )


def huge_family(script: Script) -> Iterator[str]:
    """One parent owns nine rows in ten."""
    yield script.customers(1000)
    owner = f"CASE WHEN {script.random(10)} > 0 THEN 1 ELSE {script.parent(1000)} END"
    columns = {"paid_at": script.moment(), "amount": script.money(), "status": script.status()}
    yield script.table("payments", script.scaled(500_000), columns, {"customer_id": ("customers", owner)})


INPUTS: dict[str, Callable[[Script], Iterator[str]]] = {
    "tiny": tiny,
    "wide": wide,
    "many-tables": many_tables,
    "json": json_heavy,
    "huge-family": huge_family,
    "large": large,
}


def build_sql(name: str, engine: str, size: float) -> str:
    analyse = "ANALYZE;\n" if engine == "postgres" else ""
    return "".join(INPUTS[name](Script(engine, size))) + analyse
