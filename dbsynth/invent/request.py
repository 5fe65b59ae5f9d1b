"""What a caller asks to have invented, and the Arrow operations that every maker shares."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import Hashes, mix
from dbsynth.tokens import Ints, Mask

# The characters that may stand at each position of a value.
Shape = tuple[str, ...]

# From this attempt on, refusals are taken to mean that the usual values have run out.
STRAY = 8


@dataclass(frozen=True)
class Request:
    """One value to invent for each entry of the arrays. Equal requests get equal values."""

    seeds: Hashes
    personas: Hashes  # equal personas have the same name and home, whichever column asks
    rows: Ints  # from 0 to total - 1
    total: int
    salt: int = 0  # differs between columns
    distinct: bool = False  # different rows should get different values, while the usual ones last
    unique: bool = False  # and once those run out, unusual ones
    attempt: int = 0
    longest: int | None = None
    locale: str = "en_US"
    charset: str | None = None
    lengths: tuple[int, ...] = ()  # typical lengths, all equally likely
    shapes: tuple[Shape, ...] = ()  # the forms to follow, for the kinds that have any
    weights: tuple[float, ...] = ()  # of the shapes

    def __len__(self) -> int:
        return len(self.seeds)

    def take(self, rows: Ints | Mask) -> Request:
        return replace(self, seeds=self.seeds[rows], personas=self.personas[rows], rows=self.rows[rows])

    def part(self, number: int) -> Request:
        """A request for one piece of each value: independent of the other pieces, and free to repeat."""
        seeds = mix(self.seeds + np.uint64(number))
        return Request(seeds, self.personas, self.rows, self.total, locale=self.locale, charset=self.charset)

    @property
    def women(self) -> Mask:
        """A persona's last bit is its sex, and decides nothing else."""
        return (self.personas & np.uint64(1)).astype(bool)

    @property
    def crowd(self) -> int:
        """How many different values to be ready for. It grows with every refusal."""
        if self.attempt < STRAY:
            return self.total * (2 if self.attempt else 1)
        return min(max(self.total, 8) * 4 ** min(self.attempt - STRAY + 1, 20), 10**17)


def below(seeds: Hashes, size: int | Ints) -> Ints:
    """A number from 0 to size - 1 for each seed. Sizes go up to 2 ** 31."""
    return ((seeds >> np.uint64(32)).view(np.int64) * size) >> 32


def pick(pool: pa.StringArray, seeds: Hashes) -> pa.StringArray:
    return pool.take(below(seeds, len(pool)))


def join(*parts: pa.StringArray | str) -> pa.StringArray:
    return pc.binary_join_element_wise(*parts, "")


def digits_of(numbers: Ints) -> pa.StringArray:
    return pa.array(numbers).cast(pa.string())


def cut(values: pa.StringArray, longest: int | None) -> pa.StringArray:
    return values if longest is None else pc.utf8_slice_codeunits(values, 0, max(longest, 0))


def patch(values: pa.StringArray, where: Mask, others: pa.StringArray) -> pa.StringArray:
    """`values`, with `others` in the places where the mask is true."""
    if len(others) in (0, len(values)):
        return others if len(others) else values
    order = np.arange(len(values))
    order[where] = len(values) + np.arange(len(others))
    return pa.concat_arrays([values, others]).take(order)
