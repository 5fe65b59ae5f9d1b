import base64
import hashlib
import json
import re
import xml.etree.ElementTree as ET

import numpy as np
import pyarrow as pa
import pytest

from dbsynth.arrays import mix
from dbsynth.codecs.interface import Draw, Evidence, Field
from dbsynth.codecs.text import fit_text
from dbsynth.invent import KINDS
from dbsynth.schema import ColumnType, Kind, Limits
from dbsynth.tokens import MAX_TOKENS
from tests.codecs import columns


def field(name, length=None, *, kind=None, charset=None, fixed=False, table="things", **options):
    return Field(
        table, name, ColumnType(Kind.TEXT, length=length, charset=charset, fixed=fixed), kind=kind, **options
    )


def fit(column, values=(), subjects=None):
    subjects = np.arange(len(values)) if subjects is None else np.array(subjects)
    return fit_text(column, Evidence(pa.array(values, pa.string()), subjects, 5, len(values)))


def draw(rows, total=None, attempt=0, seed=1):
    rows = np.arange(rows) if isinstance(rows, int) else rows
    return Draw(np.random.default_rng([seed, attempt]), rows, mix(rows), total or len(rows), attempt)


def again(column, values, subjects=None):
    codec = fit(column, values, subjects)
    return codec.decode(codec.encode(pa.array(values, pa.string())), draw(len(values))).to_pylist()


def seeded(column, rows, **options):
    return fit(column).decode(np.zeros((rows, 0), np.int16), draw(rows, **options)).to_pylist()


def digest(number):
    return hashlib.md5(str(number).encode()).hexdigest()


def test_shared_values_come_back_as_they_were_and_their_tokens_follow_their_text():
    values = ["b\t", "", None, " a ", "🦊", "NULL"] * 5
    codec = fit(field("label"), values)
    assert codec.encode(pa.array(values[:6]))[:, 0].tolist() == [4, 1, 0, 2, 5, 3]
    assert again(field("label"), values) == values
    assert not codec.invented


def test_values_of_a_few_subjects_are_in_neither_the_rows_nor_the_codec():
    values = ["Quorrel syndrome"] * 200 + ["flu", "cold"] * 50
    subjects = [1, 2, 3, 4] * 50 + list(range(100))
    assert set(again(field("reason"), values, subjects)) == {"flu", "cold"}
    assert "Quorrel" not in repr(fit(field("reason"), values, subjects))


def test_a_prefix_survives_only_if_k_subjects_share_it():
    values = [f"INV-{n:06}" for n in range(300)] + [f"ZORBLAT-{n}" for n in range(100, 200)]
    made = again(field("c"), values, [*range(300), *[7] * 100])
    assert all(re.fullmatch(r"INV-000[0-2]\d\d", value) for value in made)


def test_a_personal_value_is_not_rebuilt_from_its_pieces():
    values = [f"Write to desk{n % 10}@quarnby.org about parcel {n + 100}" for n in range(400)]
    assert "quarnby" not in repr(fit(field("c"), values)) + "".join(again(field("c"), values))


def test_each_kind_in_a_mixed_column_is_replaced_by_its_own_kind():
    values = [
        v for n in range(60) for v in (f"u{n % 2}@corp.org", f"https://corp.org/{n}", "en_GB", "2020-02-03")
    ]
    made = again(field("value"), values)
    assert all(re.fullmatch(r"[a-z.]+\d+@example\.(com|org|net)", value) for value in made[::4])
    assert all(re.match(r"https://(\w+\.)?example\.", value) for value in made[1::4])
    assert made[2::4] == values[2::4] and made[3::4] == values[3::4]


def test_a_personal_column_keeps_only_its_nulls_and_blanks():
    made = again(field("last_name"), ["ZIMMERQUILL", "", None] * 20)
    assert made[1::3] == [""] * 20 and made[2::3] == [None] * 20
    assert all(value.isupper() and value != "ZIMMERQUILL" for value in made[::3])


