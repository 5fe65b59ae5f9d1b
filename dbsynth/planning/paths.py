"""Finds a forest that is held in paths alone, where `00010002` is a child of `0001` and no key says so."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import find_rows
from dbsynth.planning.frames import Frame
from dbsynth.schema import Kind, Link, Role, Schema, Structure, Use
from dbsynth.tokens import Ints

# Codes can be prefixes of one another by chance, so a column that is not called a path needs this many.
LEAST_CHILDREN = 10


def with_path_trees(schema: Schema, structure: Structure, frames: Mapping[str, Frame]) -> Structure:
    """The structure with a TREE link, which has no columns, for each such forest. The frames gain it too."""
    tables = dict(structure.tables)
    for name, table in tables.items():
        frame = frames[name]
        tree = table.link_for(Use.TREE)
        if table.role != Role.SYNTHESISE or (tree and (frame.parents[tree.name] >= 0).any()):
            continue
        keyed = {unique.columns[0] for unique in schema.tables[name].uniques if len(unique.columns) == 1}
        for column in schema.tables[name].loaded:
            if column.type.kind != Kind.TEXT or column.name not in keyed or len(frame.values) < frame.total:
                continue
            parents = _parents(frame.column(column.name))
            if (parents >= 0).sum() >= (1 if "path" in column.name.lower() else LEAST_CHILDREN):
                reason = "each path is its parent's and one step more"
                link = Link(f"{name}({column.name}) -> {name}", name, (), name, (), Use.TREE, True)
                frame.parents[link.name] = parents
                others = [replace(other, use=Use.LATE) if other is tree else other for other in table.links]
                tables[name] = replace(table, links=(*others, replace(link, declared=False, reason=reason)))
                break
    return replace(structure, tables=tables)


def _parents(paths: pa.StringArray) -> Ints:
    """Each row's parent, or all -1 unless every path is whole steps long and has its parent."""
    nothing = np.full(len(paths), -1)
    if not len(paths) or paths.null_count:
        return nothing
    lengths = pc.utf8_length(paths).to_numpy()
    step = int(lengths.min())
    if not step or (lengths % step).any() or not pc.all(pc.ascii_is_alnum(paths)).as_py():
        return nothing
    parents = find_rows(
        pa.table([pc.utf8_slice_codeunits(paths, 0, -step)], ["path"]), pa.table([paths], ["path"])
    )
    return parents if ((parents >= 0) == (lengths > step)).all() else nothing
