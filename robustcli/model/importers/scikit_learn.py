"""Import scikit-learn's trees, forests, AdaBoost and both kinds of gradient boosting."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from robustcli.errors import InputError
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.model.ensemble import Ensemble
from robustcli.model.importers.guards import FORESTS, TREES, check_member, library_of, refusal
from robustcli.model.importers.splits import (
    boosted,
    first_nodes,
    float32_cut,
    make_nodes,
    set_bits,
    with_category_sets,
    within_float32,
)
from robustcli.model.link import LOGISTIC, Link
from robustcli.model.model import Model

_LOSSES = {"log_loss": LOGISTIC, "exponential": Link("logistic", 2.0)}


def from_estimator(estimator: Any, kind: str) -> Model:
    """Import a fitted estimator that predicts as the class named `kind` does."""
    name, categories = type(estimator).__name__, {}
    if getattr(estimator, "n_outputs_", 1) != 1:
        raise InputError(f"This {name} predicts several targets. Fit and verify one model for each.")
    if kind in TREES + FORESTS:
        trees, link = _average([estimator] if kind in TREES else _members(estimator)), Link("fraction")
    elif kind == "AdaBoostClassifier":
        trees, link = _adaboost(estimator), Link("softmax", 1 / max(estimator.n_classes_ - 1, 1))
    elif estimator.loss not in _LOSSES or len(estimator.classes_) < 2:
        raise refusal(name, "it has a loss of its own, or one class", "Fit it on two or more with loss='log_loss'")
    elif kind == "GradientBoostingClassifier":
        trees, link = _gradient_boosting(estimator), _LOSSES[estimator.loss]
    else:
        categories = _categories(estimator)
        trees, link = _histogram_boosting(estimator, categories), _LOSSES[estimator.loss]
    model = Model(
        trees=trees,
        classes=estimator.classes_,
        n_features=estimator.n_features_in_,
        columns=columns_of(estimator),
        categories=categories,
        allows_missing=allows_missing(estimator),
        link=link,
        origin=f"scikit-learn {name}",
    )
    return replace(
        model,
        oracle=partial(_class_indices, estimator, model),
        oracle_proba=partial(ask, estimator, model, "predict_proba"),
    )


def columns_of(estimator: Any) -> tuple[str, ...] | None:
    """Return the column names that an estimator was fitted on."""
    return tuple(estimator.feature_names_in_) if hasattr(estimator, "feature_names_in_") else None


def allows_missing(estimator: Any) -> bool:
    """Say whether an estimator takes NaN."""
    from sklearn.utils import get_tags  # slow to import, and model files do without

    return get_tags(estimator).input_tags.allow_nan


def as_votes(trees: Ensemble, against: float) -> Ensemble:
    """Make each leaf give 1 to its class and `against` to the others."""
    chosen = trees.values.argmax(axis=1)[:, None] == np.arange(trees.values.shape[1])
    return trees._replace(values=np.where(chosen, 1.0, against))


def ask(estimator: Any, model: Model, method: str, table: Floats) -> np.ndarray:
    """Call the original's `method` on rows coded for `model`."""
    if model.categories:
        table = table.copy()
        for feature in model.categories:  # its encoder reads an unseen category as missing
            table[table[:, feature] < 0, feature] = np.nan
        frame = model.decode(table)
        for feature, known in model.categories.items():
            if not any(isinstance(category, str) for category in known):
                frame.isetitem(feature, frame.iloc[:, feature].infer_objects())
        return getattr(estimator, method)(frame)
    plain = copy(estimator)  # one thread sums the trees in a fixed order, and arrays have no column names
    vars(plain).pop("feature_names_in_", None)
    if hasattr(plain, "n_jobs"):
        plain.n_jobs = 1
    with np.errstate(over="ignore", invalid="ignore"):  # it looks for infinities by summing the table
        return getattr(plain, method)(table if hasattr(plain, "_predictors") else within_float32(table))


def _class_indices(estimator: Any, model: Model, table: Floats) -> Ints:
    return np.searchsorted(model.classes, ask(estimator, model, "predict", table))


def _members(estimator: Any) -> list[Any]:
    for member in estimator.estimators_:
        check_member(estimator, member)
    return estimator.estimators_


