"""The errors that a user can act on. The command line prints them without a traceback.

A message names the cause and the way out. It never holds a password or a value from the source.
"""


class DbsynthError(Exception):
    exit_code = 1


class UsageError(DbsynthError):
    """An option, a URL or the config file is wrong."""

    exit_code = 2


class DatabaseError(DbsynthError):
    """A database could not be reached, or refused a statement."""

    exit_code = 3


class TargetError(DbsynthError):
    """The target is not safe to build in, or does not fit the model."""

    exit_code = 4


class ConstraintError(DbsynthError):
    """The rows asked for cannot meet a declared constraint."""

    exit_code = 5


class ModelFileError(DbsynthError):
    """The model file is missing, damaged or from a later release."""

    exit_code = 6
