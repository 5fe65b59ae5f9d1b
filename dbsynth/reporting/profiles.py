"""Real against synthetic, a column at a time. Every label and bound has passed the release rule."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbsynth.arrays import positions, present
from dbsynth.codecs.bins import Bins, fit_bins
from dbsynth.codecs.interface import Axis, Field
from dbsynth.planning.producers import Constant, Modelled, Producer
from dbsynth.reporting.features import LABELLED, Floats, shared_values
from dbsynth.reporting.findings import Plot, Profile, Spread
from dbsynth.reporting.pair import Pair, fair
from dbsynth.schema import Role
from dbsynth.tokens import Ints, Mask

# What a small plot has room for.
MOST_LABELS, MOST_BARS, LABEL_LENGTH = 6, 28, 60
# The share of rows at each end that is folded into the last bar, so that a long tail leaves the rest room.
TAIL = 0.01
# With fewer bins, both sides look alike whatever they hold.
FEWEST_BINS = 3
# A document may hold a personal leaf that its whole text does not show as one.
_DOCUMENT = r"^\s*[\[{<]"


def column_profiles(pair: Pair, table: str) -> list[Profile]:
    plan, profiles = pair.plans[table], []
    if plan.structure.role != Role.SYNTHESISE:
        return []
    producers, keys = {producer.column: producer for producer in plan.producers}, pair.key_columns(table)
    for name, field in pair.fields[table].items():
        sides = fair(pair.real[table], name), fair(pair.synthetic[table], name)
        shown = name not in keys and all(map(len, sides))
        plot = _column_plot(pair, field, producers[name], sides) if shown else None
        profiles.append(Profile(name, _spread(sides[0]), _spread(sides[1]), plot))
    return profiles


def child_count_profiles(pair: Pair, table: str) -> list[Profile]:
    profiles, frames = [], (pair.real[table], pair.synthetic[table])
    for link in pair.structure.incoming(table):
        sides = [frame.children[link.name][: frame.training] for frame in frames]
        if all(map(len, sides)) and sides[0].any():
            counts = [(side, np.ones(len(side), bool)) for side in sides]
            subjects = frames[0].subjects[: frames[0].training]
            plot = _ordered_plot(counts, subjects, pair.config.k, 1, lambda n: pa.array(n).cast(pa.string()))
            real, synthetic = (_spread(pa.array(side)) for side in sides)
            profiles.append(Profile(f"{link.child}({', '.join(link.columns)})", real, synthetic, plot))
    return profiles


def _spread(values: pa.Array) -> Spread:
    counts, size = pc.value_counts(values.drop_null()).field("counts").to_numpy(), max(len(values), 1)
    return Spread(
        len(counts), round(int(counts.max(initial=0)) / size, 3), round(values.null_count / size, 3)
    )


def _column_plot(
    pair: Pair, field: Field, producer: Producer, sides: Sequence[pa.StringArray]
) -> Plot | None:
    frame, k = pair.real[field.table], pair.config.k
    axis: Axis | None = pair.plans[field.table].operands[field.name].axis
    if isinstance(producer, Constant) or field.kind:
        return None
    if axis:
        ticks = [axis.ticks(side) for side in sides]
        return _ordered_plot(ticks, frame.subjects[: frame.training], k, axis.step, axis.text)
    # A derived column may copy a parent's personal one under a harmless name.
    if not isinstance(producer, Modelled) or producer.codec.invented or field.type.kind not in LABELLED:
        return None
    labels = shared_values(field, frame, k)
    labels = labels.filter(pc.invert(pc.match_substring_regex(labels, _DOCUMENT)))[:MOST_LABELS]
    if not len(labels):
        return None
    names = [label[:LABEL_LENGTH] or "(empty)" for label in labels.to_pylist()]
    bars = []
    for side in sides:
        places = positions(side, labels)
        bars.append(np.where(places >= 0, places, len(labels) + ~present(side)))
    return _bars([*names, "(other)", "(null)"], bars)


def _bars(labels: list[str], sides: Sequence[Ints]) -> Plot:
    real, synthetic = (np.bincount(side, minlength=len(labels)) / len(side) for side in sides)
    used = np.flatnonzero(real + synthetic)
    return Plot([labels[at] for at in used], _rounded(real[used]), _rounded(synthetic[used]))


def _ordered_plot(
    sides: Sequence[tuple[Ints, Mask]], subjects: Ints, k: int, step: int, text: Callable[[Ints], pa.Array]
) -> Plot | None:
    if len(np.unique(subjects[sides[0][1]])) < k:
        return None
    bins = fit_bins(*sides[0], subjects, k, step, text)
    tokens = [bins.encode(*side).astype(np.int64) for side in sides]
    if len(bins.lows) - 1 <= MOST_LABELS and bins.exact[1:].all():
        size = len(bins.lows) - 1
        bars = [
            np.where(valid, np.where(bins.lows[token] == ticks, token - 1, size), size + 1)
            for token, (ticks, valid) in zip(tokens, sides, strict=True)
        ]
        return _bars([*text(bins.lows[1:]).to_pylist(), "(other)", "(null)"], bars)
    if len(bins.lows) - 1 < FEWEST_BINS:
        return None
    shares = [np.bincount(token, minlength=len(bins.lows))[1:] / len(token) for token in tokens]
    low, high = _bounds(bins, shares[0])
    values = (high - low) // step + 1
    edges = np.linspace(0, float(values * step), min(values, MOST_BARS) + 1)[1:-1]
    # Each bin's rows are spread evenly over it, so that no bar says more than the bins do.
    starts, spans = bins.lows[1:] - float(low), bins.highs[1:] - bins.lows[1:] + float(step)
    below = np.clip((edges[:, None] - starts) / spans, 0, 1)
    real, synthetic = (_rounded(np.diff(below @ share, prepend=0, append=share.sum())) for share in shares)
    return Plot(text(np.array([low, high])).to_pylist(), real, synthetic, histogram=True)


def _bounds(bins: Bins, shares: Floats) -> tuple[int, int]:
    after = np.cumsum(shares) / shares.sum()
    body = 1 + np.flatnonzero((after > TAIL) & (after - shares / shares.sum() < 1 - TAIL))
    return int(bins.lows[body].min()), int(bins.highs[body].max())


def _rounded(shares: Floats) -> list[float]:
    return np.round(np.maximum(shares, 0), 4).tolist()