def _nodes(members: Any) -> tuple[Records, list[int], Floats]:
    """Return the nodes of these trees, their sizes, and each node's values."""
    trees = [member.tree_ for member in members]
    sizes = [tree.node_count for tree in trees]
    feature, threshold, left, right, missing_left, values = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right", "missing_go_to_left", "value")
    )
    return make_nodes(sizes, left < 0, feature, float32_cut(threshold), left, right, missing_left), sizes, values[:, 0]


def _average(members: list[Any]) -> Ensemble:
    nodes, sizes, values = _nodes(members)
    roots, no_sets = first_nodes(sizes).astype(np.uint32), np.zeros((0, 0), np.bool_)
    return Ensemble(nodes, np.ascontiguousarray(values), roots, np.zeros(values.shape[1]), no_sets, float(len(sizes)))


def _adaboost(estimator: Any) -> Ensemble:
    members, weights = _members(estimator), estimator.estimator_weights_
    if not all(np.array_equal(member.classes_, estimator.classes_) for member in members):
        raise InputError(f"This {type(estimator).__name__} cannot be verified: its trees must all have its classes.")
    if not weights.sum() > 0:
        raise InputError("A model whose trees weigh nothing or less in all cannot be verified.")
    votes = as_votes(_average(members), -1 / max(estimator.n_classes_ - 1, 1))
    by_node = np.repeat(weights[: len(members)], [member.tree_.node_count for member in members])
    return votes._replace(values=votes.values * by_node[:, None], divisor=float(weights.sum()))


def _gradient_boosting(estimator: Any) -> Ensemble:
    start = estimator.init_  # `init` itself may have been set again since
    by_shares = type(start).__name__ == "DummyClassifier" and library_of(type(start)) == "sklearn"
    if not (start.strategy == "prior" if by_shares else start == "zero"):
        cause = f"it starts from a {type(start).__name__}"
        raise refusal(type(estimator).__name__, cause, "Fit it with init=None or init='zero'")
    nodes, sizes, values = _nodes(estimator.estimators_.ravel())
    base = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))[0]
    trees = boosted(nodes, sizes, estimator.learning_rate * values[:, 0], np.arange(len(sizes)) % len(base), base)
    return trees._replace(last_wins_ties=len(base) == 1)  # it alone gives a score of exactly 0 to the second class


def _categories(estimator: Any) -> dict[int, tuple[Any, ...]]:
    if estimator.is_categorical_ is None:
        return {}
    found = estimator._preprocessor.named_transformers_["encoder"].categories_
    categories = [tuple(category for category in known.tolist() if category == category) for known in found]
    if any(None in known for known in categories):
        raise refusal(type(estimator).__name__, "it has None as a category", "Fit it with NaN for missing cells")
    return dict(zip(np.flatnonzero(estimator.is_categorical_).tolist(), categories, strict=True))


def _histogram_boosting(estimator: Any, categories: dict[int, tuple[Any, ...]]) -> Ensemble:
    predictors = [predictor for iteration in estimator._predictors for predictor in iteration]
    sizes, base = [len(predictor.nodes) for predictor in predictors], estimator._baseline_prediction.ravel()
    raw = np.concatenate([each.nodes.view(np.uint8) for each in predictors]).view(predictors[0].nodes.dtype)
    is_leaf, missing_left = raw["is_leaf"] != 0, raw["missing_go_to_left"] != 0
    # Its trees see the columns of categories first.
    columns = np.array(sorted(range(estimator.n_features_in_), key=lambda feature: feature not in categories))
    features = columns[raw["feature_idx"]]
    nodes = make_nodes(sizes, is_leaf, features, raw["num_threshold"], raw["left"], raw["right"], missing_left)
    trees = boosted(nodes, sizes, raw["value"], np.arange(len(sizes)) % len(base), base)

    # An unseen category follows the missing ones, so each set lists those that go the other way.
    splits = np.flatnonzero(~is_leaf & (raw["is_categorical"] != 0))
    members = []
    for at, tree in zip(splits, np.searchsorted(trees.roots, splits, "right") - 1, strict=True):
        left = set_bits(predictors[tree].raw_left_cat_bitsets[raw["bitset_idx"][at]])
        members.append(np.setdiff1d(np.arange(len(categories[features[at]])), left) if missing_left[at] else left)
    return with_category_sets(trees, splits, members, go_right=missing_left[splits])
