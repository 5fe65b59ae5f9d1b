"""Markers planted in a source must reach nothing that dbsynth writes or prints."""

import base64
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import zipfile

import pytest
from click.testing import CliRunner

from dbsynth.cli import main

MARK = "qzxj"  # starts every marker, so that a marker's first letters count as a leak too
SHARED_PASSWORD, OUTLIER = "marmalade", 918273645
SECRETS = (MARK, MARK.encode().hex(), base64.b64encode(MARK.encode())[:5].decode().lower(), SHARED_PASSWORD)
TYPES = {
    "sqlite": ("JSON", "BLOB", "TEXT"),
    "postgres": ("jsonb", "bytea", "text[]"),
    "mysql": ("JSON", "BLOB", "JSON"),
    "mariadb": ("JSON", "BLOB", "JSON"),
}
QUICK = "[rctgan]\nsteps = 20\n"


def ddl(engine, constraint=""):
    document, blob, array = TYPES[engine]
    return f"""
    CREATE TABLE members (id INT PRIMARY KEY, fld_07 VARCHAR(60), zz VARCHAR(200), wealth BIGINT,
      extra {document}, photo {blob}, tags {array} {constraint});
    CREATE TABLE visits (id INT PRIMARY KEY, member_id INT NOT NULL, c3 VARCHAR(60), c4 VARCHAR(60),
      FOREIGN KEY (member_id) REFERENCES members (id));
    CREATE TABLE member_meta (member_id INT NOT NULL, k VARCHAR(30), v VARCHAR(60),
      FOREIGN KEY (member_id) REFERENCES members (id));
    CREATE TABLE settings (name VARCHAR(30) PRIMARY KEY, value VARCHAR(60));
    CREATE TABLE tenants (id INT PRIMARY KEY, label VARCHAR(30), extra {document});
    """


@pytest.fixture
def source(build, engine):
    rng, members, visits, meta = random.Random(1), [], [], []
    for n in range(1, 81):
        rare, word = n % 20 == 0, rng.choice(("north", "south", "east"))
        tags = [word, MARK + "tag"] if rare else [word]
        extra = {"plan": MARK + "leaf" if rare else word, "mail": {"password": SHARED_PASSWORD}}
        extra |= {MARK + "key": [MARK + "item"]} if rare else {}
        members.append(
            (
                *(
                    n,
                    MARK + "code" if rare else word,
                    f"Asked about the {MARK if rare else word} branch, {n} times",
                ),
                *(OUTLIER if n == 7 else rng.randrange(5000), json.dumps(extra), MARK.encode() + b"\0blob"),
                tags if engine == "postgres" else json.dumps(tags),
            )
        )
        meta += [(n, "theme", word), (n, "smtp_password", SHARED_PASSWORD)]
        meta += [(n, MARK + "name", MARK + "value")] * rare
        # One member's value on many rows, and an address that everyone shares.
        for _ in range(60 if n == 3 else 2):
            visits.append((len(visits), n, MARK + "own" if n == 3 else word, f"{MARK}@corp-mail.com"))
    settings = [("page_size", "20"), ("smtp_password", SHARED_PASSWORD), ("motto", MARK + "motto")]
    tenants = [(n, f"{MARK}tenant{n}", json.dumps({MARK: n})) for n in range(2)]
    tables = {
        "members": members,
        "visits": visits,
        "member_meta": meta,
        "settings": settings,
        "tenants": tenants,
    }
    return build(engine, ddl(engine), **tables)


def leaks(text):
    text = text if isinstance(text, str) else text.decode("latin-1")
    return [secret for secret in (*SECRETS, str(OUTLIER)) if secret in text.lower()]


def dump(database):
    tables = ("members", "visits", "member_meta", "settings", "tenants")
    rows = [row for table in tables for row in database.rows(f"SELECT * FROM {table}")]
    return repr([bytes(cell) if isinstance(cell, memoryview) else cell for row in rows for cell in row])


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command, and gives all that it printed. No temporary file may outlive it."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr("dbsynth.synthesis.spool.IN_MEMORY_BYTES", 0)

    def invoke(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)))
        assert bool(result.exit_code) == fails, result.output
        assert list(scratch.iterdir()) == []
        return result.output

    return invoke


