"""Verification as duels: can the attacker make one rival class beat a row's own class?"""

from typing import Any, NamedTuple

import numpy as np

from robustcli.compiled import inner, kernel
from robustcli.model.arrays import Flags, Floats, Ints
from robustcli.model.ensemble import LEAF, NUMERIC, Ensemble, goes_left, score_row, winner
from robustcli.model.threat import Threat

ROBUST, BROKEN, OPEN = 0, 1, 2
ROUNDING = 2.0**-52
_FLOAT32_ROUNDING = 2.0**-23
_SOFTMAX_BLUR = 2.0**-21
_GRID = 2.0**-20


class Duel(NamedTuple):
    """The *margin* is `base` plus each tree's leaf in `floors`: how far class `own` leads one rival."""

    own: int
    base: float
    roots: Ints  # of the trees that score either class; a booster of many classes has few
    floors: Floats  # (n_nodes,): a leaf's margin, or the least of those below a split
    parents: Ints  # (n_nodes,); -1 at a root
    safe: float  # above this margin the model itself, rounding and ties included, prefers `own` to the rival
    scale: float  # no partial sum of the margin is larger


class Box(NamedTuple):
    """The closed box that is left to the attacker around `row`, and room for one point in it."""

    row: Floats
    low: Floats
    high: Floats
    point: Floats
    scores: Floats


class Reach(NamedTuple):
    """A threat model's boxes. Row `i` has `scales[i]` times the radii."""

    down: Floats
    up: Floats
    floor: Floats
    ceiling: Floats
    whole: Flags
    limited: Ints  # the features that the last three concern
    scales: Floats


def make_reach(threat: Threat, scales: Floats) -> Reach:
    """An infinite radius stops at the largest float, so that every point of a box is a number."""
    limited = threat.whole | np.isfinite(threat.floor) | np.isfinite(threat.ceiling) | np.isinf(threat.down + threat.up)
    floor, ceiling = np.nan_to_num([threat.floor, threat.ceiling])
    return Reach(threat.down, threat.up, floor, ceiling, threat.whole, np.flatnonzero(limited), scales)


def make_box(n_features: int, n_classes: int) -> Box:
    """Allocate a box for the kernels to fill."""
    row, low, high = np.empty((3, n_features))
    return Box(row, low, high, np.empty(n_features), np.empty(n_classes))


@kernel
def make_duel(model: Ensemble, own: int, rival: int) -> Duel:
    """Reduce the scores to the margin of `own` over `rival`."""
    nodes, values = model.nodes, model.values
    floors, sizes, parents = np.empty(len(nodes)), np.empty(len(nodes)), np.full(len(nodes), -1, np.int32)
    on_grid = model.cutoff == 0 and _on_grid(model.base[own]) and _on_grid(model.base[rival])
    for at in range(len(nodes) - 1, -1, -1):
        left, right = nodes[at]["left"], nodes[at]["right"]
        if nodes[at]["feature"] == LEAF:
            floors[at], sizes[at] = values[at, own] - values[at, rival], abs(values[at, own]) + abs(values[at, rival])
            on_grid = on_grid and _on_grid(values[at, own]) and _on_grid(values[at, rival])
        else:
            floors[at], sizes[at] = min(floors[left], floors[right]), max(sizes[left], sizes[right])
            parents[left] = parents[right] = at
    handicap = model.cutoff * model.divisor
    scale = abs(model.base[own]) + abs(model.base[rival]) + abs(handicap)
    roots, n_roots = np.empty(len(model.roots), np.uint32), 0
    for root in model.roots:
        scale += sizes[root]
        roots[n_roots] = root
        n_roots += sizes[root] != 0
    # Near 0 rounding decides, and the search must ask the model cell by cell. On a grid, as with equal votes, all
    # sums are exact and ties are common, so the tie rule settles them at once.
    safe = 4 * (len(model.roots) + 4) * ROUNDING * scale
    if model.float32_sums:
        safe += len(model.roots) * _FLOAT32_ROUNDING * scale + _SOFTMAX_BLUR
    elif on_grid and scale < 2**24:
        safe = -_GRID / 2 if (own > rival) == model.last_wins_ties else _GRID / 2
    base = model.base[own] - model.base[rival] + (handicap if own < rival else -handicap)
    return Duel(own, base, roots[:n_roots], floors, parents, safe, scale)


@inner
def _on_grid(value: float) -> bool:
    return value / _GRID == np.floor(value / _GRID)


@inner
def open_box(box: Box, X: Floats, index: int, reach: Reach) -> None:
    """Set `box` to the whole threat box of one row. That of a missing cell is NaN."""
    row, scale = X[index], reach.scales[index]
    for feature in range(len(row)):
        box.row[feature] = row[feature]
        box.low[feature] = row[feature] - scale * reach.down[feature]
        box.high[feature] = row[feature] + scale * reach.up[feature]
    for feature in reach.limited:
        if row[feature] == row[feature]:
            low, high = max(box.low[feature], reach.floor[feature]), min(box.high[feature], reach.ceiling[feature])
            low, high = (np.ceil(low), np.floor(high)) if reach.whole[feature] else (low, high)
            box.low[feature], box.high[feature] = min(low, row[feature]), max(high, row[feature])


def corners(X: Floats, threat: Threat) -> tuple[Floats, Floats]:
    """Return the lowest and the highest point of each row's box. `X` comes from `as_table`."""
    return _corners(X, make_box(X.shape[1], 1), make_reach(threat, np.ones(len(X))))


@kernel
def _corners(X: Floats, box: Box, reach: Reach) -> tuple[Floats, Floats]:
    low, high = np.empty(X.shape), np.empty(X.shape)
    for row in range(len(X)):
        open_box(box, X, row, reach)
        copy_into(low[row], box.low)
        copy_into(high[row], box.high)
    return low, high


@inner
def sides(node: Any, low: float, high: float, category_sets: Flags) -> tuple[bool, bool]:
    """Can the interval reach the left child, and the right one? Missing cells and categories cannot be moved."""
    if low != low or node["category_set"] != NUMERIC:
        left = goes_left(node, low, category_sets)
        return left, not left
    return low <= node["threshold"], high > node["threshold"]


@inner
def narrow(box: Box, feature: int, threshold: float, left: bool) -> None:
    """Keep the part of `box` on one side of a threshold, if the threshold cuts it."""
    if box.low[feature] <= threshold < box.high[feature]:
        if left:
            box.high[feature] = threshold
        else:
            box.low[feature] = np.nextafter(threshold, np.inf)


@inner
def nearest_point(box: Box) -> None:
    """Set `box.point` to the point of the box that is nearest to the row."""
    for feature in range(len(box.row)):
        value = box.row[feature]
        value = box.low[feature] if value < box.low[feature] else value
        box.point[feature] = box.high[feature] if value > box.high[feature] else value


@inner
def fools(model: Ensemble, box: Box, own: int) -> bool:
    """Ask the predictor whether `box.point` is misclassified. No attack counts without this."""
    score_row(model, box.point, box.scores)
    scores, blurred = box.scores, False
    # XGBoost's softmax, of two classes too, may round a lead this small to a tie. Its sigmoid always has a cut-off.
    if model.float32_sums and (len(scores) > 2 or (model.cutoff == 0 and not model.last_wins_ties)):
        for rival in range(own):
            blurred |= scores[own] - scores[rival] < _SOFTMAX_BLUR
    return blurred or winner(model, scores) != own


@inner
def copy_into(target: Floats, source: Floats) -> None:
    """Copy a vector; slice assignment would allocate."""
    for index in range(len(source)):
        target[index] = source[index]
