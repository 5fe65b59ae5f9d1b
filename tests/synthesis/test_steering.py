"""Families are steered towards their parents' summaries."""

from random import Random

import numpy as np
import pytest

from dbsynth.synthesis import steering
from dbsynth.synthesis.steering import Steering
from dbsynth.synthesis.summaries import Measure

COIN = np.array([np.nan, 0.0, 1.0])


def steered(plan, aims, size, tokens, draws):
    """One slot of evenly drawn tokens, with a row for each family."""
    rng, rows = np.random.default_rng(0), len(aims) * size
    return plan.best(
        lambda: rng.integers(1, tokens + 1, (rows, 1)).astype(np.int16),
        draws,
        np.repeat(aims, size, axis=0),
        np.arange(rows) % size > 0,
        {},
        rng,
    ).reshape(-1, size)


def test_four_draws_bring_long_families_to_an_exact_mean():
    mean = Measure(0, COIN, centres=np.array([0.48, 0.5, 0.52]), exact=(1, 2, 3))
    aims = np.arange(30)[:, None] % 3 + 1
    heads = (steered(Steering((mean,)), aims, 1000, 2, 4) == 2).sum(axis=1)
    assert heads.tolist() == [480, 500, 520] * 10


def test_families_come_to_their_number_of_kinds():
    kinds = Measure(0, None, centres=np.array([3.0, 6.0]), exact=(1, 2))
    families = steered(Steering((kinds,)), np.arange(40)[:, None] % 2 + 1, 8, 6, 96)
    assert [len(set(family)) for family in families] == [3, 6] * 20


def test_siblings_do_not_share_their_key():
    families = steered(Steering(key=(0,)), np.zeros((40, 0), np.int16), 8, 12, 96)
    assert {len(set(family)) for family in families} == {8}


def test_a_measure_of_a_slot_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="summaries"):
        steered(Steering((Measure(7, COIN, centres=np.ones(1)),)), np.ones((2, 1), np.int16), 4, 2, 2)


def test_a_large_table_keeps_a_count_that_all_its_long_families_share(build, clone, monkeypatch):
    monkeypatch.setattr(steering, "STEERED_CELLS", 0)
    r = Random(2)
    source = build(
        "sqlite",
        "CREATE TABLE kiosk (id INTEGER PRIMARY KEY);"
        "CREATE TABLE shift (kiosk_id INT REFERENCES kiosk, shut INT)",
        kiosk=[(i,) for i in range(60)],
        shift=[(i, shut) for i in range(60) for shut in r.sample([0] * 300 + [1] * 100, 400)],
    )
    shut = [count for (count,) in clone(source).rows("SELECT SUM(shut) FROM shift GROUP BY kiosk_id")]
    assert np.mean(np.equal(shut, 100)) > 0.9