def test_cardinality_and_length_are_like_the_source():
    repeated = again(field("c"), [f"k{digest(n % 500)[:9]}" for n in range(2000)])
    assert 450 < len(set(repeated)) < 550
    assert len(set(again(field("c"), [f"{n:04}" for n in range(9000)]))) == 9000
    words = [
        " ".join(
            digest(n * 50 + w)[:6].translate(str.maketrans("0123456789", "ghijklmnop")) for w in range(30)
        )
        for n in range(200)
    ]
    assert np.mean(list(map(len, again(field("c"), words)))) == pytest.approx(209, rel=0.1)


def test_more_shared_values_than_tokens_keep_their_frequencies():
    values = [f"tag {n}" for n in range(2000) for _ in range(5 if n else 3000)]
    assert fit(field("c"), values).slots[0].size <= MAX_TOKENS
    made = again(field("c"), values)
    assert set(made) <= set(values) and len(set(made)) > 1950 and made.count("tag 0") == 3000


def test_an_unused_default_is_not_drawn():
    column = field("note", limits=Limits(default="n/a", literals=("n/a",)))
    assert set(again(column, ["fine"] * 5000)) == {"fine"}


def test_a_rare_literal_is_drawn_at_a_rate_that_ignores_who_had_it():
    column = field("state", limits=Limits(literals=("void",)))
    assert again(column, ["open"] * 5000).count("void") in range(3, 25)
    assert fit(column, ["open"] * 4999 + ["void"]).values.to_pylist() == ["open"]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        (
            "email",
            lambda n: f"{('mary', 'john')[n % 2]}.{('smith', 'jones')[n % 3 // 2]}{n % 997}@example.com",
        ),
        ("phone", lambda n: f"{200 + n // 100}-555-01{n % 100:02}"),
        ("phone", lambda n: f"(290) 555-{n * 3:04}"),
        ("address", lambda n: f"{n + 1} Oak Street"),
    ],
)
def test_invented_contacts_do_not_meet_a_source_that_is_itself_made_up(name, make):
    values = [make(n) for n in range(3000)]
    assert len(set(values) & set(again(field(name), values))) <= 1


def test_phones_follow_the_layout_and_ring_nobody():
    made = again(field("mobile"), [f"(415) 8{n % 90 + 10}-{n + 1000}" for n in range(100)])
    assert all(re.fullmatch(r"\(\d{3}\) 555-01\d\d", value) for value in made)
    checked = seeded(field("phone", limits=Limits(pattern=r"^\+[0-9]{10,15}\Z")), 50)
    assert all(re.fullmatch(r"\+1\d{3}55501\d\d", value) for value in checked)


def test_personal_integers_stay_within_their_type():
    column = Field("t", "phone", ColumnType(Kind.INTEGER, minimum="-2147483648", maximum="2147483647"))
    made = again(column, [str(612345000 + n % 3) for n in range(100)])
    assert all(0 <= int(value) < 2**31 and not value.startswith("612345") for value in made)


def b64(number, size):
    return base64.b64encode(hashlib.sha512(str(number).encode()).digest()[:size]).decode()


@pytest.mark.parametrize(
    ("make", "form"),
    [
        (lambda n: "$2a$10$" + b64(n, 48)[:53].replace("+", "."), r"\$2a\$10\$\w{21}[.Oeu]\w{30}[.Oeu]"),
        (
            lambda n: f"pbkdf2_sha256$600000${digest(n)[:22]}${b64(n, 32)}",
            r"pbkdf2_sha256\$600000\$\w{22}\$\w{42}[AQgw]=",
        ),
        (
            lambda n: f"$argon2id$v=19$m=65536,t=3,p=4${b64(n, 16)[:22]}${b64(-n, 32)[:43]}",
            r"\$argon2id\$v=19\$m=65536,t=3,p=4\$\w{21}[AQgw]\$\w{42}[AQgw]",
        ),
        (lambda n: digest(0), "[0-9a-f]{32}"),
    ],
)
def test_password_hashes_keep_their_scheme(make, form):
    values = [make(n) for n in range(40)]
    made = again(field("password"), values)
    assert all(re.fullmatch(form, value) for value in made) and not set(made) & set(values)


