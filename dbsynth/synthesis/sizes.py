"""How many rows each table gets."""

import os
from collections import Counter

from dbsynth.config import Config
from dbsynth.errors import ConstraintError, UsageError
from dbsynth.planning.producers import Serial
from dbsynth.planning.selection import is_excluded, narrowed, select
from dbsynth.schema import Column, Role, Use
from dbsynth.synthesis.run import Run

# Row numbers are held in 32 bits in places, and one machine's spool is long full by then.
MOST_ROWS = 2_000_000_000


def wanted_sizes(run: Run, config: Config) -> dict[str, int]:
    """The sizes asked for. A table given its own size takes the tables that it owns along."""
    sizes: dict[str, int] = {}
    factors: dict[str, float] = {}
    chosen = _chosen(run, config)
    for name, table in run.model.tables.items():
        plan, asked = table.plan, config.table(name).rows
        if name in run.existing:
            sizes[name] = len(run.existing[name])
        elif name not in chosen and plan.structure.role == Role.SYNTHESISE:
            sizes[name] = factors[name] = 0
        elif plan.structure.role != Role.SYNTHESISE:
            if asked not in (None, plan.rows):
                raise UsageError(
                    f'"{name}" has the role "{plan.structure.role}", so its size cannot be set.\n'
                    f'Set role = "synthesise" under [tables."{name}"] in the config, and fit again.'
                )
            sizes[name] = plan.rows
        else:
            owner = plan.structure.link_for(Use.OWNER)
            factor = factors.get(owner.parent, config.scale) if owner else config.scale
            scaled = max(round(plan.rows * factor), min(plan.rows, 1)) if factor else 0
            sizes[name] = next(size for size in (asked, config.rows, scaled) if size is not None)
            sizes[name] = max(sizes[name], table.pins.size if table.pins else 0)
            factors[name] = asked / plan.rows if asked is not None and plan.rows else factor
        if sizes[name] > MOST_ROWS:
            raise UsageError(
                f'"{name}" would get over {MOST_ROWS:,} rows, the most a table can. Lower --scale or --rows.'
            )
    needed = sum(size * (9 + 4 * len(run.structure.tables[name].links)) for name, size in sizes.items())
    if hasattr(os, "sysconf") and needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise UsageError(
            f"the links of {sum(sizes.values()):,} rows need {needed >> 30} GiB, "
            "more than this machine has.\n"
            "Lower --scale or --rows."
        )
    return sizes


def _chosen(run: Run, config: Config) -> set[str]:
    """The tables to fill. The model's schema is built whole, so the rest are there and empty."""
    tables, config = run.model.schema.tables, narrowed(config, run.model.schema)
    chosen = [
        name for name in select(run.model.schema, config).tables if not is_excluded(tables[name], config)
    ]
    for name in chosen:
        required = (link.parent for link in run.structure.tables[name].links if not link.optional)
        chosen += [parent for parent in required if parent not in chosen]
    return {name for name in chosen if config.table(name).role != Role.EMPTY}


def first_keys(run: Run, sizes: dict[str, int]) -> dict[str, int]:
    """Where each table's keys start, so that tables sharing a sequence do not share keys.

    Refuses a size that a key, or a column that refers to it, cannot hold.
    """
    starts, used = {}, Counter[str | None]()
    for name, model in run.model.tables.items():
        table = run.schema.tables[name]
        serials = [p for p in model.plan.producers if isinstance(p, Serial) and name not in run.existing]
        sequence = next(
            (c.default for p in serials if (c := table.by_name[p.column]).serial and c.default), None
        )
        starts[name] = used[sequence] if sequence else 0
        for serial in serials:
            if model.pins and serial.column in model.pins.values:
                highest = max(map(int, model.pins.values[serial.column].to_pylist()))
                starts[name] = max(starts[name], highest + 1 - serial.first - model.pins.size)
        used[sequence] = starts[name] + sizes[name]
        for serial in serials:
            holders = [(name, table.by_name[serial.column])]
            for link in run.structure.incoming(name):
                if serial.column in link.parent_columns and sizes[link.child]:
                    column = link.columns[link.parent_columns.index(serial.column)]
                    holders.append((link.child, run.schema.tables[link.child].by_name[column]))
            for holder, column_ in holders:
                room = _largest(column_) - serial.first - starts[name] + 1
                if sizes[name] > room:
                    raise ConstraintError(
                        f'"{name}" cannot have {sizes[name]:,} rows: '
                        f'its key is held in "{holder}.{column_.name}", '
                        f"a {column_.declared_type or column_.type.name} with room for {room:,}.\n"
                        f"Lower --scale, or pass --rows {name}={room}."
                    )
    return starts


def _largest(column: Column) -> int:
    kind = column.type
    if kind.maximum is not None:
        return int(float(kind.maximum))
    return (
        10 ** (kind.precision - (kind.scale or 0)) - 1 if kind.precision and kind.scale is not None else 2**62
    )


def feasible_size(run: Run, name: str, size: int, config: Config) -> int:
    """The size nearest to the one asked for that the table's keys and parents allow."""
    if not size:
        return 0
    plan, explicit = run.model.tables[name].plan, config.table(name).rows is not None
    owner = plan.structure.link_for(Use.OWNER)
    if owner and not explicit and run.needs_child(owner):
        size = max(size, len(run.candidates(owner)))
    subtypes = run.model.tables[owner.parent].plan.subtypes if owner else None
    if owner and subtypes and owner in subtypes.links and not explicit:
        last = all(link == owner or link.child in run.tables for link in subtypes.links)
        size = len(run.candidates(owner)) if last and subtypes.complete else size
    limits = [(room, f"{unique.name} has room for no more") for room, unique in run.capacities(name)]
    for link in plan.structure.links:
        if not link.optional and link.use not in (Use.TREE, Use.LATE) and not len(run.candidates(link)):
            limits.insert(0, (0, f'its rows need a parent, and "{link.parent}" has none'))
    room, reason = min(limits, key=lambda limit: limit[0], default=(size, ""))
    if size <= room:
        return size
    if explicit:
        raise ConstraintError(
            f'"{name}" cannot have {size:,} rows, only {room:,}: {reason}.\n'
            f"Pass --rows {name}={room}, or give its parents more rows."
        )
    run.notes.append(f'"{name}" has {room:,} rows, not {size:,}: {reason}.')
    return room
