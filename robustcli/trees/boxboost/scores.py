"""The training rows' pessimistic scores, the loss's pull on them, and the boxes' values.

`scores[c, row]` adds up the boxes of class `c` that count the row as inside. So it is a lower bound on the score of
the row's own class over its threat box, and an upper bound on that of any other. With p the softmax of these at the
row's own class, the loss is (1 - p**q) / q: the cross-entropy as q nears 0, and the bounded 1 - p at 1.
"""

import numpy as np

from robustcli.compiled import inner, kernel
from robustcli.model.arrays import Floats, Ints, Singles
from robustcli.trees.boxboost.grid import WORD, Grid

_F = np.float32  # the loops below are written so that they run on vectors of these
_REFIT_RATE = 0.5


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
def _total(values: Singles) -> float:
    a = b = c = d = 0.0
    for at in range(np.uint64(len(values) // 4)):
        a, b, c, d = a + values[4 * at], b + values[4 * at + 1], c + values[4 * at + 2], d + values[4 * at + 3]
    for value in values[len(values) // 4 * 4 :]:
        a += value
    return a + b + c + d


@inner
def _bit(word: np.uint32, lane: int) -> bool:
    return np.uint32(word & np.uint32(np.uint32(1) << np.uint32(lane))) != 0


@kernel
def shift(scores: Singles, members: Ints, inside: float, everywhere: float) -> None:
    """Add to one class's scores. `members` has a bit for each row."""
    high, low = _F(inside + everywhere), _F(everywhere)
    for word in range(len(members)):
        bits, block = members[word], scores[word * WORD :]
        for lane in range(WORD):
            block[lane] += high if _bit(bits, lane) else low


@inner
def _sum_inside(values: Singles, members: Ints, lanes: Singles) -> float:
    for lane in range(WORD):
        lanes[lane] = 0
    for word in range(len(members)):
        bits, block = members[word], values[word * WORD :]
        for lane in range(WORD):
            lanes[lane] += block[lane] * _F(_bit(bits, lane))
    return _total(lanes)


@inner
def _signed(grid: Grid, label: int, pulls: Singles, slopes: Singles) -> None:
    for row in range(len(pulls)):
        slopes[row] = pulls[row] if grid.starts[label] <= row < grid.starts[label + 1] else -pulls[row]


@kernel
def newton_values(grid: Grid, label: int, pulls: Singles, members: Ints, ridge: float) -> tuple[float, float, float]:
    """Return the best value inside a box, that outside, and that of one value for all rows."""
    slopes, lanes = np.empty_like(pulls), np.empty(WORD, _F)
    _signed(grid, label, pulls, slopes)
    slope, curve = _sum_inside(slopes, members, lanes), _sum_inside(pulls, members, lanes) / 2
    all_slope, all_curve = _total(slopes), _total(pulls) / 2
    return slope / (curve + ridge), (all_slope - slope) / (all_curve - curve + ridge), all_slope / (all_curve + ridge)


@kernel
def refit(
    grid: Grid, label: int, pulls: Singles, members: Ints, values: Floats, ridge: float, penalty: float
) -> tuple[Floats, float]:
    """Return a change for each of one class's boxes, and for its base score: one sweep of coordinate descent.

    `penalty` weighs the squared values. A value stays at 0 once it is there, as a negative one would swap the rules
    for who is inside.
    """
    slopes, lanes, changes = np.empty_like(pulls), np.empty(WORD, _F), np.zeros(len(values))
    _signed(grid, label, pulls, slopes)
    all_slope, all_curve, offset = _total(slopes), _total(pulls) / 2, 0.0
    for box in range(len(values)):
        if values[box] > 0:
            curve = _sum_inside(pulls, members[box], lanes) / 2
            share = curve / all_curve  # the base score follows, so that the mean score stays
            slope = _sum_inside(slopes, members[box], lanes) - offset * curve - share * all_slope
            step = (slope - penalty * values[box]) / (curve * (1 - share) + ridge + penalty)
            changes[box] = max(-values[box], _REFIT_RATE * step)
            offset -= changes[box] * share
            half = _F(changes[box] / 2)
            for word in range(members.shape[1]):
                bits, block, curves = members[box, word], slopes[word * WORD :], pulls[word * WORD :]
                for lane in range(WORD):
                    block[lane] -= curves[lane] * half * _F(_bit(bits, lane))
    return changes, offset