def test_the_columns_of_a_row_agree():
    first, last, full, email, user, other = (
        seeded(field(name, people=True, locale="de_DE"), 50, seed=seed)
        for seed, name in enumerate(("first_name", "last_name", "name", "email", "login", "spouse_name"))
    )
    assert full == [f"{a} {b}" for a, b in zip(first, last, strict=True)] != other
    plain = [row for row in range(50) if (first[row] + last[row]).isalpha() and full[row].isascii()]
    assert all(email[row].startswith(f"{first[row]}.{last[row]}".lower()) for row in plain)
    assert all(user[row].startswith(f"{first[row][0]}{last[row]}".lower()) for row in plain)
    towns = set(zip(seeded(field("zip"), 500), seeded(field("city"), 500, seed=2), strict=True))
    assert {city for code, city in towns if code.startswith("606")} == {"Chicago"}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_fits_its_column_and_fills_a_unique_one(kind):
    for length in (1, 3, 9, 20, 40, None):
        made = seeded(field("c", length, kind=kind, charset="ascii", locale="ru_RU"), 20)
        assert all(value and value.isascii() and len(value) <= (length or 999) for value in made)
        made = seeded(field("c", length, kind=kind, unique=True), 3000 if length != 1 else 30)
        assert max(map(len, made)) <= (length or 999)
        if kind not in ("xml", "html", "json", "date", "search_vector") and (length or 99) >= 9:
            assert len({value.lower() for value in made}) > 0.93 * len(made)


@pytest.mark.parametrize("name", ["email", "username", "slug", "sku", "title", "phone", "token", "name"])
def test_unique_columns_do_not_collide_across_the_batches_of_a_huge_table(name):
    codec, rows = fit(field(name, 40, unique=True)), np.arange(0, 10_000_000, 250)
    parts = [codec.decode(np.zeros((20_000, 0), np.int16), draw(rows[n::2], 10**7, seed=n)) for n in (0, 1)]
    assert len({value.lower() for part in parts for value in part.to_pylist()}) == 40_000


def test_a_unique_code_outgrows_its_pattern_and_then_its_alphabet():
    values = [f"{'ABCDEF'[n % 6]}{n // 6:02}" for n in range(300)]
    for length, form in ((None, r"[A-F][0-4]\d\d*"), (3, r"[0-9A-Z]{3}")):
        codec = fit(field("tag", length, unique=True), values)
        made = codec.decode(np.ones((3000, 1), np.int16), draw(3000)).to_pylist()
        assert len(set(made)) == 3000 and all(re.fullmatch(form, value) for value in made)


