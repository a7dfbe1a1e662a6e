"""TREANT (Calzavara, Lucchese, Tolomei, Abebe and Orlando, 2020): least squares under attack.

An uncertain row is a `member` only of the child where its loss is larger. So that this stays the attacker's best
choice, it confines the value of every later node that its box can reach to `least <= value <= most`.
"""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from robustcli.compiled import inner
from robustcli.model.arrays import Records
from robustcli.model.threat import Epsilon
from robustcli.trees.base import RandomState
from robustcli.trees.baselines.binary import BinaryClassifier
from robustcli.trees.baselines.growth import make_grow, make_shape
from robustcli.trees.baselines.sweep import list_gaps
from robustcli.trees.baselines.work import Work, enter, make_work
from robustcli.trees.edges import nudged
from robustcli.trees.ranks import make_ranks, value_of

_MIN_SAMPLES_SPLIT = 0  # its place in `work.settings`
_LEAST_GAIN = 1e-10
Pair = tuple[float, float]


@inner
def _loss(counts: Pair, value: float) -> float:
    return counts[0] * value * value + counts[1] * (1 - value) * (1 - value)


@inner
def _share(counts: Pair, value: float, allowed: Pair) -> float:
    size = counts[0] + counts[1]
    return min(max(counts[1] / size if size > 0 else value, allowed[0]), allowed[1])


@inner
def solve(sure: Pair, reach: Pair, total: Pair, value: float, allowed: tuple[Pair, Pair]) -> tuple[float, float, float]:
    """Return the least worst-case loss and the two children's values, each within its `allowed` interval."""
    best = np.inf, value, value
    for rising in (True, False):  # whichever child is lower gets the uncertain rows of class 1
        left = (sure[0], reach[1]) if rising else (reach[0], sure[1])
        right = total[0] - left[0], total[1] - left[1]
        low, high = _share(left, value, allowed[0]), _share(right, value, allowed[1])
        if low > high if rising else low < high:
            low = high = _share(total, value, (max(allowed[0][0], allowed[1][0]), min(allowed[0][1], allowed[1][1])))
        loss = _loss(left, low) + _loss(right, high)
        if loss < best[0]:
            best = loss, low, high
    return best


@inner
def begin(work: Work, items: Records) -> int:
    best, count = work.best[0], 0
    for item in items:
        if item["member"]:
            enter(work, count, item["row"], work.labels[item["row"]], 1.0)
            count += 1
    if np.isnan(best["value"]):  # the root; others inherit theirs
        best["value"] = work.totals[1] / count
    best["merit"] = 0.0
    return count if count >= work.settings[_MIN_SAMPLES_SPLIT] else 0


@inner
def _confine(work: Work, items: Records, feature: int, n_distinct: int) -> None:
    """Fill `work.bounds[k]` with the interval that the first k ranks allow, and the one that the others allow."""
    bounds = work.bounds
    for rank in range(n_distinct + 1):
        bounds[rank, 0], bounds[rank, 1], bounds[rank, 2], bounds[rank, 3] = 0.0, 1.0, 0.0, 1.0
    for item in items:
        own = work.table.ranks[feature, item["row"]]
        bounds[own, 2], bounds[own, 3] = max(bounds[own, 2], item["least"]), min(bounds[own, 3], item["most"])
    for rank in range(n_distinct):
        bounds[rank + 1, 0] = max(bounds[rank, 0], bounds[rank, 2])
        bounds[rank + 1, 1] = min(bounds[rank, 1], bounds[rank, 3])
    for rank in range(n_distinct - 1, -1, -1):
        bounds[rank, 2] = max(bounds[rank, 2], bounds[rank + 1, 2])
        bounds[rank, 3] = min(bounds[rank, 3], bounds[rank + 1, 3])


@inner
def offer(work: Work, items: Records, feature: int, size: int) -> None:
    """Try every value that the feature has in the whole training set."""
    table, best, below, bounds = work.table, work.best[0], work.below, work.bounds
    distinct = table.values[table.starts[feature] : table.starts[feature + 1]]
    down, up, sliver = table.down[feature], table.up[feature], table.sliver[feature]
    total = work.totals[0], work.totals[1]
    unsplit = _loss(total, best["value"])
    _confine(work, items, feature, len(distinct))
    list_gaps(work, feature, size, False)
    gaps, at, reach_left, stay_left = work.gaps, 0, 0, 0
    for threshold in distinct:
        while gaps[at]["end"] <= threshold + sliver:
            at += 1
        while reach_left < len(distinct) and distinct[reach_left] - down <= threshold + sliver:
            reach_left += 1
        while stay_left < len(distinct) and distinct[stay_left] + up <= threshold + sliver:
            stay_left += 1
        sure = below[gaps[at]["sure"], 0], below[gaps[at]["sure"], 1]
        reach = below[gaps[at]["reach"], 0], below[gaps[at]["reach"], 1]
        allowed = (bounds[reach_left, 0], bounds[reach_left, 1]), (bounds[stay_left, 2], bounds[stay_left, 3])
        loss, left_value, right_value = solve(sure, reach, total, best["value"], allowed)
        if unsplit - loss > best["merit"] + _LEAST_GAIN:
            best["merit"], best["feature"], best["threshold"] = unsplit - loss, feature, nudged(threshold, down + up)
            best["left_value"], best["right_value"] = left_value, right_value


@inner
def route(work: Work, items: Records) -> tuple[int, int]:
    best = work.best[0]
    feature, threshold, n_left, n_right = best["feature"], best["threshold"], 0, 0
    for item in items:
        value, label = value_of(work.table, feature, item["row"]), work.labels[item["row"]]
        to_left, to_right = value - work.table.down[feature] <= threshold, value + work.table.up[feature] > threshold
        if to_left:
            work.left[n_left] = item
        if to_right:
            work.right[n_right] = item
        if to_left and to_right and item["member"]:
            worse, better, limit = work.right[n_right], work.left[n_left], best["left_value"]
            if abs(label - best["left_value"]) > abs(label - best["right_value"]):
                worse, better, limit = better, worse, best["right_value"]
            better["member"] = False
            capped, floored = (worse, better) if label else (better, worse)
            capped["most"], floored["least"] = min(capped["most"], limit), max(floored["least"], limit)
        n_left, n_right = n_left + to_left, n_right + to_right
    return n_left, n_right


_grow = make_grow(begin, offer, route)


class TREANTClassifier(BinaryClassifier):
    """A regression tree on the labels that lowers the squared loss under attack.

    `epsilon` and `random_state` are as for `FPRDTClassifier`. Leaves have no least size.
    """

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        max_depth: int | None = 4,
        min_samples_split: int = 10,
        random_state: RandomState = None,
    ) -> None:
        self.epsilon = epsilon
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the tree."""
        data = self._two_classes(X, y)
        work = make_work(make_ranks(data.X, data.threat), data.labels, [self.min_samples_split])
        shape = make_shape(self.max_depth, self.min_samples_split, len(work.lower))
        return self._keep(_grow(work, np.arange(len(data.X), dtype=np.uint32), shape, self._seed()))
