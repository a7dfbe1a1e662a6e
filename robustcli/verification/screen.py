"""The cheap first pass, which settles most rows: each tree's worst leaf as a bound, then a greedy attack."""

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import LEAF, NUMERIC, Ensemble
from robustcli.verification.duel import (
    BROKEN,
    OPEN,
    ROBUST,
    Box,
    Duel,
    Reach,
    copy_into,
    fools,
    narrow,
    nearest_point,
    open_box,
    sides,
)


@kernel
def screen(
    model: Ensemble,
    duel: Duel,
    box: Box,
    X: Floats,
    reach: Reach,
    rows: Ints,
    known: Floats,
    others: Ints,
    adversarial: Floats,
) -> Ints:
    """Return ROBUST, BROKEN or OPEN for each of `rows`, and write the attacks into `adversarial`.

    `known` sums each row's worst leaves in all of the duel's trees but those with the roots `others`.
    """
    verdicts = np.full(len(rows), OPEN, np.int8)
    stack = np.empty(len(model.nodes), np.uint32)
    forks, moving = np.empty(len(model.roots), np.uint32), np.empty(len(model.roots), np.uint32)
    for index, row in enumerate(rows):
        bound = duel.base + known[index]
        if len(others) or not bound > duel.safe:
            open_box(box, X, row, reach)
        _find_forks(model, box, others, forks, moving)
        for tree in range(len(others)):
            bound += duel.floors[_worst_leaf(model, duel, box, forks[tree], stack)]
        if bound > duel.safe:
            verdicts[index] = ROBUST
            continue
        if len(others) < len(model.roots):
            _find_forks(model, box, model.roots, forks, moving)
        for tree in range(len(forks)):
            if model.nodes[forks[tree]]["feature"] != LEAF:
                _move_into(model, duel, box, _worst_leaf(model, duel, box, forks[tree], stack))
        nearest_point(box)
        if fools(model, box, duel.own):
            verdicts[index] = BROKEN
            copy_into(adversarial[row], box.point)
    return verdicts


@inner
def _find_forks(model: Ensemble, box: Box, roots: Ints, forks: Ints, moving: Ints) -> None:
    """Go down each tree to a leaf, or to the first split that cuts the box.

    All trees move a level at a time, with no branch on the way taken: it would be mispredicted half the time.
    """
    nodes, has_categories, n_moving = model.nodes, len(model.category_sets) > 0, np.uint64(0)
    for tree in range(len(roots)):
        forks[tree], moving[n_moving] = roots[tree], tree
        n_moving += np.uint64(nodes[roots[tree]]["feature"] != LEAF)
    while n_moving:
        kept = np.uint64(0)
        for turn in range(n_moving):
            tree = moving[turn]
            at = forks[tree]
            node = nodes[at]
            low, high = box.low[np.uint32(node["feature"])], box.high[np.uint32(node["feature"])]
            left, right = low <= node["threshold"], high > node["threshold"]
            if low != low or has_categories:
                left, right = sides(node, low, high, model.category_sets)
            child = np.uint32(node["left"] * np.uint32(left) + node["right"] * np.uint32(not left))
            goes_on = np.uint32(left != right)
            forks[tree], moving[kept] = child * goes_on + at * np.uint32(left == right), tree
            kept += np.uint64(goes_on & np.uint32(nodes[child]["feature"] != LEAF))
        n_moving = kept


@inner
def _worst_leaf(model: Ensemble, duel: Duel, box: Box, root: int, stack: Ints) -> int:
    """Find the reachable leaf of least margin, skipping subtrees that hold nothing worse than one already found."""
    nodes, floors = model.nodes, duel.floors
    worst, least, waiting, at = root, np.inf, 0, root
    while True:
        node = nodes[at]
        if node["feature"] != LEAF and floors[at] < least:
            feature = np.uint32(node["feature"])
            left, right = sides(node, box.low[feature], box.high[feature], model.category_sets)
            if left and right:
                left = floors[node["left"]] <= floors[node["right"]]
                stack[waiting] = node["right"] if left else node["left"]
                waiting += 1
            at = node["left"] if left else node["right"]
            continue
        if floors[at] < least:
            worst, least = at, floors[at]
        if waiting == 0 or least == floors[root]:
            return worst
        waiting -= 1
        at = stack[waiting]


@inner
def _move_into(model: Ensemble, duel: Duel, box: Box, at: int) -> None:
    child = as_int(at)
    while duel.parents[child] >= 0:
        above = model.nodes[duel.parents[child]]
        if above["category_set"] == NUMERIC:
            narrow(box, above["feature"], above["threshold"], above["left"] == child)
        child = as_int(duel.parents[child])
