"""Every shape of relationship, on every engine."""

from random import Random

import pytest


def count(database, rest):
    return database.value(f"SELECT COUNT(*) FROM {rest}")


def test_chains_junctions_composite_keys_and_one_to_one(engine, build, clone):
    r = Random(1)
    source = build(
        engine,
        """
        CREATE TABLE orchard (id INT PRIMARY KEY, hectares INT NOT NULL);
        CREATE TABLE deed (orchard_id INT PRIMARY KEY, pages INT NOT NULL,
          FOREIGN KEY (orchard_id) REFERENCES orchard (id));
        CREATE TABLE tree (orchard_id INT NOT NULL, plot INT NOT NULL, height INT NOT NULL,
          PRIMARY KEY (orchard_id, plot), FOREIGN KEY (orchard_id) REFERENCES orchard (id));
        CREATE TABLE picker (id INT PRIMARY KEY, speed INT NOT NULL);
        CREATE TABLE basket (id INT PRIMARY KEY, orchard_id INT NOT NULL, plot INT NOT NULL, picker_id INT,
          FOREIGN KEY (orchard_id, plot) REFERENCES tree (orchard_id, plot),
          FOREIGN KEY (picker_id) REFERENCES picker (id));
        CREATE TABLE permit (orchard_id INT NOT NULL, picker_id INT NOT NULL,
          PRIMARY KEY (orchard_id, picker_id), FOREIGN KEY (orchard_id) REFERENCES orchard (id),
          FOREIGN KEY (picker_id) REFERENCES picker (id));
        """,
        orchard=[(i, r.randint(1, 90)) for i in range(60)],
        deed=[(i, r.randint(1, 9)) for i in range(45)],
        tree=(trees := [(i, p, r.randint(2, 9)) for i in range(60) for p in r.sample(range(20), 1 + i % 6)]),
        picker=[(i, r.randint(10, 50)) for i in range(20)],
        basket=[(i, *r.choice(trees)[:2], r.randrange(20) if i % 4 else None) for i in range(600)],
        permit=[(i, p) for i in range(60) for p in range(20) if r.random() < 0.8],
    )
    target = clone(source)
    for table in ("orchard", "deed", "tree", "picker", "basket"):
        assert count(target, table) == count(source, table)
    assert count(target, "permit") == pytest.approx(count(source, "permit"), rel=0.01)
    assert count(target, "basket JOIN tree USING (orchard_id, plot)") == 600
    assert count(target, "basket JOIN picker p ON p.id = picker_id") == pytest.approx(450, abs=25)
    assert count(target, "deed JOIN orchard o ON o.id = orchard_id") == 45


