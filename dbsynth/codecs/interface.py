"""The contract of every codec: a column of text to tokens, and tokens to new text."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa

from dbsynth.arrays import Hashes
from dbsynth.schema import ColumnType, Limits
from dbsynth.stored import stored
from dbsynth.tokens import Ints, Mask, Slot, Tokens


@stored
class Field:
    """What is known of a column, or of a leaf inside one, without reading a row."""

    table: str
    name: str
    type: ColumnType
    nullable: bool = True
    unique: bool = False  # a unique key, perhaps partial or on an expression, covers this column alone
    limits: Limits = Limits()
    people: bool = False  # the table's rows are people or organisations
    kind: str | None = None  # the config's choice of what to invent
    locale: str = "en_US"
    real_towns: bool = True  # nothing else in the row says where it is, so any town of the locale will do


@dataclass(frozen=True)
class Evidence:
    """A column's source values. Empty when there is nothing to learn from."""

    values: pa.StringArray
    subjects: Ints  # whose value each is
    k: int
    population: int  # rows in the source table, of which `values` may be a sample

    def take(self, rows: Ints) -> Evidence:
        population = round(self.population * len(rows) / max(len(self.values), 1))
        return Evidence(self.values.take(rows), self.subjects[rows], self.k, population)


@dataclass(frozen=True)
class Draw:
    """The randomness of one call to `decode`, with an entry for each row."""

    rng: np.random.Generator
    rows: Ints  # row numbers in the target table
    # The same in every column of a row, so that its name, e-mail and address agree.
    personas: Hashes
    total: int  # rows in the target table
    # How often these rows were refused. From about 8 up, a codec of a unique column strays further from
    # the source's pattern, so that it runs out only when its type does.
    attempt: int = 0
    seed: int = 0  # the run's, for what must agree between batches and differ between runs

    def take(self, rows: Ints) -> Draw:
        return Draw(self.rng, self.rows[rows], self.personas[rows], self.total, self.attempt, self.seed)


class Codec(Protocol):
    """A stored class that holds no value the privacy rules withhold.

    With fewer than k subjects there are no slots, and `decode` invents from the field alone. Otherwise
    token 0 of the first slot means NULL. Any mix of tokens decodes to a value that fits the field.
    """

    @property
    def slots(self) -> tuple[Slot, ...]: ...

    @property
    def invented(self) -> bool:
        """Whether the column's values are mainly made up, so that the summary lists it as replaced."""

    def describe(self) -> str:
        """A phrase for `dbsynth plan`, with no source value in it."""

    def encode(self, values: pa.StringArray) -> Tokens:
        """Shape (len(values), len(slots)). Accepts values that fitting never saw."""

    def decode(self, tokens: Tokens, draw: Draw) -> pa.StringArray: ...


class Axis(Protocol):
    """Exact arithmetic on a column of numbers or moments, for the rules. A stored class.

    A number's ticks are its value times 10 ** scale. A moment's are microseconds since 1970 in UTC.
    """

    @property
    def moment(self) -> bool: ...

    @property
    def scale(self) -> int:
        """0 for moments."""

    @property
    def step(self) -> int:
        """The ticks between neighbouring values: a day's worth for dates, 5 for prices in nickels."""

    @property
    def bounds(self) -> tuple[int, int]:
        """The lowest and highest ticks that the type and its CHECKs allow, within +-2 ** 62."""

    def ticks(self, values: pa.StringArray) -> tuple[Ints, Mask]:
        """The ticks, and where they are valid: not for NULL, infinity or a word, whose ticks are 0."""

    def text(self, ticks: Ints) -> pa.StringArray:
        """Values in the column's own format."""
