"""What a generator is given and what it must do. It sees token matrices and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from dbsynth.tokens import Ints, Mask, Slot, Tokens


@dataclass(frozen=True)
class Examples:
    """One table's training rows, siblings together and in order. Any dimension may be tiny or zero."""

    context: Tokens  # (rows, len(context_slots)): parents, ancestors, place in the family
    context_slots: tuple[Slot, ...]
    rows: Tokens  # (rows, len(slots))
    slots: tuple[Slot, ...]
    follows: Mask  # true where the row before is this row's previous sibling
    subjects: Ints  # whose row it is; at least k distinct numbers, none negative
    k: int
    seed: int
    device: str = "cpu"
    settings: Mapping[str, Any] = field(default_factory=dict)  # the hyperparameters that the user set
    own: int = 0  # the last slots of the context that are the row's own, drawn before these


class Generator(Protocol):
    """A trained generator: a stored class, safe to call from several threads."""

    def sample(self, context: Tokens, follows: Mask, rng: np.random.Generator) -> Tokens:
        """One row of tokens for each row of context, which may hold tokens that training never saw."""
