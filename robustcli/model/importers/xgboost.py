"""Import XGBoost's models from their JSON form, which needs no XGBoost."""

import struct
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from operator import iadd
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json
from scipy.special import softmax, xlogy

from robustcli.errors import InputError
from robustcli.model.arrays import Floats, Ints
from robustcli.model.checks import MAX_CLASSES, flaw
from robustcli.model.ensemble import LEAF, Ensemble
from robustcli.model.importers.guards import check_importable, refusal
from robustcli.model.importers.probe import Likeliest
from robustcli.model.importers.sentinel import read_as_missing
from robustcli.model.importers.splits import (
    boosted,
    first_nodes,
    float32_cut,
    in_order,
    make_nodes,
    plain_codes,
    with_category_sets,
    within_float32,
)
from robustcli.model.link import Link, above_half, with_first_class
from robustcli.model.model import Model

_NAME = "XGBoost model"
_BINARY = "binary:logistic"
_OBJECTIVES = (_BINARY, "multi:softprob", "multi:softmax")
_NODE_FIELDS = ("left_children", "right_children", "parents", "split_indices", "split_conditions", "default_left")
_STATISTICS = ("base_weights", "loss_changes", "sum_hessian")


def from_object(source: Any) -> Model:
    """Import a classifier, which stops at its best iteration, or a Booster, which does not."""
    is_classifier = hasattr(source, "get_booster")
    booster = source.get_booster() if is_classifier else source
    check_importable(booster)
    try:
        learner = from_json(booster.save_raw("json"))["learner"]
        rounds = _best_rounds(learner) if is_classifier else 0
        missing = source.missing if is_classifier and source.missing is not None else np.nan
        model = _read(learner, rounds, missing)
    except InputError:
        raise
    except ValueError as error:  # XGBoost's own errors included
        raise refusal(_NAME, f"it is not fitted, or is damaged ({str(error).splitlines()[0]})", "Fit it") from None
    if is_classifier:
        predict: Callable[[Floats], Ints] = partial(_ask, partial(source.predict, validate_features=False))
        probabilities = partial(_ask, partial(source.predict_proba, validate_features=False))
        if len(model.classes) == 2 and learner["objective"]["name"] == "multi:softprob":
            predict = Likeliest(probabilities)  # its own predict then returns a column for each class
        return replace(model, oracle=predict, oracle_proba=probabilities)
    return _with_oracle(model, booster, learner["objective"]["name"], rounds)


def from_document(document: dict[str, Any]) -> Model:
    """Import a parsed file as the class that saved it would predict. Damage raises a built-in error."""
    learner = document["learner"]
    rounds = _best_rounds(learner) if "scikit_learn" in learner["attributes"] else 0
    model = _read(learner, rounds, np.nan)
    try:
        import xgboost
    except ImportError:
        return model
    # Only what has been checked reaches native code.
    learner.update(attributes={}, feature_names=[], feature_types=[])
    _forest(learner).pop("cats", None)
    try:
        booster = xgboost.Booster(model_file=bytearray(to_json(document)))
        booster.num_boosted_rounds()
    except xgboost.core.XGBoostError:
        raise ValueError(f"XGBoost {xgboost.__version__} cannot read it") from None
    return _with_oracle(model, booster, learner["objective"]["name"], rounds)


def _with_oracle(model: Model, booster: Any, objective: str, rounds: int) -> Model:
    kind = "margin" if objective == "multi:softmax" else "value"
    predict = partial(booster.inplace_predict, iteration_range=(0, rounds), predict_type=kind, validate_features=False)
    outputs = partial(_outputs, predict)
    probabilities = partial(_softmax_of, outputs) if kind == "margin" else outputs
    return replace(model, oracle=Likeliest(outputs), oracle_proba=probabilities)


def _ask(predict: Callable[[Floats], Any], table: Floats) -> Any:
    return predict(within_float32(table))


def _outputs(predict: Callable[[Floats], Floats], table: Floats) -> Floats:
    outputs = _ask(predict, table)
    return with_first_class(outputs) if outputs.ndim == 1 else outputs


def _softmax_of(margins: Callable[[Floats], Floats], table: Floats) -> Floats:
    return softmax(margins(table), axis=1)


def _best_rounds(learner: dict[str, Any]) -> int:
    """Return how many rounds early stopping kept; 0 stands for all."""
    return int(learner["attributes"].get("best_iteration", -1)) + 1


def _forest(learner: dict[str, Any]) -> dict[str, Any]:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]  # dart holds a gbtree


