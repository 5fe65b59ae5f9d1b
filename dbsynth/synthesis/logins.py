"""`--login`: one random password for every account, and an account to try for each kind of role."""

import re
import secrets
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import hash_rows, hash_text
from dbsynth.errors import UsageError
from dbsynth.schema import Column, Kind, Table
from dbsynth.synthesis.run import Run
from dbsynth.synthesis.spool import SpoolRows

_PASSWORD = re.compile(r"pass_?(word|wd|wort|phrase|hash)|pwd|(^|_)pass$|mot_?de_?passe|contrase|senha", re.I)
_ABOUT_PASSWORD = re.compile(r"salt|token|reset|hint|question|answer|old|previous", re.I)
_ACCOUNT_NAMES = (r"user_?(name|login)$|^login", r"e_?mail(_?address)?$", r"name$")
_ADMIN = re.compile(r"admin|staff|super", re.I)
_ROLE = re.compile(r"(role|group|user_?type|account_?type)(_?id)?$", re.I)
_OPEN = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:(is)?(active|enabled|confirmed|verified|approved))"
)
# A second factor shuts out whoever has only the password.
_SHUT = re.compile(
    r"inactive|disabled|(?<!un)(?<!unb)locked|banned|(?<!un)deleted|suspended|deactivated"
    r"|(two_?factor|2fa|mfa|t?otp)_?(enabled|required|active)",
    re.I,
)
# Hashes of one table may follow several schemes. This many are looked at for the commonest.
SAMPLES, MOST_ACCOUNTS = 50, 12
_TRUTHS = (("1", "0"), ("t", "f"), ("true", "false"), ("Y", "N"))


@dataclass
class Logins:
    password: str = field(default_factory=lambda: secrets.token_urlsafe(12))
    accounts: list[str] = field(default_factory=list)


def set_logins(run: Run) -> Logins:
    logins = Logins()
    for name, rows in run.tables.items():
        table = run.model.schema.tables[name]
        if name in run.existing or not rows.alive.any():
            continue
        columns = [c for c in table.loaded if _PASSWORD.search(c.name) and not _ABOUT_PASSWORD.search(c.name)]
        if any([_set_password(run, table, column, logins.password) for column in columns]):  # noqa: C419
            logins.accounts += _accounts(run, table, rows)
    if not logins.accounts:
        raise UsageError(
            "--login found no password column with hashes of a scheme that it knows.\n"
            "Leave it out, and set a password with after_load SQL in the config."
        )
    return logins


def _set_password(run: Run, table: Table, column: Column, password: str) -> bool:
    from dbsynth.synthesis.passwords import hash_like

    rows = run.tables[table.name]
    if column.type.kind != Kind.TEXT or any(unique.columns == (column.name,) for unique in table.uniques):
        return False
    samples = [s for s in rows.take(column.name, np.arange(min(rows.size, SAMPLES))).to_pylist() if s]
    forms = {(sample[:4], len(sample)): sample for sample in samples}
    ranked = sorted(forms.values(), key=lambda form: -sum(len(sample) == len(form) for sample in samples))
    ranked = _in_framework(table, ranked)
    hashed = next(filter(None, (hash_like(sample, password) for sample in ranked)), None)
    if not hashed or len(hashed) > (column.type.length or len(hashed)):
        return False
    rows.replace(column.name, pa.repeat(hashed, rows.size))
    return True


def _in_framework(table: Table, samples: list[str]) -> list[str]:
    """Without a source, hashes are invented as plain bcrypt, which some frameworks do not read."""
    from dbsynth.synthesis.passwords import FRAMEWORKS

    columns = {name.lower().replace("_", "") for name in table.by_name}
    usual = next((sample for marks, sample in FRAMEWORKS.items() if columns.issuperset(marks)), None)
    return [usual if usual and sample.startswith("$2b$") else sample for sample in samples]


def _accounts(run: Run, table: Table, rows: SpoolRows) -> list[str]:
    """Open one account of each kind, and make the first an administrator. Returns their names."""
    alive, free = np.flatnonzero(rows.alive), _unconstrained(run, table)
    flags = {c.name: truth for c in table.loaded if (truth := _truth(rows, c))}
    admins = [name for name in flags if _ADMIN.search(name)]
    for name in free.intersection(admins):
        _put(rows, name, alive[:1], flags[name][0])
    kinds = admins + [column.name for column in table.loaded if _ROLE.search(column.name)]
    codes = hash_rows(
        [np.zeros(len(alive), np.int64), *(hash_text(rows.take(name, alive)) for name in kinds)]
    )
    chosen = alive[np.sort(np.unique(codes, return_index=True)[1])[:MOST_ACCOUNTS]]
    for column in (column for column in table.loaded if column.name in free):
        if _SHUT.search(column.name) and (column.name in flags or column.nullable):
            _put(rows, column.name, chosen, flags[column.name][1] if column.name in flags else None)
        elif _OPEN.search(column.name) and column.name in flags:
            _put(rows, column.name, chosen, flags[column.name][0])
    names = [c.name for words in _ACCOUNT_NAMES for c in table.loaded if re.search(words, c.name, re.I)]
    label = [*names, *table.primary_key, table.loaded[0].name][0]
    cells = {name: rows.take(name, chosen).to_pylist() for name in (label, *kinds)}
    return [
        f"{account} ({', '.join([table.name, *(f'{name} = {cells[name][at]}' for name in kinds)])})"
        for at, account in enumerate(cells[label])
    ]


def _unconstrained(run: Run, table: Table) -> set[str]:
    tied = {column for check in table.checks if len(check.columns) > 1 for column in check.columns}
    tied |= {column for link in run.structure.tables[table.name].links for column in link.columns}
    tied |= {c for u in table.uniques for c in table.by_name if c in u.columns or c in (u.where or "")}
    return table.by_name.keys() - tied


def _truth(rows: SpoolRows, column: Column) -> tuple[str, str] | None:
    """How the column spells true and false, if it is a flag."""
    if not any(words.search(column.name) for words in (_ADMIN, _OPEN, _SHUT)):
        return None
    seen = set(rows.take(column.name, np.arange(rows.size)).drop_null().unique()[:3].to_pylist())
    if not seen and column.type.kind != Kind.BOOLEAN:
        return None
    return next((truth for truth in _TRUTHS if seen <= set(truth)), None)


def _put(rows: SpoolRows, column: str, some: np.ndarray, value: str | None) -> None:
    every = np.arange(rows.size)
    rows.replace(
        column, pc.if_else(np.isin(every, some), pa.scalar(value, pa.string()), rows.take(column, every))
    )
