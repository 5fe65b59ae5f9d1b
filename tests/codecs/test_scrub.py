import json
import re
import xml.etree.ElementTree as ET

import numpy as np
import pyarrow as pa
import pytest

from dbsynth.arrays import mix
from dbsynth.codecs.interface import Draw, Field
from dbsynth.codecs.scrub import scrub
from dbsynth.schema import ColumnType, Kind

TEXT = ColumnType(Kind.TEXT)


def scrubbed(values, name="c", kind=TEXT, table="lookups", names=None, **options):
    rows = np.arange(len(values))
    draw = Draw(np.random.default_rng(0), rows, mix(rows), len(rows))
    names = names and pa.array(names)
    return scrub(
        Field(table, name, kind), pa.array(values, pa.string()), draw, names=names, **options
    ).to_pylist()


@pytest.mark.parametrize(
    ("table", "name", "values"),
    [
        (
            "countries",
            "name",
            ["Georgia", "Jordan", "Chad", "Sierra Leone", "Côte d'Ivoire", "Israel", None, ""],
        ),
        ("cities", "name", ["Eugene Heights", "Julia Creek", "Pedro Leopoldo"]),
        ("languages", "name", ["English", "German", "French", "Irish", "Dutch", "Welsh"]),
        ("flyway_schema_history", "version", ["1.2.0.1", "2"]),
        (
            "_prisma_migrations",
            "checksum",
            ["9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"],
        ),
        ("django_migrations", "name", ["0002_token_a1b2c3d4e5f6a7b8c9d0e1"]),
        ("alembic_version", "version_num", ["ae1027a6acf1"]),
        ("permissions", "codename", ["token:read", "change_password", "network.local"]),
        ("plans", "id", ["3f2504e0-4f89-41d3-9a0c-0305e82c3301"]),
        ("plans", "limits", ['{"seats":  1.50}', "[not json"]),
    ],
)
def test_what_an_application_relies_on_stays_exactly(table, name, values):
    assert scrubbed(values, name, table=table) == values


def test_personal_cells_are_invented_and_keep_their_equalities():
    made = scrubbed(
        ["Billing", "ida@corp.se", "bo@corp.se", "ida@corp.se", "Ask Quill on +44 20 7123 4567 first"]
    )
    assert made[0] == "Billing" and made[1] == made[3] != made[2] and "@example." in made[1]
    assert not re.search("corp|Quill|7123", "".join(made))
    assert len(set(scrubbed([f"Quill{n}" for n in range(900)], "first_name"))) == 900


def test_documents_keep_their_shape():
    smtp = {"password": "letmein", "to": ["b@corp.se"]}
    cell = json.dumps({"a@corp.se": 1, "theme": "dark", "smtp": smtp, "phone": 5551234})
    made = scrubbed([cell], kind=ColumnType(Kind.JSON))[0]
    assert not re.search("corp|letmein|5551234", made)
    document = json.loads(made)
    assert (
        document["theme"] == "dark"
        and len(document["smtp"]["to"]) == 1
        and isinstance(document["phone"], int)
    )

    array = scrubbed(['{plain,a@corp.se,"x, y",NULL}'], kind=ColumnType(Kind.ARRAY, element=TEXT))[0]
    assert re.fullmatch(r'\{plain,"[\w.]+@example\.\w+","x, y",NULL\}', array)
    pairs = scrubbed(['"lang"=>"en", "pwd"=>"letmein"'], kind=ColumnType(Kind.MAP))[0]
    assert pairs.startswith('"lang"=>"en", "pwd"=>"') and "letmein" not in pairs

    markup = '<c xmlns="http://w3.org/x" to="a@corp.se"><surname>Quill</surname><size>L</size></c>'
    made = scrubbed([markup], kind=ColumnType(Kind.XML))[0]
    assert not re.search("corp|Quill", made) and ET.fromstring(made).find("{http://w3.org/x}size").text == "L"


def test_blobs_and_network_addresses_are_replaced():
    blob = "\\x" + b"owner=Quill".hex()
    made = scrubbed([blob], kind=ColumnType(Kind.BINARY))[0]
    assert made != blob and len(made) == len(blob)
    assert scrubbed([blob], "checksum", ColumnType(Kind.BINARY), "_sqlx_migrations") == [blob]
    assert scrubbed(["10.1.0.0/16"], kind=ColumnType(Kind.NETWORK, "cidr"))[0].startswith("198.1")


def test_settings_keep_only_switches_and_small_numbers():
    settings = {
        "signups": "true", "page_size": "25", "motd": "", "site_name": "Quill Dental", "door_pin": "4417",
        "merchant": "88123456", "currency": "NOK", "theme": '{"dark": true, "brand": "Quill", "width": 3}',
    }  # fmt: skip
    made = dict(
        zip(settings, scrubbed(list(settings.values()), names=list(settings), settings=True), strict=True)
    )
    assert [name for name in settings if made[name] == settings[name]] == ["signups", "page_size", "motd"]
    assert made["merchant"].isdigit() and re.fullmatch("[A-Z]{3}", made["currency"])
    theme = json.loads(made["theme"])
    assert theme["dark"] is True and theme["width"] == 3 and "Quill" not in str(made)
