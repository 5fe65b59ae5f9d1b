"""Every later version must open the model files of every released format. Never regenerate one."""

from pathlib import Path

import pytest

import dbsynth

MODELS = sorted((Path(__file__).parent / "models").glob("*.dbsynth"))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.stem)
def test_a_released_model_of_the_demo_shop_still_samples(model, new_database):
    target = new_database("sqlite")
    summary = dbsynth.sample(model, target.url, seed=1)
    assert (summary.rows["orders"], summary.rows["order_lines"]) == (5165, 11426)
    assert summary.kept == ["schema_migrations", "countries", "order_statuses", "categories"]
    assert target.rows("PRAGMA foreign_key_check") == []
    lines = "SELECT SUM(amount_cents) FROM order_lines WHERE order_id = o.id"
    assert target.value(f"SELECT MIN(total_cents = ({lines})) FROM orders o") == 1
    assert target.value("SELECT AVG(tier = 'basic') FROM customers") == pytest.approx(0.7, abs=0.05)


def test_each_generator_has_a_released_model():
    assert [model.stem for model in MODELS][:2] == ["format-1-rctgan", "format-1-tree"]
