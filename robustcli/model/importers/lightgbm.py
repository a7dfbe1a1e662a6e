"""Import LightGBM's models from their text form, which needs no LightGBM."""

import json
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic_core import from_json

from robustcli.errors import InputError
from robustcli.model.arrays import Floats, Ints
from robustcli.model.checks import flaw
from robustcli.model.ensemble import LEAF, NUMERIC, Ensemble
from robustcli.model.importers.guards import check_importable, refusal
from robustcli.model.importers.probe import Likeliest
from robustcli.model.importers.sentinel import read_as_missing
from robustcli.model.importers.splits import boosted, make_nodes, plain_codes, set_bits, with_category_sets
from robustcli.model.link import LOGISTIC, Link, above_half, with_first_class
from robustcli.model.model import Model

Section = dict[str, str]

_NAME = "LightGBM model"
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this near to 0 as 0
_BELOW_ZERO = float(np.nextafter(-_ZERO, -np.inf))
# A split's `decision_type` holds two flags, and above them what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NONE_MISSING, _ZERO_MISSING, _NAN_MISSING = 0, 1, 2
_SPLIT_FIELDS = ("split_feature", "threshold", "decision_type", "left_child", "right_child")
_TREE_FIELDS = ("num_leaves", "num_cat", *_SPLIT_FIELDS, "leaf_value", "cat_boundaries", "cat_threshold")
_FLOATS, _INTEGERS = re.compile(r"[-+.0-9einfa ]*"), re.compile(r"[-0-9 ]*")


def from_object(source: Any) -> Model:
    """Import a classifier or a Booster. Both predict with, and write out, the rounds up to their best iteration."""
    is_classifier = hasattr(source, "booster_")
    booster = source.booster_ if is_classifier else source
    check_importable(booster)
    if is_classifier and source.get_params().get("pred_early_stop"):
        raise refusal(_NAME, "pred_early_stop skips trees", "Turn it off")
    try:
        model = _read(*_sections(booster.model_to_string()))
    except InputError:
        raise
    except ValueError as error:
        raise refusal(_NAME, str(error), "Fit it again") from None
    if not is_classifier:
        return _with_oracle(model, booster.predict)
    if len(source.classes_) != len(model.classes):
        raise refusal(_NAME, f"its objective does not suit {len(source.classes_)} class(es)", "Fit it on two or more")
    return _with_oracle(replace(model, classes=source.classes_), source.predict_proba)


def from_text(text: str) -> Model:
    """Import a file's text. Damage raises a built-in error."""
    header, trees, footer = _sections(text)
    if "\nend of parameters" not in footer:
        raise ValueError("it is cut short")
    model = _read(header, trees, footer)
    try:
        import lightgbm
    except ImportError:
        return model
    # Only what has been checked reaches native code, which aborts the process on some damage.
    n_outputs = int(header["num_class"])
    lines = ["tree", f"num_class={n_outputs}", f"num_tree_per_iteration={n_outputs}", "label_index=0"]
    objective = f"binary sigmoid:{model.link.scale!r}" if n_outputs == 1 else f"multiclass num_class:{n_outputs}"
    lines += [f"max_feature_idx={model.n_features - 1}", f"objective={objective}"]
    lines += ["average_output"] * ("average_output" in header)
    lines += [f"{key}={' '.join(map(str, range(model.n_features)))}" for key in ("feature_names", "feature_infos")]
    for index, tree in enumerate(trees):
        lines += ["", f"Tree={index}", *(f"{field}={tree[field]}" for field in _TREE_FIELDS if field in tree), ""]
    try:
        booster = lightgbm.Booster(model_str="\n".join([*lines, "", "end of trees", ""]))
    except lightgbm.basic.LightGBMError:
        raise ValueError(f"LightGBM {lightgbm.__version__} cannot read it") from None
    return _with_oracle(model, booster.predict)


def _with_oracle(model: Model, predict: Callable[[Floats], Any]) -> Model:
    probabilities = partial(_probabilities, predict)
    return replace(model, oracle=Likeliest(probabilities), oracle_proba=probabilities)  # as LGBMClassifier.predict


