"""Training rows on the device, drawn in batches by CTGAN's training-by-sampling."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dbsynth.generators.rctgan.transform import ModeTransform
from dbsynth.tokens import Tokens

MOST_ASKED_SLOTS = 32  # bounds the conditional vector of a wide table
ROWS_PER_MODE = 4096  # that training-by-sampling chooses among


class Batches:
    def __init__(
        self,
        context: Tokens,
        rows: Tokens,
        given: ModeTransform,
        made: ModeTransform,
        random: torch.Generator,
    ) -> None:
        self.given, self.made, self.random = given, made, random
        self.context_units = self._load(given.hot_units(context))
        self.context_ranks = self._load(given.look_up(given.ranks, context, given.scaled))
        units = made.hot_units(rows)
        self.units = self._load(units)
        self.lows, self.lengths = (self._load(made.look_up(part, rows, made.scaled)) for part in made.spans)

        # A slot is chosen evenly, then one of its modes by the log of its count, then a row with that mode.
        members, counts, chances = [], list[int](), []
        for slot in range(min(len(made.widths), MOST_ASKED_SLOTS)):
            modes = units[:, slot] - made.starts[slot]
            tally = np.bincount(modes, minlength=made.widths[slot])
            by_mode = np.split(np.argsort(modes.astype(np.int16), kind="stable"), np.cumsum(tally)[:-1])
            kept = [rows[:: len(rows) // ROWS_PER_MODE + 1] for rows in by_mode]
            members += kept
            counts += map(len, kept)
            chances.append(np.log1p(tally) / np.log1p(tally).sum())
        self.askable = len(counts)  # the length of the conditional vector
        self.members, self.counts = self._load(np.concatenate(members)), self._load(np.array(counts))
        self.firsts = self.counts.cumsum(0) - self.counts
        self.chances = self._load((np.cumsum(np.concatenate(chances)) / len(chances)).astype(np.float32))
        self.last_mode = int(np.flatnonzero(counts)[-1])

    def draw(self, size: int, conditioned: int) -> tuple[Tensor, Tensor, Tensor]:
        """Contexts, conditional vectors and real rows. The first `conditioned` rows have a mode asked for.

        The rest are drawn evenly and ask for nothing, which is how rows are sampled later: a mode drawn
        from its marginal, as in CTGAN, would override what the parents say.
        """
        device = self.random.device
        rows = torch.randint(len(self.units), (size,), generator=self.random, device=device)
        which, where = self._uniform(2, conditioned)
        modes = torch.searchsorted(self.chances, which, right=True).clamp_(max=self.last_mode)
        rows[:conditioned] = self.members[self.firsts[modes] + (where * self.counts[modes]).long()]
        asked = torch.zeros(size, self.askable, device=device)
        asked[:conditioned].scatter_(1, modes[:, None], 1.0)
        context, real = self.encode(rows)
        return context, asked, real

    def encode(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        context = _vectors(self.context_units[rows], self.context_ranks[rows], self.given)
        # A token is a range of ranks. A random point in it hides from the critic that real rows are discrete.
        within = self.lows[rows] + self.lengths[rows] * self._uniform(len(rows), self.lows.shape[1])
        return context, _vectors(self.units[rows], 2 * within - 1, self.made)

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.random, device=self.random.device)

    def _load(self, array: NDArray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.random.device)


def _vectors(units: Tensor, scalars: Tensor, transform: ModeTransform) -> Tensor:
    vectors = torch.zeros(len(units), transform.size, device=units.device).scatter_(1, units.long(), 1.0)
    vectors[:, transform.units :] = scalars
    return vectors
