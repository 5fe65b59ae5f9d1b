"""Vectors and geometry, drawn afresh."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dbsynth.arrays import present
from dbsynth.codecs.bins import LIMIT, Bins
from dbsynth.codecs.fresh import Shapes, fit_histogram
from dbsynth.codecs.interface import Draw, Evidence, Field
from dbsynth.codecs.numerals import NumberAxis
from dbsynth.codecs.strings import digits, join, join_runs
from dbsynth.codecs.wrappers import gather, pick
from dbsynth.stored import stored

GUESSED_DIMENSIONS = 3
SPARSE_ENTRIES = 8
PIECE_COMPONENTS = 1_000_000  # made at once, so that wide embeddings take little memory beyond their text
GUESSED_PLACE = (10_000_000, 60_000_000, 1.0)  # valid as a latitude and as a longitude
FIGURE_SHARE = 200  # a figure is about this many times smaller than the area that all of them cover

_COMPONENT = NumberAxis(4, 1, (-LIMIT, LIMIT))
_COORDINATE = NumberAxis(6, 1, (-LIMIT, LIMIT))
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?"
# x and y are a figure's corner, u and v the opposite one, and r its size.
_BUILT_IN = {
    "point": "(x,y)",
    "line": "{1,x,y}",
    "lseg": "[(x,y),(u,v)]",
    "box": "(u,v),(x,y)",
    "path": "[(x,y),(u,y),(u,v)]",
    "polygon": "((x,y),(u,y),(u,v),(x,v))",
    "circle": "<(x,y),r>",
}
_RING = "(x y,u y,u v,x v,x y)"
_WELL_KNOWN = {
    "POINT": "(x y)",
    "LINESTRING": "(x y,u y,u v)",
    "CIRCULARSTRING": "(x y,u y,u v)",
    "POLYGON": f"({_RING})",
    "MULTIPOINT": "(x y,u v)",
    "MULTILINESTRING": "((x y,u y),(x v,u v))",
    "MULTIPOLYGON": f"(({_RING}))",
    "GEOMETRYCOLLECTION": "(POINT(x y),LINESTRING(x v,u v))",
}


@stored
class VectorMaker:
    dimensions: int
    sparse: bool
    noun: str = "random vectors of unit length"

    def make(self, draw: Draw) -> pa.StringArray:
        size = min(self.dimensions, SPARSE_ENTRIES) if self.sparse else self.dimensions
        pieces = np.array_split(draw.rows, len(draw.rows) * size // PIECE_COMPONENTS + 1)
        return pa.concat_arrays([self._make(len(piece), size, draw.rng) for piece in pieces])

    def _make(self, count: int, size: int, rng: np.random.Generator) -> pa.StringArray:
        vectors = rng.standard_normal((count, size), np.float32)
        vectors *= 10**_COMPONENT.scale / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        items = _COMPONENT.text(np.rint(vectors).astype(np.int64).reshape(-1))
        if not self.sparse:
            return join("[", join_runs(items, np.full(count, size), ","), "]")
        stride = self.dimensions // size
        indexes = 1 + np.arange(size) * stride + rng.integers(0, stride, (count, size))
        entries = join(digits(indexes.reshape(-1)), ":", items)
        return join("{", join_runs(entries, np.full(count, size), ","), f"}}/{self.dimensions}")


def vector_maker(field: Field, evidence: Evidence) -> VectorMaker:
    sparse, dimensions = field.type.name == "sparsevec", field.type.length
    if len(evidence.values):  # the length is a format, and a declared one may be only the most
        first = evidence.values[0].as_py()
        dimensions = int(first.rpartition("/")[2]) if sparse else first.count(",") + 1
    return VectorMaker(dimensions or GUESSED_DIMENSIONS, sparse)


@stored
class FigureMaker:
    templates: Shapes
    places: tuple[
        tuple[Bins, NDArray[np.float64]], ...
    ]  # of x and of y, drawn apart so that no place is kept
    noun: str = "simple figures in the same area"

    def make(self, draw: Draw) -> pa.StringArray:
        count, rng = len(draw.rows), draw.rng
        extent = max(min(bins.high - bins.low for bins, _ in self.places) // FIGURE_SHARE, 1000)
        size = rng.integers(extent // 2, extent, count)
        x, y = (bins.decode(pick(weights, count, rng), rng) for bins, weights in self.places)
        if draw.attempt or self.templates.names != ("(x,y)",):
            # Towards zero, so that no corner leaves the range of a latitude.
            x, y = (end - size * (end > 0) for end in (x, y))
        numbers = {"x": x, "y": y, "u": x + size, "v": y + size, "r": size}
        picks, parts = self.templates.draw(count, rng), []
        for at, template in enumerate(self.templates.names):
            rows = np.flatnonzero(picks == at)
            written = {
                name: _COORDINATE.text(ticks[rows]) for name, ticks in numbers.items() if name in template
            }
            parts.append(
                (rows, join(*(written.get(piece, piece) for piece in re.split("([xyuvr])", template))))
            )
        return gather(parts, count)


def _template(start: str, coordinates: int) -> str:
    """A figure in well-known text, for a `start` such as "SRID=4326;POINT Z"."""
    system, _, name = start.upper().rpartition(";")
    name = name.replace("GEOMCOLLECTION", "GEOMETRYCOLLECTION")
    found = max((known for known in _WELL_KNOWN if name.startswith(known)), key=len, default=None)
    extra = name[len(found) :].strip() if found else ""
    body = re.sub(
        "[yv]",
        lambda match: match[0] + " 0" * max(len(extra), coordinates - 2),
        _WELL_KNOWN[found or "POINT"],
    )
    return f"{system}{';' * bool(system)}{found or 'POINT'}{' ' * bool(extra)}{extra}{body}"


def figure_maker(field: Field, evidence: Evidence) -> FigureMaker:
    kind, values = field.type, evidence.values
    if not kind.spatial and kind.name in _BUILT_IN:
        templates = Shapes((_BUILT_IN[kind.name],), np.ones(1))
    else:
        starts = pc.replace_substring_regex(values, r"(?s)\s*(\(.*|EMPTY)$", "")
        shapes = Shapes.fit(starts, evidence, starts[0].as_py() if len(values) else kind.name)
        corner = re.search(rf"{_NUMBER}(?: {_NUMBER})+", values[0].as_py()) if len(values) else None
        coordinates = len(corner[0].split()) if corner else 2
        templates = Shapes(tuple(_template(start, coordinates) for start in shapes.names), shapes.weights)
    corners = pc.extract_regex(values, rf"[({{](?P<x>{_NUMBER})[ ,]+(?P<y>{_NUMBER})")
    rows = np.flatnonzero(present(corners))
    places = []
    for name in "xy":
        ticks = _COORDINATE.ticks(pc.struct_field(corners, name))[0]
        places.append(fit_histogram(ticks[rows], evidence.take(rows), GUESSED_PLACE))
    return FigureMaker(templates, tuple(places))
