"""GROOT and RIGDT-h: the split whose impurity is lowest once an adversary has placed the uncertain rows.

Counts come as (class 0, class 1). With Gini, a split's merit is N² / 2 times the fall in impurity.
"""

from math import log

import numpy as np

from robustcli.compiled import inner
from robustcli.model.arrays import Records
from robustcli.trees.baselines.growth import REFUSED, make_grow
from robustcli.trees.baselines.sweep import list_gaps
from robustcli.trees.baselines.work import Work, enter
from robustcli.trees.edges import midpoint
from robustcli.trees.ranks import value_of
from robustcli.trees.support import random_below

ADVERSARY, MIN_SAMPLES_LEAF = 0, 1  # places in `work.settings`
GROOT, FOUR_CASES, FOUR_CASES_ENTROPY = 0, 1, 2
Pair = tuple[float, float]


@inner
def merit_of(adversary: float, left: Pair, total: Pair) -> float:
    """Rate a split by the counts of its left child."""
    n_left = left[0] + left[1]
    n_right = total[0] + total[1] - n_left
    imbalance = left[0] * total[1] - left[1] * total[0]
    if imbalance == 0:
        return 0.0
    if adversary == FOUR_CASES_ENTROPY:
        return _entropy(total) - _entropy(left) - _entropy((total[0] - left[0], total[1] - left[1]))
    return imbalance * imbalance / (n_left * n_right)


@inner
def _entropy(counts: Pair) -> float:
    if counts[0] == 0 or counts[1] == 0:
        return 0.0
    size = counts[0] + counts[1]
    return size * log(size) - counts[0] * log(counts[0]) - counts[1] * log(counts[1])


@inner
def worst_left(adversary: float, sure: Pair, clean: Pair, reach: Pair, total: Pair) -> Pair:
    """Return the left child's counts under attack, from those surely left, left unmoved, and able to get there."""
    if adversary != GROOT:
        worst, least = clean, merit_of(adversary, clean, total)
        for left in (sure, reach, (sure[0] + reach[0] - clean[0], sure[1] + reach[1] - clean[1])):
            merit = merit_of(adversary, left, total)
            if merit < least:
                worst, least = left, merit
        return worst
    # Impurity peaks where the child has its parent's class ratio. Failing that line, take the nearest corner.
    if sure[1] * total[0] > reach[0] * total[1]:
        return reach[0], sure[1]
    if sure[0] * total[1] > reach[1] * total[0]:
        return sure[0], reach[1]
    ratio = total[0] / total[1]
    nearest = (clean[1] + ratio * clean[0]) / (1 + ratio * ratio)
    ones = min(max(nearest, sure[1], sure[0] / ratio), reach[1], reach[0] / ratio)
    return sure[0] + np.rint(ratio * ones - sure[0]), sure[1] + np.rint(ones - sure[1])


@inner
def begin(work: Work, items: Records) -> int:
    for index, item in enumerate(items):
        enter(work, index, item["row"], work.labels[item["row"]], 1.0)
    work.best[0]["value"], work.best[0]["merit"] = work.totals[1] / len(items), 0.0
    return len(items) if work.totals[0] > 0 and work.totals[1] > 0 else 0


@inner
def offer(work: Work, items: Records, feature: int, size: int) -> None:
    best, below, adversary = work.best[0], work.below, work.settings[ADVERSARY]
    total, width = (work.totals[0], work.totals[1]), work.table.down[feature] + work.table.up[feature]
    # Without rows surely on both sides the adversary can undo a split, but for GROOT's rounding to whole rows.
    n_rows, record = len(items), best["merit"]
    rounding = n_rows * n_rows / 4 if adversary == GROOT else 0.0
    for gap in work.gaps[: list_gaps(work, feature, size, record * (n_rows - 1) >= rounding)]:
        sure = below[gap["sure"], 0], below[gap["sure"], 1]
        reach = below[gap["reach"], 0], below[gap["reach"], 1]
        if adversary != FOUR_CASES_ENTROPY:
            # A bound that needs no division rules out nearly every gap.
            fewest, most = sure[0] + sure[1], reach[0] + reach[1]
            if adversary == GROOT:
                corner = max(sure[1] * total[0] - reach[0] * total[1], sure[0] * total[1] - reach[1] * total[0])
                imbalance = corner if corner > 0 else n_rows / 2
                spread = max(min(fewest * (n_rows - fewest), most * (n_rows - most)), n_rows - 1)
            else:
                imbalance, spread = sure[0] * total[1] - sure[1] * total[0], fewest * (n_rows - fewest)
            if imbalance * imbalance < record * spread:
                continue
        clean = below[gap["clean"], 0], below[gap["clean"], 1]
        merit = merit_of(adversary, worst_left(adversary, sure, clean, reach, total), total)
        if merit > record:
            threshold = midpoint(gap["start"], gap["end"], width)
            if work.lower[feature] <= threshold < work.upper[feature]:
                record = best["merit"] = merit
                best["feature"], best["threshold"] = feature, threshold


@inner
def route(work: Work, items: Records) -> tuple[int, int]:
    """Give each row to one child: its own, unless it is drawn to cross over for the adversary."""
    feature, threshold = work.best[0]["feature"], work.best[0]["threshold"]
    down, up = work.table.down[feature], work.table.up[feature]
    sure = clean = reach = 0.0, 0.0
    for item in items:
        value, one = value_of(work.table, feature, item["row"]), np.float64(work.labels[item["row"]])
        sure = _counted(sure, one, value + up <= threshold)
        clean = _counted(clean, one, value <= threshold)
        reach = _counted(reach, one, value - down <= threshold)
    left = worst_left(work.settings[ADVERSARY], sure, clean, reach, (work.totals[0], work.totals[1]))
    if min(left[0] + left[1], len(items) - left[0] - left[1]) < work.settings[MIN_SAMPLES_LEAF]:
        return REFUSED

    # Per class: how many rows must still cross (negative: rightwards), and how many that could are still to come.
    crossing = left[0] - clean[0], left[1] - clean[1]
    able = (
        reach[0] - clean[0] if crossing[0] > 0 else clean[0] - sure[0],
        reach[1] - clean[1] if crossing[1] > 0 else clean[1] - sure[1],
    )
    n_left = n_right = 0
    for item in items:
        value, label = value_of(work.table, feature, item["row"]), work.labels[item["row"]]
        goes_left, wanted = value <= threshold, crossing[1] if label else crossing[0]
        if (wanted < 0 and threshold < value + up) if goes_left else (wanted > 0 and value - down <= threshold):
            step = 0.0
            if random_below(work.random, int(able[1] if label else able[0])) < abs(wanted):
                goes_left, step = not goes_left, np.sign(wanted)
            able = (able[0], able[1] - 1) if label else (able[0] - 1, able[1])
            crossing = (crossing[0], crossing[1] - step) if label else (crossing[0] - step, crossing[1])
        work.left[n_left]["row"] = work.right[n_right]["row"] = item["row"]
        n_left, n_right = n_left + goes_left, n_right + (not goes_left)
    return n_left, n_right


@inner
def _counted(counts: Pair, one: float, counts_here: bool) -> Pair:
    return counts[0] + (1 - one) * counts_here, counts[1] + one * counts_here


grow = make_grow(begin, offer, route)
