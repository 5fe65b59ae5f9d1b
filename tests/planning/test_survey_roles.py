import pytest

from dbsynth.errors import UsageError
from dbsynth.schema import Role, Use
from tests.planning.surveying import database, keys, numbered, picks, surveyed, uses

LABELS = ["open", "held", "shut", "lost", "void", "late"]


def kept(structure):
    return {name for name, table in structure.tables.items() if table.role == Role.KEEP}


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *((name, Role.KEEP) for name in ("order_statuses", "PaymentMethod", "currencies", "tipo_documento")),
        *(
            (name, Role.KEEP)
            for name in ("auftragsstatus", "lkp_outcome", "plans", "categorie", "country_codes")
        ),
        *((name, Role.SYNTHESISE) for name in ("tenants", "staff", "kunden", "stores", "projects", "tags")),
        *((name, Role.SYNTHESISE) for name in ("prototypes", "real_estate", "molecule", "status_updates")),
    ],
)
def test_a_short_list_is_kept_only_under_a_vocabulary_name(tmp_path, name, role):
    url = database(
        tmp_path,
        {
            f"{name} (id INTEGER PRIMARY KEY, label TEXT)": numbered(LABELS),
            f"facts (id INTEGER PRIMARY KEY, x INT REFERENCES {name})": numbered(picks(range(1, 7), 60)),
        },
    )
    assert surveyed(url)[0].tables[name].role == role


def test_what_an_application_boots_from_is_kept(tmp_path):
    url = database(
        tmp_path,
        {
            "users (id INTEGER PRIMARY KEY)": keys(20),
            "role_permission (role_id INT REFERENCES role, permission_id INT REFERENCES permission)": [
                (1, 2)
            ],
            "role (id INTEGER PRIMARY KEY, name TEXT, created_by INT REFERENCES users)": [(1, "admin", 3)],
            "permission (id INTEGER PRIMARY KEY, code TEXT)": numbered(LABELS),
            "user_roles (user_id INT REFERENCES users, role_id INT REFERENCES role)": [(1, 1)],
            "app_settings (name TEXT PRIMARY KEY, value TEXT)": [("theme", "dark")],
            "user_settings (user_id INT, name TEXT, value TEXT)": [(999, "theme", "dark")],
            "migrations (id INTEGER PRIMARY KEY, migration TEXT, batch INT)": [(1, "create_users", 1)],
            "bird_migrations (id INTEGER PRIMARY KEY, species TEXT, km INT)": [(1, "tern", 9000)],
            "sessions (id TEXT PRIMARY KEY, payload TEXT)": [("a", "b")],
        },
    )
    structure, _ = surveyed(url)
    assert kept(structure) == {"role_permission", "role", "permission", "app_settings", "migrations"}
    order = list(structure.tables)
    assert order.index("role") < order.index("role_permission") < order.index("users")
    assert [name for name, table in structure.tables.items() if table.settings] == ["app_settings"]
    assert uses(structure, "role") == [("created_by", Use.LATE)]
    assert uses(structure, "user_roles") == [("user_id", Use.OWNER), ("role_id", Use.KEPT)]
    assert any(note.startswith("sessions looks like") for note in structure.notes)


def test_a_vocabulary_name_is_not_enough(tmp_path):
    names = [f"place {number}" for number in range(40)]
    url = database(
        tmp_path,
        {
            "country (id INTEGER PRIMARY KEY, name TEXT)": numbered(names),
            "city (id INTEGER PRIMARY KEY, name TEXT, country_id INT)": numbered(names, range(1, 41)),
            "customer (id INTEGER PRIMARY KEY, city_id INT)": numbered(range(1, 41)),
            "category (id INTEGER PRIMARY KEY, name TEXT, customer_id INT)": numbered(LABELS, range(1, 7)),
            "subcategory (id INTEGER PRIMARY KEY, name TEXT, category_id INT)": numbered(LABELS, range(1, 7)),
            "note (id INTEGER PRIMARY KEY, subcategory_id INT)": numbered(picks(range(1, 7), 50)),
            "roles (id INTEGER PRIMARY KEY, name TEXT, email TEXT)": [(1, "chair", "kim@mail.test")],
            "levels (id INTEGER PRIMARY KEY, name TEXT, owned_by INT)": numbered(LABELS, range(1, 7)),
            "plans (id INTEGER PRIMARY KEY, name TEXT, created_by INT)": numbered(names, range(1, 41)),
            "goal (level_id INT, plan_id INT)": [(1, 1)] * 50,
            "sync_state (name TEXT, payload TEXT)": [("cursor", "a")],
            "job_status (id INTEGER PRIMARY KEY, message TEXT)": numbered([f"run {n}" for n in range(90)]),
            "event_type (id INTEGER PRIMARY KEY, label TEXT)": numbered(LABELS * 20),
        },
    )
    structure, _ = surveyed(url)
    assert kept(structure) == {"country"}
    assert structure.tables["subcategory"].reason == "its rows depend on category"


def test_a_table_left_empty_cannot_be_required(tmp_path):
    url = database(
        tmp_path,
        {
            "visit (id INTEGER PRIMARY KEY)": keys(5),
            "click (visit_id INT NOT NULL REFERENCES visit)": keys(5),
            "sale (visit_id INT REFERENCES visit)": keys(5),
        },
    )
    empty = {"role": "empty"}
    with pytest.raises(
        UsageError, match=r'click\(visit_id\) -> visit is NOT NULL.\nSet role = "empty" for "click"'
    ):
        surveyed(url, tables={"visit": empty})
    structure, frames = surveyed(url, tables={"visit": empty, "click": empty})
    assert uses(structure, "sale") == [("visit_id", Use.OTHER)]
    assert frames["visit"].total == len(frames["visit"].values) == 0


def test_codes_and_descriptions_alone_make_no_vocabulary(tmp_path):
    url = database(
        tmp_path,
        {
            "matters (code TEXT PRIMARY KEY, description TEXT)": [("A1", "a divorce"), ("B2", "a will")],
            "hours (id INTEGER PRIMARY KEY, code TEXT REFERENCES matters)": [(1, "A1"), (2, "A1")],
        },
    )
    assert surveyed(url)[0].tables["matters"].role == Role.SYNTHESISE
