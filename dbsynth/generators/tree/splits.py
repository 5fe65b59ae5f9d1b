"""The search for a node's best split on each feature.

The target's tokens are pooled into a few groups, afresh at each node, so deeper nodes see finer detail.
A split's score is its gain in log-likelihood, in nats, less the cost of having chosen it.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from dbsynth.generators.tree.chain import Table
from dbsynth.tokens import MAX_TOKENS, Tokens

Floats = NDArray[np.float64]
Sides = NDArray[np.uint8]

# A histogram's row holds a token's count in each group, then its distinct subjects and its total.
GROUPS = 14
SUBJECTS, TOTAL, COLUMNS = GROUPS, GROUPS + 1, GROUPS + 2
ORDERED_GROUPS = 8
ROWS_PER_GROUP = 5  # thinner groups add noise, not evidence
RARE = MAX_TOKENS  # the row that pools tokens with fewer than k subjects

LEAF_ROWS = 10  # smaller leaves hand a row's values on together; only an exact dependency may have them
GROUP_COST = 0.5  # what one more free parameter gains by chance
SUBSET_COST = 0.35  # what placing one more token freely gains by chance: about 1 / pi
EXACT_EVIDENCE = 3.0  # nats; two values shared by five subjects each must pass

COARSE_CUTS = 12
ROWS_PER_TOKEN = 12  # an ordered feature with fewer is cut by threshold only
SEARCH_ROWS, RETRY_ROWS = 2048, 16384  # a larger node is searched on a sample, and on more if that fails
_COUNTS = np.arange(2 * RETRY_ROWS + 1)
X_LOG_X = _COUNTS * np.log(np.maximum(_COUNTS, 1))

# Entries of the `node` array, which describes the sample to `_scan`.
GROUP_COUNT, ENTROPY, K, LEAST_ROWS, GROUP_WEIGHT, TREND_WEIGHT, BEST_CUT = range(7)


@njit(cache=True, nogil=True, error_model="numpy")
def _group(tally: Table, order: Table, labels: int, rows: int, group_of: Table, trend: Floats) -> int:
    """Pools neighbours in `order` into groups of similar mass. `trend` gets each ordered group's rank."""
    present = 0
    for token in order:
        present += tally[token] > 0
    most = min(ORDERED_GROUPS if labels < len(order) else GROUPS, max(rows // ROWS_PER_GROUP, 2))
    group, mass, left, last = 0, 0, rows, 0
    for token in order:
        if tally[token] == 0:
            continue
        full = present <= most or (mass + tally[token] / 2) * (most - group) > left
        if mass > 0 and group < GROUPS - 1 and (full or last == 0 or last < labels <= token):
            group, mass, left = group + 1, 0, left - mass
        group_of[token], last = group, token
        mass += tally[token]
        trend[group] = rows - left + mass / 2 if token >= labels else -1.0
    return group + 1


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _scan(
    histogram: Table,
    whole: Table,
    line: Table,
    count: int,
    trend: Floats,
    node: Floats,
    cost: float,
    cost_per_token: float,
    x_log_x: Floats,
    left: Table,
) -> float:
    """The score of the best cut in a line of tokens, which is left in `node[BEST_CUT]`."""
    groups, best, best_cut = int(node[GROUP_COUNT]), -1e9, 0
    stride = count // COARSE_CUTS + 1
    for fine in range(min(stride, 2)):  # a long line is scanned in strides, then around the best of them
        first, end = (max(best_cut - stride + 1, 1), min(best_cut + stride, count)) if fine else (1, count)
        for column in range(COLUMNS):
            left[column] = 0
        wanted = first
        for cut in range(1, end):
            token = np.uint32(line[cut - 1])
            for column in range(COLUMNS):
                left[column] += histogram[token, column]
            rows, others = left[TOTAL], whole[TOTAL] - left[TOTAL]
            if cut < wanted or min(rows, others) < node[LEAST_ROWS]:
                continue
            if min(left[SUBJECTS], whole[SUBJECTS] - left[SUBJECTS]) < node[K]:
                continue
            wanted = cut + 1 if fine else min(cut + stride, count - 1)
            gain, shift = node[ENTROPY] - x_log_x[rows] - x_log_x[others], 0.0
            for group in range(groups):
                gain += x_log_x[np.uint32(left[group])] + x_log_x[np.uint32(whole[group] - left[group])]
                shift += trend[group] * left[group]
            # A shift in mean rank costs one parameter, so it shows in far fewer rows than a change of shape.
            shift_gain = shift * shift * whole[TOTAL] / (2.0 * rows * others) * node[TREND_WEIGHT]
            score = max(gain * node[GROUP_WEIGHT] - GROUP_COST * (groups - 2), shift_gain)
            score -= min(cost, cost_per_token * min(cut, count - cut))
            if score > best:
                best, best_cut = score, cut
        if best < 0:
            break
    node[BEST_CUT] = best_cut
    return best


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _line_up(
    histogram: Table, whole: Table, tokens: Table, count: int, groups: int, line: Table, work: Floats
) -> None:
    """Orders tokens along the main axis of their group shares, so that a good subset is a prefix."""
    axis, place = work[:GROUPS], work[GROUPS:]
    for group in range(groups):
        axis[group] = group
    for sweep in range(3):  # power iteration, as in correspondence analysis
        mean = 0.0
        for group in range(groups):
            mean += axis[group] * whole[group] / whole[TOTAL]
        for index in range(count):
            total = 0.0
            for group in range(groups):
                total += (axis[group] - mean) * histogram[tokens[index], group]
            place[index] = total / (histogram[tokens[index], TOTAL] + 1)
        if sweep == 2 or groups == 2:
            break
        for group in range(groups):
            total = 0.0
            for index in range(count):
                total += place[index] * histogram[tokens[index], group]
            axis[group] = total / max(whole[group], 1)
    for index in range(count):
        line[index] = tokens[index]
    for gap in (121, 40, 13, 4, 1):  # Shell sort: numba's own sort takes seconds to compile
        for index in range(gap, count):
            key, token, at = place[index], line[index], index
            while at >= gap and place[at - gap] > key:
                place[at], line[at] = place[at - gap], line[at - gap]
                at -= gap
            place[at], line[at] = key, token


@njit(cache=True, nogil=True, error_model="numpy")
def _mark(histogram: Table, line: Table, count: int, cut: int, size: int, labels: int, sides: Sides) -> None:
    """Gives every token a side. An unseen one goes with its nearest neighbour, or else with the crowd."""
    balance = 0
    for token in range(size):
        sides[token] = 2
    sides[RARE] = 2
    for index in range(count):
        sides[line[index]] = index >= cut
        balance += histogram[line[index], TOTAL] * (1 if index >= cut else -1)
    crowd = sides[RARE] if sides[RARE] < 2 else int(balance > 0)
    below = -1
    for token in range(size):
        if sides[token] == 2 and (token < labels or histogram[token, TOTAL] > 0):
            sides[token] = crowd
        if token >= labels and sides[token] < 2:
            for unseen in range(max(below + 1, labels), token):
                sides[unseen] = sides[below if below >= 0 and unseen - below < token - unseen else token]
            below = token
    for unseen in range(max(below + 1, labels), size):
        sides[unseen] = sides[below] if below >= 0 else crowd


@njit(cache=True, nogil=True, error_model="numpy")
def search(
    table: Tokens,
    features: Table,
    persistence: Floats,
    subjects: Table,
    target: Tokens,
    order: Table,
    labels: int,
    members: Table,
    pool: Table,
    most_rows: int,
    k: int,
    x_log_x: Floats,
    scores: Floats,
    sides: Sides,
) -> None:
    """Fills `scores` and `sides` for each feature in `pool`. `members` are rows, sorted by subject."""
    numbers = np.zeros((9, MAX_TOKENS + 1), np.int32)
    tally, group_of, whole, left, seen_in = numbers[0], numbers[1], numbers[2], numbers[3], numbers[4]
    present, common, line, mass = numbers[5], numbers[6], numbers[7], numbers[8]
    reals = np.zeros(MAX_TOKENS + 3 * COLUMNS)
    trend, node, work = reals[:COLUMNS], reals[COLUMNS : 2 * COLUMNS], reals[2 * COLUMNS :]
    for index in range(len(pool)):
        scores[index] = -1e9
    for row in members:
        tally[target[row]] += 1
    groups = _group(tally, order, labels, len(members), group_of, trend)
    if groups < 2:
        return

    # Each group is thinned apart, so that a rare one, such as a few NULLs, is kept whole.
    for token in order:
        mass[group_of[token]] += tally[token]
    quota = len(members) if len(members) <= most_rows else most_rows // groups
    room = min(len(members), 2 * most_rows)
    picked = np.zeros((3, room), np.int32)
    group_at, subject_at, row_at, rows = picked[0], picked[1], picked[2], 0
    for row in members:
        group = group_of[target[row]]
        if (row * 2654435769 & 0xFFFFFFFF) * mass[group] >> 32 < quota and rows < room:
            group_at[rows], subject_at[rows], row_at[rows] = group, subjects[row] + 1, row
            whole[group] += 1
            rows += 1
    whole[TOTAL] = rows
    columns = np.empty((len(pool), rows), np.int16)
    for at in range(rows):
        for index in range(len(pool)):
            columns[index, at] = table[np.uint32(row_at[at]), np.uint32(pool[index])]

    entropy, ranked, mean, variance = x_log_x[rows], 1e-9, 0.0, 0.0
    for group in range(groups):
        entropy -= x_log_x[whole[group]]
        if trend[group] >= 0:
            ranked, mean = ranked + whole[group], mean + trend[group] * whole[group]
    for group in range(groups):
        trend[group] = trend[group] - mean / ranked if trend[group] >= 0 else 0.0
        variance += trend[group] ** 2 * whole[group] / rows
    for group in range(groups):
        trend[group] = trend[group] / math.sqrt(variance) if variance > 1e-3 else 0.0
    node[GROUP_COUNT], node[ENTROPY], node[K] = groups, entropy, k

    # Design effects: how many of one subject's rows it takes to tell as much as one independent row.
    group_effect, trend_effect, shift, start = 0.0, 0.0, 0.0, 0
    for at in range(rows):
        group = group_at[at]
        group_effect += (2 * left[group] + 1) * rows / whole[group]
        left[group] += 1
        shift += trend[group]
        if at + 1 == rows or subject_at[at + 1] != subject_at[at]:
            group_effect, trend_effect = group_effect - (at + 1 - start) ** 2, trend_effect + shift**2
            for earlier in range(start, at + 1):
                left[group_at[earlier]] = 0
            shift, start = 0.0, at + 1
    group_excess = max(group_effect / (rows * (groups - 1)) - 1, 0.0)
    trend_excess = max(trend_effect / rows - 1, 0.0)

    histogram = np.zeros((MAX_TOKENS + 1, COLUMNS), np.int32)
    for index in range(len(pool)):
        size, first_ordered = features[pool[index], 0], features[pool[index], 1]
        for at in range(rows):
            token = np.uint16(columns[index, at])
            histogram[token, np.uint32(group_at[at])] += 1
            histogram[token, SUBJECTS] += seen_in[token] != subject_at[at]
            seen_in[token] = subject_at[at]

        # A token's subjects are distinct, but two tokens may share some: `grow` counts them exactly.
        count, label_count, common_count, exact, whole[SUBJECTS] = 0, 0, 0, True, 0
        for token in range(size):
            if seen_in[token] == 0:
                continue
            total, largest = 0, 0
            for group in range(GROUPS):
                total, largest = total + histogram[token, group], max(largest, histogram[token, group])
            histogram[token, TOTAL], seen_in[token], present[count] = total, 0, token
            count, label_count = count + 1, label_count + (token < first_ordered)
            exact &= largest == total
            whole[SUBJECTS] += histogram[token, SUBJECTS]
            if histogram[token, SUBJECTS] * len(members) >= k * rows:
                common[common_count] = token
                common_count += 1
            else:
                for column in range(COLUMNS):
                    histogram[RARE, column] += histogram[token, column]
        if common_count < count:
            common[common_count] = RARE
            common_count += 1

        exact &= entropy * (whole[SUBJECTS] - count) / rows > EXACT_EVIDENCE + math.log(len(pool))
        node[LEAST_ROWS] = 1 if exact else LEAF_ROWS
        # Moulton's factor: only a feature that persists within a subject suffers the design effect.
        node[GROUP_WEIGHT] = 1 / (1 + group_excess * persistence[pool[index]])
        node[TREND_WEIGHT] = 1 / (1 + trend_excess * persistence[pool[index]])
        best = -1e9
        for way in range(3):  # a threshold with labels below, one with labels above, any subset
            length = count
            if way == 2:
                length = common_count
                thin = rows < ROWS_PER_TOKEN * (count - label_count) and not exact
                if length < 2 or thin or (count == 2 and label_count == 0):
                    continue
                _line_up(histogram, whole, common, length, groups, line, work)
                cost = SUBSET_COST * (length - 2 + 2 * math.sqrt((length - 2) * (groups - 2)))
                cost_per_token = math.log(length)
            else:
                if count < 2 or label_count == count or (way == 1 and label_count == 0):
                    continue
                for at in range(count):
                    line[at] = present[(at + way * label_count) % count]
                cost = cost_per_token = 0.5 * math.log(count - 1)
            if exact:
                cost = 0.0
            score = _scan(histogram, whole, line, length, trend, node, cost, cost_per_token, x_log_x, left)
            if score > best:
                best = score
                if score > 0:
                    _mark(histogram, line, length, int(node[BEST_CUT]), size, first_ordered, sides[index])
        # An exact dependency wins outright: another split could cut its tokens into pieces below k.
        scores[index] = best + 1e6 if exact and best > 1 else best

        present[count] = RARE
        for at in range(count + 1):
            for column in range(COLUMNS):
                histogram[present[at], column] = 0