def _probabilities(predict: Callable[[Floats], Any], table: Floats) -> Floats:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        outputs = predict(table)
    return with_first_class(outputs) if outputs.ndim == 1 else outputs


def _sections(text: str) -> tuple[Section, list[Section], str]:
    """Return the header, the trees, and the text after them."""
    body, _, footer = text.replace("\r\n", "\n").partition("\nend of trees\n")
    header, *trees = (dict(line.partition("=")[::2] for line in part.split("\n")) for part in body.split("\nTree="))
    return header, trees, footer


def _read(header: Section, sections: list[Section], footer: str) -> Model:
    objective, *options = header.get("objective", "custom").split(" ")
    if objective not in ("binary", "cross_entropy", "multiclass"):
        raise refusal(_NAME, f"its objective is {objective!r:.40}", "Use binary, cross_entropy or multiclass")
    if not sections:
        raise refusal(_NAME, "it is not fitted, and has no trees", "Train it for at least one round")
    if any(tree.get("is_linear", "0") != "0" for tree in sections):
        raise refusal(_NAME, "it has linear trees", "Use linear_tree=False")
    n_outputs = int(header["num_class"])
    if n_outputs < 1 or (n_outputs > 1) != (objective == "multiclass") or len(sections) % n_outputs:
        raise ValueError("num_class does not suit the objective and the trees")
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(sections):
        raise ValueError("the number of trees is wrong")
    link = Link("softmax") if n_outputs > 1 else LOGISTIC
    if objective == "binary":
        link = Link("logistic", float(dict(option.partition(":")[::2] for option in options)["sigmoid"]))
    trees, missing_kinds = _trees(sections, n_outputs)
    names = tuple(header["feature_names"].split(" "))
    if len(names) != int(header["max_feature_idx"]) + 1:
        raise ValueError("each feature needs a name")
    placeholders = [tuple(f"{prefix}{index}" for index in range(len(names))) for prefix in ("", "Column_")]
    model = Model(
        trees=trees._replace(divisor=float(len(sections) // n_outputs) if "average_output" in header else 1.0),
        classes=np.arange(len(trees.base)),
        n_features=len(names),
        columns=None if names in placeholders else names,
        categories=plain_codes(trees) | _named_categories(header, footer),
        link=link,
        origin=_NAME,
    )
    if cause := flaw(model):
        raise ValueError(cause)
    trees = _with_zero_as_missing(model.trees, missing_kinds)
    return replace(model, trees=trees._replace(cutoff=above_half(link) if n_outputs == 1 else 0.0))


def _numbers(sections: list[Section], field: str, counts: Any, kind: type) -> np.ndarray:
    """Read one field of these trees, each of which must list its count of numbers."""
    texts = [tree.get(field, "") for tree in sections]
    joined = " ".join(filter(None, texts))
    letters = _FLOATS if kind is np.float64 else _INTEGERS
    if [text.count(" ") + bool(text) for text in texts] != list(counts) or not letters.fullmatch(joined):
        raise ValueError(f"a tree's {field} has the wrong length, or is not numbers")
    listed = joined.replace(" ", ",").replace("inf", "Infinity").replace("nan", "NaN")
    return np.array(from_json(f"[{listed}]"), kind)  # twice as fast as numpy's own parse


def _trees(sections: list[Section], n_outputs: int) -> tuple[Ensemble, Ints]:
    """Return the trees, each with its splits and then its leaves, and what each node counts as missing."""
    n_leaves = _numbers(sections, "num_leaves", [1] * len(sections), np.int64)
    leaf_values = _numbers(sections, "leaf_value", n_leaves, np.float64)
    n_splits, sizes = n_leaves - 1, 2 * n_leaves - 1
    is_leaf = np.repeat(np.tile([False, True], len(sizes)), np.column_stack([n_splits, n_leaves]).ravel())

    def by_node(field: str) -> np.ndarray:
        numbers = _numbers(sections, field, n_splits, np.float64 if field == "threshold" else np.int64)
        spread = np.zeros(len(is_leaf), numbers.dtype)
        spread[~is_leaf] = numbers
        return spread

    features, thresholds, decisions, left, right = map(by_node, _SPLIT_FIELDS)
    first_leaf, missing_kinds = np.repeat(n_splits, sizes), decisions >> 2
    if (~is_leaf & (np.maximum(left, right) >= first_leaf)).any():
        raise ValueError("a child is not a node of its tree")
    if ((missing_kinds < _NONE_MISSING) | (missing_kinds > _NAN_MISSING)).any():
        raise ValueError("a decision_type is unknown")
    left, right = (np.where(child < 0, first_leaf + ~child, child) for child in (left, right))
    categorical = decisions & _CATEGORICAL != 0
    # Where nothing counts as missing, NaN is read as 0. Among categories it goes right.
    missing_left = np.where(missing_kinds == _NONE_MISSING, thresholds >= 0, decisions & _DEFAULT_LEFT != 0)
    cuts = np.where(np.abs(thresholds) <= _ZERO, np.where(thresholds < 0, _BELOW_ZERO, _ZERO), thresholds)
    nodes = make_nodes(sizes, is_leaf, features, cuts, left, right, missing_left & ~categorical)
    leaves = np.zeros(len(nodes))
    leaves[is_leaf] = leaf_values
    trees = boosted(nodes, sizes, leaves, np.arange(len(sizes)) % n_outputs, np.zeros(n_outputs))

    splits = np.flatnonzero(categorical)
    n_sets = _numbers(sections, "num_cat", [1] * len(sections), np.int64).tolist()
    sets = [_category_sets(tree, count) if count else [] for tree, count in zip(sections, n_sets, strict=True)]
    owners = np.searchsorted(trees.roots, splits, "right") - 1
    if not (thresholds[splits] >= 0).all():  # there, the threshold is the index of a set
        raise ValueError("a split's categories are out of range")
    members = [sets[tree][int(index)] for tree, index in zip(owners, thresholds[splits], strict=True)]
    return with_category_sets(trees, splits, members), missing_kinds


def _category_sets(tree: Section, count: int) -> list[Ints]:
    bounds = _numbers([tree], "cat_boundaries", [count + 1], np.int64)
    words = _numbers([tree], "cat_threshold", bounds[-1:], np.uint32)
    if bounds[0] or (np.diff(bounds) < 0).any():
        raise ValueError("cat_boundaries must rise from 0")
    return [set_bits(part) for part in np.split(words, bounds[1:-1])]


def _with_zero_as_missing(trees: Ensemble, missing_kinds: Ints) -> Ensemble:
    features = trees.nodes["feature"]
    numeric = (features != LEAF) & (trees.nodes["category_set"] == NUMERIC)
    affected = set(features[numeric & (missing_kinds == _ZERO_MISSING)].tolist())
    if affected & set(features[numeric & (missing_kinds == _NAN_MISSING)].tolist()):
        raise refusal(_NAME, "only some of its trees read zero as missing", "Fit them all with one zero_as_missing")
    return read_as_missing(trees, dict.fromkeys(affected, (_BELOW_ZERO, _ZERO))) if affected else trees


def _named_categories(header: Section, footer: str) -> dict[int, tuple[Any, ...]]:
    """Read the categories of a DataFrame. The file lists them in order, but does not say whose they are."""
    listed = footer.partition("\npandas_categorical:")[2].strip()
    if not (lists := json.loads(listed or "null")):
        return {}
    infos = header["feature_infos"].split(" ")  # a range in brackets, the codes seen, or "none" if unused
    seen = {feature: info for feature, info in enumerate(infos) if info != "none" and not info.startswith("[")}
    declared = re.search(r"^\[categorical_feature: (\d+(,\d+)*)\]$", footer, re.MULTILINE)
    features = sorted({*seen, *(map(int, declared[1].split(",")) if declared else ())})
    categories = {feature: tuple(known) for feature, known in zip(features, lists, strict=False)}
    if len(features) != len(lists) or any(
        max(map(int, info.split(":"))) >= len(categories[feature]) for feature, info in seen.items()
    ):
        raise refusal(
            _NAME,
            "it does not say which columns its pandas categories belong to",
            "Fit it with unordered categories, and categorical_feature='auto'",
        )
    if not all(isinstance(category, str | int | float) for known in lists for category in known):
        raise ValueError("categories must be text or numbers")
    return categories
