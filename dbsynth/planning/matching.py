"""Finding the parent row that each child row refers to, comparing values as an engine would."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import as_mask, flat, follow, positions
from dbsynth.schema import Kind, Link, Table
from dbsynth.tokens import Ints, Mask

# What applications write in place of NULL in a key that no constraint guards.
NONE_VALUES = ("0", "", "-1", "00000000-0000-0000-0000-000000000000")

_INTEGER = r"^-?\d{1,20}$"
_UUID = r"^[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}$"
_NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)


def are_uuids(values: pa.Array | pa.ChunkedArray) -> Mask:
    return as_mask(pc.match_substring_regex(values, _UUID))


def joined(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.StringArray:
    """One text per row for a key of any width: NULL when any part is."""
    return flat(columns[0] if len(columns) == 1 else pc.binary_join_element_wise(*columns, "\x1f"))


def _loosely(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Text without what collations and numeric types ignore: case, accents, padding, a zero fraction."""
    values = pc.utf8_lower(pc.utf8_rtrim(values, " "))
    if not pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        values = pc.replace_substring_regex(pc.utf8_normalize(values, "NFKD"), r"\p{Mn}", "")
    if pc.any(pc.match_substring(values, ".")).as_py():
        values = pc.replace_substring_regex(values, r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0+)$", r"\1\2")
    if pc.any(pc.match_substring(values, ":")).as_py():
        values = pc.replace_substring_regex(values, r"^(\d{4}-\d\d-\d\d.*?)(?: 00:00:00)?(?:\+00)?$", r"\1")
    return values


def match_rows(keys: pa.Table, among: pa.Table, loosely: bool = True) -> Ints:
    """For each row of `keys`, the first row of `among` that equals it, or -1."""
    wanted = joined(keys.columns)
    rows = positions(wanted, joined(among.columns))
    missed = np.flatnonzero((rows < 0) & as_mask(wanted.is_valid()))
    if loosely and len(missed) and len(among):
        rest = joined([_loosely(column) for column in keys.take(missed).columns])
        rows[missed] = positions(rest, joined([_loosely(column) for column in among.columns]))
    return rows


def key_columns(link: Link) -> tuple[list[str], list[str]]:
    """The child's and the parent's columns that must be equal. A period need only be covered."""
    width = len(link.columns) - link.period
    return list(link.columns[:width]), list(link.parent_columns[:width])


def refers(link: Link, child: pa.Table) -> Mask:
    """The rows that claim to have a parent through this link."""
    claims = np.logical_and.reduce([as_mask(child[column].is_valid()) for column in link.columns])
    if link.when:
        claims &= as_mask(pc.equal(child[link.when[0]], link.when[1]))
    return claims


def stands_for_none(link: Link, child: pa.Table) -> Mask:
    """The rows that hold a stand-in for NULL, given that it matches no parent."""
    if link.declared:
        return np.zeros(len(child), bool)
    return as_mask(pc.is_in(child[link.columns[-1]], pa.array(NONE_VALUES)))


def match_link(link: Link, child: pa.Table, parent: pa.Table, loosely: bool = True) -> Ints:
    """Each child row's parent row, or -1."""
    own, theirs = key_columns(link)
    claims = refers(link, child)
    keys = child.select(own) if claims.all() else child.select(own).filter(claims)
    rows = np.full(len(child), -1, np.int64)
    if len(keys) and len(parent):
        rows[claims] = match_rows(keys, parent.select(theirs), loosely)
    if link.period and (rows >= 0).any():
        groups = match_rows(parent.select(theirs), parent.select(theirs))
        return _covering(rows, groups, child[link.columns[-1]], parent[link.parent_columns[-1]])
    return rows


def _covering(rows: Ints, groups: Ints, inner: pa.ChunkedArray, outer: pa.ChunkedArray) -> Ints:
    """Among the parent rows with the same key, the last whose range starts no later than the child's."""
    ranges = pa.concat_arrays([flat(outer), flat(inner)]).fill_null("")
    starts = pc.replace_substring_regex(ranges, r'^[{\[("]*([^,"]*).*$', r"\1")
    if pc.all(pc.match_substring_regex(starts, r"^(-?\d+(\.\d+)?)?$")).as_py():
        starts = pc.if_else(pc.equal(starts, ""), "-inf", starts).cast(pa.float64())
    ranks = pc.rank(starts, tiebreaker="dense").to_numpy().astype(np.int64)
    places = np.concatenate([groups, rows]) * (len(ranks) + 1) + ranks
    order = np.argsort(places[: len(groups)], kind="stable")
    best = follow(order, np.searchsorted(places[order], places[len(groups) :], side="right") - 1)
    return np.where((rows >= 0) & (follow(groups, best) == rows), best, rows)


def askable(keys: pa.Table, table: Table, columns: Sequence[str]) -> pa.Table:
    """The distinct `keys` that these columns of `table` could hold, named for `Source.read(matching=)`.

    An engine refuses a whole query that compares a number or a UUID with other text.
    """
    keys = keys.rename_columns(list(columns)).drop_null()
    for at, name in enumerate(columns):
        kind = table.by_name[name].type
        if kind.kind == Kind.UUID:
            keys = keys.filter(are_uuids(keys[name]))
        elif kind.kind == Kind.INTEGER:
            if not pc.all(pc.ascii_is_decimal(keys[name]), min_count=0).as_py():
                keys = keys.set_column(at, name, _loosely(keys[name]))
                keys = keys.filter(pc.match_substring_regex(keys[name], _INTEGER))
            size = keys[name].cast(pa.float64())
            low, high = float(kind.minimum or "-inf"), float(kind.maximum or "inf")
            keys = keys.filter(pc.and_(pc.greater_equal(size, low), pc.less_equal(size, high)))
        elif kind.kind in _NUMBERS:
            keys = keys.filter(pc.match_substring_regex(keys[name], r"^-?\d+(\.\d*)?(e[-+]?\d+)?$"))
        elif kind.kind == Kind.ENUM:
            keys = keys.filter(pc.is_in(keys[name], pa.array(kind.labels, pa.string())))
    if not len(keys):
        return keys
    text = joined(keys.columns)
    return keys.take(positions(pc.unique(text), text))
