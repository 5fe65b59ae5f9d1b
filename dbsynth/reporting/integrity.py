"""Whether the clone is a sound database: its schema, keys, rules and sizes."""

from collections.abc import Iterator
from statistics import median

from sqlglot import exp

from dbsynth.config import Config
from dbsynth.display import counted
from dbsynth.planning.draft import Draft
from dbsynth.planning.matching import match_link, refers, stands_for_none
from dbsynth.planning.producers import Serial
from dbsynth.planning.siblings import arrange, family_links
from dbsynth.planning.source_rows import SourceWorld
from dbsynth.planning.table_plan import TablePlan
from dbsynth.reporting.findings import Check, Finding
from dbsynth.reporting.pair import Pair, is_whole
from dbsynth.rules.cells import next_sibling
from dbsynth.rules.forests import Place, RootLink, Trail
from dbsynth.rules.interface import Rule
from dbsynth.rules.keys import Key
from dbsynth.rules.orderings import Ordering
from dbsynth.schema import Link, Role, Table, Use
from dbsynth.synthesis.model import Model, TableModel
from dbsynth.synthesis.run import Run
from dbsynth.synthesis.sample import MOST_LOST
from dbsynth.synthesis.sizes import wanted_sizes
from dbsynth.workers import Workers

# A discovered rule yields to a declared constraint in a few rows. Past both of these it was not kept.
FEW_ROWS, FEW_SHARE = 3, 0.05
# Rounding and refused rows can move a small table's size by this much.
SIZE_SLACK = 2


def check_integrity(pair: Pair) -> list[Check]:
    return [_schema(pair), _keys(pair), _rules(pair), _sizes(pair)]


def _schema(pair: Pair) -> Check:
    tables = pair.schema.tables.values()
    columns = sum(len(table.columns) for table in tables)
    check = Check("Schema", f"{counted(len(tables), 'table')} and {counted(columns, 'column')} compared.")
    for table in tables:
        for text, essential in _differences(pair, table):
            # Migrations may have moved on from the source, and not everything crosses engines.
            fault = not pair.config.data_only and (essential or pair.same_engine)
            check.findings.append(Finding(table.name, text, fault))
    return check


def _differences(pair: Pair, table: Table) -> Iterator[tuple[str, bool]]:
    """What the target lacks, and whether any engine could have had it."""
    clone, name = pair.clone, table.name
    if name not in clone.tables:
        yield "The target lacks this table.", True
        return
    theirs = clone.tables[name]
    for column in table.columns:
        other = theirs.by_name.get(clone.columns[name].get(column.name, ""))
        if other is None:
            yield f"The target lacks the column {column.name}.", column.computed is None
        elif pair.same_engine and other.type.kind != column.type.kind:
            yield f"{column.name} is {other.type.kind} in the target, not {column.type.kind}.", True
        elif other.nullable and not column.nullable:
            yield f"{column.name} has lost its NOT NULL.", False
    uniques = {frozenset(unique.columns) for unique in theirs.uniques}
    for unique in table.uniques:
        if frozenset(clone.renamed(name, unique.columns)) not in uniques:
            kind = "primary" if unique.primary else "unique"
            yield (
                f"The target lacks the {kind} key on {', '.join(unique.columns)}.",
                unique.primary and unique.plain,
            )
    for key in table.foreign_keys:
        if key.parent in clone.tables and not _declares(pair, name, key.columns, key.parent):
            yield f"The target lacks the foreign key on {', '.join(key.columns)}.", False
    if pair.same_engine and (lost := len(table.checks) - len(theirs.checks)) > 0:
        yield f"The target lacks {counted(lost, 'CHECK')}.", False


def _declares(pair: Pair, table: str, columns: tuple[str, ...], parent: str) -> bool:
    wanted = set(pair.clone.renamed(table, columns)), pair.clone.tables[parent].name
    return any((set(key.columns), key.parent) == wanted for key in pair.clone.tables[table].foreign_keys)


def _keys(pair: Pair) -> Check:
    links, clone = pair.links, pair.clone
    found = sum(not link.declared for link in links)
    undeclared = f", {found:,} of them undeclared," if found else ""
    check = Check("Keys", f"{counted(len(links), 'foreign key')}{undeclared} checked in every row.")
    for link in links:
        if not (clone.has(link.child, link.columns) and clone.has(link.parent, link.parent_columns)):
            continue
        if orphans := _orphans(pair, link):
            kept = pair.structure.tables[link.child].role == Role.KEEP
            inherited = kept and not link.declared and orphans <= pair.real[link.child].orphans[link.name]
            text = f"{counted(orphans, 'orphan')} on {link.name}{', as in the source' * inherited}."
            check.findings.append(Finding(link.child, text, not inherited))
    return check


def _orphans(pair: Pair, link: Link) -> int:
    child, parent = pair.synthetic[link.child], pair.synthetic[link.parent]
    if is_whole(child) and is_whole(parent):
        return child.orphans[link.name]
    tables, clone = pair.schema.tables, pair.clone
    if not (link.period or link.when) and _declares(pair, link.child, link.columns, link.parent):
        return len(clone.read(tables[link.child], link.columns, where=_has_no_parent(pair, link)))
    # An undeclared key may have no index, and columns that the engine will not compare.
    rows = clone.read(tables[link.child], list(dict.fromkeys([*link.columns, *(link.when or ())[:1]])))
    found = match_link(link, rows, clone.read(tables[link.parent], link.parent_columns))
    return int(((found < 0) & refers(link, rows) & ~stands_for_none(link, rows)).sum())


