"""Learns the patterns of withheld text. A pattern is source content, so k subjects must share it."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.invent.identifiers import HEADER, SEPARATORS, SSN, secret_shape
from dbsynth.invent.request import Shape
from dbsynth.invent.templates import ALPHANUMERIC, DIGITS, HEX, LOWER, UPPER
from dbsynth.privacy.release import released, subject_counts
from dbsynth.tokens import Ints

Shapes = dict[Shape, float]  # and how many values of the sample have each

# More patterns than this add nothing that a reader or a query would notice.
MOST_SHAPES = 32
# Longer text is prose, and a longer secret is invented at a usual length.
LONGEST_SHAPE, LONGEST_SECRET = 120, 600
# A position keeps only the characters that k subjects have there when those cover this share of the
# values. Otherwise it takes whole classes of characters, which tell nothing about any one value.
COVERED = 0.95

_HOLE = "\x01"
_WITH_DIGIT = re.compile(r"[^\W_]*\d[^\W_]*")
_DIGEST = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128}")
_CLASSES = str.maketrans(dict.fromkeys(DIGITS, "9") | dict.fromkeys(UPPER, "A") | dict.fromkeys(LOWER, "a"))
_BY_CLASS = {"9": DIGITS, "A": UPPER, "a": LOWER}
_SECRET_ALPHABETS = (DIGITS, HEX, HEX.upper(), DIGITS + UPPER, DIGITS + LOWER, ALPHANUMERIC)


def _words_kept(value: str) -> str:
    return _WITH_DIGIT.sub(lambda word: _HOLE * len(word[0]), value)


def _signs_kept(value: str) -> str:
    return re.sub(r"[^\W_]", _HOLE, value)


def _groups(skeletons: list[str], subjects: Ints, k: int) -> dict[str, Ints]:
    """The rows of each skeleton that may be released."""
    values = pa.array(skeletons, pa.string())
    shared = released(values, subjects, k)[:MOST_SHAPES]
    places = pc.index_in(values, shared).fill_null(-1).to_numpy()
    return {skeleton: np.flatnonzero(places == place) for place, skeleton in enumerate(shared.to_pylist())}


def _folded(alphabet: str) -> str:
    """Without the characters that a collation blind to case and accents takes for earlier ones."""
    first = {unicodedata.normalize("NFKD", letter)[0].casefold(): letter for letter in reversed(alphabet)}
    return "".join(sorted(first.values()))


def _alphabets(values: list[str], subjects: Ints, k: int) -> Shape:
    """The characters to draw at each position of some values of one length."""
    width = len(values[0])
    points = np.frombuffer("".join(values).encode("utf-32-le"), np.uint32)
    letters, codes = np.unique(points, return_inverse=True)
    cells = (codes.reshape(-1, width) + np.arange(width) * len(letters)).ravel()
    size = width * len(letters)
    owners = np.repeat(subjects, width)
    rows = np.bincount(cells, minlength=size).reshape(width, -1)
    shared = subject_counts(cells, owners, size).reshape(width, -1) >= k
    everywhere = "".join(map(chr, letters[subject_counts(codes, owners, len(letters)) >= k]))
    hexadecimal = bool(re.fullmatch(r"[\W_]*\d[\W\d_]*[a-f]+", everywhere))

    shape = []
    for counts, kept in zip(rows, shared, strict=True):
        alphabet = "".join(map(chr, letters[kept]))
        if counts[kept].sum() < COVERED * len(values):
            for pool in (DIGITS, UPPER, HEX[10:] if hexadecimal else LOWER):
                within = (letters >= ord(pool[0])) & (letters <= ord(pool[-1]))
                # A class counts when it is common here, and no single value can make it so.
                if counts[within].sum() >= max(min(k, len(values) / 2), (1 - COVERED) * len(values)):
                    alphabet += pool
        shape.append("".join(sorted(set(alphabet))) or LOWER)
    return tuple(shape)


def code_shapes(values: list[str], subjects: Ints, k: int, *, codes: bool, unique: bool) -> Shapes:
    """The patterns of values that are not personal, such as `location 601` or `INV-2024-0183`.

    Words without digits stay whole or not at all, unless the values are `codes` and hold no words.
    """
    shapes: Shapes = {}
    rows = np.flatnonzero([0 < len(value) <= LONGEST_SHAPE for value in values])
    for skeleton_of in (_words_kept, _signs_kept) if codes else (_words_kept,):
        taken = np.zeros(len(rows), bool)
        for skeleton, group in _groups([skeleton_of(values[row]) for row in rows], subjects[rows], k).items():
            if _HOLE not in skeleton:
                continue
            shape = _alphabets([values[row] for row in rows[group]], subjects[rows[group]], k)
            # A shape with nothing left to chance would spell a value that was withheld.
            if max(map(len, shape)) > 1:
                shape = tuple(map(_folded, shape)) if unique else shape
                shapes[shape] = shapes.get(shape, 0) + len(group)
                taken[group] = True
        rows = rows[~taken]
    return shapes


def layouts(values: list[str], subjects: Ints, k: int) -> dict[str, int]:
    """Counts of the shared layouts of personal numbers, with 9 for a digit and A or a for a letter."""
    # Counted by the class of each character, since `released` would take 999-99-9999 for a real number.
    marks = {"9": _HOLE, "A": "\x02", "a": "\x03"}
    hide, show = str.maketrans(marks), str.maketrans({mark: name for name, mark in marks.items()})
    plain = [re.sub(r"[^\x20-\x7e]", "A", value).translate(_CLASSES).translate(hide) for value in values]
    return {
        layout.translate(show): len(rows) for layout, rows in _groups(plain, subjects, k).items() if layout
    }


def number_shapes(values: list[str], subjects: Ints, k: int) -> Shapes:
    """Account and identity numbers keep their layout, and not one of their characters."""

    def shape_of(layout: str) -> Shape:
        return SSN if layout == "999-99-9999" else tuple(_BY_CLASS.get(mark, mark) for mark in layout)

    found = layouts(values, subjects, k)
    return {shape_of(layout): count for layout, count in found.items() if len(layout) <= LONGEST_SHAPE}


def _secret_skeleton(value: str) -> str:
    """`header`, a line break, the layout of the rest, and a last character for its alphabet."""
    header = HEADER.match(value)[0]  # type: ignore[index]
    body = value[len(header) :]
    # Dots and slashes are among the random characters of a hash, but part the pieces of a token.
    signs = SEPARATORS if not header or header == "eyJ" else "$:="
    layout = re.sub(f"[^{re.escape(signs)}]", "x", body)
    letters = set(body) - set(signs)
    alphabet = next((place for place, pool in enumerate(_SECRET_ALPHABETS) if letters <= set(pool)), -1)
    return f"{header}\n{layout}{alphabet % len(_SECRET_ALPHABETS)}"


def _shared(skeletons: list[str], subjects: Ints, k: int) -> dict[str, int]:
    # `released` would refuse the header of a hash, which is what these skeletons are for.
    encoded = pc.dictionary_encode(pa.array(skeletons, pa.string()))
    codes = encoded.indices.to_numpy().astype(np.int64)
    kept = np.flatnonzero(subject_counts(codes, subjects, len(encoded.dictionary)) >= k)
    counts = np.bincount(codes)
    ranked = sorted((-int(counts[code]), encoded.dictionary[code].as_py()) for code in kept)
    return {skeleton: -count for count, skeleton in ranked[:MOST_SHAPES]}


def secret_shapes(values: list[str], subjects: Ints, k: int) -> Shapes:
    """Hashes and keys keep their scheme, their length and their alphabet."""
    shapes: Shapes = {}
    skeletons = [_secret_skeleton(value[:LONGEST_SECRET]) for value in values]
    for skeleton, count in _shared(skeletons, subjects, k).items():
        header, layout = skeleton[:-1].rsplit("\n", 1)
        if "x" in layout:
            shapes[secret_shape(header, layout, _SECRET_ALPHABETS[int(skeleton[-1])])] = count
    return shapes


def hash_shapes(values: list[str]) -> Shapes:
    """The schemes of the values that plainly are hashes, even if only one subject has each."""
    hashes = [value for value in values if _DIGEST.fullmatch(value) or HEADER.match(value)[0]]  # type: ignore[index]
    return secret_shapes(hashes, np.arange(len(hashes)), 1)
