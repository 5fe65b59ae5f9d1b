from dataclasses import replace

import numpy as np
import pytest

from dbsynth.generators import train
from dbsynth.generators.tree.vetoes import _ratios
from tests.generators.examples import category, correlation, draw, examples, imitate, ordered


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def leaf_of_each_row(chain, context):
    """Walks the only tree of a chain that splits on nothing but the context."""
    bits = np.unpackbits(chain.sides, bitorder="little")
    node = np.zeros(len(context), int)
    while (inner := np.flatnonzero(chain.nodes[node, 0] >= 0)).size:
        feature, left, offset = chain.nodes[node[inner]].T
        node[inner] = left + bits[8 * offset + context[inner, feature]]
    return chain.nodes[node, 1]


@pytest.mark.parametrize("k", [5, 12])
def test_every_leaf_stands_for_k_subjects(rng, k):
    subjects = rng.integers(0, 60, 3000)
    token = np.where(rng.random(3000) < 0.9, subjects + 1, rng.integers(1, 61, 3000))
    given = examples([(token, ordered(61))], [(subjects + 1, ordered(70))], subjects=subjects, k=k)
    chain = train("tree", given)
    leaves = leaf_of_each_row(chain, given.context)
    counted = [len(set(subjects[leaves == leaf])) for leaf in range(len(chain.leaves))]
    assert len(counted) > 1
    assert counted == chain.leaves[:, 3].tolist()
    assert chain.fewest_subjects == min(counted) >= k


def test_noise_earns_few_splits_even_when_families_repeat_it(rng):
    families = np.arange(20_000) // 100
    context = [(rng.integers(1, 20, 200)[families], slot(20)) for slot in (ordered, category) * 5]
    given = examples([(rng.integers(1, 4, 200)[families], category(4))], context, subjects=families)
    assert len(train("tree", given).leaves) <= 4


@pytest.mark.parametrize("slot", [category, ordered])
@pytest.mark.parametrize("repeats", [5, 60])
def test_a_slot_fixed_by_another_of_hundreds_of_tokens_comes_out_exact(rng, slot, repeats):
    product, price = rng.permutation(np.repeat(np.arange(1, 401), repeats)), rng.integers(1, 300, 401)
    noise = [(rng.integers(1, 9, len(product)), ordered(9)) for _ in range(5)]
    drawn = imitate("tree", examples([(product, slot(401)), (price[product], slot(300))], noise))
    assert (drawn[:, 1] == price[drawn[:, 0]]).all()


def test_rare_nulls_stay_together_in_a_large_table(rng):
    present = np.arange(50_000) % 5000 > 0
    rows = [(rng.integers(1, 100, 50_000) * present, ordered(100)) for _ in range(2)]
    drawn = imitate("tree", examples(rows))
    assert np.count_nonzero(drawn[:, 0] == 0) == 10
    assert ((drawn[:, 0] == 0) == (drawn[:, 1] == 0)).all()


def test_a_tiny_table_keeps_its_marginals(rng):
    tokens = rng.integers(0, 6, 45)
    assert sorted(imitate("tree", examples([(tokens, category(6))]))[:, 0]) == sorted(tokens)


def test_stratified_draws_leave_no_pattern_between_rows_or_slots(rng):
    drawn = imitate("tree", examples([(rng.integers(1, 50, 20_000), ordered(50)) for _ in range(2)]))
    assert abs(correlation(drawn[:, 0], drawn[:, 1])) < 0.03
    assert all(abs(correlation(drawn[lag:, 0], drawn[:-lag, 0])) < 0.03 for lag in range(1, 14))
    assert drawn[:, 0].reshape(-1, 50).mean(axis=1).std() == pytest.approx(2, rel=0.15)


def test_a_counter_needs_few_leaves(rng):
    families = np.arange(600) // 20
    day = rng.integers(1, 380, 30)[families] + np.arange(600) % 20
    given = examples([(day, ordered(512))], families=families)
    chain = train("tree", given)
    assert len(chain.leaves) <= 4
    assert (np.diff(draw(chain, given)[:, 0])[given.follows[1:]] == 1).all()


def test_siblings_who_share_a_key_share_its_value(rng):
    families = np.arange(6000) // 30
    product = rng.integers(1, 5, 6000)
    price = rng.integers(1, 200, (200, 5))[families, product]
    drawn = imitate("tree", examples([(product, category(5)), (price, ordered(200))], families=families))
    assert len(set(zip(families, *drawn.T, strict=True))) == len(set(zip(families, drawn[:, 0], strict=True)))


def test_many_weak_effects_add_up(rng):
    causes = rng.integers(1, 11, (10, 2000))
    given = examples([(causes.sum(axis=0), ordered(101))], [(cause, ordered(11)) for cause in causes])
    assert correlation(imitate("tree", given)[:, 0], causes.sum(axis=0)) > 0.95


