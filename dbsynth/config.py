"""Every setting of a run. dbsynth.toml and the command's options both fill this one object."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from dbsynth.schema import Role


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class GanConfig(Section):
    """Hyperparameters of the rctgan generator. One left unset takes the generator's default."""

    steps: int | None = Field(default=None, ge=1, le=10_000_000)
    patience: int | None = Field(default=None, ge=1)
    batch_size: int | None = Field(default=None, ge=8, le=16_384)
    pack: int | None = Field(default=None, ge=1, le=64)
    noise: int | None = Field(default=None, ge=1, le=1024)
    width: int | None = Field(default=None, ge=8, le=2048)
    depth: int | None = Field(default=None, ge=1, le=8)
    modes: int | None = Field(default=None, ge=1, le=512)
    generator_rate: float | None = Field(default=None, gt=0, le=1)
    critic_rate: float | None = Field(default=None, gt=0, le=1)
    penalty: float | None = Field(default=None, ge=0, le=1000)
    temperature: float | None = Field(default=None, ge=0.01, le=10)
    conditioned: float | None = Field(default=None, ge=0, le=0.9)
    averaging: float | None = Field(default=None, ge=0, lt=1)
    siblings: bool | None = None


class ColumnConfig(Section):
    kind: str | None = None  # what to invent, such as "email"
    constant: str | None = None
    allow: bool = False  # in a kept table: leave the cells unscrubbed


class KeyConfig(Section):
    """A foreign key that the schema does not declare."""

    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...] = ()  # the parent's primary key when empty
    when: tuple[str, str] | None = None
    enabled: bool = True  # false drops a discovered key


class TableConfig(Section):
    role: Role | None = None
    rows: int | None = Field(default=None, ge=0)
    pin: str | None = None  # SQL predicate on the source
    columns: dict[str, ColumnConfig] = {}
    keys: tuple[KeyConfig, ...] = ()
    rules: dict[str, bool] = {}
    rctgan: GanConfig = GanConfig()


class Config(Section):
    seed: int | None = Field(default=None, ge=0)
    k: int = Field(default=5, ge=5)
    locale: str = "en_US"
    generator: Literal["tree", "rctgan"] = "tree"
    ancestors: int = Field(default=2, ge=0, le=8)
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    jobs: int | None = Field(default=None, ge=1, le=4096)
    ray: str | None = None
    # A larger table is learned from a sample of families.
    training_rows: int = Field(default=200_000, ge=1000)
    scale: float = Field(default=1.0, gt=0, allow_inf_nan=False)
    rows: int | None = Field(default=None, ge=1)
    schemas: tuple[str, ...] = ()  # globs
    include: tuple[str, ...] = ()  # globs, from --tables
    exclude: tuple[str, ...] = ()
    data_only: bool = False
    replace: str | None = None
    login: bool = False
    after_load: tuple[str, ...] = ()
    rules: dict[str, bool] = {}
    rctgan: GanConfig = GanConfig()
    tables: dict[str, TableConfig] = {}

    def table(self, name: str) -> TableConfig:
        return self.tables.get(name) or TableConfig()
