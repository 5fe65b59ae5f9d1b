"""Token matrices with planted patterns."""

import numpy as np

from dbsynth.generators import Examples, train
from dbsynth.tokens import Slot


def category(size):
    return Slot(size, size)


def ordered(size):
    return Slot(size, 1)


def examples(rows, context=(), families=None, subjects=None, k=5, **settings):
    """`rows` and `context` are lists of (tokens, slot). `families` numbers each row's family."""
    count = len((rows or context)[0][0])
    families = np.arange(count) if families is None else families

    def matrix(columns):
        return np.array([tokens for tokens, _ in columns], np.int16).reshape(len(columns), count).T.copy()

    return Examples(
        matrix(context),
        tuple(slot for _, slot in context),
        matrix(rows),
        tuple(slot for _, slot in rows),
        np.diff(families, prepend=-1) == 0,
        families if subjects is None else subjects,
        k,
        seed=1,
        settings=settings,
    )


def draw(generator, given, seed=0):
    return generator.sample(given.context, given.follows, np.random.default_rng(seed))


def imitate(kind, given):
    return draw(train(kind, given), given)


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]
