"""Decide, row by row, whether any point of the threat box is misclassified."""

from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, column_or_1d, get_tags

from robustcli.errors import InputError
from robustcli.model.arrays import Flags, Floats, Ints, as_table
from robustcli.model.ensemble import NUMERIC, Ensemble, evaluate
from robustcli.model.importers import to_ensemble
from robustcli.model.threat import Epsilon, Threat, column_names, make_threat
from robustcli.verification import DEFAULT_BUDGET
from robustcli.verification.duel import BROKEN, OPEN, ROBUST, make_box, make_duel
from robustcli.verification.forest import list_cuts, make_forest
from robustcli.verification.relaxation import make_relaxation
from robustcli.verification.screen import screen
from robustcli.verification.search import search


@dataclass(frozen=True, repr=False, eq=False)
class Verification:
    """Each row is robust, undecided or broken."""

    correct: Flags  # classified correctly without an attack
    robust: Flags  # proved: every point of the box is classified correctly
    undecided: Flags  # the budget ran out
    adversarial: Floats  # a misclassified point inside the box for each broken row; NaN in the others

    @property
    def broken(self) -> Flags:
        """Flag the rows that have an attack, those misclassified as they are included."""
        return ~(self.robust | self.undecided)

    @property
    def accuracy(self) -> float:
        """The share of rows classified correctly without an attack."""
        return float(self.correct.mean())

    @property
    def robust_accuracy(self) -> float:
        """The share of rows proved robust. Undecided rows do not count."""
        return float(self.robust.mean())

    def __repr__(self) -> str:
        return (
            f"Verification(rows={len(self.robust)}, accuracy={self.accuracy:.4f}, "
            f"robust_accuracy={self.robust_accuracy:.4f}, undecided_rows={self.undecided.sum()})"
        )


def verify(model: Any, X: ArrayLike, y: ArrayLike, epsilon: Epsilon, *, budget: int = DEFAULT_BUDGET) -> Verification:
    """Prove each row robust or find an attack on it.

    Parameters
    ----------
    model : fitted classifier
        One of ours, or scikit-learn's decision tree, random forest, extra trees or AdaBoost.
    X, y : arrays of shape (n_rows, n_features) and (n_rows,)
        The rows and their true classes.
    epsilon : number, array of shape (n_features,) or (n_features, 2), or mapping by column name
        How far the attacker may move each feature, in the units of X. A pair is (down, up). The box is closed.
    budget : int
        The most tree nodes that the exact search visits for one row before it leaves the row undecided.
    """
    ensemble = to_ensemble(model)
    if not (isinstance(budget, Real) and 0 <= budget < np.inf):
        raise InputError(f"budget must be a finite number of node visits, 0 or more; got {budget!r}.")
    table, names = _read_rows(model, X)
    labels = _read_labels(model, y, len(table))
    threat = make_threat(epsilon, table.shape[1], names)

    verdicts, adversarial, predicted = decide(ensemble, table, labels, threat, int(budget))
    correct = predicted == labels
    if getattr(model, "ensemble_", None) is not ensemble:
        attacked = np.flatnonzero(correct & (verdicts == BROKEN))
        own = _own_predictions(model, np.concatenate([table, adversarial[attacked]]))
        if (own[: len(table)] != model.classes_[predicted]).any():
            raise InputError(f"This {type(model).__name__} does not predict as its trees do, so it cannot be verified.")
        unconfirmed = attacked[own[len(table) :] == model.classes_[labels[attacked]]]
        verdicts[unconfirmed], adversarial[unconfirmed] = OPEN, np.nan
    return Verification(correct, verdicts == ROBUST, verdicts == OPEN, adversarial)


def decide(model: Ensemble, X: Floats, labels: Ints, threat: Threat, budget: int) -> tuple[Ints, Floats, Ints]:
    """Return each row's verdict, its attack and its unattacked prediction. `X` comes from `as_table`."""
    categorical = model.nodes["feature"][model.nodes["category_set"] != NUMERIC]
    if (threat.down[categorical] + threat.up[categorical]).any():
        raise InputError(
            "epsilon moves a column of categories, which have no distance. Give that column a radius of 0."
        )
    predicted = evaluate(model, X)[1]
    verdicts = np.where(predicted == labels, ROBUST, BROKEN)
    adversarial = np.full(X.shape, np.nan)
    adversarial[verdicts == BROKEN] = X[verdicts == BROKEN]
    n_classes = len(model.base)
    box = make_box(X.shape[1], n_classes)

    # Every rival is screened before any is searched, so that no budget goes on a row that breaks easily.
    hard = []
    for own in np.unique(labels[verdicts == ROBUST]).tolist():
        for rival in (label for label in range(n_classes) if label != own):
            rows = np.flatnonzero((labels == own) & (verdicts == ROBUST))
            outcome = screen(model, make_duel(model, own, rival), box, X, threat, rows, adversarial)
            verdicts[rows[outcome == BROKEN]] = BROKEN
            if (outcome == OPEN).any():
                hard.append((own, rival, rows[outcome == OPEN]))
    if hard:
        cuts = list_cuts(model)
        forest = make_forest(model, cuts)
        relaxation = make_relaxation(forest)
        budgets = np.full(len(X), min(budget, 2**62))
        for own, rival, rows in hard:
            rows = rows[verdicts[rows] != BROKEN]
            duel = make_duel(model, own, rival)
            outcome = search(model, duel, box, cuts, forest, relaxation, X, threat, rows, budgets, adversarial)
            verdicts[rows[outcome != ROBUST]] = outcome[outcome != ROBUST]
    return verdicts, adversarial, predicted


def _read_rows(model: Any, X: Any) -> tuple[Floats, list[Any] | None]:
    """Return the table, and its column names if it or the model has any."""
    names = column_names(X)
    trained_on = list(model.feature_names_in_) if hasattr(model, "feature_names_in_") else None
    if names and trained_on and names != trained_on:
        raise InputError(
            "X's columns are not those the model was fitted on, in order. Pass X[model.feature_names_in_]."
        )
    missing = "allow-nan" if get_tags(model).input_tags.allow_nan else True
    table = as_table(check_array(X, dtype=np.float64, ensure_all_finite=missing, input_name="X"))
    if table.shape[1] != model.n_features_in_:
        raise InputError(f"X has {table.shape[1]} features, but the model was fitted on {model.n_features_in_}.")
    return table, names or trained_on


def _read_labels(model: Any, y: ArrayLike, n_rows: int) -> Ints:
    """Return each row's index in `classes_`, or -1 for a class that the model never saw and so always gets wrong."""
    targets = column_or_1d(y)
    if len(targets) != n_rows:
        raise InputError(f"X has {n_rows} rows but y has {len(targets)}. Give one label for each row.")
    index = {label: position for position, label in enumerate(model.classes_.tolist())}
    labels = np.array([index.get(label, -1) for label in targets.tolist()])
    if (labels < 0).all():
        raise InputError(
            f"No label in y (such as {targets.tolist()[0]!r}) is one of the model's classes, {list(index)!r:.80}. "
            "Code y as it was for fitting."
        )
    return labels


def _own_predictions(model: Any, points: Floats) -> np.ndarray:
    """Ask the original model. One thread sums its trees in a fixed order, and plain arrays have no column names."""
    plain = copy(model)
    vars(plain).pop("feature_names_in_", None)
    if hasattr(plain, "n_jobs"):
        plain.n_jobs = 1
    return plain.predict(points)