def _has_no_parent(pair: Pair, link: Link) -> str:
    clone, alias = pair.clone, "dbsynth_parent"

    def quoted(*path: str) -> str:
        return ".".join(exp.to_identifier(part, quoted=True).sql(clone.own.dialect) for part in path)

    child = clone.tables[link.child].path[-1]
    own = [quoted(child, column) for column in clone.renamed(link.child, link.columns)]
    theirs = [quoted(alias, column) for column in clone.renamed(link.parent, link.parent_columns)]
    equal = " AND ".join(f"{a} = {b}" for a, b in zip(theirs, own, strict=True))
    missing = f"NOT EXISTS (SELECT 1 FROM {quoted(*clone.tables[link.parent].path)} {alias} WHERE {equal})"
    return " AND ".join([*(f"{column} IS NOT NULL" for column in own), missing])


def _rules(pair: Pair) -> Check:
    world, checked, findings = SourceWorld(pair.structure, pair.synthetic), 0, []
    for name, plan in pair.plans.items():
        frame = pair.synthetic[name]
        if not len(frame.values) or not pair.clone.has(name, frame.values.column_names):
            continue
        if any(map(_between_siblings, plan.rules)):
            _order_siblings(plan, world)
        for rule in plan.rules:
            if isinstance(rule, Place | Trail | RootLink) and not is_whole(frame):
                continue
            checked += 1
            if broken := rule.broken(world.cells(name)):
                # A discovered key yields wherever its values run out, and siblings that tie have no order.
                firm = not (isinstance(rule, Key) or _between_siblings(rule))
                many = firm and broken > max(FEW_ROWS, FEW_SHARE * len(frame.values))
                text = f"{rule.name} is broken in {broken:,} of {counted(len(frame.values), 'row')}."
                findings.append(Finding(name, text, many))
    summary = f"{counted(checked, 'undeclared rule')} of the source checked."
    return Check("Rules", summary, list(dict.fromkeys(findings)))


def _between_siblings(rule: Rule) -> bool:
    paths = (*rule.low.path, *rule.high.path) if isinstance(rule, Ordering) else ()
    return any(link.startswith(next_sibling("")) for link in paths)


def _order_siblings(plan: TablePlan, world: SourceWorld) -> None:
    draft = Draft(plan.table, {})
    draft.producers.update((producer.column, producer) for producer in plan.producers)
    draft.found_keys = plan.found_keys
    if heads := family_links(draft, plan.structure):
        arrange(draft, world, heads, plan.operands)


def _sizes(pair: Pair) -> Check:
    config, actual = pair.config, {name: frame.total for name, frame in pair.synthetic.items()}
    check = Check("Sizes", f"{counted(sum(actual.values()), 'row')} in the target.")
    misfits = _misfits(pair, config)
    ratios = [
        (plan.rows, actual[name] / plan.rows)
        for name, plan in pair.plans.items()
        if plan.rows and plan.structure.role == Role.SYNTHESISE
    ]
    if any(finding.fault for finding in misfits) and ratios and config.scale == 1 and config.rows is None:
        largest = max(rows for rows, _ in ratios)
        scale = median(ratio for rows, ratio in ratios if rows * 10 >= largest)
        scaled = _misfits(pair, config.model_copy(update={"scale": scale}))
        if scale and len(ratios) > 1 and not any(finding.fault for finding in scaled):
            text = (
                f"The sizes fit --scale {scale:.3g}. Pass the clone's own --scale to check them against it."
            )
            misfits = [Finding("", text, False), *scaled]
    check.findings = misfits
    return check


def _misfits(pair: Pair, config: Config) -> list[Finding]:
    untrained = Model(
        pair.schema, None, pair.structure, {n: TableModel(plan) for n, plan in pair.plans.items()}
    )
    asked, findings = wanted_sizes(Run(untrained, pair.schema, 0, Workers()), config), []
    for name, plan in pair.plans.items():
        wanted, rows = asked[name] - len(plan.kept_orphans), pair.synthetic[name].total
        if rows == wanted or name not in pair.clone.tables:
            continue
        near = abs(rows - wanted) <= max(SIZE_SLACK, MOST_LOST * wanted)
        # At another size a natural key can run out, and a parent in a cycle can need a child of its own.
        related = (name, *(link.parent for link in plan.structure.links))
        resized = any(asked[other] != pair.plans[other].rows for other in related)
        in_cycle = any(link.use == Use.LATE for link in pair.structure.incoming(name))
        explained = resized and (_can_run_out(plan) if rows < wanted else in_cycle)
        text = f"{counted(rows, 'row')}, where {wanted:,} {'was' if wanted == 1 else 'were'} expected."
        findings.append(Finding(name, text, not (rows and (near or explained or config.data_only))))
    return findings


def _can_run_out(plan: TablePlan) -> bool:
    serials = {producer.column for producer in plan.producers if isinstance(producer, Serial)}
    return any(not serials.intersection(key.columns) for key in (*plan.table.uniques, *plan.found_keys))
