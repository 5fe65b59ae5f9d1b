"""Tokens: the small integers that codecs write and generators learn."""

import numpy as np
from numpy.typing import NDArray

from dbsynth.stored import stored

Tokens = NDArray[np.int16]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Row numbers that are held for every row of a table. They are the largest part of a big run's memory.
ROW: type = np.int32

# Generators keep a histogram or an output unit per token, so a slot stays small.
MAX_TOKENS = 512


@stored
class Slot:
    """One column of a token matrix, with tokens 0 to size - 1.

    Token 0 always means "nothing": NULL, no parent, or not applicable. Tokens below `labels` have no
    order. Those from `labels` up stand for rising values, so `labels == size` is a plain category.
    """

    size: int
    labels: int

    @property
    def ordered(self) -> bool:
        return self.size - self.labels > 1
