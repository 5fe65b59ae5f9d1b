"""Writing the files that a user asks for: whole or not at all, and never over something else."""

import errno
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from dbsynth.errors import DbsynthError, UsageError

Location = str | os.PathLike[str]

# Enough of a file's beginning to tell whether dbsynth wrote it.
HEAD_BYTES = 4096
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def as_path(location: Location, what: str) -> Path:
    if "://" in os.fspath(location):
        raise UsageError(f"the {what} must be a file's path, not a URL.\nCheck the order of the arguments.")
    return Path(os.path.expanduser(location))


def check_output(path: Path, what: str, signature: re.Pattern[bytes] | None = None) -> None:
    """Refuse a path that cannot be written, or that holds a file whose beginning lacks `signature`."""
    with _writing(path, what):
        if path.exists() and not _replaceable(path, signature):
            problem = f"is not a dbsynth {what}" if signature else "is never overwritten"
            raise UsageError(f"{path} already exists, and {problem}.\nChoose another name, or remove it.")
        probe = _beside(path)
        probe.touch(exist_ok=False)
        probe.unlink()


@contextmanager
def write_output(path: Path, what: str, signature: re.Pattern[bytes] | None = None) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once it is complete."""
    check_output(path, what, signature)
    draft = _beside(path)
    with _writing(path, what):
        try:
            with draft.open("x+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)


def _replaceable(path: Path, signature: re.Pattern[bytes] | None) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    # An empty file is what mktemp leaves.
    return not head or bool(signature and signature.match(head))


def _beside(path: Path) -> Path:
    return path.resolve().parent / f".dbsynth-{secrets.token_hex(6)}.part"


@contextmanager
def _writing(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise (DbsynthError if error.errno in NO_ROOM else UsageError)(
            f"cannot write the {what} {path}: {error.strerror}.\n"
            "Choose a folder that exists, has room and that you can write to."
        ) from None
