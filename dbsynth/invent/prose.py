"""Sentences, and the documents that wrap them."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import mix
from dbsynth.invent.request import Request, below, join
from dbsynth.invent.templates import Templates, compiled, numbered
from dbsynth.invent.words import template
from dbsynth.tokens import Ints

_SENTENCES = (
    "{Done}.",
    "{Thing} {done}.",
    "{Do} {thing}.",
    "{Which} {thing}.",
    "{Do} the {thing}.",
    "{Do} {which} {thing}.",
    "{Which} {thing} {done}.",
    "{Do} the {which} {thing}.",
    "{Done} the {which} {thing}.",
    "We {done} the {which} {thing}.",
    "The {which} {thing} is {how}.",
    "The {which} {thing} was {done}.",
    "{Thing} and {thing} {done} {when}.",
    "Please {do} the {which} {thing}.",
    "{Do} the {which} {thing} {when}.",
    "{Which} {thing} {done} {when}.",
    "{Who} {done} the {which} {thing}.",
    "The {which} {thing} was {done} {when}.",
    "Could you {do} the {which} {thing} {when}?",
    "{Who} will {do} the {which} {thing} {when}.",
    "{Who} says that the {which} {thing} is {how}.",
    "The {which} {thing} was {done} by {who} {when}.",
    "Please {do} the {which} {thing} {why}.",
    "We {done} the {thing}, and the {which} {thing} is now {how}.",
    "{Who} asked us to {do} the {thing} and the {which} {thing}.",
    "{Who} will {do} the {which} {thing} {why}.",
    "The {thing} is {how}, but {who} has not {done} the {which} {thing} yet.",
    "Remember to {do} the {which} {thing} {when}, {why}.",
    "Now that the {thing} has been {done}, {who} can {do} the {which} {thing} {when}.",
    "{Who} {done} the {which} {thing} {when}, and {who} will {do} the {thing}.",
    "Since the {which} {thing} is {how}, we should {do} the {thing} {why}.",
)
# Longer text is split into sentences of about this many characters at most.
_SENTENCE = 84
# Each sentence is one of this many templates nearest to its length, so that a column does not drone.
_VARIANTS = 4
_USUAL_LENGTHS = (30, 45, 60, 80, 110, 160)
# Longer text is cut to this, so that a batch of rows stays within Arrow's 2 GB of text.
LONGEST_PROSE = 8000
# Beyond this many rows, short sentences begin to repeat by chance.
_UNREPEATED = 300


@cache
def _sentences() -> tuple[Templates, Ints]:
    """Each sentence without and then with a space before it, and those that suit each length."""
    templates = Templates([template(space + text) for space in ("", " ") for text in _SENTENCES])
    distances = np.abs(templates.usual[: len(_SENTENCES)] - np.arange(_SENTENCE + 1)[:, None])
    return templates, np.argsort(distances, axis=1, kind="stable")[:, :_VARIANTS].ravel()


def prose(request: Request) -> pa.StringArray:
    templates, suited = _sentences()
    # Sentences vary around the length asked for, so aim short of a limit that would cut them.
    limit = LONGEST_PROSE if request.longest is None else min(LONGEST_PROSE, request.longest * 9 // 10)
    lengths = np.clip(request.lengths or _USUAL_LENGTHS, 1, max(limit, 1))
    counts = -(-lengths // _SENTENCE)
    drawn, seeds = below(request.seeds, len(lengths)), request.seeds
    places = (lengths // counts * _VARIANTS)[drawn]
    if counts.max() == 1:
        values = templates.spell(suited[places + (seeds % np.uint64(_VARIANTS)).view(np.int64)], seeds)
    else:
        counts = counts[drawn]
        starts = np.concatenate([[0], np.cumsum(counts)])
        position = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)
        seeds = mix(np.repeat(seeds, counts) + position.view(np.uint64))
        # Within a paragraph, pairs of sentences trade length, so that it has long and short ones.
        swing = np.where(np.repeat(counts, counts) > 2, below(mix(seeds), 41) - 20, 0) * _VARIANTS
        places = np.clip(np.repeat(places, counts) + swing, 0, _SENTENCE * _VARIANTS)
        chosen = suited[places + (seeds % np.uint64(_VARIANTS)).view(np.int64)]
        sentences = templates.spell(chosen + (position > 0) * len(_SENTENCES), seeds)
        _, offsets, letters = sentences.buffers()
        bounds = np.frombuffer(offsets, np.int32)[starts]
        values = pa.StringArray.from_buffers(len(request), pa.py_buffer(bounds), letters)
    return numbered(values, request, " #") if request.unique and request.crowd > _UNREPEATED else values


def xml(request: Request) -> pa.StringArray:
    return join("<note>", prose(request), "</note>")


def html(request: Request) -> pa.StringArray:
    return join("<p>", prose(request), "</p>")


def json(request: Request) -> pa.StringArray:
    if request.longest is not None and request.longest < 80:
        return compiled(template('{"id": {n}{d}{d}{d}{d}}') if request.longest >= 13 else ("{", "}")).draw(
            request
        )
    words = compiled(template('{"note": "{which} {thing}", "id": {n}{d}{d}{d}{d}{d}{d}{d}}'))
    return words.draw(request)


def search_vector(request: Request) -> pa.StringArray:
    words = pc.replace_substring_regex(pc.ascii_lower(prose(request)), r"\b\w{1,3}\b|[^\w ]", "")
    return pc.ascii_trim_whitespace(words)


def search_query(request: Request) -> pa.StringArray:
    return compiled(template("{which} & {thing}")).draw(request, separator="")
