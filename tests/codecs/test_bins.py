import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbsynth.codecs.bins import LIMIT, fit_bins
from dbsynth.tokens import MAX_TOKENS


def fit(ticks, subjects=None, step=1):
    ticks = np.asarray(ticks, np.int64)
    subjects = np.arange(len(ticks)) if subjects is None else subjects
    return fit_bins(ticks, np.ones(len(ticks), bool), subjects, 5, step)


def again(bins, ticks):
    tokens = bins.encode(np.asarray(ticks, np.int64), np.ones(len(ticks), bool))
    return bins.decode(tokens, np.random.default_rng(1))


def test_frequent_values_come_back_exactly():
    ticks = np.repeat(np.arange(400) ** 2, 6)
    assert np.array_equal(again(fit(ticks), ticks), ticks)


def test_mean_and_tail_of_a_skewed_column_survive():
    ticks = np.random.default_rng(0).lognormal(8, 1.5, 100_000).astype(np.int64)
    bins = fit(ticks)
    drawn = again(bins, ticks)
    assert 64 <= bins.slot.size <= 128
    assert drawn.mean() == pytest.approx(ticks.mean(), rel=0.03)
    assert np.quantile(drawn, [0.1, 0.5, 0.999]) == pytest.approx(
        np.quantile(ticks, [0.1, 0.5, 0.999]), rel=0.06
    )


def test_bins_hold_enough_rows_and_rise():
    ticks = np.random.default_rng(0).integers(0, 10**9, 1000)
    bins = fit(ticks)
    assert np.bincount(bins.encode(ticks, np.ones(1000, bool)))[1:].min() >= 20
    assert (bins.lows[2:] > bins.highs[1:-1]).all()
    assert not np.isin([*bins.lows, *bins.highs], ticks).any()


def test_four_subjects_cannot_move_a_bound_however_many_rows_they_have():
    ordinary = np.random.default_rng(0).integers(1000, 2000, 600)
    subjects = np.r_[np.arange(600), 600 + np.arange(400) % 4]
    bins = fit(np.r_[ordinary, 10**12 + np.arange(400) % 8], subjects)
    assert 1900 < bins.high < 2000


def test_a_minority_of_a_small_table_cannot_stretch_its_range():
    assert fit([1010, 1020, 1033, 1041, 10**9, 10**10]).high < 1200


def test_an_empty_stretch_stays_empty():
    rng = np.random.default_rng(0)
    ticks = np.r_[rng.integers(0, 10**4, 517), rng.integers(10**6, 2 * 10**6, 301)]
    drawn = again(fit(ticks), ticks)
    assert not ((drawn > 10**4) & (drawn < 10**6)).any()


def test_a_spike_inside_a_spread_keeps_its_share():
    ticks = np.r_[np.random.default_rng(0).integers(0, 10**6, 900), np.full(100, 123_456)]
    assert np.count_nonzero(again(fit(ticks), ticks) == 123_456) == 100


def test_values_keep_their_step_and_phase():
    ticks = np.random.default_rng(0).integers(-5000, 5000, 500) * 100 + 99
    assert set(again(fit(ticks, step=100), ticks) % 100) == {99}


@pytest.mark.parametrize("ticks", [[], [777], [777] * 4])
def test_too_few_subjects_leave_nothing_behind(ticks):
    bins = fit(ticks)
    assert (bins.low, bins.high) == (0, 0)
    assert bins.decode(np.zeros(2, np.int16), np.random.default_rng(0)).tolist() == [0, 0]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 3000), st.integers(1, 62), st.integers(1, 400))
def test_every_token_decodes_to_a_value_in_its_own_bin(seed, count, bits, people):
    rng = np.random.default_rng(seed)
    reach = min(2**bits, LIMIT)
    ticks = rng.integers(-reach, reach, count) >> rng.integers(0, 1 + seed % bits, count)
    bins = fit(ticks, rng.integers(0, people, count))
    tokens = np.arange(bins.slot.size, dtype=np.int16).repeat(5)
    drawn = bins.decode(tokens, rng)
    assert bins.slot.size <= MAX_TOKENS
    assert ((drawn >= bins.lows[tokens]) & (drawn <= bins.highs[tokens])).all()
    assert bins.encode(ticks, np.ones(count, bool)).min() >= 1


def test_bins_leave_no_holes_where_each_subject_has_values_of_its_own():
    subjects = np.repeat(np.arange(60), 25)
    ticks = subjects * 100 + np.random.default_rng(0).integers(0, 50, len(subjects))
    bins = fit_bins(ticks, np.ones(len(ticks), bool), subjects, 5)
    assert len(bins.spans) > 2
    assert (bins.lows[2:] == bins.highs[1:-1] + 1).all()