def test_a_forest_keeps_its_depth_and_has_no_loop(engine, build, clone):
    r = Random(2)
    source = build(
        engine,
        "CREATE TABLE part (id INT PRIMARY KEY, whole_id INT, grams INT NOT NULL,"
        " FOREIGN KEY (whole_id) REFERENCES part (id))",
        part=[(i, (i // 100 - 1) * 100 + r.randrange(100) if i >= 100 else None, i % 37) for i in range(400)],
    )
    depths = clone(source).rows(
        "WITH RECURSIVE t AS (SELECT id, 0 AS depth FROM part WHERE whole_id IS NULL UNION ALL"
        " SELECT p.id, depth + 1 FROM part p JOIN t ON p.whole_id = t.id)"
        " SELECT depth, COUNT(*) FROM t GROUP BY depth ORDER BY depth"
    )
    assert depths == [(depth, pytest.approx(100, abs=5)) for depth in range(4)]


def test_a_cycle_of_not_null_keys_points_back_at_its_own_child(engine, build, clone):
    forward = "FOREIGN KEY (captain_id) REFERENCES rower (id)"
    source = build(
        engine,
        f"""
        CREATE TABLE boat (id INT PRIMARY KEY, captain_id INT NOT NULL UNIQUE
          {", " + forward if engine == "sqlite" else ""});
        CREATE TABLE rower (id INT PRIMARY KEY, boat_id INT NOT NULL, kg INT NOT NULL,
          FOREIGN KEY (boat_id) REFERENCES boat (id));
        """,
        after="" if engine == "sqlite" else f"ALTER TABLE boat ADD {forward}",
        boat=[(i, i) for i in range(40)],
        rower=[(i, i % 40, 60 + i % 31) for i in range(190)],
    )
    for scale, boats in ((1, 40), (0.01, 1)):
        target = clone(source, scale=scale)
        assert count(target, "boat b JOIN rower r ON r.id = captain_id AND r.boat_id = b.id") == boats


def test_overlapping_keys_share_their_tenant(engine, build, clone):
    r = Random(3)
    source = build(
        engine,
        """
        CREATE TABLE farm (id INT PRIMARY KEY);
        CREATE TABLE cow (farm_id INT NOT NULL, tag INT NOT NULL, PRIMARY KEY (farm_id, tag),
          FOREIGN KEY (farm_id) REFERENCES farm (id));
        CREATE TABLE stall (farm_id INT NOT NULL, bay INT NOT NULL, PRIMARY KEY (farm_id, bay),
          FOREIGN KEY (farm_id) REFERENCES farm (id));
        CREATE TABLE milking (id INT PRIMARY KEY, farm_id INT NOT NULL, tag INT NOT NULL, bay INT NOT NULL,
          FOREIGN KEY (farm_id, tag) REFERENCES cow (farm_id, tag),
          FOREIGN KEY (farm_id, bay) REFERENCES stall (farm_id, bay));
        """,
        farm=[(i,) for i in range(30)],
        cow=[(i, tag) for i in range(30) for tag in r.sample(range(100, 999), 8) + [7] * (i < 20)],
        stall=[(i, bay) for i in range(20) for bay in range(1, 4)],
        milking=[(i, i % 20, 7, 1 + i % 3) for i in range(300)],
    )
    target = clone(source)
    assert count(target, "milking JOIN cow USING (farm_id, tag) JOIN stall USING (farm_id, bay)") == 300


def test_orphans_are_counted_and_none_is_written(build, clone):
    source = build(
        "sqlite",
        "CREATE TABLE kiln (id INTEGER PRIMARY KEY);"
        "CREATE TABLE pot (id INTEGER PRIMARY KEY, kiln_id INT NOT NULL REFERENCES kiln)",
        kiln=[(i,) for i in range(20)],
        pot=[(i, i % 20 if i >= 7 else 999) for i in range(100)],
    )
    target = clone(source)
    assert list(target.summary.orphans.values()) == [7]
    assert count(target, "pot JOIN kiln k ON k.id = kiln_id") == 100


def test_heavy_hitters_and_the_childless_keep_their_shares(build, clone):
    sizes = [3000, 800] + [4] * 150 + [0] * 148
    source = build(
        "sqlite",
        "CREATE TABLE pond (id INTEGER PRIMARY KEY);"
        "CREATE TABLE frog (id INTEGER PRIMARY KEY, pond_id INT NOT NULL REFERENCES pond)",
        pond=[(i,) for i in range(300)],
        frog=[(None, pond) for pond, size in enumerate(sizes) for _ in range(size)],
    )
    found = clone(source).rows("SELECT COUNT(*) FROM frog GROUP BY pond_id ORDER BY 1 DESC")
    assert [size for (size,) in found] == sizes[:152]


def test_a_polymorphic_key_agrees_with_parents_that_are_fewer_than_its_rows(engine, build, clone):
    site = "site_id INT NOT NULL, FOREIGN KEY (site_id) REFERENCES site (id)"
    back = "FOREIGN KEY (draft_id) REFERENCES draft (id)"
    source = build(
        engine,
        f"""
        CREATE TABLE site (id INT PRIMARY KEY);
        CREATE TABLE draft (id INT PRIMARY KEY, subject_type VARCHAR(20) NOT NULL,
          subject_id INT NOT NULL, {site});
        CREATE TABLE page (id INT PRIMARY KEY, draft_id INT, {site}, {back});
        CREATE TABLE photo (id INT PRIMARY KEY, {site});
        """,
        site=[(i,) for i in range(10)],
        draft=[(i, "Page" if i < 200 else "Photo", i % 40, i % 10) for i in range(300)],
        page=[(i, i, i % 10) for i in range(40)],
        photo=[(i, i % 10) for i in range(40)],
    )
    target = clone(source)
    assert count(target, "draft") == 300
    assert count(target, "draft WHERE subject_type = 'Page' AND subject_id NOT IN (SELECT id FROM page)") == 0
    assert count(target, "draft WHERE subject_type = 'Page'") == pytest.approx(200, abs=15)
