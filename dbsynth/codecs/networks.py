"""Network addresses, from ranges that lead nowhere."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.codecs.fresh import Shapes, grouped, hexadecimal, random_bytes
from dbsynth.codecs.interface import Draw, Evidence, Field
from dbsynth.codecs.strings import choose, digits, join
from dbsynth.codecs.wrappers import gather
from dbsynth.privacy.content import matches
from dbsynth.stored import stored

# Production often lives in the private ranges, so those are avoided too. Each is (address, prefix).
BENCHMARKING = (bytes([198, 18, 0, 0]), 15)  # RFC 2544
RESERVED = (bytes([240, 0, 0, 0]), 4)  # RFC 1112, for when the first is too small
DOCUMENTATION = (bytes.fromhex("20010db8").ljust(16, b"\0"), 32)  # RFC 3849
UNIQUE_LOCAL = (b"\xfd".ljust(16, b"\0"), 8)  # RFC 4193
ROOM = 4  # addresses in the smaller range for each row


def _mask(prefix: int, size: int) -> np.ndarray:
    return np.packbits(np.arange(8 * size) < prefix)


@stored
class AddressMaker:
    shapes: Shapes  # the family, then the prefix as the source writes it: "4", "6/64"
    network: bool  # no bit may be set after the prefix
    noun: str = "addresses from reserved ranges"

    def make(self, draw: Draw) -> pa.StringArray:
        picks = self.shapes.draw(len(draw.rows), draw.rng)
        parts = []
        for at, shape in enumerate(self.shapes.names):
            rows = np.flatnonzero(picks == at)
            size, (small, large) = (
                (4, (BENCHMARKING, RESERVED)) if shape[0] == "4" else (16, (DOCUMENTATION, UNIQUE_LOCAL))
            )
            prefix = int(shape[2:]) if self.network and shape[1:] else 8 * size
            if self.network and draw.attempt >= 8:  # a unique column has used up the networks of this size
                prefix = min(prefix + draw.attempt, 8 * size)
                shape = f"{shape[0]}/{prefix}"
            base, fixed = small if 2.0 ** (prefix - small[1]) >= ROOM * draw.total else large
            data = random_bytes(draw.rng, len(rows), size) & ~_mask(fixed, size) | np.frombuffer(
                base, np.uint8
            )
            data &= _mask(prefix, size)
            if size == 4:
                text = pc.binary_join_element_wise(*(digits(octets) for octets in data.T), ".")
            else:
                text = grouped(hexadecimal(data), (4,) * 8, ":")
            parts.append((rows, join(text, shape[1:])))
        return gather(parts, len(picks))


@stored
class MacMaker:
    size: int
    noun: str = "locally administered hardware addresses"

    def make(self, draw: Draw) -> pa.StringArray:
        data = random_bytes(draw.rng, len(draw.rows), self.size)
        data[:, 0] = 2
        return grouped(hexadecimal(data), (2,) * self.size, ":")


def network_maker(field: Field, evidence: Evidence) -> AddressMaker | MacMaker:
    name, values = field.type.name, evidence.values
    if name.startswith("macaddr"):
        return MacMaker(8 if name == "macaddr8" else 6)
    shapes = join(
        choose(("4", "6"), matches(values, ":")),
        pc.struct_field(pc.extract_regex(values, r"(?P<prefix>/\d{1,3}$|$)"), 0),
    )
    return AddressMaker(
        Shapes.fit(shapes, evidence, {"cidr": "4/24", "inet6": "6"}.get(name, "4")), name == "cidr"
    )
