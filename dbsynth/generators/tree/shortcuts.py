"""What a tree can say only with very many leaves: "near that token", "as before", and a sum of effects."""

import numpy as np

from dbsynth.generators.tree.chain import GUIDE_BITS, GUIDE_TOP, REACH, STAY, STEP, Table
from dbsynth.generators.tree.growing import Features, Target
from dbsynth.generators.tree.memory import remembered
from dbsynth.generators.tree.splits import Floats
from dbsynth.tokens import Ints, Mask, Slot, Tokens

Guide = list[tuple[int, Table]]  # features, each with its effect for each token

SAMPLE_ROWS = 8192  # enough to choose an anchor or to fit a dozen coefficients

MOST_ANCHORS = 4  # that are looked at closely
STEP_LIFT = 3.0  # a step counts when it is this many times likelier than chance
STEP_SHARE = 0.5  # and an anchor, when such steps explain this share of the rows

KEY_SHARE = 0.03  # of rows must be explained by a key's recalled token and by nothing simpler

GUIDE_ROWS = 40
GUIDE_TERMS = 12
SCREENED_ROWS = 2048
PROMISE = 2.0  # standard deviations above chance
FEW_TOKENS = 8  # with no more, one row hardly moves its token's mean
BLOCK_ROWS = 4096  # stay in the processor's cache while each term reads its column
SUBJECT_BINS = 128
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
    anchors = features.table[np.ix_(sample, alike)]
    near = (anchors > 0) & (np.abs(anchors - tokens[sample, None]) <= (REACH if slot.ordered else 0))
    for feature in alike[np.argsort(-near.sum(axis=0), kind="stable")[:MOST_ANCHORS]]:
        rows = sample[features.table[sample, feature] > 0]
        own, anchors = tokens[rows], features.table[rows, feature]
        found = np.bincount(_steps(own, anchors, slot), minlength=STEP.size)
        if found[1:].sum() <= max(most, STEP_SHARE * len(rows)):
            continue
        ours, theirs = (np.pad(np.bincount(side, minlength=slot.size), REACH) for side in (own, anchors))
        pairs = np.correlate(ours, theirs, "full")
        chance = pairs[len(pairs) // 2 - REACH :][: STEP.size - 1] / len(rows)
        likely = np.concatenate([[False], found[1:] >= np.maximum(STEP_LIFT * chance, features.k)])
        if found[likely].sum() > max(most, STEP_SHARE * len(rows)):
            best, most, kept = int(feature), found[likely].sum(), likely
    if best < 0:
        return None
    steps = _steps(tokens, features.table[:, best], slot)
    return best, steps * kept[steps]


def find_key(tokens: Tokens, slot: Slot, keys: dict[int, Tokens], follows: Mask) -> int:
    """The key feature on which siblings who agree also repeat this slot's token, or -1."""
    tokens, follows = tokens[:SAMPLE_ROWS], follows[:SAMPLE_ROWS]
    changed = follows & (tokens != np.roll(tokens, 1))
    shuffled = np.argsort(np.arange(len(tokens)) * 0.6180339887498949 % 1)
    best, most = -1, KEY_SHARE * len(tokens)
    for feature, column in keys.items():
        column, stranger = column[:SAMPLE_ROWS], np.empty_like(tokens)
        sibling = remembered(tokens, column, follows, slot.size, slot.labels)[:, 1]
        stranger[shuffled] = remembered(
            tokens[shuffled], column[shuffled], np.ones_like(follows), slot.size, slot.labels
        )[:, 1]
        asked = changed & (sibling > 0)
        gain = np.count_nonzero(asked & (sibling == tokens)) - np.count_nonzero(asked & (stranger == tokens))
        if gain > most:
            best, most = feature, float(gain)
    return best


def _ranks(tally: Ints, labels: int) -> Floats:
    """Each ordered token's mid-rank, centred on 0, which is also what labels get."""
    ranks = np.zeros(len(tally))
    ordered = tally[labels:]
    ranks[labels:] = (np.cumsum(ordered) - ordered / 2) / max(int(ordered.sum()), 1) - 0.5
    return ranks


def fit_guides(features: Features, target: Target, slot: Slot, pool: Table, sibling: int) -> list[Guide]:
    """Regressions of the slot's rank: one without the `sibling` feature, and one with it if that differs.

    The previous sibling can hide every other effect, which then is missing wherever a series starts anew.
    """
    rows = target.members[_spread(len(target.members))]
    rows = rows[target.tokens[rows] >= slot.labels]
    if not slot.ordered or len(rows) < GUIDE_ROWS or len(pool) < 2:
        return []
    tokens, subjects = target.tokens[rows], features.subjects[rows]
    goal = _ranks(np.bincount(tokens, minlength=slot.size), slot.labels)[tokens]
    sample = features.table[rows]
    pool = pool[
        _promising(sample[:: len(rows) // SCREENED_ROWS + 1, pool], goal[:: len(rows) // SCREENED_ROWS + 1])
    ]
    if len(pool) < 2:
        return []
    offers, design = _offers(features, sample, subjects, goal, pool)
    if len(offers) < 2 or goal.var() == 0:
        return []
    matrix = np.array([*design, goal])
    matrix -= matrix.mean(axis=1, keepdims=True)
    gram = matrix @ matrix.T
    offered = np.array([feature for feature, _ in offers])
    excess = max((np.bincount(subjects, goal) ** 2).sum() / (goal.var() * len(rows)) - 1, 0)
    evidence = len(rows) / (1 + excess * features.persistence[offered])

    selections = [_select(gram, evidence)]
    if sibling in offered[selections[0]]:
        selections.append(_select(gram, evidence * (offered != sibling)))
    guides = []
    for chosen in selections:
        if len(set(offered[chosen])) < 2:
            continue
        weights = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, -1])
        terms = [(offered[at], offers[at][1] * weight) for at, weight in zip(chosen, weights, strict=True)]
        fitted = np.sort(np.sum([effects[sample[:, feature]] for feature, effects in terms], axis=0))
        low, high = fitted[len(rows) // 200], fitted[-1 - len(rows) // 200]
        if high - low > 1e-3:
            terms[0] = terms[0][0], terms[0][1] - low
            scale = (GUIDE_TOP << GUIDE_BITS) / (high - low)
            guides.append([(int(f), np.rint(effects * scale).astype(np.int32)) for f, effects in terms])
    return guides


def _promising(sample: Tokens, goal: Floats) -> Mask:
    """The features that tell something of the goal alone, by their order or token by token."""
    goal, width = goal - goal.mean(), sample.shape[1]
    centred = sample - sample.mean(axis=0)
    trend = (goal @ centred) ** 2 / np.maximum((centred**2).sum(axis=0), 1e-9)
    size = int(sample.max()) + 1
    cells = (sample + np.arange(width) * size).ravel()
    tally = np.bincount(cells, minlength=width * size).reshape(width, size)
    sums = np.bincount(cells, np.repeat(goal, width), width * size).reshape(width, size)
    freedom = np.count_nonzero(tally, axis=1) - 1
    by_chance = (freedom + PROMISE * np.sqrt(2 * freedom)) * goal.var()
    return (trend > PROMISE**2 * goal.var()) | ((sums**2 / np.maximum(tally, 1)).sum(axis=1) > by_chance)


def _offers(
    features: Features, sample: Tokens, subjects: Table, goal: Floats, pool: Table
) -> tuple[list[tuple[int, Floats]], list[Floats]]:
    """Each feature offers its rank, and the goal's mean at each token that enough subjects share."""
    offers: list[tuple[int, Floats]] = []
    design = []
    bins = np.cumsum(np.diff(subjects, prepend=0) > 0) % SUBJECT_BINS
    for feature, column in zip(pool, sample[:, pool].T.astype(np.intp, order="C"), strict=True):
        size, labels = features.shapes[feature]
        tally = np.bincount(column, minlength=size)
        if size - labels > 1:
            offers.append((feature, _ranks(tally, labels)))
            design.append(offers[-1][1][column])
        support = _subjects_by_token(column, bins, size)
        weight = (support >= 2 * features.k) * support / (support + features.k) / np.maximum(tally, 1)
        if weight.any():
            sums = np.bincount(column, goal, size)
            offers.append((feature, sums * weight))
            # Leave a row out of its own mean, or a feature with many tokens would seem to explain everything.
            design.append((sums[column] - goal * (size > FEW_TOKENS)) * weight[column])
    return offers, design


def _subjects_by_token(column: Ints, subjects: Ints, size: int) -> Ints:
    """Distinct subjects for each token, counted low: subjects that are SUBJECT_BINS apart count as one."""
    present = np.zeros((size, SUBJECT_BINS), bool)
    present[column, subjects] = True
    return np.count_nonzero(present, axis=1)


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


def guide_tokens(table: Tokens, terms: Guide) -> Table:
    total = np.zeros(len(table), np.int32)
    for start in range(0, len(table), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        for feature, effects in terms:
            total[rows] += effects.take(table[rows, feature])
    return np.clip(total >> GUIDE_BITS, 1, GUIDE_TOP)
