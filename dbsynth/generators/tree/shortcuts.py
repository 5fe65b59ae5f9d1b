"""Two things that a tree can say only with very many leaves: "near that token", and a sum of effects."""

import numpy as np

from dbsynth.generators.tree.chain import GUIDE_BITS, GUIDE_TOP, REACH, STAY, STEP, Table
from dbsynth.generators.tree.growing import Features
from dbsynth.generators.tree.splits import Floats
from dbsynth.tokens import Ints, Slot, Tokens

SAMPLE_ROWS = 8192  # enough to choose an anchor or to fit a dozen coefficients

STEP_LIFT = 3.0  # a step counts when it is this many times likelier than chance
STEP_SHARE = 0.5  # and an anchor, when such steps explain this share of the rows

GUIDE_ROWS = 40
GUIDE_TERMS = 12
TERM_GAIN = 4.0  # nats that one more term must gain


def _spread(rows: int) -> Ints:
    """A sample of row numbers in order, with no period that could match a weekly pattern."""
    if rows <= SAMPLE_ROWS:
        return np.arange(rows)
    return np.unique((np.arange(SAMPLE_ROWS) * 0.6180339887498949 % 1 * rows).astype(np.int64))


def _steps(tokens: Tokens, anchors: Tokens, slot: Slot) -> Tokens:
    distance = tokens - anchors
    ordered = np.minimum(tokens, anchors) >= max(slot.labels, 1)
    near = (anchors > 0) & ((distance == 0) | ordered & (np.abs(distance) <= REACH))
    return np.where(near, distance + STAY, 0).astype(np.int16)


def find_anchor(features: Features, tokens: Tokens, slot: Slot, pool: Table) -> tuple[int, Tokens] | None:
    """The feature that this slot repeats or stays close to, if any, and each row's step from it."""
    alike = pool[(features.shapes[pool] == (slot.size, slot.labels)).all(axis=1)]
    if slot.size <= STEP_LIFT or not len(alike):
        return None
    sample = _spread(len(tokens))
    best, most, kept = -1, 0, np.zeros(STEP.size, bool)
    for feature in alike:
        rows = sample[features.table[sample, feature] > 0]
        own, anchors = tokens[rows], features.table[rows, feature]
        found = np.bincount(_steps(own, anchors, slot), minlength=STEP.size)
        if found[1:].sum() <= max(most, STEP_SHARE * len(rows)):
            continue
        tallies = (np.pad(np.bincount(side, minlength=slot.size), REACH) for side in (own, anchors))
        pairs = np.correlate(*tallies, "full")
        chance = pairs[len(pairs) // 2 - REACH :][: STEP.size - 1] / len(rows)
        likely = np.concatenate([[False], found[1:] >= np.maximum(STEP_LIFT * chance, features.k)])
        if found[likely].sum() > max(most, STEP_SHARE * len(rows)):
            best, most, kept = int(feature), found[likely].sum(), likely
    if best < 0:
        return None
    steps = _steps(tokens, features.table[:, best], slot)
    return best, steps * kept[steps]


def _ranks(tally: Ints, labels: int) -> Floats:
    """Each ordered token's mid-rank, centred on 0, which is also what labels get."""
    ranks = np.zeros(len(tally))
    ordered = tally[labels:]
    ranks[labels:] = (np.cumsum(ordered) - ordered / 2) / max(ordered.sum(), 1) - 0.5
    return ranks


def fit_guide(features: Features, tokens: Tokens, slot: Slot, pool: Table) -> list[tuple[int, Table]]:
    """A regression of the slot's rank on the features, as each chosen feature's effect for each token."""
    rows = _spread(len(tokens))
    rows = rows[tokens[rows] >= slot.labels]
    if not slot.ordered or len(rows) < GUIDE_ROWS or len(pool) < 2:
        return []
    goal = _ranks(np.bincount(tokens[rows], minlength=slot.size), slot.labels)[tokens[rows]]
    subjects, columns = features.subjects[rows], features.table[rows][:, pool].T.astype(np.intp, order="C")
    variance = goal.var()
    if variance == 0:
        return []
    excess = max((np.bincount(subjects, goal) ** 2).sum() / (variance * len(rows)) - 1, 0)
    rows_per_subject = len(rows) / (1 + np.count_nonzero(np.diff(subjects)))

    # Each feature offers its rank, and the mean of each well-supported token. A row's own value is left
    # out of that mean while fitting, or a feature with many tokens would seem to explain everything.
    offers: list[tuple[int, Floats]] = []
    design = []
    for feature, column in zip(pool, columns, strict=True):
        size, labels = features.shapes[feature]
        tally = np.bincount(column, minlength=size)
        if size - labels > 1:
            offers.append((feature, _ranks(tally, labels)))
            design.append(offers[-1][1][column])
        least = features.k * (1 + (rows_per_subject - 1) * features.persistence[feature])
        weight = (tally >= 2 * least) / (tally + least)
        if weight.any():
            sums = np.bincount(column, goal, size)
            offers.append((feature, sums * weight))
            design.append(
                (sums[column] - goal + goal.mean()) * weight[column] if size > 8 else offers[-1][1][column]
            )
    if len(offers) < 2:
        return []
    matrix = np.array([*design, goal])
    matrix -= matrix.mean(axis=1, keepdims=True)
    gram = matrix @ matrix.T
    evidence = len(rows) / (1 + excess * features.persistence[[feature for feature, _ in offers]])
    chosen = _select(gram, evidence)
    if len({offers[index][0] for index in chosen}) < 2:
        return []

    weights = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, -1])
    terms = [(offers[index][0], offers[index][1] * w) for index, w in zip(chosen, weights, strict=True)]
    fitted = sum(effects[features.table[rows, feature]] for feature, effects in terms)
    low, high = np.sort(fitted)[[features.k, -features.k]]
    if high - low < 1e-3:
        return []
    terms[0] = terms[0][0], terms[0][1] - low
    scale = (GUIDE_TOP << GUIDE_BITS) / (high - low)
    return [(int(feature), np.rint(effects * scale).astype(np.int32)) for feature, effects in terms]


def _select(gram: Floats, evidence: Floats) -> list[int]:
    """Forward selection on a Gram matrix whose last row is the goal."""
    rest, chosen = gram.copy(), list[int]()
    while len(chosen) < GUIDE_TERMS and rest[-1, -1] > 1e-4 * gram[-1, -1]:
        fresh = np.diag(rest)[:-1]
        fresh = np.where(fresh > 1e-3 * np.diag(gram)[:-1] + 1e-9, fresh, np.inf)
        explained = rest[-1, :-1] ** 2 / (fresh * rest[-1, -1])
        gains = -0.5 * evidence * np.log1p(-np.minimum(explained, 0.9999))
        best = int(gains.argmax())
        if gains[best] < TERM_GAIN:
            break
        chosen.append(best)
        rest -= np.outer(rest[best], rest[best]) / rest[best, best]
    return chosen


def guide_tokens(table: Tokens, terms: list[tuple[int, Table]]) -> Table:
    total = np.sum([effects[table[:, feature]] for feature, effects in terms], axis=0)
    return np.clip(total >> GUIDE_BITS, 1, GUIDE_TOP)
