"""The round numbers that people favour: whole hundreds, prices that end in 99, the top of the hour."""

from collections.abc import Iterable

import numpy as np

from dbsynth.codecs.bins import BIN_ROWS, SURPRISE, Bins
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Tokens

DECIMAL_ROUNDS = tuple(lead * 10**power for power in range(18) for lead in (1, 5))
ENDINGS = (99, 95, 90, 49)  # of prices, in hundredths
LEAST_SHARE = 0.03  # a rarer habit is not worth a pass over every batch


@stored
class Habit:
    """Rows whose random number lies from `start` to `stop` move to `residue` past a multiple of `modulus`."""

    modulus: int
    residue: int
    start: float
    stop: float


def _excess(share: float, chance: float, count: int) -> float:
    surprising = share - chance > max(LEAST_SHARE, SURPRISE * (chance * (1 - chance) / count) ** 0.5)
    return share - chance if surprising and share * count >= BIN_ROWS / 2 else 0.0


def fit_habits(
    bins: Bins, ticks: Ints, valid: Mask, rounds: Iterable[int], unit: int = 0
) -> tuple[Habit, ...]:
    """Each of `rounds` divides the next. `unit` is the ticks in a whole number, for price endings."""
    ticks = ticks[valid]
    if len(ticks) < BIN_ROWS or bins.low % bins.step or bins.exact[bins.labels :].all():
        return ()
    ticks = ticks[~bins.exact[bins.encode(ticks, np.ones(len(ticks), bool))]]
    count, widest = len(ticks), int((bins.highs - bins.lows).max())
    if count < BIN_ROWS:
        return ()
    habits = []
    if unit >= 100 * bins.step and unit <= widest:
        start, residues = 1.0, ticks % unit
        for residue in (ending * unit // 100 for ending in ENDINGS):
            if share := _excess(np.count_nonzero(residues == residue) / count, bins.step / unit, count):
                habits.append(Habit(unit, residue, round(start - share, 2), round(start, 2)))
                start -= share
    finer = bins.step
    for modulus in rounds:
        if modulus > widest or len(ticks) < BIN_ROWS / 2:
            break
        if modulus > finer and modulus % finer == 0:
            chance = len(ticks) / count * finer / modulus
            ticks = ticks[ticks % modulus == 0]
            if share := _excess(len(ticks) / count, chance, count) / (1 - finer / modulus):
                habits.append(Habit(modulus, 0, 0.0, round(share, 2)))
            finer = modulus
    return tuple(habits)


def draw_ticks(bins: Bins, habits: tuple[Habit, ...], tokens: Tokens, rng: np.random.Generator) -> Ints:
    """`bins.decode`, with each habit followed where that keeps a value in its bin."""
    ticks = bins.decode(tokens, rng)
    chance = rng.random(len(ticks), np.float32) if habits else ticks
    for habit in habits:
        rows = np.flatnonzero((chance >= habit.start) & (chance < habit.stop))
        lows, highs = bins.lows[tokens[rows]], bins.highs[tokens[rows]]
        moved = (ticks[rows] - habit.residue + habit.modulus // 2) // habit.modulus * habit.modulus
        moved += habit.residue
        moved += habit.modulus * ((moved < lows).astype(np.int64) - (moved > highs))
        inside = (moved >= lows) & (moved <= highs)
        ticks[rows[inside]] = moved[inside]
    return ticks
