"""Detection scores: 1 when a classifier cannot tell synthetic rows from real ones, 0 when it always can.

Each is 1 - (2 max(0.5, AUC) - 1), averaged over folds: equation 4 of the RC-TGAN paper.
"""

import warnings
from collections.abc import Iterator, Mapping

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score

from dbsynth.arrays import run_starts, stream
from dbsynth.planning.frames import Frame
from dbsynth.reporting.features import Coding, Matrix
from dbsynth.reporting.findings import TableReport
from dbsynth.reporting.pair import Pair
from dbsynth.schema import Link, Use
from dbsynth.tokens import Ints

FOLDS = 3
# An AUC from fewer real rows is noise. A clone needs a third as many to be scored.
FEWEST_ROWS = 30
# Rows from each side, and numbers in all, past which a score hardly moves but its cost does.
MOST_ROWS, MOST_CELLS = 15_000, 20_000_000
BOOSTING_ROUNDS, LOGISTIC_STEPS = 60, 200


def detection_score(real: Matrix, synthetic: Matrix, *, boosted: bool) -> float | None:
    """None when there is too little to judge by."""
    if len(real) < FEWEST_ROWS or len(synthetic) < FEWEST_ROWS // 3 or not real.labels:
        return None
    width = len(real.labels) if boosted else sum(count or 1 for count in real.labels)
    size = min(len(real), len(synthetic), MOST_ROWS, max(MOST_CELLS // (2 * width), FEWEST_ROWS))
    random = stream(0, "detection")
    both = Matrix.stacked([side.take(random.permutation(len(side))[:size]) for side in (real, synthetic)])
    if boosted:
        # A number below any other stands for NULL, as a column that is all NULL cannot be binned.
        inputs = np.where(np.isnan(both.values), -1e200, both.values)
        labelled = np.array(both.labels) > 0
        model = HistGradientBoostingClassifier(
            max_iter=BOOSTING_ROUNDS, early_stopping=False, categorical_features=labelled, random_state=0
        )
    else:
        numbers = np.where(np.array(both.labels) > 0, both.values, _standardised(both.values))
        inputs = _standardised(Matrix(numbers, both.labels).one_hot())
        model = LogisticRegression(max_iter=LOGISTIC_STEPS)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        aucs = cross_val_score(
            model, inputs, np.arange(2 * size) < size, scoring="roc_auc", cv=folds, error_score="raise"
        )
    return round(float(np.mean(1 - (2 * np.maximum(0.5, aucs) - 1))), 3)


def _standardised(values: np.ndarray) -> np.ndarray:
    known = ~np.isnan(values)
    means = np.nansum(values, axis=0) / np.maximum(known.sum(axis=0), 1).astype(values.dtype)
    centred = np.where(known, values - means, 0)
    deviations = centred.std(axis=0)
    return centred / np.where(deviations > 0, deviations, 1)


class _Side:
    """One database's rows, in each of the shapes that a score looks at."""

    def __init__(self, frames: Mapping[str, Frame], codings: Mapping[str, Coding]) -> None:
        self.frames = frames
        self.coded = {name: coding.apply(frames[name].values) for name, coding in codings.items()}

    def rows(self, table: str) -> Matrix:
        return self.coded[table].take(np.arange(self.frames[table].training))

    def joined(self, link: Link) -> Matrix:
        children, parents = self._linked(link)
        return Matrix.beside([self.coded[link.child].take(children), self.coded[link.parent].take(parents)])

    def families(self, table: str, links: list[Link], summed: list[Link]) -> Matrix:
        """Each parent with its child counts, and with summaries of its children by the `summed` links."""
        frame = self.frames[table]
        counts = Matrix(
            np.column_stack([frame.children[link.name] for link in links]).astype(float), (0,) * len(links)
        )
        parts = [self.coded[table], counts, *map(self._summaries, summed)]
        complete = np.logical_and.reduce([np.ones(len(counts), bool), *(frame.whole[k.name] for k in summed)])
        # Where children were sampled, a childless parent is always complete, so it is thinned to match.
        childless = ~np.any([frame.children[link.name] > 0 for link in summed], axis=0)
        if not complete.all() and not childless.all():
            complete &= ~childless | (stream(0, table).random(len(counts)) < complete[~childless].mean())
        return Matrix.beside(parts).take(np.flatnonzero(complete[: frame.training]))

    def has_families(self, link: Link) -> bool:
        """Whether enough parents were read with all their children."""
        frame = self.frames[link.parent]
        whole = frame.whole[link.name][: frame.training]
        fertile = frame.children[link.name][: frame.training] > 0
        owned = self.frames[link.child].training < self.frames[link.child].total and link.use == Use.OWNER
        return bool(whole.all() or (owned and (whole & fertile).sum() >= FEWEST_ROWS))

    def _linked(self, link: Link) -> tuple[Ints, Ints]:
        child = self.frames[link.child]
        parents = child.parents[link.name][: child.training]
        return np.flatnonzero(parents >= 0), parents[parents >= 0]

    def _summaries(self, link: Link) -> Matrix:
        children, parents = self._linked(link)
        coded, size = self.coded[link.child], len(self.coded[link.parent])
        summaries = np.full((size, len(coded.labels)), np.nan)
        for at, count in enumerate(coded.labels):
            column = coded.values[children, at]
            if count:
                pairs = np.sort(parents * count + column.astype(np.int64))
                summaries[:, at] = np.bincount(pairs[run_starts(pairs)] // count, minlength=size)
            else:
                known = ~np.isnan(column)
                sizes = np.bincount(parents[known], minlength=size)
                totals = np.bincount(parents[known], column[known], size)
                np.divide(totals, sizes, out=summaries[:, at], where=sizes > 0)
        return Matrix(summaries, (0,) * len(coded.labels))


def score_tables(
    pair: Pair, codings: Mapping[str, Coding], tables: Mapping[str, TableReport]
) -> Iterator[str]:
    """Fill in each table's scores, and yield its name."""
    real, synthetic = sides = _Side(pair.real, codings), _Side(pair.synthetic, codings)
    for name, table in tables.items():
        rows = real.rows(name), synthetic.rows(name)
        scores = {"ld": detection_score(*rows, boosted=False), "rows": detection_score(*rows, boosted=True)}
        if links := pair.structure.incoming(name):
            summed = [link for link in links if all(side.has_families(link) for side in sides)]
            families = (side.families(name, links, summed) for side in sides)
            scores["family"] = detection_score(*families, boosted=True)
        table.scores = {metric: score for metric, score in scores.items() if score is not None}
        for link in pair.structure.tables[name].links:
            if (
                score := detection_score(real.joined(link), synthetic.joined(link), boosted=False)
            ) is not None:
                table.link_scores[link.name] = score
        yield name
