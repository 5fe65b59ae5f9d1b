"""The source rows that a model is learned from. They live in memory only."""

from dataclasses import dataclass, field

import pyarrow as pa

from dbsynth.tokens import Ints, Mask


@dataclass
class Frame:
    """One table's rows: all of them, or above the training cap a sample of whole families."""

    values: pa.Table  # the loaded columns as strings, each in one chunk
    total: int  # rows in the source
    # The first `training` rows are a fair sample. The rest were read because a child's row refers to them.
    training: int
    subjects: Ints  # per row; equal numbers are one subject, and none is negative
    parents: dict[str, Ints] = field(default_factory=dict)  # per link: a row of the parent's frame, or -1
    children: dict[str, Ints] = field(default_factory=dict)  # per incoming link: each row's count
    # Per incoming link: the rows whose children are all among the training rows of the child's frame.
    whole: dict[str, Mask] = field(default_factory=dict)
    orphans: dict[str, int] = field(default_factory=dict)  # per link: rows read whose parent is missing
    rivals: list[Ints] = field(default_factory=list)  # others that each row could be about, or -1
    personal: bool = False  # its subjects are known to be people

    def column(self, name: str) -> pa.StringArray:
        return self.values[name].combine_chunks()
