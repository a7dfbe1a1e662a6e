"""The screen's bound for small trees, on vectors of rows.

A tree's leaves are the bits of one word, in rising order of margin. Each split clears those below a side that the box
cannot reach, so the lowest bit left is the worst leaf.
"""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner, kernel, lowest_bit
from robustcli.model.arrays import Flags, Floats, Ints
from robustcli.model.ensemble import FEW_SPLITS, LEAF, Ensemble, block_rows, list_splits
from robustcli.verification.duel import Box, Duel, Reach, open_box


class SmallTrees(NamedTuple):
    """Those of a duel's trees that have few splits, and none on categories."""

    splits: Ints  # (n_trees, room), from `list_splits`
    n_splits: Ints  # (n_trees,): -1 for any other tree
    leaves: Ints  # (n_nodes,): the bits of the leaves at or below a node
    margins: Floats  # (n_trees, FEW_SPLITS + 1): by bit
    read: Flags  # (n_features,)


@kernel
def find_small_trees(model: Ensemble, duel: Duel, n_features: int) -> SmallTrees:
    n_trees, nodes = len(duel.roots), model.nodes
    small = SmallTrees(
        np.empty((n_trees, 2 * FEW_SPLITS + 2), np.uint32),
        np.empty(n_trees, np.int64),
        np.empty(len(nodes), np.uint64),
        np.empty((n_trees, FEW_SPLITS + 1)),
        np.zeros(n_features, np.bool_),
    )
    by_margin = np.empty(FEW_SPLITS + 1, np.uint32)
    for tree in range(n_trees):
        small.n_splits[tree] = n_splits = list_splits(model, duel.roots[tree], small.splits[tree])
        by_margin[0], n_leaves = duel.roots[tree], as_int(n_splits == 0)
        for turn in range(n_splits):
            node = nodes[small.splits[tree, turn]]
            small.read[node["feature"]] = True
            for child in (node["left"], node["right"]):
                if nodes[child]["feature"] == LEAF:
                    place, n_leaves = n_leaves, n_leaves + 1
                    while place and duel.floors[by_margin[place - 1]] > duel.floors[child]:
                        by_margin[place] = by_margin[place - 1]
                        place -= 1
                    by_margin[place] = child
        for bit in range(n_leaves):
            small.leaves[by_margin[bit]] = np.uint64(1) << np.uint64(bit)
            small.margins[tree, bit] = duel.floors[by_margin[bit]]
        for turn in range(n_splits - 1, -1, -1):
            at = small.splits[tree, turn]
            small.leaves[at] = small.leaves[nodes[at]["left"]] | small.leaves[nodes[at]["right"]]
    return small


@kernel
def least_margins(model: Ensemble, small: SmallTrees, box: Box, X: Floats, reach: Reach, rows: Ints) -> Floats:
    """Return for each of `rows` the sum of the small trees' worst leaves."""
    block, sums = block_rows(len(rows), 2 * X.shape[1]), np.zeros(len(rows))
    lows, highs, open_leaves = np.empty((X.shape[1], block)), np.empty((X.shape[1], block)), np.empty(block, np.uint64)
    for start in range(0, len(rows), block):
        size = min(block, len(rows) - start)
        for row in range(size):
            open_box(box, X, rows[start + row], reach)
            for feature in range(len(small.read)):
                if small.read[feature]:
                    lows[feature, row], highs[feature, row] = box.low[feature], box.high[feature]
        _add_trees(model, small, lows, highs, open_leaves, sums[start : start + size])
    return sums


@inner
def _add_trees(model: Ensemble, small: SmallTrees, lows: Floats, highs: Floats, leaves: Ints, sums: Floats) -> None:
    """The sides are those of `duel.sides`: a missing cell, whose ends are NaN, goes its one way."""
    none = np.uint64(0)
    for tree in range(len(small.n_splits)):
        if small.n_splits[tree] < 0:
            continue
        for row in range(len(sums)):
            leaves[row] = ~none
        for turn in range(small.n_splits[tree]):
            node = model.nodes[small.splits[tree, turn]]
            low, high, threshold = lows[node["feature"]], highs[node["feature"]], node["threshold"]
            left, right = small.leaves[node["left"]], small.leaves[node["right"]]
            if node["missing_left"]:
                for row in range(len(sums)):
                    leaves[row] &= ~(
                        (left if low[row] > threshold else none) | (none if high[row] > threshold else right)
                    )
            else:
                for row in range(len(sums)):
                    leaves[row] &= ~(
                        (none if low[row] <= threshold else left) | (right if high[row] <= threshold else none)
                    )
        for row in range(len(sums)):
            sums[row] += small.margins[tree, lowest_bit(leaves[row])]