@pytest.mark.parametrize(
    ("engine", "generator"), [*((engine, "tree") for engine in TYPES), ("sqlite", "rctgan")]
)
def test_no_marker_reaches_any_output(source, generator, new_database, run, tmp_path):
    assert len(leaks(dump(source))) == 3
    target, config = new_database(source.engine), tmp_path / "quick.toml"
    model, page, written = tmp_path / "model.dbsynth", tmp_path / "report.html", tmp_path / "plan.toml"
    config.write_text(QUICK)
    training = ("--generator", generator, "--config", config, "--seed", 1)
    outputs = {
        "fit": run("fit", source.url, model, *training),
        "sample": run("sample", model, target.url, "--json"),
        "target": dump(target),
    }
    with zipfile.ZipFile(model) as archive:
        outputs |= {name: archive.read(name) for name in archive.namelist()}
        assert OUTLIER.to_bytes(8, "little") not in b"".join(map(archive.read, archive.namelist()))
    outputs["report"] = run("report", source.url, target.url, "--html", page, *training)
    outputs["page"] = page.read_text()
    if generator == "tree":
        outputs["report as JSON"] = run("report", source.url, target.url, "--json", *training)
        outputs["plan"] = run("plan", source.url, "--write", written) + run("plan", source.url, "--json")
        outputs["written plan"] = written.read_text()
    assert {name: found for name, text in outputs.items() if (found := leaks(text))} == {}
    assert "north" in outputs["target"] and "page_size" in outputs["target"]


def test_the_report_on_a_plain_copy_names_no_value(source, new_database, run, tmp_path):
    page = tmp_path / "report.html"
    printed = run("report", source.url, source.url, "--html", page, "--json", fails=True)
    assert leaks(printed + (page.read_text() if page.exists() else "")) == []


def test_a_failing_statement_prints_no_value(source, new_database, run, tmp_path):
    """The engines quote the offending row. Even a synthetic one may hold what only the operator may see."""
    config, target = tmp_path / "failing.toml", new_database(source.engine)
    config.write_text('after_load = ["INSERT INTO settings SELECT * FROM settings"]')
    printed = run("clone", source.url, target.url, "--config", config, fails=True)
    assert "Error" in printed and leaks(printed) == [] and not re.search("page_size|motto", printed)

    target = new_database(source.engine, ddl(source.engine, ", CONSTRAINT never CHECK (id <> id)"))
    printed = run("clone", source.url, target.url, "--data-only", fails=True)
    assert "never" in printed and leaks(printed) == [] and not re.search("north|south|east", printed)


# Keeps every file that the run removes, by giving it a second name first.
KEEP_FILES = """
import itertools, os, sys
from dbsynth.cli import main
from dbsynth.synthesis import spool

spool.IN_MEMORY_BYTES, numbers = 0, itertools.count()

def keep(event, arguments):
    if event == "os.remove" and os.path.isfile(arguments[0]):
        os.link(arguments[0], os.path.join("removed", str(next(numbers))))

sys.addaudithook(keep)
main()
"""


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "mysql"])
def test_no_source_row_is_written_to_disk(source, new_database, tmp_path):
    home, target = tmp_path / "home", new_database(source.engine)
    (home / "removed").mkdir(parents=True)
    environment = {**os.environ, "TMPDIR": str(home), "SQLITE_TMPDIR": str(home), "HOME": str(home)}
    command = [sys.executable, "-c", KEEP_FILES, "clone", source.url, target.url]
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    removed = list((home / "removed").iterdir())
    assert [path.name for path in home.iterdir()] == ["removed"] and removed
    assert [path.name for path in removed if leaks(path.read_bytes())] == []
