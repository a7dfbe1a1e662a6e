"""The split of gradient boosting, at the worst of four placings of the uncertain rows. Sums are (gradient, hessian)."""

from robustcli.compiled import inner
from robustcli.model.arrays import Records
from robustcli.trees.baselines.growth import make_grow, route_by_value
from robustcli.trees.baselines.sweep import list_gaps
from robustcli.trees.baselines.work import Work, enter
from robustcli.trees.edges import midpoint

LAMBDA, MIN_CHILD_WEIGHT = 0, 1  # places in `work.settings`
_LEAST_GAIN = 1e-6
_ROUNDING = 1e-12  # sums taken in another order differ by less
Pair = tuple[float, float]


@inner
def _fit(left: Pair, total: Pair, penalty: float) -> tuple[float, float]:
    """Return G_l² / (H_l + λ) + G_r² / (H_r + λ) as a fraction."""
    right, left_size, right_size = total[0] - left[0], left[1] + penalty, total[1] - left[1] + penalty
    return left[0] * left[0] * right_size + right * right * left_size, left_size * right_size


@inner
def _lesser(first: Pair, second: Pair) -> Pair:
    return first if first[0] * second[1] <= second[0] * first[1] else second


@inner
def worst_gain(sure: Pair, clean: Pair, reach: Pair, total: Pair, penalty: float) -> float:
    """Return the least gain with the uncertain rows untouched, all right, all left or swapped."""
    swapped = sure[0] + (reach[0] - clean[0]), sure[1] + (reach[1] - clean[1])
    least = _lesser(_fit(clean, total, penalty), _fit(swapped, total, penalty))
    least = _lesser(least, _lesser(_fit(sure, total, penalty), _fit(reach, total, penalty)))
    return least[0] / least[1] - total[0] * total[0] / (total[1] + penalty)


@inner
def begin(work: Work, items: Records) -> int:
    for index, item in enumerate(items):
        for channel in range(2):
            enter(work, 2 * index + channel, item["row"], channel, work.amounts[item["row"], channel])
    work.best[0]["value"] = -work.totals[0] / (work.totals[1] + work.settings[LAMBDA])
    work.best[0]["merit"] = _LEAST_GAIN
    return 2 * len(items) if work.totals[1] >= work.settings[MIN_CHILD_WEIGHT] else 0


@inner
def offer(work: Work, items: Records, feature: int, size: int) -> None:
    """Try just below each box. A split needs rows surely on both sides, or one placing empties a child."""
    best, below, penalty, least = work.best[0], work.below, work.settings[LAMBDA], work.settings[MIN_CHILD_WEIGHT]
    total, down, sliver = (work.totals[0], work.totals[1]), work.table.down[feature], work.table.sliver[feature]
    unsplit = total[0] * total[0] / (total[1] + penalty)
    to_beat = (best["merit"] + unsplit) * (1 + _ROUNDING)
    for gap in work.gaps[: list_gaps(work, feature, size, True)]:
        sure = below[gap["sure"], 0], below[gap["sure"], 1]
        above, under = _fit(sure, total, penalty)
        if above <= to_beat * under or work.values[gap["reach"]] - down > gap["end"] + sliver:
            continue
        clean = below[gap["clean"], 0], below[gap["clean"], 1]
        reach = below[gap["reach"], 0], below[gap["reach"], 1]
        gain = worst_gain(sure, clean, reach, total, penalty)
        if gain + unsplit > to_beat and min(reach[1], total[1] - clean[1]) + total[1] * _ROUNDING >= least:
            best["merit"], best["feature"], to_beat = gain, feature, (gain + unsplit) * (1 + _ROUNDING)
            best["threshold"] = midpoint(work.values[gap["clean"] - 1], work.values[gap["clean"]], sliver)


grow = make_grow(begin, offer, route_by_value, worst_gain)
