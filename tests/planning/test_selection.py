import pytest

from dbsynth.config import Config
from dbsynth.errors import UsageError
from dbsynth.planning.selection import select
from dbsynth.schema import Role
from tests.planning.surveying import database, keys, reflected, surveyed


@pytest.fixture
def url(tmp_path):
    return database(
        tmp_path,
        {
            "customers (id INTEGER PRIMARY KEY)": keys(3),
            "visits (id INTEGER PRIMARY KEY)": keys(3),
            "orders (id INTEGER PRIMARY KEY, customer INT NOT NULL REFERENCES customers,"
            " visit INT REFERENCES visits)": [(1, 1, 1)],
            "order_lines (id INTEGER PRIMARY KEY, order_id INT NOT NULL REFERENCES orders)": [(1, 1)],
            "logs (line TEXT)": [],
        },
    )


def chosen(url, **settings):
    return set(select(reflected(url), Config(**settings)).tables)


def test_parents_come_along(url):
    assert chosen(url, include=["*_LINES"]) == {"order_lines", "orders", "customers", "visits"}
    assert chosen(url, exclude=["order*", "logs"]) == {"customers", "visits"}
    key = {"columns": ["line"], "parent": "visits"}
    assert chosen(url, include=["logs"], tables={"logs": {"keys": [key]}}) == {"logs", "visits"}


def test_an_excluded_table_behind_a_nullable_key_is_left_empty(url):
    assert surveyed(url, exclude=["visits"])[0].tables["visits"].role == Role.EMPTY


def test_schemas_are_chosen_by_glob(new_database):
    source = new_database(
        "postgres",
        "CREATE SCHEMA sales; CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int);"
        "CREATE TABLE sales.c (a int REFERENCES a)",
    )
    assert chosen(source.url, schemas=["sal*"]) == {"sales.c", "a"}
    assert chosen(source.url, include=["public.b", "c"]) == {"sales.c", "a", "b"}
    with pytest.raises(UsageError, match='Did you mean "sales"'):
        chosen(source.url, schemas=["sale"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"exclude": ["customers"]}, '"customers" is excluded, but NOT NULL keys in orders refer to it'),
        ({"include": ["custmers"]}, '--tables "custmers" matches no table. Did you mean "customers"'),
        ({"exclude": ["*"]}, "leave no table"),
        ({"schemas": ["sales"]}, "has no schemas"),
        ({"tables": {"Orders": {}}}, 'Did you mean "orders"'),
        ({"tables": {"orders": {"columns": {"visitt": {}}}}}, 'Did you mean "visit"'),
        ({"tables": {"orders": {"keys": [{"columns": ["id"], "parent": "logs"}]}}}, "needs parent_columns"),
        (
            {"tables": {"orders": {"keys": [{"columns": ["id", "visit"], "parent": "visits"}]}}},
            "has 2 column",
        ),
        (
            {"tables": {"orders": {"keys": [{"columns": ["visit"], "parent": "visits", "enabled": False}]}}},
            "cannot be turned off",
        ),
    ],
)
def test_a_wrong_choice_names_its_cause(url, settings, message):
    with pytest.raises(UsageError, match=message):
        chosen(url, **settings)
