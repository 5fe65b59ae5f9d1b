"""Generators learn one table's tokens given its context, and draw new ones."""

from dataclasses import replace

import numpy as np

from dbsynth.errors import UsageError
from dbsynth.generators.interface import Examples, Generator
from dbsynth.generators.rctgan.training import train_rctgan
from dbsynth.generators.tree.training import train_tree

__all__ = ["Examples", "Generator", "check_device", "train"]


def train(kind: str, examples: Examples) -> Generator:
    """`kind` is "tree" or "rctgan"."""
    if not len(examples.rows):  # nothing to learn: every slot draws "nothing"
        context, rows = (np.zeros((1, m.shape[1]), np.int16) for m in (examples.context, examples.rows))
        follows, subjects = np.zeros(1, bool), np.zeros(1, np.int64)
        return train_tree(replace(examples, context=context, rows=rows, follows=follows, subjects=subjects))
    # Rows that are all alike, as those of a table of keys are, leave a network nothing to learn.
    if kind == "rctgan" and (examples.rows != examples.rows[0]).any():
        return train_rctgan(examples)
    return train_tree(examples)


def check_device(name: str) -> None:
    """Refuses a device that this machine lacks, before any work is done."""
    if name in ("auto", "cpu"):
        return
    import torch

    if not (torch.cuda.is_available() if name == "cuda" else torch.backends.mps.is_available()):
        raise UsageError(
            f"torch finds no {name} device on this machine.\n"
            f"Pass --device cpu, or install a build of torch that supports {name}."
        )
