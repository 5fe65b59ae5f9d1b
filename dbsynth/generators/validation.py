"""Checks for generators that come out of a model file."""

from typing import Any

import numpy as np

from dbsynth.tokens import MAX_TOKENS, Mask, Slot, Tokens


def require(holds: Any, what: str) -> None:
    if not np.all(holds):
        raise ValueError(f"a generator has invalid {what}")


def require_array(array: Any, dtype: type, shape: tuple[int | None, ...], what: str) -> None:
    """None in `shape` allows any length."""
    require(isinstance(array, np.ndarray) and array.dtype == dtype and array.ndim == len(shape), what)
    require([wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)], what)


def require_slots(slots: tuple[Slot, ...]) -> None:
    require(isinstance(slots, tuple) and all(isinstance(slot, Slot) for slot in slots), "slots")
    require([isinstance(slot.size, int) and isinstance(slot.labels, int) for slot in slots], "slots")
    require([slot.size > 0 and 0 <= slot.labels <= slot.size <= MAX_TOKENS for slot in slots], "slots")


def require_context(context: Tokens, follows: Mask, slots: tuple[Slot, ...]) -> None:
    require(follows.ndim == 1 and context.shape == (len(follows), len(slots)), "context slots")
