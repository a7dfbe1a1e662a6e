"""Convert fitted models into the common format, exactly or not at all."""

from functools import cache
from inspect import getattr_static
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from robustcli.errors import InputError
from robustcli.model.arrays import Floats
from robustcli.model.ensemble import LEAF, NODE, NUMERIC, Ensemble, add_trees, single_tree

# What a subclass may replace. Any other method might take part in prediction.
_TRAINING_ONLY = {"__init__", "fit", "_fit", "get_params", "set_params", "__sklearn_tags__", "__repr__"}
_SLOTS = {"__dict__", "__weakref__"}  # every plain class brings its own
_OWN_CLASS = "A class of your own can subclass robustcli.trees.base.TreeClassifier and set `ensemble_` in fit."


def to_ensemble(model: Any) -> Ensemble:
    """Return the trees of one of our classifiers, or of scikit-learn's tree, forest or AdaBoost.

    A subclass counts only if it inherits all that predicts. So the trees are the model by construction: comparing
    predictions on some rows could not show that they agree on every point of a box.
    """
    name = type(model).__name__
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError(f"This {name} is not fitted. Call its fit method first.") from None
    base = check_importable(model)
    if _is_ours(base):
        if base is not type(model):
            _check_trees(model)
        return model.ensemble_
    if getattr(model, "n_outputs_", 1) != 1:
        raise InputError(f"This {name} predicts several targets. Fit and verify one model for each.")
    return _IMPORTERS[base.__name__](model)


def check_importable(model: Any) -> type:
    """Return the known class whose predictions `model` makes, or refuse it. It need not be fitted."""
    kind: type = type(model)
    name, base = kind.__name__, _known_base(kind)
    if base is None:
        raise InputError(
            f"A {name} cannot be verified. Pass a robustcli classifier or one of scikit-learn's "
            f"{', '.join(_IMPORTERS)}. From a pipeline or a search, pass the fitted tree model itself, "
            f"with X and epsilon in the units that it sees. {_OWN_CLASS}"
        )
    if replaced := _replaced(kind, base) | (vars(model).keys() & _guarded(base)):
        raise InputError(
            f"A {name} cannot be verified: it replaces {', '.join(sorted(replaced))} of {base.__name__}, "
            f"so it may not predict as its trees do. Replace only __init__ and fit. {_OWN_CLASS}"
        )
    if _IMPORTERS.get(base.__name__) is _from_adaboost and model.estimator is not None:
        _check_member(model, model.estimator)
    return base


def float32_cut(threshold: Floats) -> Floats:
    """Return the largest float64 `z` with `float32(z) <= threshold`, which is how scikit-learn compares."""
    nearest = threshold.astype(np.float32)
    last_left = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    with np.errstate(over="ignore"):
        halfway = (last_left.astype(np.float64) + np.nextafter(last_left, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) <= threshold, halfway, np.nextafter(halfway, -np.inf))


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("robustcli.")


def _known_base(kind: type) -> type | None:
    for base in kind.__mro__:
        if base.__module__.startswith("sklearn.") and base.__name__ in _IMPORTERS:
            return base
        if _is_ours(base) and hasattr(base, "predict"):
            return base
    return None


@cache
def _guarded(base: type) -> frozenset[str]:
    """The methods and properties that a subclass must leave alone. scikit-learn remakes `set_*_request` for each."""
    names = (name for name in dir(base) if name not in _TRAINING_ONLY and not name.endswith("_request"))
    return frozenset(name for name in names if hasattr(getattr_static(base, name), "__get__")) - _SLOTS


@cache
def _replaced(kind: type, base: type) -> frozenset[str]:
    return frozenset(name for name in _guarded(base) if getattr_static(kind, name) is not getattr_static(base, name))


def _check_member(model: Any, member: Any) -> None:
    base = _known_base(type(member))
    if base is None or _IMPORTERS.get(base.__name__) is not _from_tree:
        raise InputError(
            f"This {type(model).__name__} of {type(member).__name__} cannot be verified. Use DecisionTreeClassifier."
        )
    check_importable(member)


def _check_trees(model: Any) -> None:
    """Kernels check no index, so trees that a user's code may have built are checked here."""
    trees = model.ensemble_
    if not (isinstance(trees, Ensemble) and hasattr(model, "classes_") and hasattr(model, "n_features_in_")):
        raise InputError(f"{type(model).__name__}.fit must set ensemble_ to an Ensemble, classes_ and n_features_in_.")
    if flaw := _flaw(trees, len(model.classes_), model.n_features_in_):
        raise InputError(f"The ensemble_ of this {type(model).__name__} cannot be verified: {flaw}.")


