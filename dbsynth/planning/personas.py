"""Makes what is invented about a person suit what their row says of them."""

import re
from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.codecs.interface import Field
from dbsynth.codecs.text_limits import longest_of
from dbsynth.invent.hints import hinted_kind
from dbsynth.invent.labels import home_country
from dbsynth.planning.compiling.scope import Scope
from dbsynth.planning.source_rows import SourceRows
from dbsynth.privacy.content import matches
from dbsynth.privacy.personal import words_of
from dbsynth.privacy.release import released

AT_HOME = 0.95  # with this share of rows in the locale's country, its towns serve for all

_COUNTRIES, _STATES = ("country", "country_code", "country_code3"), ("state", "state_code")
_KEY_ENDING = re.compile(r" (?:id|code)$")


def _hint(field: Field) -> str | None:
    return hinted_kind(field.name, field.table, field.people, longest_of(field))


def plan_sex(scope: Scope, fields: Mapping[str, Field]) -> str | None:
    """The column that tells women from men, which the invented columns then wait for."""
    drawn = {name: producer for name in fields if (producer := scope.draft.modelled(name))}
    sexes = [name for name in drawn if _hint(fields[name]) in ("gender", "letter")]
    titles = [
        name
        for name in drawn
        if _hint(fields[name]) == "honorific" or (fields[name].people and words_of(name) == "title")
    ]
    column = next(iter(sexes + titles), None)
    for name, producer in drawn.items() if column else ():
        if name != column and producer.codec.invented and not scope.operands[name].axis:
            scope.draft.depend(name, [scope.operands[column or ""]])
    return column


def placed(fields: Mapping[str, Field], rows: SourceRows, k: int) -> dict[str, Field]:
    """The fields, told whether a real town of the locale could contradict its row's country or state."""
    abroad = any(_names_other_places(field, rows, k) for field in fields.values() if rows.learnable >= k)
    return {name: replace(field, real_towns=not abroad) for name, field in fields.items()}


def _names_other_places(field: Field, rows: SourceRows, k: int) -> bool:
    hint = hinted_kind(_KEY_ENDING.sub("", words_of(field.name)), field.table, field.people, None)
    if hint not in (*_COUNTRIES, *_STATES):
        return False
    values = rows.frame.column(field.name)[: rows.frame.training]
    if hint in _STATES:
        # An account's `state` is active or banned, in lower case.
        shared = released(values, rows.subjects_of(field.name, k)[: len(values)], k)
        return bool(matches(shared, "^[^a-z]").any())
    named = pc.utf8_lower(values.drop_null())
    home = pc.is_in(named, pa.array(["", *home_country(field.locale)]))
    return len(named) > 0 and pc.mean(home).as_py() < AT_HOME
