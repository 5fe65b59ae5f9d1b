"""Lays the tables out in rows, parents above children."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

WIDTH = 1080
# Past this many tables the boxes shrink to one line, and each shows only the link to its owner.
CROWDED = 36


@dataclass(frozen=True)
class Diagram:
    places: dict[str, tuple[float, float]]  # the middle of each box's top edge
    edges: list[str]  # SVG paths
    box: tuple[int, int]
    height: int
    crowded: bool


def lay_out(parents: Mapping[str, Sequence[str]]) -> Diagram:
    """`parents` lists every table after its parents, the cuts in cycles aside."""
    crowded = len(parents) > CROWDED
    (width, height), across, (row_gap, level_gap) = (
        ((172, 24), 6, (6, 26)) if crowded else ((162, 46), 6, (16, 40))
    )
    depths: dict[str, int] = {}
    for name, own in parents.items():
        depths[name] = 1 + max((depths[parent] for parent in own if parent in depths), default=-1)
    if not crowded:
        # A vocabulary sits just above its first user, which keeps its line short.
        for name in (name for name in parents if depths[name] == 0):
            depths[name] = (
                min((depths[c] for c in parents if name in parents[c] and depths[c]), default=1) - 1
            )
    levels = defaultdict(list)
    for name, depth in depths.items():
        levels[depth].append(name)

    places: dict[str, tuple[float, float]] = {}

    def under_parents(name: str) -> float:
        return fmean([places[parent][0] for parent in parents[name] if parent in places] or [WIDTH])

    top = 2
    for _, names in sorted(levels.items()):
        names.sort(key=None if crowded else under_parents)
        for start in range(0, len(names), across):
            row = names[start : start + across]
            pitch = WIDTH / (across if crowded else max(len(row), 4))
            left = pitch / 2 if crowded else (WIDTH - pitch * (len(row) - 1)) / 2
            places |= {name: (left + at * pitch, top) for at, name in enumerate(row)}
            top += height + row_gap
        top += level_gap - row_gap
    edges = []
    for name, own in parents.items():
        for parent in own[:1] if crowded else own:
            (x1, y1), (x2, y2) = sorted((places[parent], places[name]), key=lambda place: place[1])
            if y1 < y2:
                middle = (y1 + height + y2) / 2
                edges.append(f"M{x1:.0f} {y1 + height}C{x1:.0f} {middle} {x2:.0f} {middle} {x2:.0f} {y2}")
    return Diagram(places, edges, (width, height), max(top - level_gap + 2, 0), crowded)
