"""Columns that describe a row's place in its forest: depth, root, path and nested-set bounds."""

import re
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import hash_rows, hash_text, present, run_places, run_starts, take
from dbsynth.rules.cells import Operand, TableCells, render
from dbsynth.rules.interface import OfColumn
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask

# Any number of roots has depth 0, so the evidence for these rules is in the rows that have a parent.
LEAST_CHILDREN = 3
_DEPTH = re.compile("depth|level", re.I)
SEPARATORS = "/.,-:|>"


@dataclass
class Forest:
    parents: Ints  # negative, or the row's own number, at a root

    def __post_init__(self) -> None:
        rows = np.arange(len(self.parents))
        self.parents = np.where(self.parents == rows, -1, self.parents)
        self.roots = np.where(self.parents < 0, rows, self.parents)
        self.depths = (self.parents >= 0).astype(np.int64)
        # Doubling the stride each round climbs any forest in a few dozen rounds, and ends on a loop too.
        for _ in range(len(rows).bit_length()):
            self.depths, self.roots = self.depths + self.depths[self.roots], self.roots[self.roots]

    @property
    def looped(self) -> bool:
        return bool((self.parents[self.roots] >= 0).any())

    @cached_property
    def levels(self) -> list[Ints]:
        order = np.argsort(self.depths, kind="stable")
        return np.split(order, np.flatnonzero(run_starts(self.depths[order]))[1:])

    @cached_property
    def sizes(self) -> Ints:
        sizes = np.ones(len(self.parents), np.int64)
        for level in reversed(self.levels[1:]):
            np.add.at(sizes, self.parents[level], sizes[level])
        return sizes

    def trails(self, labels: pa.StringArray, separator: str) -> pa.StringArray:
        trails, above = labels, self.parents
        while (above >= 0).any():
            trails = pc.coalesce(pc.binary_join_element_wise(take(labels, above), trails, separator), trails)
            above = np.where(above < 0, -1, self.parents[above])
        return trails

    def lefts(self, per_tree: bool) -> Ints:
        """Each row's left bound, counted from 1, with siblings in row order."""
        lefts = np.zeros(len(self.parents) + 1, np.int64)
        for level in self.levels:
            level = level[np.argsort(self.parents[level], kind="stable")]
            parents = self.parents[level]
            before = np.cumsum(self.sizes[level]) - self.sizes[level]
            before -= before[np.arange(len(level)) - run_places(run_starts(parents))[0]]
            lefts[level] = lefts[parents] + 1 + 2 * before * ((parents >= 0) | (not per_tree))
        return lefts[:-1]


@stored
class Place(OfColumn):
    own: Operand
    link: str
    measure: str  # depth, tree, left or right
    first: int = 0
    per_tree: bool = False

    @property
    def name(self) -> str:
        return f"{self.column} is the row's {self.measure} under {Operand((self.link,))}"

    def tally(self, cells: TableCells) -> pa.StringArray:
        assert self.own.axis
        forest = Forest(cells.parents(self.link))
        if self.measure == "depth":
            ticks = forest.depths
        elif self.measure == "tree":
            ticks = np.unique(forest.roots, return_inverse=True)[1]
        else:
            ticks = forest.lefts(self.per_tree) - 1 + (self.measure == "right") * (2 * forest.sizes - 1)
        return render(self.own.axis, ticks + self.first, np.ones(cells.size, bool))

    def broken(self, cells: TableCells) -> int:
        return int(self.misfits(Forest(cells.parents(self.link)), cells.ticks(self.own)[0]).sum())

    def misfits(self, forest: Forest, ticks: Ints) -> Mask:
        """Siblings may stand in any order, so all but the depth are judged by what they must satisfy."""
        if self.measure == "depth":
            return ticks != forest.depths + self.first
        if self.measure == "tree":
            return ticks != ticks[forest.roots]
        inward = (ticks - ticks[forest.parents]) * (1 if self.measure == "left" else -1)
        return (forest.parents >= 0) & (inward <= 0)


@stored
class Trail:
    """The labels of a row's ancestors, from its root down."""

    column: str
    link: str
    label: str
    separator: str
    prefix: str
    suffix: str
    bare_root: bool = False  # a root has no label, as in a URL

    @property
    def name(self) -> str:
        return f"{self.column} is the path of {self.label} under {Operand((self.link,))}"

    def tally(self, cells: TableCells) -> pa.StringArray:
        forest, labels = Forest(cells.parents(self.link)), cells.text(Operand((), self.label)).fill_null("")
        if self.bare_root:
            labels = pc.if_else(forest.depths == 0, "", labels)
        return pc.binary_join_element_wise(
            self.prefix, forest.trails(labels, self.separator), self.suffix, ""
        )

    def broken(self, cells: TableCells) -> int:
        return int((hash_text(self.tally(cells)) != cells.hashes(Operand((), self.column))).sum())


def _earlier(keys: np.ndarray) -> Ints:
    """How many earlier rows have each row's key."""
    order, places = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    places[order] = run_places(run_starts(keys[order]))[0]
    return places


@stored
class Sibling:
    """The label of a path differs between siblings, as it must for the path to name one row."""

    column: str
    link: str
    length: int | None

    @property
    def name(self) -> str:
        return f"{self.column} differs between the rows under one {Operand((self.link,))}"

    def _namesakes(self, cells: TableCells, labels: pa.StringArray) -> Ints:
        """How many earlier siblings have each row's label."""
        return _earlier(hash_rows([cells.parents(self.link).astype(np.int64), labels])) * present(labels)

    def tally(self, cells: TableCells) -> pa.StringArray:
        drawn = labels = cells.text(Operand((), self.column))
        numbers = np.ones(cells.size, np.int64)
        # A numbered label may meet one that was drawn so, and then counts on.
        while (places := self._namesakes(cells, labels)).any():
            numbers += places
            width = len(str(numbers.max())) + 1
            stems = (
                drawn
                if self.length is None
                else pc.utf8_slice_codeunits(drawn, 0, max(self.length - width, 0))
            )
            numbered = pc.binary_join_element_wise(stems, pa.array(numbers).cast(pa.string()), "-")
            labels = pc.if_else(numbers > 1, numbered, drawn)
        return labels

    def broken(self, cells: TableCells) -> int:
        return int(np.count_nonzero(self._namesakes(cells, cells.text(Operand((), self.column)))))


