import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbsynth.config import ColumnConfig, Config, KeyConfig, TableConfig
from dbsynth.config_file import MAX_BYTES, configure, read_config
from dbsynth.errors import UsageError
from dbsynth.plan_file import plan_as_toml
from dbsynth.planning.explain import Explanation, TableExplanation
from dbsynth.progress import Progress

CLEAN = """\
generator = "rctgan"
data_only = true
locale = "de_DE"
exclude = ["log_*"]

[tables."Café"]
role = "synthesise"
rows = 1000
columns.Mail.kind = "email"
columns.flag.constant = "1"
"""
EXPECTED = Config(
    generator="rctgan",
    data_only=True,
    locale="de_DE",
    exclude=("log_*",),
    tables={
        "Café": TableConfig(
            role="synthesise",
            rows=1000,
            columns={"Mail": ColumnConfig(kind="email"), "flag": ColumnConfig(constant="1")},
        )
    },
)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content):
    Path("dbsynth.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_config("dbsynth.toml")


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("generator", "\ufeffGenerator"),
        ("data_only", "DATA-ONLY"),
        ("[tables.", "[Tables."),
        ("rctgan", "RCTGAN "),
        ("synthesise", "Synthesize"),
        ("email", "Email"),
        ("de_DE", "de-de"),
        ('["log_*"]', '"log_*"'),
        ("1000", '"1000"'),
        ('"1"', "1"),
        ('"1"', "true"),
    ],
)
def test_a_file_as_people_type_it_means_the_same(clean, typed):
    assert read(CLEAN.replace(clean, typed)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        ("generater = 'tree'", 'Did you mean "generator"'),
        ("[tables.a]\ncolumns.b.kind = 'emial'", 'Did you mean "email"'),
        ("[tables.a]\nrole = 'kept'", 'Did you mean "keep"'),
        ("[tables.a]\nscale = 2", "top of the file"),
        ("tables = ['a']", "include ="),
        ("k = 6\nK = 7", "set twice"),
        ("rows = 0x" + "f" * 5000, "too large a number"),
        ("locale = [0x" + "f" * 5000 + "]", "should be one value"),
        ("[tables.a]\ncolumns.b.constant = 9999-12-31T23:59:59-23:59", "outside the years"),
        ("k = 4", "k should be greater than or equal to 5"),
        ("rows = 1.000", "whole number"),
        ("rows = true", "whole number"),
        ("rows = 1,000", "no comma"),
        ("scale = nan", "finite"),
        ("locale = 'xx_YY'", "no locale"),
        ("login = True\n", "lower case"),
        ("generator = tree\n", "in quotes"),
        ("generator = “tree”\n", "straight quotes"),
        ("[tables.café]\n", "Quote a name"),
        ("```toml\nk = 6\n```", "Markdown"),
        ("k =\u00a06\n", "no-break"),
        ("k = " + "[" * 5000, "nested too deeply"),
        ("a." * 100_000 + "a = 1", "nested too deeply"),
        ("k = " + "9" * 5000, "not valid TOML"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_wrong_file_gets_a_message_that_names_the_cause(content, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        read(content)


def test_an_oversized_or_missing_file_is_refused():
    with pytest.raises(UsageError, match="too large"):
        read("#" * (MAX_BYTES + 1))
    with pytest.raises(UsageError, match="No such file"):
        configure({"config": "absent.toml"}, Progress())


def test_options_win_over_the_file_in_the_current_folder():
    read("k = 9\nrows = 50\nlogin = true\n[tables.a]\npin = 'id = 1'\nrows = 1")
    options = {"scale": 0.5, "rows": {"a": 7}, "tables": "a*", "schema": ("s",), "login": None, "seed": 0}
    assert configure(options, Progress()) == Config(
        k=9,
        seed=0,
        scale=0.5,
        login=True,
        include=("a*",),
        schemas=("s",),
        tables={"a": TableConfig(pin="id = 1", rows=7)},
    )


@pytest.mark.parametrize("options", [{"rows": 5, "scale": 2}, {"data_only": True, "replace": "staging"}])
def test_options_that_contradict_each_other_are_refused(options):
    with pytest.raises(UsageError, match="one of the two"):
        configure(options, Progress())


def test_each_run_gets_its_own_seed():
    assert len({configure({}, Progress()).seed for _ in range(5)}) == 5


NAMES = sorted(
    {name for model in (Config, TableConfig, ColumnConfig, KeyConfig) for name in model.model_fields}
)
ANYTHING = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=2),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.dictionaries(st.sampled_from(NAMES), ANYTHING, max_size=2), st.booleans())
def test_any_settings_are_taken_or_refused_cleanly(entries, in_table):
    with suppress(UsageError):
        config = configure({"config": {"tables": {"t": entries}} if in_table else entries}, Progress())
        assert config.k >= 5


@pytest.mark.parametrize("name", ["orders", "sales.orders", 'a"]\nk = 99 #\\', "é\x7f\u202e😀"])
def test_a_written_plan_changes_nothing_until_it_is_edited(name):
    table = TableExplanation(
        name, 12, "keep", name, name, name, {name: name}, ((name, name),), ((name, True, name),)
    )
    explanation = Explanation((table,), (name,))
    text = plan_as_toml(explanation, Config(seed=123456789))
    assert read(text) == Config()
    assert "123456789" not in text
    edited = read(re.sub(r"(?m)^# ", "", text))
    assert edited == Config(tables={name: TableConfig(role="keep", rows=12, rules={name: True})})

    key = KeyConfig(columns=(name,), parent=name, when=("kind", "User"))
    own = TableConfig(role="empty", keys=(key,), columns={name: ColumnConfig(constant=name)})
    config = Config(k=8, after_load=("SELECT 1",), tables={name: own})
    assert read(plan_as_toml(explanation, config)) == config


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    assert [name for name in NAMES if f"| `{name}` |" not in manual] == []
    assert read(re.search(r"(?s)```toml\n(.*?)```", manual)[1]).k == 10
