"""The one format of every tree model, and what it means for one row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from robustcli.compiled import inner
from robustcli.model.arrays import Flags, Floats, Ints, Records

LEAF = -1
NUMERIC = -1
FEW_SPLITS = 63  # a tree with no more is small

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


def is_constant(model: Ensemble) -> bool:
    """Tell whether no tree has a split."""
    return bool((model.nodes["feature"] == LEAF).all())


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
def plus(model: Ensemble, total: float, value: float) -> float:
    """Add a leaf's score, with the model's rounding."""
    return np.float64(np.float32(total + value)) if model.float32_sums else total + value


@inner
def score_row(model: Ensemble, row: Floats, scores: Floats) -> None:
    """Write one row's score per class into `scores`."""
    for label in range(len(model.base)):
        scores[label] = model.base[label]
    for root in model.roots:
        at = root
        while model.nodes[at]["feature"] != LEAF:
            node = model.nodes[at]
            at = node["left"] if goes_left(node, row[node["feature"]], model.category_sets) else node["right"]
        for label in range(len(model.base)):
            scores[label] = plus(model, scores[label], model.values[at, label])
    for label in range(len(model.base)):
        scores[label] /= model.divisor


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
