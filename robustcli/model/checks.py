"""Kernels check no index, so a model from a file or from a user's code is checked here first."""

import numpy as np

from robustcli.errors import InputError
from robustcli.model.ensemble import LEAF, NODE, NUMERIC, Ensemble
from robustcli.model.model import Model
from robustcli.model.threat import Threat, plain_threat

MAX_FEATURES = 1_000_000
MAX_CLASSES = 10_000
MAX_CATEGORIES = 1_000_000
MAX_CELLS = 2**27  # of each table that a small file could blow up: nodes by classes, and category sets by categories


def check_size(rows: int, columns: int, what: str) -> None:
    """Refuse a table before it is allocated."""
    if max(rows, 1) * columns > MAX_CELLS:
        raise InputError(f"The model has {rows:,} by {columns:,} {what}, above {MAX_CELLS:,}. Use a smaller one.")


def flaw(model: Model) -> str | None:
    """Say what is wrong with the model, if anything."""
    if not 0 < model.n_features <= MAX_FEATURES:
        return f"it must have 1 to {MAX_FEATURES:,} features"
    if model.classes.ndim != 1 or not 0 < len(model.classes) == len(set(model.classes.tolist())) <= MAX_CLASSES:
        return f"it must have 1 to {MAX_CLASSES:,} classes, all distinct"
    return (
        _layout_flaw(model.trees, len(model.classes))
        or _tree_flaw(model.trees, model.n_features)
        or _score_flaw(model.trees)
        or _description_flaw(model)
        or (None if model.threat is None else _threat_flaw(model.threat, model.n_features, len(model.classes)))
    )


def _layout_flaw(trees: Ensemble, n_classes: int) -> str | None:
    nodes, values, roots, base, category_sets = arrays = trees[:5]
    if not all(isinstance(array, np.ndarray) for array in arrays):
        return "nodes, values, roots, base and category_sets must be numpy arrays"
    if nodes.dtype != NODE or nodes.ndim != 1 or values.shape != (len(nodes), n_classes) or base.shape != (n_classes,):
        return "nodes must be of type NODE, and values and base need a column for each class"
    if values.dtype != np.float64 or base.dtype != np.float64:
        return "values and base must be float64"
    if roots.dtype.kind not in "iu" or roots.ndim != 1 or category_sets.dtype != np.bool_ or category_sets.ndim != 2:
        return "roots must be a vector of integers, and category_sets a table of booleans"
    if category_sets.shape[1] > MAX_CATEGORIES:
        return f"category codes must be under {MAX_CATEGORIES:,}"
    return None


def _tree_flaw(trees: Ensemble, n_features: int) -> str | None:
    inner = np.flatnonzero(trees.nodes["feature"] != LEAF)
    splits, roots = trees.nodes.take(inner), trees.roots.astype(np.int64)
    reached = np.sort(np.concatenate([roots, splits["left"], splits["right"]]))
    if not len(roots) or reached[0] < 0 or reached[-1] >= len(trees.nodes) or (reached[1:] == reached[:-1]).any():
        return "roots and children must be indices of nodes, and no node may be reached twice"
    if (np.minimum(splits["left"], splits["right"]) <= inner).any():
        return "children must come after their parent"
    ends = np.append(roots, len(trees.nodes))
    if roots[0] or (np.diff(ends) <= 0).any():
        return "the trees must follow one another, each starting with its root"
    if (np.maximum(splits["left"], splits["right"]) >= ends[np.searchsorted(roots, inner, "right")]).any():
        return "children must be in their parent's tree"
    if ((splits["feature"] < 0) | (splits["feature"] >= n_features) | np.isnan(splits["threshold"])).any():
        return "each split needs a feature of X and a threshold"
    if ((splits["category_set"] < NUMERIC) | (splits["category_set"] >= len(trees.category_sets))).any():
        return "each split's category_set must be NUMERIC or a row of category_sets"
    if (trees.nodes["category_set"][trees.nodes["feature"] == LEAF] != NUMERIC).any():
        return "a leaf's category_set must be NUMERIC"
    return None


def _score_flaw(trees: Ensemble) -> str | None:
    largest = (1e37 if trees.float32_sums else 1e300) / (len(trees.roots) + 1)
    parts = trees.values, trees.base, trees.divisor, trees.cutoff
    if not all(-largest <= np.min(part) and np.max(part) <= largest for part in parts):
        return "scores must be finite, and so must their sums"
    if trees.divisor <= 0 or (trees.cutoff and len(trees.base) != 2):
        return "the divisor must be positive, and a cut-off needs two classes"
    return None


def _description_flaw(model: Model) -> str | None:
    if model.columns is not None and not len(model.columns) == len(set(model.columns)) == model.n_features:
        return "each feature needs a column name of its own"
    for feature, known in model.categories.items():
        if not 0 <= feature < model.n_features or len(set(known)) != len(known):
            return "categories must belong to a feature, and be distinct"
    if model.ranges is not None and model.ranges.shape != (model.n_features, 2):
        return "ranges need two values for each feature"
    if not 0 < model.link.scale < np.inf:
        return "the link's scale must be positive"
    if model.threshold is not None and not (0 < model.threshold < 1 and len(model.classes) == 2):
        return "a threshold must lie between 0 and 1, and needs two classes"
    return None


def _threat_flaw(threat: Threat, n_features: int, n_classes: int) -> str | None:
    template = plain_threat(np.zeros(n_features), np.zeros(n_features), n_classes)
    for name, part, like in zip(Threat._fields, threat, template, strict=True):
        if part.shape != like.shape or part.dtype != like.dtype:
            return f"the threat's {name} must be {len(like)} values of type {like.dtype}"
    if not ((threat.down >= 0) & (threat.up >= 0) & (threat.floor <= threat.ceiling)).all():
        return "the threat's radii must be 0 or more, and no floor may be above its ceiling"
    return None