def test_a_checked_code_fills_its_whole_space():
    column = field("code", 2, unique=True, fixed=True, limits=Limits(pattern="^[A-Z]{2}$"))
    values = [chr(65 + n * 7 % 676 // 26) + chr(65 + n * 7 % 26) for n in range(500)]
    assert len(set(again(column, values))) == 500
    assert len(set(seeded(column, 676))) == 676


def test_a_column_of_a_composite_key_strays_when_refused():
    codec = fit(field("size", 6), ["S", "M"] * 10)
    tokens = np.ones((1000, 1), np.int16)
    assert set(codec.decode(tokens, draw(1000, attempt=3)).to_pylist()) == {"M"}
    assert len(set(codec.decode(tokens, draw(1000, attempt=16)).to_pylist())) > 900


@pytest.mark.parametrize(
    "pattern",
    [
        r"^RT\d{6}\Z",
        r"(?s)^A.*\Z",
        "^[^@ ]+@[^@ ]+$",
        r"^(?=.*\d)(?=.*[A-Z])\w{8,}$",
        "^(ab|c+)-[а-я]{2,}$",
        "x_",
    ],
)
def test_patterns_lengths_and_forbidden_values_hold(pattern):
    limits = Limits(pattern=pattern, shortest=6, longest=20, forbidden=("RT000000",))
    made = seeded(field("c", unique=True, limits=limits), 500)
    assert all(re.search(pattern, value) and 6 <= len(value) <= 20 for value in made)
    assert len(set(made)) > 480


@pytest.mark.parametrize(
    ("column", "form"),
    [
        (field("country", 2, fixed=True), "[A-Z]{2}"),
        (field("currency_code", 3), "[A-Z]{3}"),
        (field("slug"), "[a-z]+(-[a-z]+)+"),
        (field("color", 7), "#[0-9a-f]{6}"),
        (field("timezone"), r"UTC|\w+/\w+"),
        (field("avatar"), r"[\w-]+\.(jpg|png)"),
        (field("description"), r"[A-Z].* .*[.?]"),
        (field("website", 24), r"http://\w+\.test"),
    ],
)
def test_values_are_guessed_from_the_name(column, form):
    assert [value for value in seeded(column, 50) if not re.fullmatch(form, value)] == []


def test_a_default_is_the_usual_state():
    made = seeded(field("status", limits=Limits(default="queued")), 1000)
    assert 500 < made.count("queued") < 700 and len(set(made)) > 3


def test_too_few_subjects_leave_nothing_to_learn():
    codec = fit(field("motto"), ["Ever onward"] * 50, [1, 2, 3, 4, 1] * 10)
    assert codec.slots == () and "onward" not in repr(codec)


def test_xml_is_well_formed_and_never_the_source():
    made = again(Field("t", "card", ColumnType(Kind.XML)), ["<a>Quill</a>"] * 20)
    assert {ET.fromstring(value).tag for value in made} == {"note"}


def test_any_token_decodes_and_a_required_column_gets_no_null():
    codec = fit(field("c", 8, nullable=False), ["a"] * 9 + [digest(n)[:8] for n in range(9)])
    tokens = np.arange(codec.slots[0].size, dtype=np.int16)[:, None]
    assert all(codec.decode(tokens, draw(len(tokens))).to_pylist())
    assert codec.decode(tokens[:0], draw(0)).to_pylist() == []
    assert again(field("c"), [None] * 9) == [None] * 9


def base36(number):
    return np.base_repr(number, 36).lower()


@pytest.mark.parametrize(
    ("column", "values", "rows", "key"),
    [
        (
            field("code", 2, unique=True, charset="ascii"),
            [base36(36 + n) for n in range(700)],
            3000,
            str.lower,
        ),
        (
            field("mark", unique=True),
            [f"{chr((65, 97)[n % 2] + n % 26)}{n // 26}" for n in range(700)],
            7000,
            str.lower,
        ),
        (field("login", 5, unique=True), [base36(50_000 + n * 523) for n in range(900)], 9000, str.lower),
        (field("email", 60), [f"{digest(n)[:10]}@x.org" for n in range(900)], 9000, lambda value: value[:9]),
        (field("first_name", 30, people=True), [], 9000, str.lower),
        (field("grade", 1), ["A", "B"] * 9, 200, str.lower),
    ],
)
def test_redrawing_the_refused_rows_soon_makes_them_all_different(column, values, rows, key):
    codec = fit(column, values)
    tokens = np.resize(codec.encode(pa.array(values, pa.string())), (rows, len(codec.slots)))
    seen, waiting = set(), np.arange(rows)
    for attempt in range(20):
        made = codec.decode(tokens[waiting], draw(waiting, rows, attempt)).to_pylist()
        refused = [key(value) in seen or bool(seen.add(key(value))) for value in made]
        waiting = waiting[np.array(refused, bool)]
    assert len(seen) == rows


def test_withheld_json_is_replaced_by_json():
    documents = [f'{{"to": "u{n}@corp.org"}}' for n in range(20)]
    scalars = [f'"{digest(n)}"' for n in range(20)]
    made = again(field("value"), documents + ["on"] * 20)[:20] + again(
        field("c", limits=Limits(json=True)), scalars
    )
    assert all(isinstance(json.loads(value), dict) and "corp" not in value for value in made)


def test_a_few_passwords_show_their_scheme_and_nothing_else():
    hashes = [f"pbkdf2_sha256$870000${salt * 22}${salt * 43}=" for salt in "aZ"]
    field = columns.field_of(Kind.TEXT, "password")
    drawn = columns.invent(field, 20, [*hashes, "!unusable"])
    assert all(re.fullmatch(r"pbkdf2_sha256\$870000\$\w{22}\$\w{43}=", value) for value in drawn)
    assert not any("aaaaa" in value or "ZZZZZ" in value for value in drawn)
    assert columns.invent(field, 1, ["hunter2"])[0].startswith("$2b$")
