"""Convert fitted models into the common format, exactly or not at all."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from robustcli.errors import InputError
from robustcli.model.arrays import Floats
from robustcli.model.ensemble import LEAF, NODE, NUMERIC, Ensemble, add_trees, single_tree


def to_ensemble(model: Any) -> Ensemble:
    """Return the trees of one of our classifiers, or of scikit-learn's tree, forest or AdaBoost."""
    name = type(model).__name__
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError(f"This {name} is not fitted. Call its fit method first.") from None
    if isinstance(getattr(model, "ensemble_", None), Ensemble):
        return model.ensemble_
    if _sklearn_name(model) not in _IMPORTERS:
        raise InputError(
            f"A {name} cannot be verified. Pass a robustcli classifier or one of scikit-learn's "
            f"{', '.join(_IMPORTERS)}. From a pipeline or a search, pass the fitted tree model itself, "
            "with X and epsilon in the units that it sees."
        )
    if getattr(model, "n_outputs_", 1) != 1:
        raise InputError(f"This {name} predicts several targets. Fit and verify one model for each.")
    return _IMPORTERS[name](model)


def float32_cut(threshold: Floats) -> Floats:
    """Return the largest float64 `z` with `float32(z) <= threshold`, which is how scikit-learn compares."""
    nearest = threshold.astype(np.float32)
    last_left = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    with np.errstate(over="ignore"):
        halfway = (last_left.astype(np.float64) + np.nextafter(last_left, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) <= threshold, halfway, np.nextafter(halfway, -np.inf))


def _sklearn_name(model: Any) -> str | None:
    # A subclass may predict differently from its trees, so only the library's own classes count.
    return type(model).__name__ if type(model).__module__.startswith("sklearn.") else None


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
    joined = add_trees(trees, weights, divisor)
    joined.nodes["threshold"] = float32_cut(joined.nodes["threshold"])
    return joined


def _votes(model: Any, against: float) -> Ensemble:
    """Copy a tree whose leaves give 1 to their class and `against` to the others."""
    tree = _raw_tree(model)
    chosen = tree.values.argmax(axis=1)[:, None] == np.arange(tree.values.shape[1])
    return tree._replace(values=np.where(chosen, 1.0, against))


def _from_tree(model: Any) -> Ensemble:
    return _join([_votes(model, 0.0)], np.ones(1), 1)


def _from_forest(model: Any) -> Ensemble:
    trees = [_raw_tree(tree) for tree in model.estimators_]
    return _join(trees, np.ones(len(trees)), len(trees))


def _from_adaboost(model: Any) -> Ensemble:
    members = model.estimators_
    if _IMPORTERS.get(_sklearn_name(members[0]) or "") is not _from_tree:
        raise InputError(
            f"An AdaBoostClassifier of {type(members[0]).__name__} cannot be verified. Boost DecisionTreeClassifier."
        )
    trees = [_votes(member, -1 / max(model.n_classes_ - 1, 1)) for member in members]
    return _join(trees, model.estimator_weights_[: len(trees)], model.estimator_weights_.sum())


_IMPORTERS = {
    "DecisionTreeClassifier": _from_tree,
    "ExtraTreeClassifier": _from_tree,
    "RandomForestClassifier": _from_forest,
    "ExtraTreesClassifier": _from_forest,
    "AdaBoostClassifier": _from_adaboost,
}
