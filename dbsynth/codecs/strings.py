"""Reading and writing Arrow strings, as the codecs need it."""

import json
import re
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import present
from dbsynth.tokens import Ints, Mask

_NULL = pa.scalar(None, pa.string())


def texts(values: Sequence[str | None]) -> pa.StringArray:
    return pa.array(values, pa.string())


def as_numbers(values: pa.Array, null: int = 0) -> NDArray:
    return (values.fill_null(null) if values.null_count else values).to_numpy(zero_copy_only=False)


def only(values: pa.StringArray, keep: Mask) -> pa.StringArray:
    """NULL wherever `keep` is false."""
    return values if keep.all() else pc.if_else(pa.array(keep), values, _NULL)


def spread(values: pa.StringArray, where: Mask) -> pa.StringArray:
    """One of `values` for each true entry of `where`, and NULL for the others."""
    return values if where.all() else values.take(pa.array(np.cumsum(where) - 1, mask=~where))


def join(*parts: pa.StringArray | str) -> pa.StringArray:
    """NULL where any part is."""
    kept = [part for part in parts if not isinstance(part, str) or part]
    return kept[0] if len(kept) == 1 else pc.binary_join_element_wise(*kept, "")


def quoted(values: pa.StringArray, controls: bool = False) -> pa.StringArray:
    """In double quotes, with backslash escapes. JSON also needs them for `controls`."""
    data = np.frombuffer(values.buffers()[2] or b"", np.uint8)
    for character in '\\"':
        if (data == ord(character)).any():
            values = pc.replace_substring(values, character, "\\" + character)
    for code in np.unique(data[data < ord(" ")]).tolist() if controls else ():
        values = pc.replace_substring(values, chr(code), json.dumps(chr(code))[1:-1])
    return join('"', values, '"')


def join_runs(items: pa.StringArray, lengths: Ints, separator: str) -> pa.StringArray:
    """One string from each run of `lengths` items."""
    offsets = np.r_[0, np.cumsum(lengths)].astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items), separator)


def choose(options: Sequence[str], picks: NDArray) -> pa.StringArray:
    return texts(options).take(picks.astype(np.int32))


def digits(numbers: NDArray, width: int = 0) -> pa.StringArray:
    text = pa.array(numbers).cast(pa.string())
    return pc.ascii_lpad(text, width, "0") if width > 1 else text


def from_bytes(data: NDArray[np.uint8], lengths: Ints | int) -> pa.StringArray:
    """Strings cut from a run of ASCII bytes. With one length for all, `data` has a row for each."""
    offsets = np.arange(len(data) + 1) * lengths if isinstance(lengths, int) else np.r_[0, np.cumsum(lengths)]
    buffers = pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(np.ascontiguousarray(data).reshape(-1))
    return pa.StringArray.from_buffers(len(offsets) - 1, *buffers)


def through_dictionary(write: Callable[[Ints], pa.StringArray], ticks: Ints, step: int) -> pa.StringArray:
    """`write(ticks)`, but writing each value once when the ticks are few and evenly spaced."""
    if len(ticks) < 256:
        return write(ticks)
    low = int(ticks.min())
    size = (int(ticks.max()) - low) // step + 1
    if size > len(ticks) // 2:
        return write(ticks)
    offsets = ticks - low
    at = offsets // step if step > 1 else offsets
    if step > 1 and not np.array_equal(at * step, offsets):
        return write(ticks)
    return pc.take(write(low + np.arange(size) * step), at, boundscheck=False)


def sample(values: pa.StringArray, count: int) -> list[str]:
    """Up to `count` values that are not NULL, from all over the column."""
    rows = np.flatnonzero(present(values))
    return values.take(rows[:: max(len(rows) // count, 1)][:count]).to_pylist()


def mostly(values: pa.StringArray, pattern: str, share: float = 0.9) -> bool:
    """Whether nearly all of a small sample matches, blanks aside. Cheap enough to ask of every column."""
    some = [text for text in sample(values, 24) if text]
    return bool(some) and sum(re.match(pattern, text) is not None for text in some) >= share * len(some)
