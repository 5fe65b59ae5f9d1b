"""The model file: a zip of a manifest, the model as JSON, and its arrays end to end.

Reading one builds stored classes and nothing else. No code in it is ever run.
"""

from __future__ import annotations

import dataclasses
import hashlib
import importlib
import json
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from dbsynth.errors import DbsynthError, ModelFileError
from dbsynth.files import Location, as_path, check_output, write_output
from dbsynth.stored import STORED

if TYPE_CHECKING:
    from dbsynth.synthesis.model import Model

FORMAT = 1
# MIGRATIONS[n] turns the JSON of format n into that of format n + 1.
MIGRATIONS: dict[int, Callable[[Any], Any]] = {}

MANIFEST, TREE, ARRAYS = "dbsynth.json", "model.json", "arrays.bin"
# The manifest comes first, so that even a truncated model is known for one.
SIGNATURE = re.compile(rb"PK\x03\x04.{26}" + re.escape(MANIFEST.encode()), re.DOTALL)

# Unpacked bytes. A model grows with its columns and not with its rows, and is usually a few megabytes.
MAX_BYTES = {MANIFEST: 2**16, TREE: 2**28, ARRAYS: 2**32}
# A member above this size that packs this well is filler, made to exhaust memory.
BOMB_BYTES, BOMB_RATIO = 2**25, 300
# Several times the nesting of the deepest JSON codec, and within Python's recursion limit.
MAX_DEPTH = 250
# The most decimals that any engine holds. Each value of a column is padded to its axis's.
MAX_DIGITS = 16_383
# Keeps every array aligned for its type, which compiled kernels assume.
ALIGNMENT = 16
CHUNK_BYTES = 2**22
NUMBERS = re.compile(r"\|[biu]1|<[iuf][248]")

# What malformed bytes can raise in zipfile, json, NumPy, Arrow and the stored classes' constructors.
_MALFORMED = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def check_writable(path: Location) -> None:
    """Refuse now, before any training, a path that `save` would refuse."""
    check_output(as_path(path, "model file"), "model file", SIGNATURE)


def save(model: object, path: Location) -> None:
    """Write a tree of stored classes. The same tree always gives the same bytes."""
    arrays = bytearray()
    text = json.dumps(_encode(model, arrays, 0), ensure_ascii=False, separators=(",", ":"))
    tree = text.encode(errors="surrogatepass")
    manifest = json.dumps({"format": FORMAT, "sha256": _checksum(tree, arrays)}).encode()
    with (
        write_output(as_path(path, "model file"), "model file", SIGNATURE) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        for name, content in (MANIFEST, manifest), (TREE, tree), (ARRAYS, arrays):
            member = zipfile.ZipInfo(name)  # dated 1980, whatever the day
            member.create_system, member.external_attr = 3, 0o644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=3)
            if _oversized(member):
                raise ModelFileError(
                    "the model is too large for one file.\nFit it in parts, with --schema or --tables."
                )


def load(path: Location) -> Model:
    from dbsynth.synthesis.model import Model

    model = read(path)
    if not isinstance(model, Model):
        raise _damaged(path)
    return model


@contextmanager
def suspecting(path: Location) -> Iterator[None]:
    """Around the use of a loaded model, whose checksum says nothing of whether its parts agree."""
    try:
        yield
    except DbsynthError, MemoryError, OSError:
        raise
    except Exception as error:
        raise ModelFileError(
            f"the parts of the model file {path} do not fit together ({type(error).__name__}).\n"
            "Make a new one with dbsynth fit. If that fails too, it is a bug: --traceback shows where."
        ) from error


def read(path: Location) -> object:
    """The tree of stored classes that `save` wrote."""
    path = as_path(path, "model file")
    _check_signature(path)
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(_unpack(archive, MANIFEST))
            if manifest["format"] > FORMAT:
                raise ModelFileError(
                    f"{path} is from a later release of dbsynth: it has model format "
                    f"{manifest['format']}, and this release reads up to {FORMAT}.\nUpgrade dbsynth."
                )
            text, arrays = _unpack(archive, TREE), _unpack(archive, ARRAYS)
        if manifest["sha256"] != _checksum(text, arrays):
            raise _damaged(path)
        tree = json.loads(text)
        for version in range(manifest["format"], FORMAT):
            tree = MIGRATIONS[version](tree)
        return _decode(tree, arrays, 0)
    except _MALFORMED:
        raise _damaged(path) from None


def _damaged(path: Location) -> ModelFileError:
    return ModelFileError(
        f"the model file {path} is damaged: it was cut short or altered.\n"
        "Copy it again, or make a new one with dbsynth fit."
    )


def _check_signature(path: Path) -> None:
    try:
        with path.open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise ModelFileError(
            f"cannot read the model file {path}: {error.strerror}.\n"
            "Check the path, or make one with dbsynth fit SOURCE MODEL."
        ) from None
    if not (SIGNATURE.match(head) or head.startswith(b"PK")):
        raise ModelFileError(
            f"{path} is {'not a dbsynth model file' if head else 'empty'}.\n"
            "Make one with dbsynth fit SOURCE MODEL, or copy a database directly with dbsynth clone."
        )


