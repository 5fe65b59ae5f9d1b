"""How a command ends: the exit codes, and the one place where an exception becomes a message."""

import os
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from dbsynth import errors
from dbsynth.display import printable, without_passwords

REPORT_FAILED = 7
INTERRUPTED = 130

EXIT_CODES = {
    0: "success",
    errors.DbsynthError.exit_code: "any other failure, such as a full disk",
    errors.UsageError.exit_code: "an option, a URL or the config file is wrong",
    errors.DatabaseError.exit_code: "a database could not be reached, or refused a statement",
    errors.TargetError.exit_code: "the target is not safe to build in, or does not fit the model",
    errors.ConstraintError.exit_code: "the rows asked for cannot meet a declared constraint",
    errors.ModelFileError.exit_code: "the model file is missing, damaged or from a later release",
    REPORT_FAILED: "the report found an integrity fault or a leak",
    INTERRUPTED: "stopped by Ctrl-C, SIGTERM or SIGHUP",
}


def describe(error: BaseException) -> tuple[str, int]:
    """The message and the exit code for an exception."""
    message, code = _explain(error)
    return "\n".join(map(printable, without_passwords(message).split("\n"))), code


def _explain(error: BaseException) -> tuple[str, int]:
    if isinstance(error, errors.DbsynthError):
        return str(error), error.exit_code
    if isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        hint = f"\nSee {context.command_path} --help." if context else ""
        return error.format_message() + hint, error.exit_code
    if isinstance(error, KeyboardInterrupt | click.Abort):
        return "stopped before the end.\nRun the same command to start again.", INTERRUPTED
    if isinstance(error, MemoryError):
        return "out of memory.\nPass a lower --jobs, or lower training_rows in the config.", 1
    if isinstance(error, OSError) and error.errno:
        path = f": {error.filename}" if error.filename else ""
        return f"{os.strerror(error.errno)}{path}.", 1
    return (
        f"dbsynth failed with an unexpected {type(error).__name__} at {_place(error)}. This is a bug.\n"
        "Its text is hidden, since it may quote the source's data. Pass --traceback to see it.",
        1,
    )


def _place(error: BaseException) -> str:
    """The last line of our own that the exception passed through."""
    package = Path(__file__).parent
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if (file := Path(frame.filename)).is_relative_to(package):
            return f"{file.relative_to(package.parent).as_posix()}:{frame.lineno} in {frame.name}"
    return "an unknown place"


@contextmanager
def terminate_as_interrupt() -> Iterator[None]:
    """Let a scheduler's SIGTERM, and a closed terminal's SIGHUP, clean up just as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
