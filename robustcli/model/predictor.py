"""Score many rows at once, exactly as `score_row` scores each."""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Flags, Floats, Ints
from robustcli.model.ensemble import FEW_SPLITS, LEAF, Ensemble, block_rows, goes_left, list_splits, plus, winner

_MANY_ROWS = 48  # fewer do not repay listing the splits


@inner
def _find_leaves(model: Ensemble, root: int, X: Floats, leaves: Ints, moving: Ints) -> None:
    """Take all rows down one tree together, a level at a time.

    A branch on the way that a row goes would be mispredicted half the time, so there is none.
    """
    nodes, has_categories = model.nodes, len(model.category_sets) > 0
    for row in range(len(X)):
        leaves[row], moving[row] = root, row
    n_moving = len(X) if nodes[root]["feature"] != LEAF else 0
    while n_moving:
        kept = np.uint64(0)
        for turn in range(n_moving):
            row = moving[turn]
            node = nodes[leaves[row]]
            value = X[row, np.uint32(node["feature"])]
            left = value <= node["threshold"]
            if value != value or has_categories:
                left = goes_left(node, value, model.category_sets)
            children = np.uint64(node["left"]) << np.uint64(32) | np.uint64(node["right"])
            child = np.uint32(children >> (np.uint64(left) << np.uint64(5)))
            leaves[row], moving[kept] = child, row
            kept += np.uint64(nodes[child]["feature"] != LEAF)
        n_moving = as_int(kept)


@inner
def _sweep(model: Ensemble, root: int, splits: Ints, columns: Floats, leaves: Ints) -> None:
    """Show every row to every split. That is more work than a walk, but is done on vectors of rows."""
    for row in range(len(leaves)):
        leaves[row] = root
    for at in splits:
        node = model.nodes[at]
        values, threshold, left, right = columns[node["feature"]], node["threshold"], node["left"], node["right"]
        if node["missing_left"]:
            for row in range(len(leaves)):
                child = right if values[row] > threshold else left
                leaves[row] = child if leaves[row] == at else leaves[row]
        else:
            for row in range(len(leaves)):
                child = left if values[row] <= threshold else right
                leaves[row] = child if leaves[row] == at else leaves[row]


class _Plan(NamedTuple):
    """How each tree is taken: a small one by `_sweep`, any other by `_find_leaves`."""

    splits: Ints  # (n_trees, room)
    n_splits: Ints  # (n_trees,): -1 if the tree is walked
    scoring: Flags  # (n_trees, n_classes): may it add to the class?
    swept: Flags  # (n_features,): does a small tree read it?


@inner
def _make_plan(model: Ensemble, plan: _Plan) -> None:
    for tree in range(len(model.roots)):
        plan.n_splits[tree] = list_splits(model, model.roots[tree], plan.splits[tree])
        for label in range(len(model.base)):
            plan.scoring[tree, label] = plan.n_splits[tree] <= 0 or tree == 0  # even adding 0 may round the base score
        for turn in range(plan.n_splits[tree]):
            node = model.nodes[plan.splits[tree, turn]]
            plan.swept[node["feature"]] = True
            for child in (node["left"], node["right"]):
                for label in range(len(model.base) * (model.nodes[child]["feature"] == LEAF)):
                    plan.scoring[tree, label] |= model.values[child, label] != 0


@inner
def _add_up(model: Ensemble, plan: _Plan, X: Floats, columns: Floats, totals: Floats, scratch: Ints) -> None:
    """Write the sums of a block of rows into `totals`, (n_classes, n_rows or more)."""
    leaves = scratch[0][: len(X)]
    for feature in range(len(plan.swept)):
        for row in range(len(X) * plan.swept[feature]):
            columns[feature, row] = X[row, feature]
    for label in range(len(totals)):
        for row in range(len(X)):
            totals[label, row] = model.base[label]
    for tree in range(len(model.roots)):
        if plan.n_splits[tree] < 0:
            _find_leaves(model, model.roots[tree], X, leaves, scratch[1])
        else:
            _sweep(model, model.roots[tree], plan.splits[tree][: plan.n_splits[tree]], columns, leaves)
        for label in range(len(totals)):
            if plan.scoring[tree, label]:
                for row in range(len(X)):
                    totals[label, row] = plus(model, totals[label, row], model.values[leaves[row], label])


@kernel
def evaluate(model: Ensemble, X: Floats) -> tuple[Floats, Ints]:
    """Return the scores (n_rows, n_classes) and the index of each row's class."""
    (n_rows, n_features), n_trees, n_classes = X.shape, len(model.roots), len(model.base)
    scores, labels = np.empty((n_rows, n_classes)), np.empty(n_rows, np.int64)
    plan = _Plan(
        np.empty((n_trees, 2 * FEW_SPLITS + 2 if n_rows >= _MANY_ROWS else 1), np.uint32),
        np.empty(n_trees, np.int64),
        np.empty((n_trees, n_classes), np.bool_),
        np.zeros(n_features, np.bool_),
    )
    _make_plan(model, plan)
    block = block_rows(n_rows, n_features)
    columns, totals = np.empty((n_features, block)), np.empty((n_classes, block))
    scratch = np.empty((2, block), np.uint32)
    for start in range(0, n_rows, block):
        _add_up(model, plan, X[start : start + block], columns, totals, scratch)
        for row in range(start, min(start + block, n_rows)):
            for label in range(n_classes):
                scores[row, label] = totals[label, row - start] / model.divisor
            labels[row] = winner(model, scores[row])
    return scores, labels
