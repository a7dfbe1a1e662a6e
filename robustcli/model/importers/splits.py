"""Restate other libraries' splits and trees in the common format."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robustcli.model.arrays import Flags, Floats, Ints, Records
from robustcli.model.checks import MAX_CATEGORIES, check_size
from robustcli.model.ensemble import LEAF, NODE, NUMERIC, Ensemble
from robustcli.model.importers.guards import refusal

FLOAT32_MAX = float(np.finfo(np.float32).max)


def float32_cut(threshold: np.ndarray) -> Floats:
    """Return the largest float64 `z` with `float32(z) <= threshold`, which is how scikit-learn compares."""
    nearest = threshold.astype(np.float32)
    with np.errstate(over="ignore"):
        last_left = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        halfway = (last_left.astype(np.float64) + np.nextafter(last_left, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) <= threshold, halfway, np.nextafter(halfway, -np.inf))


def within_float32(table: Floats) -> Floats:
    """Clip what would overflow in a library that reads float32. No value passes a threshold."""
    return np.clip(table, -FLOAT32_MAX, FLOAT32_MAX)


def first_nodes(sizes: Sequence[int] | Ints) -> Ints:
    """Return where each tree starts when they are laid end to end."""
    return np.cumsum(sizes) - sizes


def make_nodes(
    sizes: Sequence[int] | Ints,
    is_leaf: Flags,
    feature: Ints,
    threshold: Floats,
    left: Ints,
    right: Ints,
    missing_left: Any,
) -> Records:
    """Lay out trees of these sizes with numeric splits. `left` and `right` count from each tree's root."""
    nodes = np.zeros(len(is_leaf), NODE)
    starts, limits = np.repeat(first_nodes(sizes), sizes), np.repeat(sizes, sizes)
    for name, child in (("left", left), ("right", right)):
        if (~is_leaf & ((child <= 0) | (child >= limits))).any():
            raise ValueError("a child is the root, or is not a node of its tree")
        nodes[name] = np.where(is_leaf, 0, child + starts)
    if (~is_leaf & ((feature < 0) | (feature >= 2**31))).any():
        raise ValueError("a split's feature is out of range")
    nodes["feature"] = np.where(is_leaf, LEAF, feature)
    nodes["threshold"] = np.where(is_leaf, 0.0, threshold)
    nodes["category_set"] = NUMERIC
    nodes["missing_left"] = missing_left
    return nodes


def boosted(nodes: Records, sizes: Sequence[int] | Ints, leaves: Floats, outputs: Ints, base: Floats) -> Ensemble:
    """Join trees that each add to one of the `outputs`. A sole output is the second class's score against 0."""
    n_classes = max(len(base), 2)
    check_size(len(nodes), n_classes, "nodes by classes")
    values, scores = np.zeros((len(nodes), n_classes)), np.zeros(n_classes)
    first = n_classes - len(base)
    values[np.arange(len(nodes)), first + np.repeat(outputs, sizes)] = np.where(nodes["feature"] == LEAF, leaves, 0.0)
    scores[first:] = base
    return Ensemble(nodes, values, first_nodes(sizes).astype(np.uint32), scores, np.zeros((0, 0), np.bool_))


def set_bits(words: Any) -> Ints:
    """Return the members of a set that is stored as the bits of 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.asarray(words, "<u4").view(np.uint8), bitorder="little"))


def with_category_sets(trees: Ensemble, splits: Ints, members: Sequence[Ints], go_right: Any = False) -> Ensemble:
    """Make these splits send their `members` left, or right where `go_right`, and every other code the other way."""
    if not len(splits):
        return trees
    codes = np.concatenate(members)
    if ((codes < 0) | (codes >= MAX_CATEGORIES)).any() or (trees.nodes["feature"][splits] == LEAF).any():
        raise ValueError(f"category codes must be from 0 to {MAX_CATEGORIES - 1:,}, and belong to splits")
    width = int(codes.max(initial=0)) + 1
    check_size(len(splits), width, "category splits by categories")
    sets = np.zeros((len(splits), width), np.bool_)
    sets[np.repeat(np.arange(len(splits)), list(map(len, members))), codes] = True
    nodes = trees.nodes.copy()
    nodes["category_set"][splits], nodes["threshold"][splits] = np.arange(len(splits)), 0.0
    swapped = splits[np.broadcast_to(go_right, splits.shape)]
    nodes["left"][swapped], nodes["right"][swapped] = nodes["right"][swapped], nodes["left"][swapped]
    nodes["missing_left"][swapped] ^= True
    return trees._replace(nodes=nodes, category_sets=sets)


def plain_codes(trees: Ensemble) -> dict[int, tuple[Any, ...]]:
    """Return the categories of columns that already hold codes: each stands for itself."""
    features = np.unique(trees.nodes["feature"][trees.nodes["category_set"] != NUMERIC])
    if len(features) and np.isin(trees.nodes["feature"][trees.nodes["category_set"] == NUMERIC], features).any():
        # Values that no set lists share one code, which a threshold would have told apart.
        raise refusal("model", "it splits a column both as numbers and as categories", "Fit all its trees one way")
    return dict.fromkeys(features.tolist(), tuple(range(trees.category_sets.shape[1])))


def in_order(trees: Ensemble) -> Ensemble:
    """Drop the nodes that pruning left behind, and put children after their parent."""
    nodes, splits = trees.nodes, np.flatnonzero(trees.nodes["feature"] != LEAF)
    if (
        len(nodes) == len(trees.roots) + 2 * len(splits)
        and (np.minimum(nodes["left"], nodes["right"])[splits] > splits).all()
    ):
        return trees
    levels, level, n_reached = [], trees.roots, 0
    while len(level):
        levels.append(level)
        n_reached += len(level)
        if n_reached > len(trees.roots) + 2 * len(splits):
            raise ValueError("a tree has a cycle")
        level = level[nodes["feature"][level] != LEAF]
        level = np.concatenate([nodes["left"][level], nodes["right"][level]])
    kept = np.concatenate(levels)
    if np.bincount(kept).max() > 1:
        raise ValueError("a node is reached twice")
    kept = kept[np.argsort(np.searchsorted(trees.roots, kept, "right"), kind="stable")]
    position = np.zeros(len(nodes), np.uint32)
    position[kept] = np.arange(len(kept))
    nodes = nodes[kept]
    nodes["left"], nodes["right"] = position[nodes["left"]], position[nodes["right"]]
    return trees._replace(nodes=nodes, values=trees.values[kept], roots=position[trees.roots])
