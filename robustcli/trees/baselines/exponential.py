"""The split of provably robust boosting: the least exponential loss, with every row at its worse child.

Weights come as (class 0, class 1), and a third channel counts rows.
"""

from math import log, sqrt

import numpy as np

from robustcli.compiled import as_int, inner
from robustcli.model.arrays import Records
from robustcli.trees.baselines.growth import make_grow
from robustcli.trees.baselines.sweep import list_gaps
from robustcli.trees.baselines.work import ROWS, Work, enter_weights
from robustcli.trees.edges import midpoint
from robustcli.trees.ranks import value_of

GROWTH, MAX_WEIGHT, MIN_SAMPLES_LEAF = 0, 1, 2  # places in `work.settings`; GROWTH is exp(MAX_WEIGHT)
_EQUAL = 1e-12  # of the node's weight: sums taken in another order differ by less
Pair = tuple[float, float]


@inner
def _value(weights: Pair, limit: float) -> float:
    if weights[0] <= 0 or weights[1] <= 0:
        return limit * ((weights[1] > 0) - (weights[0] > 0))
    return min(max(0.5 * log(weights[1] / weights[0]), -limit), limit)


@inner
def _loss(weights: Pair, growth: float) -> float:
    """The loss at the best value, which is at most `log(growth)` in size."""
    light, heavy = max(min(weights[0], weights[1]), 0.0), max(weights[0], weights[1])
    return heavy / growth + light * growth if heavy >= light * growth * growth else 2 * sqrt(light * heavy)


@inner
def solve(sure: Pair, reach: Pair, total: Pair, growth: float) -> tuple[float, Pair]:
    """Return the least loss and the weights that it puts left. If no order of the values helps, they are pooled."""
    rising = (total[1] - reach[1]) * sure[0] > reach[1] * (total[0] - sure[0])  # at most one case keeps its order
    falling = (total[1] - sure[1]) * reach[0] < sure[1] * (total[0] - reach[0])
    left = (sure[0], reach[1]) if rising else (reach[0], sure[1])
    loss = _loss(left, growth) + _loss((total[0] - left[0], total[1] - left[1]), growth)
    return (loss, left) if rising | falling else (np.inf, total)


@inner
def merit_of(sure: Pair, clean: Pair, reach: Pair, total: Pair, growth: float) -> float:
    """Return the fall in loss. It only grows as a threshold rises towards the next box, as the screen needs."""
    return total[0] + total[1] - min(solve(sure, reach, total, growth)[0], _loss(total, growth))


@inner
def begin(work: Work, items: Records) -> int:
    best, n_entries = work.best[0], enter_weights(work, items)
    if np.isnan(best["value"]):  # the root; others inherit theirs
        best["value"] = _value((work.totals[0], work.totals[1]), work.settings[MAX_WEIGHT])
    best["merit"] = 0.0  # against a value of 0, not the node's own
    return n_entries if work.totals[0] > 0 and work.totals[1] > 0 else as_int(0)


@inner
def offer(work: Work, items: Records, feature: int, size: int) -> None:
    """Try just above each box and just below each box, but for those of the most extreme rows."""
    best, below, limit = work.best[0], work.below, work.settings[MAX_WEIGHT]
    down, up, sliver = work.table.down[feature], work.table.up[feature], work.table.sliver[feature]
    total, growth, dropped = (work.totals[0], work.totals[1]), work.settings[GROWTH], work.settings[MIN_SAMPLES_LEAF]
    weight, pooled = total[0] + total[1], _loss(total, growth)
    equal = _EQUAL * weight
    record, first, last, running, chosen = best["merit"], np.nan, np.nan, False, total
    for gap in work.gaps[: list_gaps(work, feature, size, record >= weight - pooled - equal)]:
        sure, reach = gap["sure"], gap["reach"]
        loss, left = solve((below[sure, 0], below[sure, 1]), (below[reach, 0], below[reach, 1]), total, growth)
        merit = weight - min(loss, pooled)
        if not running and merit <= record + equal:
            continue
        inset = min(sliver if sliver > 0 else np.inf, gap["end"] / 2 - gap["start"] / 2)
        for index, edge, threshold in (
            (as_int(sure) - 1, work.values[max(as_int(sure) - 1, 0)] + up - gap["start"], gap["start"] + inset),
            (as_int(reach), work.values[reach] - down - gap["end"], gap["end"] - inset),
        ):
            if not (
                0 <= index < size and abs(edge) <= sliver and work.lower[feature] < threshold < work.upper[feature]
            ):
                continue
            if below[index + 1, ROWS] <= dropped or below[index, ROWS] >= len(items) - dropped:
                continue
            if merit > record + equal:
                record, first, running, chosen = merit, threshold, True, left
            running = running and merit >= record - equal
            last = threshold if running else last
    if not np.isnan(first):
        best["merit"], best["feature"] = record, feature
        best["threshold"] = midpoint(first, np.nextafter(last, np.inf), down + up)
        best["left_value"] = _value(chosen, limit)
        right = total if chosen == total else (total[0] - chosen[0], total[1] - chosen[1])
        best["right_value"] = _value(right, limit)


@inner
def route(work: Work, items: Records) -> tuple[int, int]:
    """Give each row to every child that it can reach."""
    feature, threshold, n_left, n_right = work.best[0]["feature"], work.best[0]["threshold"], 0, 0
    for item in items:
        value = value_of(work.table, feature, item["row"])
        work.left[n_left]["row"] = work.right[n_right]["row"] = item["row"]
        n_left += value - work.table.down[feature] <= threshold
        n_right += value + work.table.up[feature] > threshold
    return n_left, n_right


grow = make_grow(begin, offer, route, merit_of)
