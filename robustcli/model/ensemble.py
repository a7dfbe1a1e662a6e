"""The one format of every tree model, and its predictor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Flags, Floats, Ints, Records

LEAF = -1
NUMERIC = -1
FEW_SPLITS = 63  # a tree with no more is small
_MANY_ROWS = 48  # fewer do not repay listing the splits

# A value goes left when it is <= `threshold`, or, where `category_set` is not NUMERIC, when it is in that row of
# `Ensemble.category_sets`. Children come after their parent.
NODE = np.dtype(
    [
        ("threshold", np.float64),
        ("feature", np.int32),  # LEAF at a leaf
        ("left", np.uint32),
        ("right", np.uint32),
        ("category_set", np.int32),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Ensemble(NamedTuple):
    """Trees whose leaves add up to a score per class: `(base + leaf of tree 0 + leaf of tree 1 + ...) / divisor`.

    The highest score wins. The order of the sum and the division are part of the format, because their rounding
    settles ties, and an imported model must settle them as its library does.
    """

    nodes: Records  # (n_nodes,) of NODE
    values: Floats  # (n_nodes, n_classes); read at leaves only
    roots: Ints  # (n_trees,)
    base: Floats  # (n_classes,)
    category_sets: Flags  # (n_sets, n_categories): does this category code go left? Other codes go right.
    divisor: float = 1.0
    cutoff: float = 0.0  # two classes only: class 1 must lead by more than this
    last_wins_ties: bool = False
    float32_sums: bool = False  # every partial sum is rounded to float32, as in XGBoost


def single_tree(nodes: Records, values: Floats) -> Ensemble:
    """Wrap one tree with numeric splits, whose root is node 0."""
    return Ensemble(nodes, values, np.zeros(1, np.uint32), np.zeros(values.shape[1]), np.zeros((0, 0), np.bool_))


def add_trees(trees: Sequence[Ensemble], weights: Floats, divisor: float = 1.0) -> Ensemble:
    """Join single trees, whose `category_sets` are equally wide, into their weighted sum."""
    sizes = [len(tree.nodes) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]]).astype(np.uint32)
    nodes = np.concatenate([tree.nodes.view(np.uint8) for tree in trees]).view(NODE)
    for child in ("left", "right"):
        nodes[child] += np.repeat(roots, sizes)
    values = np.concatenate([tree.values for tree in trees]) * np.repeat(weights, sizes)[:, None]
    sets = [tree.category_sets for tree in trees]
    if n_sets := sum(map(len, sets)):
        before = np.repeat(n_sets - np.cumsum([len(part) for part in sets][::-1])[::-1], sizes)
        nodes["category_set"] += np.where(nodes["category_set"] == NUMERIC, 0, before)
    return trees[0]._replace(
        nodes=nodes, values=values, roots=roots, category_sets=np.concatenate(sets), divisor=float(divisor)
    )


@inner
def goes_left(node: Any, value: float, category_sets: Flags) -> bool:
    """Route one value at one split."""
    if value != value:
        return node["missing_left"]
    if node["category_set"] == NUMERIC:
        return value <= node["threshold"]
    return 0 <= value < category_sets.shape[1] and category_sets[node["category_set"], int(value)]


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
def _plus(model: Ensemble, total: float, value: float) -> float:
    return np.float64(np.float32(total + value)) if model.float32_sums else total + value


@inner
def score_rows(model: Ensemble, X: Floats, scores: Floats, scratch: Ints) -> None:
    """Write one row's score per class into `scores`."""
    for label in range(len(model.base)):
        scores[0, label] = model.base[label]
    for root in model.roots:
        at = root
        while model.nodes[at]["feature"] != LEAF:
            node = model.nodes[at]
            at = node["left"] if goes_left(node, X[0, node["feature"]], model.category_sets) else node["right"]
        for label in range(len(model.base)):
            scores[0, label] = _plus(model, scores[0, label], model.values[at, label])
    for label in range(len(model.base)):
        scores[0, label] /= model.divisor


@inner
def winner(model: Ensemble, scores: Floats) -> int:
    """Apply the cut-off and the tie rule to one row's scores."""
    best = 0
    for label in range(1, len(scores)):
        lead = scores[label] - scores[best]
        if lead > model.cutoff or (lead == model.cutoff and model.last_wins_ties):
            best = label
    return best


@inner
def list_splits(model: Ensemble, root: int, queue: Ints) -> int:
    """Write a tree's splits into `queue`, parents first, and return their number.

    That is -1 if a split is on categories, or unless `queue` is longer than the tree has nodes.
    """
    queue[0], n_splits, n_listed = root, 0, 1
    for turn in range(len(queue)):
        if turn == n_listed:
            return n_splits
        at = queue[turn]
        node = model.nodes[at]
        if node["feature"] != LEAF:
            if node["category_set"] != NUMERIC or n_listed + 2 >= len(queue):
                break
            queue[n_splits], queue[n_listed], queue[n_listed + 1] = at, node["left"], node["right"]
            n_splits, n_listed = n_splits + 1, n_listed + 2
    return -1


@inner
def block_rows(n_rows: int, n_columns: int) -> int:
    """Return how many rows stay in the cache while every tree visits them."""
    return max(1, min(n_rows, 512, max(1, 2**10 // n_columns) * 64))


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
                    totals[label, row] = _plus(model, totals[label, row], model.values[leaves[row], label])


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
