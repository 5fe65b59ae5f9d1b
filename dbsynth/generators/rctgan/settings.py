"""The hyperparameters, and the training budget of a table. docs/generators.md compares them with CTGAN's."""

from dataclasses import dataclass

MOST_STEPS = 2000
FEWEST_STEPS = 50
STEPS_PER_ROW = 3  # a small table is learned by heart if it is shown too often
STEPS_PER_SLOT = 500

# Finer modes show the critic more, as long as each has rows to learn from and a step stays cheap.
FEWEST_MODES, MOST_MODES, ROWS_PER_MODE, ROW_UNITS = 8, 32, 100, 512


@dataclass(frozen=True)
class Settings:
    steps: int | None = None  # at most; None leaves it to `budget`
    patience: int = 6  # checks without progress before training stops
    batch_size: int = 256
    pack: int = 4  # rows that the critic judges together
    noise: int = 32
    width: int = 128
    depth: int = 2  # residual blocks
    modes: int | None = None  # of an ordered slot; None leaves it to `mode_count`
    generator_rate: float = 2e-3
    critic_rate: float = 4e-3
    penalty: float = 1.0
    temperature: float = 0.75
    conditioned: float = 0.1  # the share of each batch drawn by training-by-sampling
    averaging: float = 0.98  # decay of the moving average of the generator's weights
    siblings: bool = True  # whether the previous sibling joins the context

    def mode_count(self, rows: int, slots: int) -> int:
        return self.modes or max(min(MOST_MODES, rows // ROWS_PER_MODE, ROW_UNITS // slots), FEWEST_MODES)

    def budget(self, rows: int, slots: int) -> int:
        return self.steps or max(min(MOST_STEPS, STEPS_PER_ROW * rows, STEPS_PER_SLOT * slots), FEWEST_STEPS)
