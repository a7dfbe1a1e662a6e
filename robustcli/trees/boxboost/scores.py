"""The training rows' pessimistic scores, the loss's pull on them, and the boxes' values.

`scores[c, row]` adds up the boxes of class `c` that count the row as inside. So it is a lower bound on the score of
the row's own class over its threat box, and an upper bound on that of any other. With p the softmax of these at the
row's own class, the loss is (1 - p**q) / q: the cross-entropy as q nears 0, and the bounded 1 - p at 1.
"""

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Floats, Ints, Singles
from robustcli.trees.boxboost.bits import WORD, add_by_side, sum_inside
from robustcli.trees.boxboost.grid import Grid

_F = np.float32  # the loops below are written so that they run on vectors of these
_Four = tuple[float, float, float, float]
_REFIT_RATE = 0.5
_STRETCH = 96  # words whose rows stay in the first-level cache


@inner
def _exp(x: np.float32) -> np.float32:
    """Close enough for a weight, far quicker than the library's, and the same on every machine."""
    power = _F(1) + min(max(x, _F(-25)), _F(25)) * _F(2.0**-10)
    for _ in range(10):
        power *= power
    return power


@kernel
def weigh(grid: Grid, scores: Singles, label: int, quarters: int, pulls: Singles) -> float:
    """Write the size of the loss's slope in the score of class `label`, for q = `quarters` / 4. Return the sum."""
    for own in range(len(scores)):
        start, stop = grid.starts[own], grid.starts[own + 1]
        mine, theirs, rivals = scores[own][start:stop], scores[label][start:stop], pulls[start:stop]
        weights = grid.weights[start:stop]
        for row in range(len(mine)):
            rivals[row] = 0
        for rival in range(len(scores)):
            other = scores[rival][start:stop]
            for row in range(len(mine) if rival != own else 0):
                rivals[row] += _exp(other[row] - mine[row])
        for row in range(len(mine)):
            p = _F(1) / (_F(1) + rivals[row])
            half = np.sqrt(p)
            power = (np.sqrt(half) if quarters & 1 else _F(1)) * (half if quarters & 2 else _F(1))
            odds = rivals[row] if own == label else _exp(theirs[row] - mine[row])
            rivals[row] = max(weights[row] * (p if quarters == 4 else power) * p * odds, _F(1e-20))
    return _total(pulls)


@inner
def _add_by_fours(sums: _Four, values: Singles) -> _Four:
    a, b, c, d = sums
    for at in range(np.uint64(0), np.uint64(len(values) // 4)):
        four = values[as_int(at) * 4 :]
        a, b, c, d = a + four[0], b + four[1], c + four[2], d + four[3]
    return a, b, c, d


@inner
def _total(values: Singles) -> float:
    a, b, c, d = _add_by_fours((0.0, 0.0, 0.0, 0.0), values)
    for value in values[len(values) // 4 * 4 :]:
        a += value
    return a + b + c + d


@kernel
def shift(scores: Singles, members: Ints, inside: float, everywhere: float) -> None:
    """Add to one class's scores. `members` has a bit for each row."""
    add_by_side(scores, members, None, _F(inside + everywhere), _F(everywhere))


@kernel
def shift_all(scores: Singles, members: Ints, changes: Floats) -> None:
    """Add each box's change to the scores of its rows."""
    for word in range(0, members.shape[1], _STRETCH):
        for box in range(len(changes)):
            if changes[box]:
                add_by_side(scores[word * WORD :], members[box][word : word + _STRETCH], None, _F(changes[box]), _F(0))


@inner
def _sign(grid: Grid, label: int, word: int, pulls: Singles, slopes: Singles) -> None:
    """Write the slopes of the rows from `word` on, as far as there is room."""
    start, stop, sizes = grid.starts[label] - word * WORD, grid.starts[label + 1] - word * WORD, pulls[word * WORD :]
    for row in range(min(len(sizes), len(slopes))):
        slopes[row] = sizes[row] if (start <= row) & (row < stop) else -sizes[row]


@kernel
def newton_values(
    grid: Grid, label: int, pulls: Singles, whole: float, members: Ints, ridge: float
) -> tuple[float, float, float]:
    """Return the best value inside a box, that outside, and that of one value for all rows. `whole` sums `pulls`."""
    slopes, lanes, sums = np.empty(_STRETCH * WORD, _F), np.zeros((2, WORD), _F), (0.0, 0.0, 0.0, 0.0)
    for word in range(0, len(members), _STRETCH):
        bits = members[word : word + _STRETCH]
        _sign(grid, label, word, pulls, slopes)
        sum_inside(lanes[0], bits, slopes)
        sum_inside(lanes[1], bits, pulls[word * WORD :])
        sums = _add_by_fours(sums, slopes[: len(bits) * WORD])
    slope, curve = _total(lanes[0]), _total(lanes[1]) / 2
    all_slope, all_curve = sums[0] + sums[1] + sums[2] + sums[3], whole / 2
    return slope / (curve + ridge), (all_slope - slope) / (all_curve - curve + ridge), all_slope / (all_curve + ridge)


@kernel
def refit(
    grid: Grid, label: int, pulls: Singles, members: Ints, values: Floats, ridge: float, penalty: float
) -> tuple[Floats, float]:
    """Return a change for each of one class's boxes, and for its base score: one sweep of coordinate descent.

    `penalty` weighs the squared values. A value stays at 0 once it is there, as a negative one would swap the rules
    for who is inside.
    """
    slopes, lanes, changes = np.empty_like(pulls), np.empty((2, WORD), _F), np.zeros(len(values))
    _sign(grid, label, as_int(0), pulls, slopes)
    all_slope, all_curve, offset, last = _total(slopes), _total(pulls) / 2, 0.0, 0
    for box in range(len(values)):
        if values[box] > 0:
            for lane in range(WORD):
                lanes[0, lane] = lanes[1, lane] = 0
            for word in range(0, members.shape[1], _STRETCH):  # the same pass applies the last box's change
                some_slopes, some_pulls, stop = slopes[word * WORD :], pulls[word * WORD :], word + _STRETCH
                add_by_side(some_slopes, members[last][word:stop], some_pulls, -_F(changes[last] / 2), _F(0))
                sum_inside(lanes[0], members[box][word:stop], some_slopes)
                sum_inside(lanes[1], members[box][word:stop], some_pulls)
            curve = _total(lanes[1]) / 2
            share = curve / all_curve  # the base score follows, so that the mean score stays
            slope = _total(lanes[0]) - offset * curve - share * all_slope
            step = (slope - penalty * values[box]) / (curve * (1 - share) + ridge + penalty)
            changes[box], last = max(-values[box], _REFIT_RATE * step), box
            offset -= changes[box] * share
    return changes, offset
