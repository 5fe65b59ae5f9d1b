"""--login, pinned rows, the empty role and after-load SQL."""

import hashlib
from random import Random

import pytest
from passlib import hash as schemes

from dbsynth.errors import UsageError
from dbsynth.synthesis.passwords import hash_like

ACCOUNTS = """
CREATE TABLE tenant (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE users (id INTEGER PRIMARY KEY, tenant_id INT NOT NULL REFERENCES tenant,
  email TEXT NOT NULL UNIQUE,
  password TEXT NOT NULL, is_admin BOOLEAN NOT NULL, is_active BOOLEAN NOT NULL);
CREATE TABLE session (id INTEGER PRIMARY KEY, user_id INT NOT NULL REFERENCES users);
"""
DJANGO = schemes.django_pbkdf2_sha256.using(rounds=10)


@pytest.fixture
def accounts(build):
    r = Random(13)
    return build(
        "sqlite",
        ACCOUNTS,
        tenant=[(i, f"Firm {i}") for i in range(500, 520)],
        users=[
            (i, 500 + i % 20, f"u{i}@firm.test", DJANGO.hash(str(i)), i == 907, i == 907 or r.random() < 0.5)
            for i in range(900, 1000)
        ],
        session=[(i, 900 + i) for i in range(50)],
    )


def test_login_gives_a_working_administrator_and_a_plain_account(accounts, clone):
    target = clone(accounts, login=True)
    admin, plain = (account.split()[0] for account in target.summary.accounts)
    for email, is_admin in ((admin, 1), (plain, 0)):
        [(hashed, *flags)] = target.rows(
            f"SELECT password, is_admin, is_active FROM users WHERE email = '{email}'"
        )
        assert DJANGO.verify(target.summary.password, hashed)
        assert flags == [is_admin, 1]


def test_login_without_a_password_column_says_so(build, clone):
    with pytest.raises(UsageError, match="no password column"):
        clone(build("sqlite", "CREATE TABLE dot (x INT)", dot=[(1,)]), login=True)


@pytest.mark.parametrize(
    "scheme",
    [
        schemes.bcrypt.using(rounds=4, ident="2y"),
        schemes.argon2,
        schemes.phpass.using(rounds=8),
        schemes.hex_sha1,
    ],
)
def test_a_password_is_hashed_in_the_samples_scheme(scheme):
    hashed = hash_like(sample := scheme.hash("other"), "open sesame")
    assert scheme.verify("open sesame", hashed)
    assert len(hashed) == len(sample)


def test_werkzeug_hashes_are_made_by_its_recipe():
    method, salt, digest = hash_like("pbkdf2:sha256:20$abc$00", "open sesame").split("$")
    assert method == "pbkdf2:sha256:20"
    assert digest == hashlib.pbkdf2_hmac("sha256", b"open sesame", salt.encode(), 20).hex()


def test_pinned_rows_keep_keys_and_flags_and_nothing_personal(accounts, clone):
    tables = {"tenant": {"pin": "id = 507"}, "users": {"pin": "id = 907"}, "session": {"role": "empty"}}
    target = clone(accounts, config={"tables": tables, "after_load": ["UPDATE tenant SET name = 'Staging'"]})
    [(tenant, email, *flags)] = target.rows(
        "SELECT tenant_id, email, is_admin, is_active FROM users WHERE id = 907"
    )
    assert (tenant, flags) == (507, [1, 1])
    assert email != "u907@firm.test"
    assert target.value("SELECT COUNT(*) FROM users") == 100
    assert target.value("SELECT COUNT(*) FROM session") == 0
    assert target.rows("SELECT DISTINCT name FROM tenant") == [("Staging",)]


def test_login_confirms_the_address_and_leaves_two_factor_off(build, clone):
    source = build(
        "sqlite",
        "CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT, password TEXT, EmailConfirmed BOOLEAN,"
        " two_factor_enabled BOOLEAN)",
        users=[(i, f"u{i}@firm.test", DJANGO.hash(str(i)), 0, 1) for i in range(30)],
    )
    target = clone(source, login=True)
    email = target.summary.accounts[0].split()[0]
    assert target.rows(f"SELECT EmailConfirmed, two_factor_enabled FROM users WHERE email = '{email}'") == [
        (1, 0)
    ]
