"""Invents believable values of a named kind, a whole column at a time, from nothing in the source."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.invent import identifiers, labels, people, phones, prose
from dbsynth.invent.locales import check_locale
from dbsynth.invent.request import Request
from dbsynth.invent.templates import numbered

__all__ = ["KINDS", "Request", "check_locale", "invent"]

_MAKERS: dict[str, Callable[[Request], pa.StringArray]] = {
    "first_name": people.first_name,
    "last_name": people.last_name,
    "full_name": people.full_name,
    "username": people.username,
    "email": people.email,
    "street": people.street,
    "address": people.address,
    "city": people.city,
    "state": people.state,
    "state_code": people.state_code,
    "postcode": people.postcode,
    "phone": phones.phone,
    "password": identifiers.password,
    "secret": identifiers.secret,
    "code": identifiers.code,
    "digits": identifiers.digits,
    "account": identifiers.digits,
    "national_id": identifiers.national_id,
    "card": identifiers.card,
    "iban": identifiers.iban,
    "uuid": identifiers.uuid,
    "ip": identifiers.ip,
    "date": identifiers.date,
    "moment": identifiers.moment,
    "prose": prose.prose,
    "xml": prose.xml,
    "html": prose.html,
    "json": prose.json,
    "search_vector": prose.search_vector,
    "search_query": prose.search_query,
    **{kind: partial(labels.label, kind) for kind in labels.LABEL_KINDS},
}

KINDS = tuple(sorted(_MAKERS))


def invent(kind: str, request: Request) -> pa.StringArray:
    """One value for each row of the request. It may still be longer than `request.longest`."""
    if not len(request):
        return pa.array([], pa.string())
    values = _MAKERS[kind](request)
    if (
        request.unique
        and request.longest is not None
        and pc.max(pc.utf8_length(values)).as_py() > request.longest
    ):
        # What tells the values apart may be the very part that has to be cut.
        return numbered(values, request)
    return values