@stored
class Steps:
    """A path of fixed-width steps, each numbering a row among its siblings."""

    column: str
    link: str
    width: int
    digits: str

    @property
    def name(self) -> str:
        return f"{self.column} numbers each step down from the root"

    def tally(self, cells: TableCells) -> pa.StringArray:
        forest = Forest(cells.parents(self.link))
        numbers = _earlier(forest.parents) + 1
        base, digits = len(self.digits), pa.array(list(self.digits))
        places = [digits.take(numbers // min(base**at, 2**62) % base) for at in reversed(range(self.width))]
        return forest.trails(pc.binary_join_element_wise(*places, ""), "")

    def broken(self, cells: TableCells) -> int:
        above = cells.hashes(Operand((self.link,), self.column))
        stems = hash_text(pc.utf8_slice_codeunits(cells.text(Operand((), self.column)), 0, -self.width))
        return int(((above != stems) & (above != 0)).sum())


def find_steps(cells: TableCells, columns: Sequence[str], link: str) -> Iterator[Steps]:
    for column in columns if (cells.parents(link) >= 0).any() else ():
        paths = cells.text(Operand((), column))
        width = pc.min(pc.utf8_length(paths)).as_py()
        if width and not paths.null_count and pc.all(pc.ascii_is_alnum(paths)).as_py():
            lower = pc.any(pc.match_substring_regex(paths, "[a-z]")).as_py()
            rule = Steps(
                column,
                link,
                width,
                string.digits + (string.ascii_lowercase if lower else string.ascii_uppercase),
            )
            if not rule.broken(cells):
                yield rule


@stored
class RootLink:
    """A second self reference names the root of the row's tree."""

    link: str
    tree: str
    of_root: bool  # a root names itself, and not nothing

    @property
    def name(self) -> str:
        return f"{Operand((self.link,))} is the root under {Operand((self.tree,))}"

    def parents(self, cells: TableCells) -> Ints:
        forest = Forest(cells.parents(self.tree))
        return np.where((forest.depths > 0) | self.of_root, forest.roots, -1)

    def broken(self, cells: TableCells) -> int:
        return int((self.parents(cells) != cells.parents(self.link)).sum())


def find_root_link(cells: TableCells, link: str, tree: str) -> RootLink | None:
    if (Forest(cells.parents(tree)).depths > 0).sum() < LEAST_CHILDREN:
        return None
    return next(
        (r for r in (RootLink(link, tree, True), RootLink(link, tree, False)) if not r.broken(cells)), None
    )


def find_places(cells: TableCells, own: Sequence[Operand], link: str) -> Iterator[Place]:
    forest = Forest(cells.parents(link))
    whole = [(o, *cells.ticks(o)) for o in own if o.axis and not o.axis.moment and not o.axis.scale]
    numbers = [(operand, ticks) for operand, ticks, valid in whole if valid.all()]
    # A flat list still has bounds 1 and 2, which the application needs as much.
    nested = [
        (left, right, lefts)
        for left, lefts in numbers
        for right, rights in numbers
        if cells.size >= LEAST_CHILDREN
        and lefts.min() in (0, 1)
        and (rights - lefts == 2 * forest.sizes - 1).all()
    ]
    per_tree = False
    for left, right, lefts in nested[:1]:
        per_tree = bool((lefts[forest.roots] == lefts.min()).all())
        yield Place(left, link, "left", int(lefts.min()), per_tree)
        yield Place(right, link, "right", int(lefts.min()), per_tree)
    for operand, ticks in numbers if nested or forest.depths.any() else ():
        depth, tree = Place(operand, link, "depth", int(ticks.min())), Place(operand, link, "tree", 1)
        evident = nested or (forest.depths > 0).sum() >= LEAST_CHILDREN or _DEPTH.search(depth.column)
        if evident and depth.first in (0, 1) and not depth.misfits(forest, ticks).any():
            yield depth
        elif per_tree and len(set(ticks)) == len(set(forest.roots)) and not tree.misfits(forest, ticks).any():
            yield tree


def find_trails(
    cells: TableCells, columns: Sequence[str], labels: Sequence[str], link: str
) -> Iterator[Trail]:
    forest = Forest(cells.parents(link))
    row = np.flatnonzero(forest.depths == 1)[:1]
    pair = np.concatenate([forest.parents[row], row])
    seen = {c: cells.world.text(cells.table, pair, Operand((), c)).to_pylist() for c in {*columns, *labels}}
    for column, label in product(columns if len(row) else (), labels):
        trail, (root, own) = seen[column][1] or "", seen[label]
        prefix, suffix = (end if end in SEPARATORS else "" for end in (trail[:1], trail[-1:]))
        for separator in (*SEPARATORS, *(f" {s} " for s in SEPARATORS)) if root and own else ():
            forms = {
                f"{prefix}{root}{separator}{own}{suffix}": Trail(
                    column, link, label, separator, prefix, suffix
                ),
                f"{separator}{own}{suffix}": Trail(
                    column, link, label, separator, "", suffix, bare_root=True
                ),
            }
            if trail in forms and not forms[trail].broken(cells):
                yield forms[trail]
