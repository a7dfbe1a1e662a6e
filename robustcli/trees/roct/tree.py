"""Small trees over cuts, as nested values, and their passage to and from the common format."""

from typing import NamedTuple

import numpy as np

from robustcli.model.arrays import Flags
from robustcli.model.ensemble import LEAF, NODE, Ensemble
from robustcli.trees.baselines.growth import Sapling
from robustcli.trees.roct.cuts import Cuts
from robustcli.trees.support import set_leaf, set_split


class Split(NamedTuple):
    """An inner node. A leaf is just its label."""

    feature: int
    cut: int
    left: "Tree"
    right: "Tree"


Tree = Split | int


def lost(cuts: Cuts, tree: Tree) -> Flags:
    """Flag the rows that pass every split on the way to a wrong leaf. It is exact if no leaf's region is empty."""
    if not isinstance(tree, Split):
        return ~cuts.labels if tree else cuts.labels
    left, right = cuts.sides(tree.feature, tree.cut)
    return left & lost(cuts, tree.left) | right & lost(cuts, tree.right)


def errors(cuts: Cuts, tree: Tree) -> int:
    """Count the rows that are `lost`."""
    return int(np.count_nonzero(lost(cuts, tree)))


def splits(tree: Tree) -> list[Split]:
    """List the inner nodes."""
    return [tree, *splits(tree.left), *splits(tree.right)] if isinstance(tree, Split) else []


def from_model(cuts: Cuts, model: Ensemble, at: int = 0) -> Tree:
    """Move each threshold of a single tree to a cut that is at least as good."""
    node, table = model.nodes[at], cuts.table
    feature = int(node["feature"])
    if feature == LEAF:
        return int(model.values[at].argmax())
    left, right = from_model(cuts, model, node["left"]), from_model(cuts, model, node["right"])
    values, own = table.values[table.starts[feature] : table.starts[feature + 1]], cuts.of(feature)
    sure = np.count_nonzero(values + table.up[feature] <= node["threshold"])
    if not sure:
        return right  # every row reaches it anyway
    place = int(np.searchsorted(cuts.sure[own], sure))
    return Split(feature, own[place], left, right) if place < len(own) else left


def to_sapling(cuts: Cuts, tree: Tree) -> Sapling:
    """Number the nodes breadth first. An inner node holds the commoner label of the rows that can reach it."""
    size = 2 * len(splits(tree)) + 1
    nodes, values = np.zeros(size, NODE), np.empty(size)
    queue = [(tree, np.ones(len(cuts.labels), np.bool_))]
    for at, (node, rows) in enumerate(queue):
        set_leaf(nodes, at)
        if isinstance(node, Split):
            set_split(nodes, at, node.feature, cuts.threshold(node.feature, node.cut), len(queue))
            values[at] = 2 * cuts.labels[rows].sum() > rows.sum()
            left, right = cuts.sides(node.feature, node.cut)
            queue += [(node.left, rows & left), (node.right, rows & right)]
        else:
            values[at] = node
    return Sapling(nodes, values, np.zeros(size))
