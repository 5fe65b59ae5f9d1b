"""Finds the columns of a wide table whose released values would show who is in it."""

from collections.abc import Iterable

from dbsynth.codecs.text import TextCodec
from dbsynth.planning.producers import Modelled
from dbsynth.planning.source_rows import SourceRows
from dbsynth.privacy.crowding import is_sifted, most_sifted


def sifted_beyond_limit(producers: Iterable[Modelled], rows: SourceRows, k: int) -> tuple[str, ...]:
    texts = [(p.column, p.codec) for p in producers if isinstance(p.codec, TextCodec) and p.codec.rest]
    most, sifted = most_sifted(rows.learnable), []
    for column, codec in texts if len(texts) > most else ():
        tokens = codec.encode(rows.frame.column(column))[:, 0]
        if is_sifted(tokens, codec.slots[0], len(codec.starts), rows.frame.subjects, k):
            sifted.append(column)
    return tuple(sifted[most:])
