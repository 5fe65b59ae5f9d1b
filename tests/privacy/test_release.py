import numpy as np
import pyarrow as pa
import pytest

from dbsynth.privacy.personal import is_personal, personal_kind
from dbsynth.privacy.release import released, subject_counts

PERSONAL = [
    "ida@corp.se", "write to josé@correo.es today", "root@localhost", "https://x.io/a?b=1", "see www.shop.nl",
    "db-7.prod.internal", "mail.acme.com:25", "10.2.3.4", "from 192.168.0.1.", "2001:db8::1",
    "0a:1b:2c:3d:4e:5f", "+44 20 7946 0018", "+4915112345678", "(415) 555-2671", "415.555.2671",
    "06 12 34 56 78", "030 1234567", "call 5552671", "4111 1111 1111 1111", "4111111111111111",
    "DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "078-05-1120", "221B Baker Street",
    "lives at 9 Elm Rd, Leeds", "Hauptstraße 12", "Berliner Str. 5", "12 rue de la Paix", "Calle Mayor 4",
    "PO Box 77", "$2b$12$abcdefghijklmnopqrstuv", "pbkdf2_sha256$600000$abc$defghijk",
    "5f4dcc3b5aa765d61d8327deb882cf99", "r8Kd02LmQx7vB4nT", "sk_live_abcdefghijklmnop", "password=letmein",
    '{"token": "abc123"}', "Sunflower!77", "Autumn2024!", "Assigned to Jennifer Martinez.", "JAMES T. WILSON",
    "Referred by Dr. Quillon", "signed (Maria Zworykin)", "John Brown",
]  # fmt: skip
ORDINARY = [
    "location 601", "event_type 11", "", "12", "-3.25", "1650000000000", "20210104093000",
    "0.4111111111111111", "9100000000000000001", "2024-05-01", "2024-05-01 13:30:00+02:00", "01/02/2024",
    "12:30:45", "1.2.3", "v1.2.3.4", "Chrome/120.0.0.0", "en_GB", "America/New_York", "image/png",
    "report.pdf", "V1_1__add_coach.sql", "password_reset", "token:read", "users.view", "Sales Manager",
    "Santa Cruz", "Sierra Leone", "16 GB Flash Drive", "ASP.NET", "Clerk#000000951", "Brand#13",
    "Manufacturer#1", "25-989", "INV-2024-000123", "50% %s", "C:\\new\\table", "App::Models::User",
    "OrderLineItemCreated", "0001_initial", "1e+100", "P1M2DT3H", "+0.123456789", "100-200",
    "Password is required", "2 for 1", "10001-1234", "iPhone15ProMax", "1 000 000", "AG.AGR.TRAC.NO",
    "Marshall Islands", "Alice Springs", "Ask Maria about it", "Thanks, Maria. See you",
]  # fmt: skip


def text(values):
    return pa.array(values, pa.string())


def test_personal_content_is_found_anywhere_in_a_value():
    assert [v for v, found in zip(PERSONAL, is_personal(text(PERSONAL)), strict=True) if not found] == []


def test_ordinary_labels_numbers_and_dates_pass():
    assert text(ORDINARY).filter(is_personal(text(ORDINARY))).to_pylist() == []


def test_subjects_are_counted_once_each():
    codes, subjects = np.array([0, 0, 0, 2, 2, -1]), np.array([7, 7, -(2**62), 2**62, 2**62, 1])
    assert subject_counts(codes, subjects, 4).tolist() == [2, 0, 1, 0]


def test_a_value_needs_k_subjects_and_harmless_content():
    values = ["one patient"] * 50 + ["flu"] * 5 + ["cold"] * 6 + ["a@b.org"] * 9 + ["draft", None]
    subjects = np.array([0] * 50 + list(range(22)))
    assert released(text(values), subjects, 5).to_pylist() == ["cold", "flu"]
    assert released(text(values), subjects, 6, public=["draft", "unused"]).to_pylist() == ["cold", "draft"]
    assert released(text([]), subjects[:0], 5).to_pylist() == []


def test_nothing_but_the_empty_string_leaves_a_column_with_a_personal_name():
    values = text(["letmein"] * 6 + [""] * 6)
    assert released(values, np.arange(12), 5, name="smtpPassword").to_pylist() == [""]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("E-Mail", "email"), ("customerEmailAddress", "email"), ("correo_electronico", "email"),
        ("FIRSTNAME", "first_name"), ("Prénom", "first_name"), ("nachname", "last_name"),
        ("фамилия", "last_name"), ("teléfono_móvil", "phone"), ("HomePhone", "phone"),
        ("password_digest", "password"), ("api_key", "secret"), ("ip_address", "ip"), ("Straße", "street"),
        ("address_line_2", "address2"), ("ContactName", "full_name"), ("nombre_del_cliente", "full_name"),
        ("tax_id", "national_id"), ("email_status", None), ("address_id", None), ("address_city", None),
        ("is_mobile", None), ("token_type", None), ("product_name", None), ("name", None),
        ("job_title", None), ("hotel", None), ("last_login", None), ("user_agent", None),
        ("description", None),
    ],
)  # fmt: skip
def test_kinds_by_name(name, kind):
    assert personal_kind(name, "things", False, text([])) == kind


def test_a_bare_name_depends_on_the_table():
    assert personal_kind("name", "agents", True, text([])) == "full_name"
    assert personal_kind("name", "client_company", True, text([])) == "company"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["Maria Okonkwo", "Jürgen Zwirbel", "Tom Quill", "Xq Vv"], "full_name"),
        (["SMITH, John", "GARCIA, Ana", "MÜLLER, Eva"], "full_name"),
        (["Anna", "Peter", "Luis", "Sofia", "Emma", "Omar", "Chloé"], "first_name"),
        (["a@b.org", "c@d.org"], "email"),
        (["9 Elm Road", "Hauptstraße 4", "Mataderos 2312"], "street"),
        (["Austin", "Charlotte", "Boston", "Denver", "Seattle", "Chicago", "Madison", "Miami"], None),
        (["Brown", "White", "Green", "Black", "Gray", "Rose", "Amber"], None),
        (["Sales Manager", "Senior Engineer", "Staff"], None),
        (["Chef Anton's Gumbo Mix", "Ipoh Coffee", "Alice Mutton", "Tofu", "Boston Crab Meat"], None),
        (["a@b.org", "en_GB", "none"], None),
    ],
)
def test_kinds_by_content_under_an_odd_name(values, kind):
    assert personal_kind("c1", "t", False, text(values)) == kind


def test_choices_under_a_personal_name_are_not_personal():
    assert personal_kind("email", "prefs", False, text(["daily", "never"])) is None
    assert personal_kind("phone", "prefs", False, text(["0", "1"])) is None