def _read(learner: dict[str, Any], rounds: int, missing: float) -> Model:
    objective, shape = learner["objective"]["name"], learner["learner_model_param"]
    if (booster := learner["gradient_booster"]["name"]) not in ("gbtree", "dart"):
        raise refusal(_NAME, f"its booster is {booster!r:.40}", "Use booster='gbtree'")
    if objective not in _OBJECTIVES:
        raise refusal(_NAME, f"its objective is {objective!r:.40}", f"Use one of {', '.join(_OBJECTIVES)}")
    if int(shape.get("num_target", 1)) != 1:
        raise refusal(_NAME, "it predicts several targets", "Fit and verify one model for each")
    n_outputs = max(int(shape["num_class"]), 1)
    if (n_outputs == 1) != (objective == _BINARY) or n_outputs > MAX_CLASSES:
        raise ValueError(f"num_class does not suit the objective, or is above {MAX_CLASSES:,}")
    link = Link("logistic" if n_outputs == 1 else "softmax", float32=True)
    trees = _trees(learner, _base_margin(shape["base_score"], n_outputs))
    names = tuple(learner.get("feature_names", ()))
    if not all(isinstance(name, str) for name in names):
        raise ValueError("feature names must be text")
    placeholders = [tuple(f"{prefix}{index}" for index in range(len(names))) for prefix in ("", "f")]
    model = Model(
        trees=trees._replace(float32_sums=True, cutoff=above_half(link) if n_outputs == 1 else 0.0),
        classes=np.arange(len(trees.base)),
        n_features=int(shape["num_feature"]),
        columns=None if names in placeholders else names,
        categories=plain_codes(trees) | _named_categories(_forest(learner)),
        link=link,
        origin=_NAME,
    )
    if cause := flaw(model):
        raise ValueError(cause)
    trees = _first_rounds(model.trees, _forest(learner), rounds, n_outputs)
    if not np.isnan(missing):
        if model.categories:
            raise refusal(_NAME, f"it has categories and missing={missing}", "Fit it with NaN for missing cells")
        number = np.array([missing], np.float32)
        span = _below(number).item(), float32_cut(number).item()
        trees = read_as_missing(trees, dict.fromkeys(range(model.n_features), span))
    return replace(model, trees=trees)


def _below(conditions: np.ndarray) -> Floats:
    """Return the largest float64 `z` with `float32(z) < condition`, which is how XGBoost compares."""
    with np.errstate(over="ignore"):
        return float32_cut(np.nextafter(conditions, np.float32(-np.inf)))


def _base_margin(text: str, n_outputs: int) -> Floats:
    """Read `base_score`: one number or, from version 3.1, a list. For two classes it is a probability."""
    base = np.broadcast_to(np.array(text.strip("[]").split(","), float).astype(np.float32), n_outputs)
    if n_outputs > 1:
        return base.astype(np.float64)
    if not 0 <= base[0] <= 1:
        raise ValueError("base_score must be a probability")
    one, least = np.float32(1), np.float32(1e-6)
    # Unlike numpy's log, xlogy calls the C library's, and so rounds as XGBoost does.
    return xlogy(-one, one / np.clip(base, least, one - least) - one).astype(np.float64)


def _array(values: list[Any], code: str = "q") -> np.ndarray:
    """Convert whole numbers or, with the code "d", any. numpy takes three times as long, and takes text too."""
    try:
        return np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code)
    except struct.error:
        raise ValueError("indices must be whole numbers, and conditions numbers") from None


