import os

import pytest

from dbsynth.databases.urls import parse_url
from dbsynth.errors import UsageError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://ann:pw@db:5433/shop", ("postgres", "ann", "pw", "db", 5433, "shop")),
        (' "POSTGRESQL+psycopg://db/shop"\r\n', ("postgres", None, None, "db", None, "shop")),
        ("postgresql://ann:p@s#s/w?d@db/shop", ("postgres", "ann", "p@s#s/w?d", "db", None, "shop")),
        ("postgresql://ann:12/34@db/shop", ("postgres", "ann", "12/34", "db", None, "shop")),
        ("postgresql://ann:12?a=b@db/shop", ("postgres", "ann", "12?a=b", "db", None, "shop")),
        ("postgresql://ann:p%40w@db/my%20shop", ("postgres", "ann", "p@w", "db", None, "my shop")),
        ("postgresql://ann:100%ab@db/shop", ("postgres", "ann", "100%ab", "db", None, "shop")),
        ("postgresql://ann@corp:pw@[::1]:5/shop", ("postgres", "ann@corp", "pw", "::1", 5, "shop")),
        ("postgresql:///shop?host=/run/pg", ("postgres", None, None, None, None, "shop")),
        (
            "jdbc:mysql://db:3306/shop?user=ann@corp&password=a+b",
            ("mysql", "ann@corp", "a+b", "db", 3306, "shop"),
        ),
        ("mariadb+mariadbconnector://ann@db/shop/", ("mysql", "ann", None, "db", None, "shop")),
    ],
)
def test_server_urls(text, expected):
    engine, url = parse_url(text)
    assert (engine, url.username, url.password, url.host, url.port, url.database) == expected


def test_options_are_kept():
    assert dict(parse_url("postgres://db/shop?sslmode=require")[1].query) == {"sslmode": "require"}


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("shop.db", "shop.db"),
        ("'my data/a#b?.db'", "my data/a#b?.db"),
        ("~/shop.db", os.path.expanduser("~/shop.db")),
        ("C:\\data\\shop.db", "C:\\data\\shop.db"),
        ("sqlite:///shop.db", "shop.db"),
        ("sqlite+aiosqlite:////srv/my%20shop.db?mode=ro", "/srv/my shop.db"),
        ("jdbc:sqlite:/srv/shop.db", "/srv/shop.db"),
        ("file:///srv/shop.db", "/srv/shop.db"),
        ("file:./dev.db", "./dev.db"),
    ],
)
def test_files(text, path):
    engine, url = parse_url(text)
    assert (engine, url.database) == ("sqlite", path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("  ", "empty"),
        ("oracle://ann:hunter2@db/shop", '"oracle" is not'),
        ("ann:hunter2@db/shop", "scheme"),
        ("localhost:5432/shop", "scheme"),
        ("host=db password=hunter2", "scheme"),
        ("DATABASE_URL=postgres://ann:hunter2@db/shop", "scheme"),
        ("postgres:/ann:hunter2@db/shop", '"//"'),
        ("postgres://ann:hunter2@db:port/shop", "port"),
        ("postgres://ann:hunter2/shop", "port"),
        ("mysql://ann:hunter2@db:99999/shop", "65535"),
        ("sqlite://", "memory"),
    ],
)
def test_mistakes_are_named_without_the_password(text, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        parse_url(text)
    assert "hunter2" not in str(caught.value)