def test_a_wide_table_finds_a_distant_slot(rng):
    rows = [(rng.integers(1, 6, 200), category(6)) for _ in range(150)]
    drawn = imitate("tree", examples([*rows, (6 - rows[40][0], category(6))]))
    assert (drawn[:, -1] == 6 - drawn[:, 40]).all()


def test_a_damaged_chain_is_refused_or_harmless(rng):
    families, causes = np.arange(900) // 9, rng.integers(1, 11, (3, 900))
    rows = [(causes.sum(axis=0), ordered(31)), (families % 20 + np.arange(900) % 9 + 1, ordered(40))]
    given = examples(rows, [(cause, ordered(11)) for cause in causes], families)
    chain, refused = train("tree", given), 0
    for name in ("stages", "nodes", "leaves", "tokens", "weights", "terms", "effects") * 40:
        array = getattr(chain, name).copy()
        limits = np.iinfo(array.dtype)
        array.flat[rng.integers(array.size)] = rng.choice([limits.min, -2, -1, 0, 1, 700, limits.max])
        try:
            damaged = replace(chain, **{name: array})
        except ValueError:
            refused += 1
        else:
            assert ((drawn := draw(damaged, given)) >= 0).all() and (drawn < [31, 40]).all()
    assert refused > 50
    with pytest.raises(ValueError, match="sides"):
        replace(chain, sides=chain.sides[:1])


def test_a_wide_table_of_few_subjects_is_not_fitted_to_them(rng):
    columns = [(rng.integers(1, 6, 100), category(6)) for _ in range(200)]
    chain = train("tree", examples(columns))
    assert len(chain.leaves) == len(columns)


def test_small_leaves_do_not_hold_their_rows_exact_bins(rng):
    group = rng.integers(1, 101, 1500)
    token = np.clip(group * 3 + rng.integers(0, 100, 1500), 1, 399)
    given = examples([(token, ordered(400))], [(group, ordered(101))])
    chain = train("tree", given)
    held = {(leaf, t) for leaf, (a, b, *_) in enumerate(chain.leaves) for t in chain.tokens[a:b]}
    assert (
        np.mean([pair in held for pair in zip(leaf_of_each_row(chain, given.context), token, strict=True)])
        < 0.8
    )
    assert (
        np.bincount(chain.tokens, chain.weights, 400).tolist() == np.bincount(token, minlength=400).tolist()
    )


def test_a_large_table_finds_a_feature_that_matters_only_given_another(rng):
    level, flipped = rng.integers(1, 41, 160_000), rng.integers(1, 3, 160_000)
    echoes = [(np.clip(level + rng.integers(-3, 4, len(level)), 1, 40), ordered(41)) for _ in range(24)]
    high, marked = level > 20, rng.random(len(level)) < 0.3
    token = np.where(marked, 3 + high, 1 + (high ^ (flipped == 2)))
    given = examples([(token, category(5))], [(level, ordered(41)), *echoes, (flipped, category(3))])
    drawn = imitate("tree", given)[:, 0]
    assert (drawn == token)[(drawn < 3) & ~marked].mean() > 0.95


def shoppers(rng, families=300, size=12):
    """Two prices that go together by week, in families whose habits the trees split on first."""
    owners, count = np.arange(families * size) // size, families * size
    week = np.clip(rng.integers(0, 30, families)[owners] + rng.integers(-4, 5, count), 0, 29)
    prices = [rng.integers(1, 9, 30)[week] for _ in range(4)]
    habits = [np.bincount(owners, price).astype(int)[owners] // size for price in prices]
    return examples([(p, ordered(9)) for p in prices], [(h, ordered(9)) for h in habits], owners)


def test_a_veto_keeps_the_values_of_a_row_together(rng):
    given = shoppers(rng)
    chain, real = train("tree", given), set(map(tuple, given.rows))
    strangers = replace(
        given, context=np.column_stack([np.roll(c, 120 * n) for n, c in enumerate(given.context.T)])
    )

    def unreal(chain):
        return np.mean([tuple(row) not in real for row in draw(chain, strangers)])

    assert unreal(chain) < 0.7 * unreal(replace(chain, vetoes=chain.vetoes[:0]))
    nodes = chain.nodes[chain.vetoes[chain.vetoes >= 0].min() :]
    assert chain.leaves[nodes[nodes[:, 0] < 0, 1], 3].min() >= 2 * given.k


def test_what_one_half_of_the_subjects_shows_moves_no_odds():
    found = np.full((2, 1, 4), 50.0)
    wanted = found + np.array([[[40, -40, 20, -20]], [[0, 0, 30, -30]]])
    assert _ratios(wanted, found, category(4))[0] == pytest.approx([1, 1, 1.39, 0.61], abs=0.01)


def test_damaged_vetoes_are_refused(rng):
    chain = train("tree", shoppers(rng))
    for damage in {"odds": chain.odds[:100]}, {"vetoes": chain.vetoes + 10**6}, {"vetoes": chain.vetoes[:1]}:
        with pytest.raises(ValueError, match=next(iter(damage))):
            replace(chain, **damage)