def _oversized(member: zipfile.ZipInfo) -> bool:
    bomb = member.file_size > max(BOMB_BYTES, member.compress_size * BOMB_RATIO)
    return bomb or member.file_size > MAX_BYTES[member.filename]


def _unpack(archive: zipfile.ZipFile, name: str) -> bytearray:
    member = archive.getinfo(name)
    if _oversized(member):
        raise ModelFileError(
            f"the model file {archive.filename} is oversized: {name} would unpack to "
            f"{member.file_size:,} bytes, from {member.compress_size:,}.\nMake a new one with dbsynth fit."
        )
    # zipfile cannot unpack the other methods a bounded piece at a time.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("unknown compression")
    content = bytearray()
    with archive.open(member) as file:
        while chunk := file.read(CHUNK_BYTES):
            content += chunk
    return content


def _checksum(tree: bytes | bytearray, arrays: bytearray) -> str:
    digest = hashlib.sha256(tree)
    digest.update(arrays)
    return digest.hexdigest()


def _encode(value: Any, arrays: bytearray, depth: int) -> Any:
    """A tuple becomes a list. Every JSON object has one key, which says what it stands for."""
    if depth > MAX_DEPTH:
        raise ModelFileError("the model is nested too deeply to save.\nLeave its deepest table out.")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, StrEnum):
        if _member(type(value).__name__, value.value) is not value:
            raise TypeError(f"two enums are named {type(value).__name__}")
        return {"enum": [type(value).__name__, value.value]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [_encode(item, arrays, depth + 1) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(item, arrays, depth + 1) for key, item in value.items()}}
    if isinstance(value, np.ndarray) and NUMBERS.fullmatch((kind := value.dtype.newbyteorder("<")).str):
        arrays += bytes(-len(arrays) % ALIGNMENT)
        node = {"array": [kind.str, list(value.shape), len(arrays)]}
        arrays += value.astype(kind, copy=False).tobytes()
        return node
    if isinstance(value, pa.Array | pa.ChunkedArray) and value.type in (pa.string(), pa.large_string()):
        return {"text": value.to_pylist()}
    if dataclasses.is_dataclass(value) and STORED.get(type(value).__name__) is type(value):
        names = (field.name for field in dataclasses.fields(value) if field.init)
        fields = {name: _encode(getattr(value, name), arrays, depth + 1) for name in names}
        return {type(value).__name__: fields}
    raise TypeError(f"a model file cannot hold this {type(value).__name__}")


def _decode(node: Any, arrays: bytearray, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError("nested too deeply")
    if isinstance(node, list):
        return tuple([_decode(item, arrays, depth + 1) for item in node])
    if not isinstance(node, dict):
        return node
    ((tag, content),) = node.items()
    match tag:
        case "enum":
            return _member(*content)
        case "float":
            return float(content)
        case "text" if isinstance(content, list):
            return pa.array(content, pa.string())
        case "array":
            kind, shape, offset = content
            if not NUMBERS.fullmatch(kind) or offset % ALIGNMENT or min([offset, *shape]) < 0:
                raise ValueError("not an array of numbers")
            return np.frombuffer(arrays, kind, math.prod(map(int, shape)), offset).reshape(shape)
    fields = {name: _decode(item, arrays, depth + 1) for name, item in content.items()}
    if tag == "dict":
        return fields
    if tag not in STORED:
        _import_class(tag)
    if "bounds" in fields and "step" in fields:
        _check_axis(fields)
    return STORED[tag](**fields)


def _check_axis(fields: dict[str, Any]) -> None:
    """These numbers size allocations and unchecked look-ups."""
    digits = (abs(fields.get(name) or 0) for name in ("scale", "fewest", "shift"))
    if fields["step"] < 1 or max(digits) > MAX_DIGITS:
        raise ValueError("not an axis")


def _member(name: str, value: str) -> StrEnum:
    def matches() -> list[StrEnum]:
        enums = (enum for enum in StrEnum.__subclasses__() if enum.__name__ == name)
        return [member for enum in enums for member in enum if member == value]

    if not (found := matches()):
        _import_class(name)
    return (found or matches())[0]


def _import_class(name: str) -> None:
    """Import the module of ours that defines a class. Importing them all would bring in torch."""
    package = Path(__file__).parents[1]
    definition = re.compile(rf"^(@stored\nclass {re.escape(name)}\b|class {re.escape(name)}\(StrEnum)", re.M)
    for file in package.rglob("*.py"):
        text = file.read_text(encoding="utf-8")
        if f"class {name}" in text and definition.search(text):
            module = ".".join(file.relative_to(package.parent).with_suffix("").parts)
            importlib.import_module(module.removesuffix(".__init__"))