def _flaw(trees: Ensemble, n_classes: int, n_features: int) -> str | None:
    n_nodes = len(trees.nodes)
    if trees.nodes.dtype != NODE or trees.values.shape != (n_nodes, n_classes) or trees.base.shape != (n_classes,):
        return "nodes must be of type NODE, and values and base need a column for each class"
    if trees.values.dtype != np.float64 or trees.base.dtype != np.float64:
        return "values and base must be float64"
    inner = np.flatnonzero(trees.nodes["feature"] != LEAF)
    splits = trees.nodes[inner]
    reached = np.sort(np.concatenate([trees.roots, splits["left"], splits["right"]]))
    if not len(trees.roots) or reached[0] < 0 or reached[-1] >= n_nodes or (reached[1:] == reached[:-1]).any():
        return "roots and children must be indices of nodes, and no node may be reached twice"
    if (np.minimum(splits["left"], splits["right"]) <= inner).any():
        return "children must come after their parent"
    if ((splits["feature"] < 0) | (splits["feature"] >= n_features) | np.isnan(splits["threshold"])).any():
        return "each split needs a feature of X and a threshold"
    if ((splits["category_set"] < NUMERIC) | (splits["category_set"] >= len(trees.category_sets))).any():
        return "each split's category_set must be NUMERIC or a row of category_sets"
    if not all(np.isfinite(part).all() for part in (trees.values, trees.base, trees.divisor, trees.cutoff)):
        return "scores must be finite"
    if trees.divisor <= 0 or (trees.cutoff and n_classes != 2):
        return "the divisor must be positive, and a cut-off needs two classes"
    return None


def _raw_tree(model: Any) -> Ensemble:
    """Copy a tree, with thresholds that are still meant for float32 inputs."""
    tree = model.tree_
    nodes = np.zeros(tree.node_count, NODE)
    nodes["feature"] = np.where(tree.children_left < 0, LEAF, tree.feature)
    nodes["threshold"] = tree.threshold
    nodes["left"] = np.maximum(tree.children_left, 0)
    nodes["right"] = np.maximum(tree.children_right, 0)
    nodes["category_set"] = NUMERIC
    nodes["missing_left"] = tree.missing_go_to_left
    return single_tree(nodes, tree.value[:, 0, :])


def _join(trees: list[Ensemble], weights: Floats, divisor: float) -> Ensemble:
    if not divisor > 0:
        raise InputError("A model whose trees weigh nothing or less in all cannot be verified.")
    joined = add_trees(trees, weights, divisor)
    joined.nodes["threshold"] = float32_cut(joined.nodes["threshold"])
    return joined


def _votes(model: Any, against: float) -> Ensemble:
    """Copy a tree whose leaves give 1 to their class and `against` to the others."""
    tree = _raw_tree(model)
    chosen = tree.values.argmax(axis=1)[:, None] == np.arange(tree.values.shape[1])
    return tree._replace(values=np.where(chosen, 1.0, against))


def _members(model: Any) -> list[Any]:
    for member in model.estimators_:
        _check_member(model, member)
    return model.estimators_


def _from_tree(model: Any) -> Ensemble:
    return _join([_votes(model, 0.0)], np.ones(1), 1)


def _from_forest(model: Any) -> Ensemble:
    trees = [_raw_tree(tree) for tree in _members(model)]
    return _join(trees, np.ones(len(trees)), len(trees))


def _from_adaboost(model: Any) -> Ensemble:
    members = _members(model)
    if not all(np.array_equal(member.classes_, model.classes_) for member in members):
        raise InputError(f"This {type(model).__name__} cannot be verified: its trees must all have its classes.")
    trees = [_votes(member, -1 / max(model.n_classes_ - 1, 1)) for member in members]
    return _join(trees, model.estimator_weights_[: len(trees)], model.estimator_weights_.sum())


_IMPORTERS = {
    "DecisionTreeClassifier": _from_tree,
    "ExtraTreeClassifier": _from_tree,
    "RandomForestClassifier": _from_forest,
    "ExtraTreesClassifier": _from_forest,
    "AdaBoostClassifier": _from_adaboost,
}
