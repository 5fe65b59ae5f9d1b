"""A small database for every engine, and a way to tell whether anything in one has changed."""

import os

SIZES = {"customers": 60, "orders": 200}
SECRET = "zq7private"  # in every e-mail address

TRIGGER = "CREATE TRIGGER stamp BEFORE INSERT ON orders FOR EACH ROW"
TRIGGERS = {
    "sqlite": f"{TRIGGER} BEGIN SELECT 1; END;",
    "postgres": "CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';"
    f"{TRIGGER} EXECUTE FUNCTION stamp();",
    "mysql": f"{TRIGGER} SET NEW.total = NEW.total;",
}
ROWS = (
    "INSERT INTO customers VALUES "
    + ", ".join(f"({n}, '{SECRET}{n}@mail.test')" for n in range(1, SIZES["customers"] + 1))
    + "; INSERT INTO orders VALUES "
    + ", ".join(f"({n}, {n * n % 53 + 1}, {n * 37 % 900 + 1})" for n in range(1, SIZES["orders"] + 1))
    + ";"
)
OBJECTS = {
    "sqlite": "SELECT type, name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'",
    "postgres": """
        SELECT CASE relkind WHEN 'r' THEN 'table' ELSE 'relation' END, oid::regclass::text FROM pg_class
        WHERE oid >= 16384 AND relnamespace <> 'pg_toast'::regnamespace AND relpersistence = 'p'
        UNION ALL SELECT 'schema', nspname FROM pg_namespace WHERE oid >= 16384 AND nspname !~ '^pg_'
        UNION ALL SELECT 'key', conname FROM pg_constraint WHERE oid >= 16384 AND NOT condeferrable
        UNION ALL SELECT 'trigger', tgname FROM pg_trigger WHERE NOT tgisinternal AND tgenabled = 'O'""",
    "mysql": """
        SELECT IF(table_type = 'VIEW', 'view', 'table'), table_name FROM information_schema.tables
        WHERE table_schema = database()
        UNION ALL SELECT 'key', constraint_name FROM information_schema.table_constraints
        WHERE table_schema = database()
        UNION ALL SELECT 'trigger', trigger_name FROM information_schema.triggers
        WHERE trigger_schema = database()""",
}


def schema(engine):
    return f"""
        CREATE TABLE customers (id INTEGER PRIMARY KEY, email VARCHAR(80) NOT NULL UNIQUE);
        CREATE TABLE orders (
            id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, total INTEGER NOT NULL CHECK (total > 0),
            FOREIGN KEY (customer_id) REFERENCES customers (id));
        CREATE INDEX by_total ON orders (total);
        CREATE VIEW large_orders AS SELECT id FROM orders WHERE total > 500;
        {TRIGGERS[engine]}"""


def objects(database):
    if database.engine == "sqlite" and not os.path.exists(database.url):
        return []
    return sorted(set(database.rows(OBJECTS[database.engine])))


def state(database):
    """Each object, with the rows of each table."""
    return {
        (kind, name): sorted(database.rows(f"SELECT * FROM {name}")) if kind == "table" else None
        for kind, name in objects(database)
    }


def sizes(database):
    return {name: database.value(f"SELECT count(*) FROM {name}") for name in SIZES}
