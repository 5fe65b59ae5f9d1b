"""What every generator must do."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from dbsynth.generators import train
from dbsynth.tokens import Slot
from tests.generators.examples import category, correlation, draw, examples, imitate, ordered

pytestmark = pytest.mark.parametrize("kind", ["tree", "rctgan"])

QUICK = {"steps": 5, "width": 16, "batch_size": 32}
SHORT = {"steps": 300, "width": 48, "batch_size": 128, "generator_rate": 3e-3, "critic_rate": 5e-3}


def random_table(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.choice([5, 6, 40, 300]))

    def column():
        size = int(rng.choice([1, 2, 3, 20, 512]))
        slot = Slot(size, int(rng.choice([1, size, rng.integers(1, size + 1)])))
        tokens = np.minimum(rng.geometric(min(3 / size, 0.7), count) - 1, size - 1)
        return np.sort(tokens) if rng.random() < 0.3 else size - 1 - tokens, slot

    families = np.arange(count) // int(rng.choice([1, 3, count]))
    rows, context = ([column() for _ in range(rng.integers(least, 5))] for least in (1, 0))
    return examples(rows, context, families, rng.permutation(count) % max(count // 3, 5), **QUICK)


@pytest.mark.parametrize("seed", range(12))
def test_any_table_gives_tokens_within_their_slots_for_any_context(kind, seed):
    given = random_table(seed)
    rng = np.random.default_rng(seed)
    unseen = rng.integers(-3, 600, (50, given.context.shape[1])).astype(np.int16)
    generator = train(kind, given)
    for context, follows in (given.context, given.follows), (unseen, np.ones(50, bool)):
        drawn = generator.sample(context, follows, rng)
        assert drawn.dtype == np.int16
        assert drawn.shape == (len(context), len(given.slots))
        assert (drawn >= 0).all()
        assert (drawn < [slot.size for slot in given.slots]).all()
    assert generator.sample(unseen[:0], np.ones(0, bool), rng).shape == (0, len(given.slots))


def test_tables_of_keys_constants_and_no_rows(kind):
    parent = [(np.arange(20) % 3, category(3))]
    assert imitate(kind, examples([], parent)).shape == (20, 0)
    assert (imitate(kind, examples([(np.full(20, 2), ordered(9))], parent)) == 2).all()
    empty = train(kind, examples([(np.zeros(0), ordered(9))], [(np.zeros(0), category(3))]))
    assert (draw(empty, examples([], parent)) == 0).all()


def test_the_same_seed_gives_the_same_rows_in_any_thread_or_process(kind):
    rng = np.random.default_rng(0)
    columns = [(rng.integers(0, 30, 400), ordered(30)) for _ in range(3)]
    given = examples(columns[1:], columns[:1], np.arange(400) // 4, **QUICK)
    generator = train(kind, given)
    with ThreadPoolExecutor(2) as pool:
        others = list(pool.map(lambda _: imitate(kind, given), range(2)))
    others.append(draw(pickle.loads(pickle.dumps(generator)), given))
    assert all((other == draw(generator, given)).all() for other in others)
    assert (draw(generator, given, seed=1) != others[0]).any()


def test_a_child_follows_both_its_parents(kind):
    rng = np.random.default_rng(0)
    region, wealth = rng.integers(1, 4, 1500), rng.integers(1, 60, 1500)
    spent = np.clip(wealth + rng.integers(-5, 6, 1500), 1, 59)
    rows = [(4 - region, category(4)), (spent, ordered(60))]
    drawn = imitate(kind, examples(rows, [(region, category(4)), (wealth, ordered(60))], **SHORT))
    assert (drawn[:, 0] == 4 - region).mean() > 0.9
    assert correlation(drawn[:, 1], wealth) > 0.8
    assert abs(drawn[:, 1].mean() - spent.mean()) < 1


def test_a_root_table_keeps_its_slots_together(kind):
    status = np.random.default_rng(0).choice([1, 2, 3], 1500, p=[0.6, 0.3, 0.1])
    shipped = np.where(status == 1, 1 + np.arange(1500) % 40, 0)
    drawn = imitate(kind, examples([(status, category(4)), (shipped, ordered(41))], **SHORT))
    assert ((drawn[:, 0] == 1) == (drawn[:, 1] > 0)).mean() > 0.85
    assert np.allclose(np.bincount(drawn[:, 0]) / 1500, [0, 0.6, 0.3, 0.1], atol=0.04)


def test_siblings_repeat_each_other(kind):
    families = np.arange(1500) // 5
    device = np.random.default_rng(0).integers(1, 6, 300)[families]
    given = examples([(device, category(6))], families=families, **SHORT)
    drawn = imitate(kind, given)[:, 0]
    assert (drawn[1:] == drawn[:-1])[given.follows[1:]].mean() > 0.9
    assert (drawn[1:] == drawn[:-1])[~given.follows[1:]].mean() < 0.35


def test_a_context_of_the_wrong_width_is_refused(kind):
    given = examples([(np.arange(20) % 3, category(3))], **QUICK)
    with pytest.raises(ValueError, match="context"):
        draw(train(kind, given), replace(given, context=np.zeros((20, 2), np.int16)))
