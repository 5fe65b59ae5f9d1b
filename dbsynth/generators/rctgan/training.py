"""From a table's examples to a trained RC-TGAN generator."""

import numpy as np

from dbsynth.generators.families import rehearsal
from dbsynth.generators.interface import Examples
from dbsynth.generators.rctgan.sampler import RowConditionalGan
from dbsynth.generators.rctgan.settings import Settings
from dbsynth.generators.rctgan.transform import ModeTransform, fit_transform
from dbsynth.tokens import MAX_TOKENS, Ints, Mask, Slot, Tokens

CONTEXT_UNITS = 384  # shared among the context's slots, since a step's cost grows with them
FEWEST_CONTEXT_MODES, CONTEXT_MODES = 4, 12

SIBLING_SLOTS = 8
SIBLING_INFORMATION = 0.15  # the share of a slot's entropy that the previous sibling must explain
SIBLING_DROPOUT = 0.05  # teaches the generator to start afresh within a long family

HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 4096
FEWEST_TO_HOLD_OUT = 1000  # rows; a smaller table needs them all, and its budget is short anyway
FEWEST_SUBJECTS_TO_HOLD_OUT = 200

CALIBRATION_ROWS = 16_384


def train_rctgan(examples: Examples) -> RowConditionalGan:
    from dbsynth.generators.rctgan.trainer import learn  # imports torch

    settings = Settings(**{name: value for name, value in examples.settings.items() if value is not None})
    rng, rows = np.random.default_rng(examples.seed), examples.rows
    made = fit_transform(rows, examples.slots, settings.mode_count(*rows.shape), MAX_TOKENS)

    linked = examples.follows & (rng.random(len(rows)) >= SIBLING_DROPOUT)
    linked[0] = False
    context = np.hstack([examples.context, (np.roll(rows, 1, axis=0) + 1) * linked[:, None]])
    given = _context_transform(examples, context, made, settings)

    held = _held_out(examples.subjects, rng)
    parts = [(context[part], rows[part]) for part in (~held, held if held.any() else ~held)]
    steps = settings.budget(len(rows), len(examples.slots) + bool(given.size))
    seed = int(rng.integers(2**63))
    layers, steps = learn(parts[0], parts[1], (given, made), settings, steps, seed, examples.device)

    cuts = made.modes + made.spans[0]
    model = RowConditionalGan(examples.context_slots, examples.slots, given, made, layers, cuts, steps)
    sample, follows = rehearsal(examples.follows, CALIBRATION_ROWS, rng)
    return model.calibrated(examples.context[sample], follows, rng)


def _context_transform(
    examples: Examples, context: Tokens, made: ModeTransform, settings: Settings
) -> ModeTransform:
    """Covers the context slots that vary, and the previous sibling's where they tell something."""
    own = len(examples.context_slots)
    columns = np.flatnonzero(examples.context.min(axis=0) < examples.context.max(axis=0))
    if settings.siblings:
        columns = np.concatenate([columns, own + _telling_slots(examples, made)])
    # A sibling's tokens are one higher, which leaves 0 for "no sibling". The top token of a full slot merges.
    raised = (Slot(min(slot.size + 1, MAX_TOKENS), slot.labels + 1) for slot in examples.slots)
    slots = (*examples.context_slots, *raised)
    most = max(CONTEXT_UNITS // max(len(columns), 1), FEWEST_CONTEXT_MODES)
    tokens = np.minimum(context[:, columns], MAX_TOKENS - 1)
    modes = settings.mode_count(*examples.rows.shape)
    # A sibling keeps the row's own modes, so that "the next mode" can be learned. Parents get fewer.
    counts = [modes if column >= own else min(modes, most, CONTEXT_MODES) for column in columns]
    fitted = fit_transform(tokens, tuple(slots[column] for column in columns), counts, 4 * most)
    return ModeTransform(columns[fitted.columns], fitted.modes, fitted.shares)


def _telling_slots(examples: Examples, made: ModeTransform) -> Ints:
    """The slots whose mode shares most information with the previous sibling's."""
    later = np.flatnonzero(examples.follows[1:]) + 1
    later = later[:: len(later) // CALIBRATION_ROWS + 1]
    now, before = (made.look_up(made.modes, examples.rows[at]).astype(np.int64) for at in (later, later - 1))
    explained = np.zeros(len(made.columns))
    for slot, width in enumerate(made.widths if len(later) else ()):
        alone, pairs = _entropy(now[:, slot]), now[:, slot] * width + before[:, slot]
        chance = now[:, slot] * width + np.roll(before[:, slot], len(later) // 2)
        explained[slot] = (_entropy(chance) - _entropy(pairs)) / max(alone, 1e-9)
    best = np.argsort(-explained, kind="stable")[:SIBLING_SLOTS]
    return made.columns[best[explained[best] > SIBLING_INFORMATION]]


def _entropy(values: Ints) -> float:
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(-(shares * np.log(shares)).sum())


def _held_out(subjects: Ints, rng: np.random.Generator) -> Mask:
    """Whole subjects where there are enough, since siblings are too alike to test each other."""
    if len(subjects) < FEWEST_TO_HOLD_OUT:
        return np.zeros(len(subjects), bool)
    _, units, counts = np.unique(subjects, return_inverse=True, return_counts=True)
    if len(counts) < FEWEST_SUBJECTS_TO_HOLD_OUT:
        units, counts = np.arange(len(subjects)), np.ones(len(subjects), np.int64)
    room = min(HELD_OUT_SHARE * len(subjects), MOST_HELD_OUT)
    order = rng.permutation(np.flatnonzero(counts <= room / 10))
    return np.isin(units, order[np.cumsum(counts[order]) <= room])
