"""Compare an imported model with its library, on rows made of its own thresholds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robustcli.model.arrays import Floats, Ints, as_table
from robustcli.model.ensemble import LEAF, NUMERIC
from robustcli.model.importers.guards import refusal
from robustcli.model.importers.splits import within_float32
from robustcli.model.model import Model
from robustcli.model.predictor import evaluate

_ROWS = 256
_MAX_CELLS = 2**22


@dataclass(frozen=True)
class Likeliest:
    """The oracle of a library whose class is the first of its greatest outputs."""

    outputs: Callable[[Floats], Floats]

    def __call__(self, table: Floats) -> Ints:
        return self.outputs(table).argmax(axis=1)


def confirmed(model: Model) -> Model:
    """Return the model, unless its library predicts otherwise, as a release with other rules might."""
    if model.oracle is None:
        return model
    table = probe_rows(model, min(_ROWS, _MAX_CELLS // model.n_features))
    scores, labels = evaluate(model.trees, table)
    theirs = model.oracle_proba(table) if model.oracle_proba else None
    if theirs is not None and isinstance(model.oracle, Likeliest) and model.oracle.outputs is model.oracle_proba:
        agrees = np.array_equal(labels, theirs.argmax(axis=1))
    else:
        agrees = np.array_equal(labels, model.oracle(table))
    if agrees and theirs is not None:  # probabilities show a wrong leaf even where the class stays the same
        tolerance = 1e-5 if model.link.float32 else 1e-9
        agrees = np.allclose(model.link.probabilities(scores), theirs, rtol=0, atol=tolerance)
    if not agrees:
        raise refusal(model.origin, "it does not predict as its trees do", "Report this, with the library's version")
    return model


def probe_rows(model: Model, n_rows: int) -> Floats:
    """Draw coded rows whose cells are on a threshold, one float to either side of it, a category, or missing."""
    rng, nodes = np.random.default_rng(0), model.trees.nodes
    numeric = (nodes["feature"] != LEAF) & (nodes["category_set"] == NUMERIC) & np.isfinite(nodes["threshold"])
    features, cuts = nodes["feature"][numeric], nodes["threshold"][numeric]
    counts = np.bincount(features, minlength=model.n_features)
    order = np.argsort(features.astype(np.min_scalar_type(model.n_features)), kind="stable")  # short keys go by radix
    cuts = np.append(cuts[order], 0.0)  # a feature without splits takes any value
    table = cuts[np.cumsum(counts) - counts + rng.integers(np.maximum(counts, 1), size=(n_rows, model.n_features))]
    beside = np.nextafter(table, rng.choice([-np.inf, np.inf], table.shape, p=[0.25, 0.75]))
    table = within_float32(np.where(rng.random(table.shape) < 0.7, beside, table))
    for feature, known in model.categories.items():
        table[:, feature] = rng.integers(-1, len(known), n_rows)
    if model.allows_missing:
        table[rng.random(table.shape) < 0.05] = np.nan
    return as_table(table)