@np.errstate(over="ignore", invalid="ignore")  # what float32 cannot hold is refused as not finite
def _trees(learner: dict[str, Any], base: Floats) -> Ensemble:
    forest = _forest(learner)
    documents, outputs = forest["trees"], _array(forest["tree_info"])
    if not documents:
        raise refusal(_NAME, "it is not fitted, and has no trees", "Train it for at least one round")
    if any(tree["tree_param"]["size_leaf_vector"] not in ("0", "1") for tree in documents):
        raise refusal(_NAME, "its leaves hold vectors", "Use multi_strategy='one_output_per_tree'")
    sizes = [int(tree["tree_param"]["num_nodes"]) for tree in documents]
    for index, (tree, size) in enumerate(zip(documents, sizes, strict=True)):
        if tree["id"] != index or size < 1 or any(len(tree[field]) != size for field in _NODE_FIELDS + _STATISTICS):
            raise ValueError(f"tree {index} has a wrong id, or lists of the wrong length")
    if not len(sizes) == len(outputs) == int(forest["gbtree_model_param"]["num_trees"]):
        raise ValueError("the number of trees is wrong")
    if ((outputs < 0) | (outputs >= len(base))).any():
        raise ValueError("a tree's class is out of range")

    left, right, parents, features, conditions, missing_left = (
        _array(reduce(iadd, (tree[field] for tree in documents), []), "d" if field == "split_conditions" else "q")
        for field in _NODE_FIELDS
    )
    numbers = conditions.astype(np.float32)  # at a leaf, its score
    is_leaf, orphans = left == -1, (parents < 0) | (parents >= np.repeat(sizes, sizes))
    if np.delete(orphans, first_nodes(sizes)).any() or (is_leaf & (right != -1)).any():
        raise ValueError("a parent or a child is not a node of its tree")
    if ((missing_left < 0) | (missing_left > 1)).any():
        raise ValueError("default_left must be 0 or 1")
    nodes = make_nodes(sizes, is_leaf, features, _below(numbers), left, right, missing_left)
    if (weights := learner["gradient_booster"].get("weight_drop")) is not None:
        # In dart, XGBoost adds the base to each tree and takes it off again, in float32.
        start = np.repeat(base.astype(np.float32)[outputs], sizes)
        numbers = (np.where(is_leaf, numbers, 0) + start - start) * np.repeat(np.array(weights, np.float32), sizes)
    trees = boosted(nodes, sizes, numbers.astype(np.float64), outputs, base)
    return in_order(with_category_sets(trees, *_category_splits(documents, trees), go_right=True))


def _category_splits(documents: list[dict[str, Any]], trees: Ensemble) -> tuple[Ints, list[Ints]]:
    """Return the splits on categories, and the codes that each sends right."""
    splits, members = [], []
    for tree, root in zip(documents, trees.roots.tolist(), strict=True):
        size = len(tree["parents"])
        kinds, listed = tree.get("split_type", [0] * size), tree.get("categories_nodes", [])
        if len(kinds) != size or not (used := set(kinds)) <= {0, 1}:
            raise ValueError("each node needs a split_type of 0 or 1")
        if listed != ([at for at, kind in enumerate(kinds) if kind == 1] if 1 in used else []):
            raise ValueError("categories_nodes must list the splits on categories")
        if not listed:
            continue
        codes = _array(tree["categories"])
        for at, start, count in zip(listed, tree["categories_segments"], tree["categories_sizes"], strict=True):
            if not 0 <= start < start + count <= len(codes):
                raise ValueError("a split's categories are out of range")
            if trees.nodes["feature"][root + at] != LEAF:  # pruning leaves them behind
                splits.append(root + at)
                members.append(codes[start : start + count])
        if not ((codes >= 0) & (codes < 2**24)).all():
            raise ValueError("a category is out of range")
    return np.array(splits, np.int64), members


def _named_categories(forest: dict[str, Any]) -> dict[int, tuple[Any, ...]]:
    """Read the categories of a DataFrame, which XGBoost keeps from version 3.1."""
    categories = {}
    for feature, column in enumerate(forest.get("cats", {}).get("enc", ())):
        values = _array(column["values"])
        if "offsets" not in column:
            categories[feature] = tuple(values.tolist())
        elif not ((values >= 0) & (values < 128)).all():
            # It counts characters where it should count bytes, so names are cut in the wrong places and some are lost.
            raise refusal(_NAME, "XGBoost garbles category names that are not ASCII", "Rename them and fit again")
        elif column["offsets"]:
            text = bytes(values.tolist()).decode()
            categories[feature] = tuple(text[start:end] for start, end in pairwise(column["offsets"]))
    return categories


def _first_rounds(trees: Ensemble, forest: dict[str, Any], rounds: int, n_outputs: int) -> Ensemble:
    per_round = n_outputs * int(forest["gbtree_model_param"].get("num_parallel_tree", 1))
    starts = forest.get("iteration_indptr") or list(range(0, len(trees.roots) + 1, per_round))
    if starts[0] or starts[-1] != len(trees.roots) or (np.diff(starts) <= 0).any() or not 0 <= rounds < len(starts):
        raise ValueError("the rounds do not match the trees")
    if rounds in (0, len(starts) - 1):
        return trees
    end = trees.roots[starts[rounds]]
    return trees._replace(nodes=trees.nodes[:end], values=trees.values[:end], roots=trees.roots[: starts[rounds]])
