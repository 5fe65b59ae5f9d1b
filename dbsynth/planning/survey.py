"""The survey: read the source, and decide each table's role, links, owner and subject."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import positions
from dbsynth.config import Config
from dbsynth.databases.interface import Source
from dbsynth.display import listing
from dbsynth.errors import UsageError
from dbsynth.planning.frames import Frame
from dbsynth.planning.glance import Glance, glance_at, no_rows
from dbsynth.planning.keys import discover
from dbsynth.planning.links import given_links, named_apart
from dbsynth.planning.names import is_actor
from dbsynth.planning.ownership import arrange, with_tree
from dbsynth.planning.people import contact_column, find_people, is_thing, likely_people, person_key
from dbsynth.planning.polymorphic import QUALIFIED, UNNAMED, settle_arms
from dbsynth.planning.reading import read_frames
from dbsynth.planning.roles import Decision, configured, decide_roles, is_history, is_transient
from dbsynth.privacy.subjects import Party, Subjects
from dbsynth.progress import Progress
from dbsynth.schema import Link, Role, Schema, Structure, TableStructure, Use
from dbsynth.tokens import Ints


def survey(
    source: Source, schema: Schema, config: Config, progress: Progress
) -> tuple[Structure, dict[str, Frame]]:
    """The structure of a database, and the rows to learn each table from."""
    notes: list[str] = []
    empty = _left_empty(schema, config)
    totals = {name: 0 if name in empty else source.count(table) for name, table in schema.tables.items()}
    with progress.stage("read", sum(totals.values())) as done:
        glance = glance_at(source, totals, schema, config, done)
        if cut := [
            name for name, cap in glance.caps.items() if cap < min(totals[name], config.training_rows)
        ]:
            notes.append(
                f"To bound memory, fewer rows are read from {listing(cut)}. Set training_rows to read more."
            )
        given = given_links(schema, config, notes)
        links = named_apart(discover(glance, given, likely_people(glance), empty, config, notes))
        people = find_people(glance, links)
        decisions = decide_roles(glance, links, people, config)
        for name, table in schema.tables.items():
            if totals[name] and not config.table(name).role and is_transient(table):
                notes.append(
                    f'{name} looks like sessions, a cache or a queue. role = "empty" would leave it empty.'
                )
            if name in people and decisions[name].role == Role.KEEP:
                notes.append(
                    f"{name} looks like a table of people, and is kept only because the config says so."
                )
        return _assemble(glance, links, people, decisions, config, notes, done)


def survey_empty(
    schema: Schema, config: Config, existing: Mapping[str, pa.Table]
) -> tuple[Structure, dict[str, Frame]]:
    """The structure of a schema with no source. Tables that already hold rows are left as they are."""
    notes: list[str] = []
    rows = {name: existing.get(name, no_rows(table)) for name, table in schema.tables.items()}
    glance = Glance(schema, rows, {name: len(values) for name, values in rows.items()})
    given = given_links(schema, config, notes)
    needed = {link.parent for link in given if not link.optional}
    decisions = {}
    for name, table in schema.tables.items():
        chosen = configured(table, config)
        if len(rows[name]):
            decisions[name] = Decision(Role.KEEP, "already holds rows")
        elif chosen:
            decisions[name] = (
                chosen if chosen.role != Role.KEEP else Decision(Role.EMPTY, "kept, and holds no rows")
            )
        elif is_history(table) and name not in needed:
            decisions[name] = Decision(Role.EMPTY, "migration history")
        else:
            decisions[name] = Decision(Role.SYNTHESISE, "holds no rows")
    empty = {name for name, decision in decisions.items() if decision.role == Role.EMPTY}
    links = named_apart(discover(glance, given, likely_people(glance), empty, config, notes))
    return _assemble(glance, links, find_people(glance, links), decisions, config, notes, lambda rows: None)


def _left_empty(schema: Schema, config: Config) -> set[str]:
    chosen = {name: configured(table, config) for name, table in schema.tables.items()}
    return {name for name, decision in chosen.items() if decision and decision.role == Role.EMPTY}


def _assemble(
    glance: Glance,
    links: list[Link],
    people: Mapping[str, Party],
    decisions: Mapping[str, Decision],
    config: Config,
    notes: list[str],
    done: Callable[[int], None],
) -> tuple[Structure, dict[str, Frame]]:
    roles = {name: decision.role for name, decision in decisions.items()}
    links = settle_arms(
        _without_empty(glance, links, roles), {name for name in roles if roles[name] == Role.KEEP}
    )
    persons = {name for name, party in people.items() if party in (Party.PERSON, Party.LIKELY)}
    arranged = arrange(glance, links, roles, persons)
    frames = read_frames(glance, arranged, roles, done)
    subjects = Subjects(people, glance.totals, config.k)
    tables = {}
    for name, own in arranged.items():
        frame, decision = frames[name], decisions[name]
        ties = [link for link in own if _says_whose(link, frame, roles)]
        table, others = glance.schema.tables[name], decision.role == Role.SYNTHESISE and name not in people
        whose = person_key(glance, table, own) if others else None
        subject = subjects.choose(name, ties, names_person=whose is not None)
        if others and not whose and subject == name and frame.total:
            whose = contact_column(glance, table)
        frame.subjects = subjects.number(name, ties, frame.parents, _own_numbers(frame, whose))
        frame.rivals = subjects.rivals(name, ties, frame.parents, lambda t: is_thing(glance.schema.tables[t]))
        frame.personal = subject in people
        own = [link for link in own if not _drop_rare_arm(link, frames, config.k)]
        if decision.role == Role.SYNTHESISE:
            own = with_tree(own, frame.parents)
        tables[name] = TableStructure(
            name, decision.role, decision.reason, subject, tuple(own), name in people, decision.settings
        )
    return Structure(tables, tuple(notes)), frames


def _without_empty(glance: Glance, links: list[Link], roles: Mapping[str, Role]) -> list[Link]:
    """The links that rows will fill. A table left empty has none, and cannot be required."""
    links = [link for link in links if roles[link.child] != Role.EMPTY]
    for link in links:
        has_rows = glance.totals[link.child] or not glance.source
        if roles[link.parent] == Role.EMPTY and not link.optional and has_rows:
            raise UsageError(
                f'"{link.parent}" is to be left empty, but {link.name} is NOT NULL.\n'
                f'Set role = "empty" for "{link.child}" too, or let "{link.parent}" be synthesised.'
            )
    return [link for link in links if not (link.when and roles[link.parent] == Role.EMPTY)]


def _says_whose(link: Link, frame: Frame, roles: Mapping[str, Role]) -> bool:
    if link.use not in (Use.OWNER, Use.OTHER) or roles[link.parent] != Role.SYNTHESISE:
        return False
    used = (frame.parents[link.name] >= 0).any() or not frame.total
    return bool(used) and not is_actor(link.columns[-1])


def _own_numbers(frame: Frame, column: str | None) -> Ints:
    """One number a row, or one for each value of the column that says whose a row is."""
    own = np.arange(len(frame.values))
    if column is None:
        return own
    values = pc.utf8_lower(frame.column(column))
    first = positions(pc.if_else(pc.equal(values, ""), None, values), values)
    return np.where(first < 0, own, first)


def _drop_rare_arm(link: Link, frames: Mapping[str, Frame], k: int) -> bool:
    """Forget an arm whose type is a source value that names no table and that too few subjects share."""
    child, parent = frames[link.child], frames[link.parent]
    if link.reason not in (UNNAMED, QUALIFIED):
        return False
    if len(np.unique(child.subjects[child.parents[link.name] >= 0])) >= k:
        return False
    for held in (child.parents, child.orphans, parent.children, parent.whole):
        del held[link.name]
    return True
