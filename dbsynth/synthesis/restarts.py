"""Bounds how far a chain of siblings runs before it starts afresh.

A generator feeds on its own rows. Over thousands of siblings it can wander into a state that the source never
had, such as every flight being cancelled, and never leave it.
"""

import numpy as np

from dbsynth.arrays import run_places
from dbsynth.generators.interface import Generator
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Tokens

CHAIN_ROWS = 64


def cut_chains(follows: Mask, rows: int) -> Mask:
    return run_places(~follows)[0] % rows > 0


def thin(follows: Mask, most: int) -> Ints:
    """About `most` of the rows, in stretches of siblings. More are read only to see enough families."""
    if len(follows) <= most:
        return np.arange(len(follows))
    stretches = np.cumsum(~cut_chains(follows, CHAIN_ROWS)) - 1
    chosen = np.random.default_rng(0).random(stretches[-1] + 1) < most / len(follows)
    return np.flatnonzero(chosen[stretches] | (stretches == 0))


@stored
class Restarting:
    generator: Generator
    rows: int

    def sample(self, context: Tokens, follows: Mask, rng: np.random.Generator) -> Tokens:
        return self.generator.sample(context, cut_chains(follows, self.rows), rng)
