"""Marks the classes that a model file may hold."""

from dataclasses import dataclass
from typing import dataclass_transform

STORED: dict[str, type] = {}


@dataclass_transform(frozen_default=True)
def stored[T](cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that is saved under its class name.

    Fields may hold None, bool, int, float, str, a StrEnum, tuples, dicts with text keys, NumPy arrays
    of numbers, Arrow string arrays and other stored classes. Renaming a class or a field, or adding a
    field without a default, changes the model format.
    """
    if STORED.setdefault(cls.__name__, cls) is not cls:
        raise TypeError(f"two stored classes are named {cls.__name__}")
    return dataclass(frozen=True)(cls)
