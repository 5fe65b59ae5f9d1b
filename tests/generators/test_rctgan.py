import pickle
import subprocess
import sys
from dataclasses import fields, replace

import numpy as np
import pytest
import torch

from dbsynth.config import GanConfig
from dbsynth.errors import DbsynthError, UsageError
from dbsynth.generators import check_device, train
from dbsynth.generators.rctgan.batches import Batches
from dbsynth.generators.rctgan.settings import Settings
from dbsynth.generators.rctgan.trainer import Trainer
from dbsynth.generators.rctgan.transform import fit_transform
from tests.generators.examples import category, draw, examples, ordered


def small(**settings):
    rng = np.random.default_rng(0)
    parent = rng.integers(1, 4, 300)
    rows = [(parent, category(4)), (rng.integers(0, 50, 300), ordered(50))]
    return examples(rows, [(parent, category(4))], **{"steps": 5, "width": 16, "batch_size": 32} | settings)


def test_the_config_names_every_setting():
    assert set(GanConfig.model_fields) == {field.name for field in fields(Settings)}


def test_settings_shape_the_network():
    layers = train("rctgan", small(width=24, depth=3, noise=7, pack=5)).layers
    assert [layer.shape for layer in layers[:-1]] == [(3 + 7 + 1, 24), *[(25, 24)] * 3]


def test_null_and_a_frequent_value_get_modes_of_their_own():
    tokens = np.concatenate([np.arange(100), np.full(60, 33)]).astype(np.int16)[:, None]
    modes = fit_transform(tokens, (ordered(100),), 5, 512).modes[0]
    assert np.count_nonzero(modes == modes[0]) == np.count_nonzero(modes == modes[33]) == 1
    assert (np.diff(modes) >= 0).all()


def test_training_by_sampling_favours_rare_modes_and_matches_its_rows():
    rows = (np.arange(2000) < 20).astype(np.int16)[:, None]
    context, made = fit_transform(rows[:, :0], (), 5, 512), fit_transform(rows, (category(2),), 5, 512)
    batches = Batches(rows[:, :0], rows, context, made, torch.Generator().manual_seed(0))
    _, asked, real = batches.draw(4000, 2000)
    assert (asked[:2000] == real[:2000]).all()
    assert not asked[2000:].any()
    assert real[:2000, 1].mean() == pytest.approx(np.log(21) / np.log(21 * 1981), abs=0.04)
    assert real[2000:, 1].mean() < 0.03


def test_training_stops_without_progress_and_keeps_its_best_weights(monkeypatch):
    measures, seen = iter([9, 5, 3, 4, 4]), []

    def measure(trainer):
        seen.append(trainer.average.clone())
        return next(measures)

    monkeypatch.setattr("dbsynth.generators.rctgan.trainer.CHECK_EVERY", 2)
    monkeypatch.setattr(Trainer, "measure", measure)
    generator = train("rctgan", small(steps=1000, patience=2))
    assert (generator.steps, len(seen)) == (4, 5)
    assert (generator.layers[0][0] == seen[2][:16].numpy()).all()


@pytest.mark.parametrize("failures", [1, 99])
def test_divergence_is_retried_and_then_reported(monkeypatch, failures):
    step, calls = Trainer.step, iter(range(1000))

    def diverge(trainer):
        if next(calls) < failures:
            trainer.critic_adam.weights.fill_(torch.nan)
        step(trainer)

    monkeypatch.setattr(Trainer, "step", diverge)
    if failures == 1:
        assert set(draw(train("rctgan", small()), small())[:, 0]) == {1, 2, 3}
    else:
        with pytest.raises(DbsynthError, match="diverged"):
            train("rctgan", small())


def test_training_leaves_the_global_random_state_alone():
    before = torch.get_rng_state()
    train("rctgan", small())
    assert (torch.get_rng_state() == before).all()


def test_sampling_needs_no_torch():
    script = (
        "import pickle, sys, numpy; generator, given = pickle.load(sys.stdin.buffer);"
        "rows = generator.sample(given.context, given.follows, numpy.random.default_rng(0));"
        "print(rows.sum(), 'torch' in sys.modules)"
    )
    generator = train("rctgan", small())
    sent = pickle.dumps((generator, small()))
    result = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True, check=True)
    assert result.stdout.decode().split() == [str(draw(generator, small()).sum()), "False"]


def test_damaged_weights_are_refused():
    generator = train("rctgan", small())
    first, *rest = generator.layers
    for layers in (first * np.nan, *rest), (first[:, :-1], *rest), (first[:2], *rest), (first,):
        with pytest.raises(ValueError, match="invalid"):
            replace(generator, layers=layers)
    with pytest.raises(ValueError, match="columns"):
        replace(generator, context=replace(generator.context, columns=np.array([9])))


@pytest.mark.parametrize("name", ["cuda", "mps"])
def test_a_device_trains_or_is_refused(name):
    if getattr(torch, name).is_available():
        check_device(name)
        assert set(draw(train("rctgan", replace(small(), device=name)), small())[:, 0]) == {1, 2, 3}
    else:
        with pytest.raises(UsageError, match="--device cpu"):
            check_device(name)


def test_a_small_sample_stays_near_the_marginals():
    given = examples([(np.arange(48) % 4, category(4))], steps=5, width=16)
    generator = train("rctgan", given)
    counts = np.array([np.bincount(draw(generator, given, seed)[:, 0]) for seed in range(20)])
    assert np.abs(counts - 12).mean() < 1.2  # independent draws miss by 2.4
