"""Format 1 of our model file: a `Model` as plain JSON data, and back."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from robustcli.errors import InputError
from robustcli.model.checks import check_size, flaw
from robustcli.model.ensemble import NODE, Ensemble
from robustcli.model.link import Link
from robustcli.model.model import Model
from robustcli.model.threat import Threat

KIND = "robust-boost model"
FORMAT = 1

Label = str | bool | int | float
Number = float | Literal["inf", "-inf", "nan"]  # strict JSON has no such numbers
Index = Annotated[int, Field(ge=0, lt=2**31)]
IndexOrNone = Annotated[int, Field(ge=-1, lt=2**31)]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class _Nodes(_Part):
    threshold: list[Number]
    feature: list[IndexOrNone]
    left: list[Index]
    right: list[Index]
    category_set: list[IndexOrNone]
    missing_left: list[bool]


class _Trees(_Part):
    nodes: _Nodes
    values: list[list[Number]]  # by class, then by node
    roots: list[Index]
    base: list[Number]
    category_sets: list[list[Index]]  # the codes that go left
    n_categories: Index
    divisor: float
    cutoff: float
    last_wins_ties: bool
    float32_sums: bool


class _Link(_Part):
    kind: Literal["shares", "fraction", "logistic", "softmax"]
    scale: float
    float32: bool
    odds: Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Threat(_Part):
    down: list[Number]
    up: list[Number]
    floor: list[Number]
    ceiling: list[Number]
    whole: list[bool]
    blank: list[bool]
    movers: list[bool]


class _Categories(_Part):
    feature: Index
    values: list[Label]


class _Document(_Part):
    kind: str
    format: Literal[1]
    origin: str
    target: str | None
    missing_markers: list[str]
    classes: list[Label]
    class_type: Annotated[str, Field(pattern=r"^(bool|str|object|u?int(8|16|32|64)|float(16|32|64))$")]
    n_features: Index
    columns: list[str] | None
    categories: list[_Categories]
    allows_missing: bool
    ranges: list[list[Number]] | None
    threat: _Threat | None
    link: _Link
    threshold: float | None
    trees: _Trees


def to_document(model: Model) -> dict[str, Any]:
    """Return the model as data that strict JSON can hold."""
    if cause := flaw(model):
        raise InputError(f"This model cannot be saved: {cause}.")
    trees, threat = model.trees, model.threat
    return {
        "kind": KIND,
        "format": FORMAT,
        "origin": model.origin,
        "target": model.target,
        "missing_markers": model.missing_markers,
        "classes": _labels(model.classes),
        "class_type": "str" if model.classes.dtype.kind in "UT" else model.classes.dtype.name,
        "n_features": int(model.n_features),
        "columns": model.columns,
        "categories": [{"feature": int(at), "values": _labels(known)} for at, known in model.categories.items()],
        "allows_missing": bool(model.allows_missing),
        "ranges": None if model.ranges is None else _listed(model.ranges),
        "threat": None if threat is None else {name: _listed(part) for name, part in threat._asdict().items()},
        "link": asdict(model.link),
        "threshold": model.threshold,
        "trees": {
            "nodes": {name: _listed(trees.nodes[name]) for name in _Nodes.model_fields},
            "values": _listed(trees.values.T),
            "roots": trees.roots.tolist(),
            "base": trees.base.tolist(),
            "category_sets": [np.flatnonzero(row).tolist() for row in trees.category_sets],
            "n_categories": trees.category_sets.shape[1],
            "divisor": float(trees.divisor),
            "cutoff": float(trees.cutoff),
            "last_wins_ties": bool(trees.last_wins_ties),
            "float32_sums": bool(trees.float32_sums),
        },
    }


def from_document(data: dict[str, Any]) -> Model:
    """Return the checked model. Damage raises a built-in error."""
    if isinstance(data["format"], int) and data["format"] > FORMAT:
        raise InputError(f"It is in format {data['format']}, and this release reads {FORMAT}. Upgrade robust-boost.")
    saved = _Document.model_validate(data)
    check_size(len(saved.classes), max((len(str(label)) for label in saved.classes), default=0), "classes by letters")
    classes = np.array(saved.classes, saved.class_type)
    if classes.tolist() != saved.classes:
        raise ValueError("the classes are not of their class_type")
    model = Model(
        trees=_ensemble(saved.trees),
        classes=classes,
        n_features=saved.n_features,
        columns=None if saved.columns is None else tuple(saved.columns),
        categories={column.feature: tuple(column.values) for column in saved.categories},
        allows_missing=saved.allows_missing,
        link=Link(**dict(saved.link)),
        threshold=saved.threshold,
        threat=None if saved.threat is None else _threat(saved.threat),
        ranges=None if saved.ranges is None else np.array(saved.ranges, np.float64),
        target=saved.target,
        missing_markers=tuple(saved.missing_markers),
        origin=saved.origin,
    )
    if cause := flaw(model):
        raise ValueError(cause)
    return model


def _listed(array: np.ndarray) -> list[Any]:
    cells, unbounded = array.astype(object), ~np.isfinite(array)
    cells[unbounded] = array[unbounded].astype(str)
    return cells.tolist()


def _labels(labels: Any) -> list[Label]:
    plain = [label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label for label in labels]
    for label in plain:
        if not isinstance(label, str | int | float) or (isinstance(label, float) and not np.isfinite(label)):
            raise InputError(f"A model with the class or category {label!r:.60} cannot be saved. Use text or numbers.")
    return plain


def _threat(saved: _Threat) -> Threat:
    types: dict[str, Any] = dict.fromkeys(("whole", "blank", "movers"), np.bool_)
    return Threat(**{name: np.array(part, types.get(name, np.float64)) for name, part in saved})


def _ensemble(saved: _Trees) -> Ensemble:
    nodes = np.zeros(len(saved.nodes.feature), NODE)
    if any(len(column) != len(nodes) for column in (*dict(saved.nodes).values(), *saved.values)):
        raise ValueError("the lists of nodes and of values must have one length")
    for name, column in saved.nodes:
        nodes[name] = np.array(column, NODE[name])
    check_size(len(saved.category_sets), saved.n_categories, "category splits by categories")
    sets = np.zeros((len(saved.category_sets), saved.n_categories), np.bool_)
    for row, codes in zip(sets, saved.category_sets, strict=True):
        row[codes] = True
    return Ensemble(
        nodes,
        np.ascontiguousarray(np.array(saved.values, np.float64).T),
        np.array(saved.roots, np.uint32),
        np.array(saved.base, np.float64),
        sets,
        saved.divisor,
        saved.cutoff,
        saved.last_wins_ties,
        saved.float32_sums,
    )
