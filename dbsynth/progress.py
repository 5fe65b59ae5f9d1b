"""How the library tells its caller what it is doing. The library itself never prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Reports nothing. The terminal and the benchmarks subclass it."""

    @contextmanager
    def stage(self, name: str, rows: int | None = None) -> Iterator[Callable[[int], None]]:
        """Enter a stage, and yield a function that takes the number of rows just finished.

        The stages are reflect, read, plan, train, generate, load, index and verify.
        """
        yield lambda done: None

    def note(self, text: str) -> None:
        """Something the user should know now. Never a source value."""
