"""The one format of every tree model, and its predictor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Flags, Floats, Ints, Records

LEAF = -1
NUMERIC = -1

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
def score_rows(model: Ensemble, X: Floats, scores: Floats, scratch: Ints) -> None:
    """Write each row's score per class into `scores`. `scratch` is uint32, (2, n_rows or more)."""
    leaves, moving = scratch[0], scratch[1]
    for row in range(len(X)):
        for label in range(len(model.base)):
            scores[row, label] = model.base[label]
    for root in model.roots:
        _find_leaves(model, root, X, leaves, moving)
        for label in range(len(model.base)):
            for row in range(len(X)):
                total = scores[row, label] + model.values[leaves[row], label]
                scores[row, label] = np.float64(np.float32(total)) if model.float32_sums else total
    for row in range(len(X)):
        for label in range(len(model.base)):
            scores[row, label] /= model.divisor


@inner
def winner(model: Ensemble, scores: Floats) -> int:
    """Apply the cut-off and the tie rule to one row's scores."""
    best = 0
    for label in range(1, len(scores)):
        lead = scores[label] - scores[best]
        if lead > model.cutoff or (lead == model.cutoff and model.last_wins_ties):
            best = label
    return best


@kernel
def evaluate(model: Ensemble, X: Floats) -> tuple[Floats, Ints]:
    """Return the scores (n_rows, n_classes) and the index of each row's class."""
    scores = np.empty((len(X), len(model.base)))
    labels = np.empty(len(X), np.int64)
    block = max(32, min(2**16 // X.shape[1], 512))  # rows that stay in the cache while every tree visits them
    scratch = np.empty((2, block), np.uint32)
    for start in range(0, len(X), block):
        score_rows(model, X[start : start + block], scores[start : start + block], scratch)
    for row in range(len(X)):
        labels[row] = winner(model, scores[row])
    return scores, labels
