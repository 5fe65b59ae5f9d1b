from collections import Counter

import numpy as np

from dbsynth.planning import glance
from tests.planning.surveying import database, keys, links_of, numbered, picks, surveyed


def numbers(frame, column):
    return np.array([-1 if value is None else int(value) for value in frame.column(column).to_pylist()])


def check_links(structure, frames):
    """Every reference in a frame leads to the right row, and no row was read twice."""
    for link in links_of(structure).values():
        child, parent = frames[link.child], frames[link.parent]
        ids = numbers(parent, "id")
        assert len(set(ids)) == len(ids)
        rows, wanted = child.parents[link.name], numbers(child, link.columns[0])
        assert np.array_equal(np.where(rows < 0, -1, ids[rows]), wanted)
        assert child.orphans[link.name] == 0


def insert(table, rows):
    return f"INSERT INTO {table} VALUES " + ", ".join(str(row).replace("None", "NULL") for row in rows) + ";"


def test_a_large_table_is_read_as_whole_families(new_database, engine):
    baskets = picks(range(1, 9001), 16_000) + [None] * 4000
    goods = [None] * 4000 + picks(range(1, 5001), 16_000, seed=1)
    source = new_database(
        engine,
        "CREATE TABLE basket (id INT PRIMARY KEY, size INT);"
        "CREATE TABLE good (id INT PRIMARY KEY, size INT);"
        "CREATE TABLE basket_item (id INT PRIMARY KEY, basket_id INT, good_id INT,"
        " FOREIGN KEY (basket_id) REFERENCES basket (id));"
        + insert("basket", numbered([1] * 9000))
        + insert("good", numbered([1] * 5000))
        + insert("basket_item", numbered(baskets, goods)),
    )
    structure, frames = surveyed(source.url, training_rows=3000)
    check_links(structure, frames)
    items, basket, good = frames["basket_item"], frames["basket"], frames["good"]
    assert items.total == 20_000
    assert 2500 < items.training < 7000
    assert 2500 < good.training < 3500 < len(good.values)
    assert 0.15 < (numbers(items, "basket_id") < 0).mean() < 0.25
    assert numbers(items, "id").mean() // 2000 in (4, 5)

    for frame, name, column, source_values in (
        (basket, "basket_item(basket_id) -> basket", "basket_id", baskets),
        (good, "basket_item(good_id) -> good", "good_id", goods),
    ):
        real, read = Counter(source_values), Counter(numbers(items, column))
        assert frame.children[name].tolist() == [real[key] for key in numbers(frame, "id")]
        assert frame.whole[name].tolist() == [real[key] == read[key] for key in numbers(frame, "id")]
    owners = items.parents["basket_item(basket_id) -> basket"]
    assert basket.whole["basket_item(basket_id) -> basket"][owners[owners >= 0]].all()
    again = surveyed(source.url, training_rows=3000)[1]
    assert again["basket_item"].values == items.values


def test_one_huge_family_is_read_in_part(tmp_path):
    owners = [1] * 30_000 + picks(range(2, 901), 10_000)
    url = database(
        tmp_path,
        {
            "meter (id INTEGER PRIMARY KEY)": keys(900),
            "tick (id INTEGER PRIMARY KEY, meter_id INT NOT NULL REFERENCES meter)": numbered(owners),
        },
    )
    _, frames = surveyed(url, training_rows=1000)
    assert 4000 < frames["tick"].training < 5600
    assert 0.7 < (numbers(frames["tick"], "meter_id") == 1).mean() < 0.8
    assert frames["meter"].children["tick(meter_id) -> meter"][0] == 30_000
    assert not frames["meter"].whole["tick(meter_id) -> meter"][0]


def test_rare_children_of_a_vast_parent_are_still_sampled_fairly(tmp_path):
    owners = [key for key in range(10, 60_001, 10) for _ in range(5 if key % 20 else 1)]
    url = database(
        tmp_path,
        {
            "cover (id INTEGER PRIMARY KEY)": keys(60_000),
            "claim (id INTEGER PRIMARY KEY, cover_id INT NOT NULL REFERENCES cover)": numbered(owners),
        },
    )
    structure, frames = surveyed(url, training_rows=1000)
    check_links(structure, frames)
    sizes = Counter(Counter(numbers(frames["claim"], "cover_id")).values())
    assert set(sizes) == {1, 5}
    assert sizes[1] > 500
    assert 0.8 < sizes[5] / sizes[1] < 1.25


def test_a_sampled_forest_reaches_its_roots(tmp_path):
    parents = [None] * 100 + [number // 4 for number in range(101, 20_001)]
    url = database(tmp_path, {"node (id INTEGER PRIMARY KEY, parent_id INT)": numbered(parents)})
    structure, frames = surveyed(url, training_rows=1000)
    assert structure.tables["node"].links[0].use == "tree"
    check_links(structure, frames)


def test_wide_rows_are_sampled_to_bound_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(glance, "MEMORY_BYTES", 1 << 20)
    url = database(
        tmp_path,
        {
            "page (id INTEGER PRIMARY KEY, body TEXT)": numbered(["x" * 500] * 8000),
            "hit (id INTEGER PRIMARY KEY)": keys(8000),
        },
    )
    structure, frames = surveyed(url)
    assert (frames["page"].training < 2500, frames["hit"].training) == (True, 8000)
    assert "fewer rows are read from page." in structure.notes[0]
