"""Which tables a run covers, and whether the config names things that exist."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from dbsynth.config import Config, KeyConfig
from dbsynth.display import listing
from dbsynth.errors import UsageError
from dbsynth.schema import Schema, Table


def select(schema: Schema, config: Config) -> Schema:
    """The chosen tables and every table that their keys lead to.

    An excluded table that only nullable keys lead to stays in the schema, and the survey leaves it empty.
    """
    check_config(schema, config)
    tables = schema.tables.values()
    schemas = {table.path[0] for table in tables if len(table.path) > 1}
    for glob in config.schemas:
        if not schemas:
            raise UsageError("--schema does not apply: this database has no schemas. Use --tables instead.")
        if not any(_fits(name, glob) for name in schemas):
            raise UsageError(f'--schema "{glob}" matches no schema that holds a table.{_hint(glob, schemas)}')
    for option, globs in (("--tables", config.include), ("--exclude", config.exclude)):
        for glob in globs:
            if not any(_named(table, [glob]) for table in tables):
                raise UsageError(f'{option} "{glob}" matches no table.{_hint(glob, schema.tables)}')

    chosen = [
        table.name
        for table in tables
        if (not config.schemas or any(_fits(table.path[0], glob) for glob in config.schemas))
        and (not config.include or _named(table, config.include))
        and not is_excluded(table, config)
    ]
    if schema.tables and not chosen:
        raise UsageError("--schema, --tables and --exclude together leave no table. Widen one of them.")

    needed, blocked = set(chosen), dict[str, list[str]]()
    for name in chosen:  # grows as parents come along
        child = schema.tables[name]
        for parent, required in _parents(child, schema, config):
            if required and is_excluded(parent, config) and not is_excluded(child, config):
                blocked.setdefault(parent.name, []).append(name)
            if parent.name not in needed:
                needed.add(parent.name)
                chosen.append(parent.name)
    for name, children in blocked.items():
        raise UsageError(
            f'"{name}" is excluded, but NOT NULL keys in {listing(children)} refer to it.\n'
            f'Exclude those tables too, or take "{name}" out of --exclude.'
        )
    return Schema(schema.dialect, {name: table for name, table in schema.tables.items() if name in needed})


def narrowed(config: Config, schema: Schema) -> Config:
    """The config for a schema that was already selected, where naming a table left out is no mistake."""
    if not (config.schemas or config.include or config.exclude):
        return config
    exclude = tuple(glob for glob in config.exclude if any(_named(t, [glob]) for t in schema.tables.values()))
    tables = {name: table for name, table in config.tables.items() if name in schema.tables}
    return config.model_copy(update={"exclude": exclude, "tables": tables})


def is_excluded(table: Table, config: Config) -> bool:
    return _named(table, config.exclude)


def check_config(schema: Schema, config: Config) -> None:
    for name, settings in config.tables.items():
        table = _table(schema, name)
        _check_columns(table, settings.columns)
        for key in settings.keys:
            _check_key(table, key, _table(schema, key.parent))


def _check_key(table: Table, key: KeyConfig, parent: Table) -> None:
    label = f"the config's key {table.name}({', '.join(key.columns)}) -> {parent.name}"
    _check_columns(table, [*key.columns, *(key.when or ())[:1]])
    _check_columns(parent, key.parent_columns)
    if not key.enabled:
        if any((set(k.columns), k.parent) == (set(key.columns), key.parent) for k in table.foreign_keys):
            raise UsageError(
                f"{label} is declared by the database, so it cannot be turned off. Remove the entry."
            )
        return
    referred = key.parent_columns or parent.primary_key
    if not referred:
        raise UsageError(f'{label} needs parent_columns, because "{parent.name}" has no primary key.')
    if len(referred) != len(key.columns):
        raise UsageError(
            f"{label} has {len(key.columns)} column(s), but refers to {listing(referred)}. "
            "Give parent_columns one name for each column."
        )


def _table(schema: Schema, name: str) -> Table:
    if name not in schema.tables:
        raise UsageError(
            f'the config names a table "{name}" that does not exist.{_hint(name, schema.tables)}'
        )
    return schema.tables[name]


def _check_columns(table: Table, names: Collection[str]) -> None:
    for name in names:
        if name not in table.by_name:
            hint = _hint(name, table.by_name)
            raise UsageError(f'the config names a column "{name}" that "{table.name}" does not have.{hint}')


def _parents(table: Table, schema: Schema, config: Config) -> Iterator[tuple[Table, bool]]:
    keys = [(key.parent, key.columns) for key in table.foreign_keys]
    keys += [(key.parent, key.columns) for key in config.table(table.name).keys if key.enabled]
    for parent, columns in keys:
        if parent in schema.tables:
            yield schema.tables[parent], not any(table.by_name[column].nullable for column in columns)


def _fits(name: str, glob: str) -> bool:
    return name == glob or fnmatchcase(name.casefold(), glob.casefold())


def _named(table: Table, globs: Collection[str]) -> bool:
    return any(
        _fits(name, glob) for glob in globs for name in (table.name, table.path[-1], ".".join(table.path))
    )


def _hint(name: str, choices: Collection[str]) -> str:
    spellings = {choice.casefold().rpartition(".")[2]: choice for choice in sorted(choices)}
    spellings |= {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), spellings, n=1, cutoff=0.5)
    if nearest:
        return f' Did you mean "{spellings[nearest[0]]}"?'
    return f" The choices are {listing(sorted(choices))}." if choices else ""
