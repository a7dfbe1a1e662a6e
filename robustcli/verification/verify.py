"""Decide, row by row, whether any point of the threat box is misclassified."""

from dataclasses import replace
from functools import cache
from itertools import repeat
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robustcli.errors import InputError
from robustcli.model.arrays import Floats, Ints
from robustcli.model.importers import to_model
from robustcli.model.model import Model
from robustcli.model.threat import Epsilon, Threat, check_limits, column_names, make_threat, ranges_of
from robustcli.names import find_columns
from robustcli.verification import DEFAULT_BUDGET
from robustcli.verification.decide import decide
from robustcli.verification.duel import BROKEN, OPEN, ROBUST
from robustcli.verification.markers import with_markers
from robustcli.verification.original import asking_about
from robustcli.verification.result import Verification


def verify(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    epsilon: "Epsilon | None" = None,
    *,
    threshold: float | None = None,
    ranges_from: ArrayLike | None = None,
    budget: int = DEFAULT_BUDGET,
    n_jobs: int | None = None,
) -> Verification:
    """Prove each row robust or find an attack on it.

    Parameters
    ----------
    model : fitted classifier
        One of ours, a tree model of scikit-learn, XGBoost or LightGBM, or the result of `load_model`.
    X, y : arrays of shape (n_rows, n_features) and (n_rows,)
        The rows and their true classes. A DataFrame's columns are matched by name.
    epsilon : number, array of shape (n_features,) or (n_features, 2), mapping by column name, or ThreatModel
        How far the attacker may move each feature, in the units of X. A pair is (down, up). The box is closed.
        By default, the threat that one of our models was trained against.
    threshold : float or None
        The probability of the second of two classes from which the deployed model predicts it.
    ranges_from : array or DataFrame
        The training rows, if a ThreatModel has radii in percent and the model does not know its columns' ranges.
    budget : int
        The most tree nodes that the exact search visits for one row before it leaves the row undecided.
    n_jobs : int or None
        Threads that share the rows, for the radii too. None is one, and -1 is all cores. The results are the same.
    """
    imported = to_model(model, threshold)
    if not (isinstance(budget, Real) and 0 <= budget < np.inf):
        raise InputError(f"budget must be a finite number of node visits, 0 or more; got {budget!r}.")
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs)):
        raise InputError(f"n_jobs must be a number of threads, or -1 for all cores; got {n_jobs!r:.40}.")
    if ranges_from is not None:
        imported = replace(imported, ranges=ranges_of(imported.encode(ranges_from)))
    table = imported.encode(X)
    threat = threat_for(imported, epsilon, column_names(X))
    return verify_table(imported, table, read_labels(imported, y, len(table)), threat, int(budget), n_jobs)


def verify_table(
    model: Model, X: Floats, labels: Ints, threat: Threat, budget: int = DEFAULT_BUDGET, n_jobs: int | None = None
) -> Verification:
    """Verify rows from `model.encode`. An imported model's own library is asked about every row and every attack."""
    check_limits(threat, X, model.columns)
    model, threat = with_markers(model, X, threat)
    with asking_about(model, X, n_jobs) as answers:
        verdicts, adversarial, predicted = decide(model.trees, X, labels, threat, budget, n_jobs)
    if answers:
        attacked = np.flatnonzero((predicted == labels) & (verdicts == BROKEN))
        of_rows, of_attacks = answers(adversarial[attacked])
        if (of_rows != predicted).any():
            raise InputError(f"This {model.origin} does not predict as its trees do, so it cannot be verified.")
        unconfirmed = attacked[of_attacks == labels[attacked]]
        verdicts[unconfirmed], adversarial[unconfirmed] = OPEN, np.nan
    return Verification(
        robust=verdicts == ROBUST,
        undecided=verdicts == OPEN,
        adversarial=adversarial,
        model=model,
        threat=threat,
        X=X,
        labels=labels,
        predicted=predicted,
        budget=budget,
        n_jobs=n_jobs,
    )


def threat_for(model: Model, epsilon: "Epsilon | None", names: list[Any] | None = None) -> Threat:
    """Lay `epsilon` over the model's columns, or else over `names`, those of the rows."""
    if epsilon is None:
        if model.threat is None:
            raise InputError(f"This {model.origin} holds no threat model. Give one: --epsilon, or in Python epsilon=.")
        return model.threat
    names, columns = names or [], model.columns or ()
    named = columns and any(isinstance(name, str) for name in names)
    by_position = np.iterable(epsilon) and not any(hasattr(epsilon, name) for name in ("items", "resolve", "movers"))
    if named and by_position and find_columns(columns, names) != list(range(len(names))):
        raise InputError(
            "X's columns are not those the model was fitted on, in order, so a list of radii is ambiguous. "
            "Give epsilon by column name."
        )
    known: dict[str, Any] = {"categories": model.categories, "classes": model.classes.tolist(), "ranges": model.ranges}
    return make_threat(epsilon, model.n_features, columns or names or None, **known)


def read_labels(model: Model, y: ArrayLike, n_rows: int) -> Ints:
    """Return each row's index in `classes`, or -1 for a class that the model never saw and so always gets wrong."""
    targets = np.asarray(y)
    if targets.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"X has {n_rows} rows but y has the shape {targets.shape}. Give one label for each row.")
    targets, classes = targets.ravel(), model.classes
    index = {label: position for position, label in enumerate(classes.tolist())}
    if targets.dtype == classes.dtype and classes.dtype.kind in "biufU":
        order = np.argsort(classes)
        nearest = order[np.searchsorted(classes[order][:-1], targets)]
        labels = np.where(classes[nearest] == targets, nearest, -1)
    else:  # Python's equality, under which 1, 1.0 and True are one label
        labels = np.fromiter(map(index.get, targets.tolist(), repeat(-1)), np.int64, n_rows)
    if model.reads_as_files_do and (labels < 0).any():
        from robustcli.words import matcher  # it imports pandas

        look_up = cache(matcher(classes.tolist()))
        labels[labels < 0] = [index.get(look_up(str(label)), -1) for label in targets[labels < 0].tolist()]
    if (labels < 0).all():
        raise InputError(
            f"No label in y (such as {targets.item(0)!r:.60}) is one of the model's classes, "
            f"{classes.tolist()!r:.80}. Code y as it was for fitting."
        )
    return labels
