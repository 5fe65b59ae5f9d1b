"""A trained RC-TGAN generator. It runs on NumPy, so sampling needs neither torch nor a GPU."""

from dataclasses import replace

import numpy as np

from dbsynth.generators.families import positions
from dbsynth.generators.rctgan.transform import ModeTransform, Reals
from dbsynth.generators.validation import require, require_array, require_context, require_slots
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Slot, Tokens

# Rows are drawn in waves, all first siblings and then all second ones. A family starts afresh after this
# many rows, so that a huge one still fills its waves.
LONGEST_RUN = 256
WAVE_CELLS = 1 << 20  # activations worked on at once, which then stay in the processor's cache

# A few dozen independent rows miss their marginals widely, and their many children repeat the miss.
BALANCED_ROWS, CANDIDATES = 512, 16

CALIBRATION_ROUNDS = 6
CALIBRATION_DRAWS = 20  # of a mode, below which its quantiles are noise


@stored
class RowConditionalGan:
    context_slots: tuple[Slot, ...]
    slots: tuple[Slot, ...]
    context: ModeTransform  # over the context and then the previous sibling, whose tokens are one higher
    rows: ModeTransform
    # Each layer as (inputs + 1, outputs), with the bias last. The first takes the context, then noise.
    layers: tuple[Reals, ...]
    cuts: Reals  # (slots, tokens): where each token starts, on the scale of mode + scalar
    steps: int  # of training, up to the weights that were kept

    def __post_init__(self) -> None:
        require_slots(self.context_slots)
        require_slots(self.slots)
        require(isinstance(self.context, ModeTransform) and isinstance(self.rows, ModeTransform), "modes")
        require(self.slots and sorted(self.rows.columns) == list(range(len(self.slots))), "columns")
        known = len(self.context_slots) + len(self.slots)
        require((self.context.columns >= 0) & (self.context.columns < known), "columns")
        require_array(self.cuts, np.float32, self.rows.modes.shape, "cuts")
        require(isinstance(self.layers, tuple) and len(self.layers) >= 2, "layers")
        require_array(self.layers[0], np.float32, (None, None), "layers")
        inputs, width = self.layers[0].shape
        require(inputs > self.context.size + 1 and width > 0, "layers")
        for layer in self.layers[1:-1]:
            require_array(layer, np.float32, (width + 1, width), "layers")
        require_array(self.layers[-1], np.float32, (width + 1, self.rows.size), "layers")
        require([np.isfinite(array).all() for array in (*self.layers, self.cuts)], "weights")

    def sample(self, context: Tokens, follows: Mask, rng: np.random.Generator) -> Tokens:
        require_context(context, follows, self.context_slots)
        return self._draw(context, follows, rng)[0]

    def calibrated(self, context: Tokens, follows: Mask, rng: np.random.Generator) -> RowConditionalGan:
        """Shifts the output biases and the cuts until each token is as frequent as it was in training."""
        model, wanted = self, self.rows.unit_shares * len(context)
        for _ in range(CALIBRATION_ROUNDS):
            units = model._draw(context, follows, rng)[1].astype(np.int64) + self.rows.starts
            found = np.bincount(units.ravel(), minlength=len(wanted))
            last = model.layers[-1].copy()
            last[-1, : len(wanted)] += np.clip(np.log((wanted + 1) / (found + 1)), -1, 1)
            model = replace(model, layers=(*model.layers[:-1], last))

        places, cuts = model._draw(context, follows, rng)[1], self.cuts.copy()
        for slot in self.rows.scaled:
            drawn, modes = np.sort(places[:, slot]), self.rows.modes[slot]
            within = self.rows.spans[0][slot]
            first, end = np.searchsorted(drawn, modes), np.searchsorted(drawn, modes + 1)
            movable = (end - first >= CALIBRATION_DRAWS) & (within > 0) & (self.rows.shares[slot] > 0)
            cuts[slot, movable] = drawn[
                np.minimum(first + within * (end - first), end - 1).astype(int)[movable]
            ]
        return replace(model, cuts=cuts)

    def _draw(self, context: Tokens, follows: Mask, rng: np.random.Generator) -> tuple[Tokens, Reals]:
        """The tokens, and each slot's mode + scalar."""
        tokens = np.zeros((len(context), len(self.slots)), np.int16)
        places = np.empty(tokens.shape, np.float32)
        sizes = np.array([slot.size for slot in self.slots])[self.rows.columns]
        seen = [np.flatnonzero(shares[:size]) for shares, size in zip(self.rows.shares, sizes, strict=True)]
        cuts = [slot_cuts[known[1:]] for slot_cuts, known in zip(self.cuts, seen, strict=True)]
        generate = self._balanced if len(context) <= BALANCED_ROWS else self._generate
        for rows, has_sibling in self._waves(follows):
            sibling = (tokens[rows - 1] + 1) * has_sibling
            drawn = places[rows] = generate(np.hstack([context[rows], sibling]), rng)
            for slot, column in enumerate(self.rows.columns):
                tokens[rows, column] = seen[slot][np.searchsorted(cuts[slot], drawn[:, slot], "right")]
        return tokens, places

    def _waves(self, follows: Mask) -> list[tuple[Ints, bool]]:
        depths = np.zeros(len(follows), np.int64)
        if (self.context.columns >= len(self.context_slots)).any():
            depths = positions(follows) % LONGEST_RUN
        waves = np.split(np.argsort(depths, kind="stable"), np.cumsum(np.bincount(depths))[:-1])
        most = max(WAVE_CELLS // max(*self.layers[0].shape, self.rows.size), 1)
        return [
            (wave[start : start + most], depth > 0)
            for depth, wave in enumerate(waves)
            for start in range(0, len(wave), most)
        ]

    def _balanced(self, context: Tokens, rng: np.random.Generator) -> Reals:
        """Draws candidates for each row, and picks the one whose modes are furthest behind."""
        places = self._generate(np.repeat(context, CANDIDATES, axis=0), rng)
        places = places.reshape(len(context), CANDIDATES, -1)
        units = places.astype(np.int64) + self.rows.starts
        surplus, chosen = np.zeros(self.rows.units), np.empty(len(context), np.int64)
        for row in rng.permutation(len(context)):
            chosen[row] = surplus[units[row]].sum(axis=1).argmin()
            surplus[units[row, chosen[row]]] += 1
            surplus -= np.bincount(units[row].ravel(), minlength=len(surplus)) / CANDIDATES
        return places[np.arange(len(context)), chosen]

    def _generate(self, context: Tokens, rng: np.random.Generator) -> Reals:
        """`network.Generator`, with an empty conditional vector and a hard Gumbel-softmax."""
        first, *blocks, last = self.layers
        noise = rng.standard_normal((len(context), len(first) - 1 - self.context.size), np.float32)
        hidden = np.maximum(
            np.hstack([self.context.encode_context(context), noise]) @ first[:-1] + first[-1], 0
        )
        for block in blocks:
            hidden += np.maximum(hidden @ block[:-1] + block[-1], 0)
        output = hidden @ last[:-1] + last[-1]

        units = self.rows.units
        logits = output[:, :units] - np.log(
            rng.standard_exponential((len(output), units), np.float32) + 1e-20
        )
        parts = np.split(logits, np.cumsum([slots * modes for slots, modes in self.rows.blocks])[:-1], axis=1)
        modes = [
            part.reshape(-1, *block).argmax(2) for part, block in zip(parts, self.rows.blocks, strict=True)
        ]
        places = np.hstack(modes).astype(np.float32)
        places[:, self.rows.scaled] += (np.tanh(output[:, units:]) + 1) * 0.4999  # stays below the next mode
        return places
