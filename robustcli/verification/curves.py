"""How a model's adversarial error went as it grew: split by split, or tree by tree."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import LEAF, Ensemble
from robustcli.model.importers import to_ensemble, to_model
from robustcli.model.threat import Epsilon
from robustcli.verification import DEFAULT_BUDGET
from robustcli.verification.decide import decide
from robustcli.verification.duel import BROKEN, OPEN
from robustcli.verification.verify import threat_for


class ErrorCurve(NamedTuple):
    """After `steps[i]` splits or rounds, the adversarial error is between `errors[i]` and that plus `undecided[i]`."""

    unit: Literal["splits", "rounds"]
    steps: Ints
    errors: Floats  # the share of rows with an attack
    undecided: Floats
    bounds: Floats | None  # the model's own `training_bounds_`


def error_curve(
    model: Any, X: ArrayLike, y: ArrayLike, epsilon: Epsilon, *, max_steps: int, budget: int = DEFAULT_BUDGET
) -> ErrorCurve:
    """Verify the model's early forms on its training rows, at up to `max_steps` sizes, the first and last included."""
    imported = to_model(model)
    ensemble, table = to_ensemble(model), imported.encode(X)
    labels = (np.asarray(y)[:, None] == model.classes_).argmax(axis=1)
    threat = threat_for(imported, epsilon)
    by_round = hasattr(model, "estimators_") or len(ensemble.roots) > 1
    steps = spread(1, len(ensemble.roots), max_steps) if by_round else spread(0, len(_splits(ensemble)), max_steps)
    shorten = first_trees if by_round else first_splits
    verdicts = np.array([decide(shorten(ensemble, step), table, labels, threat, budget)[0] for step in steps])
    bounds = np.asarray(getattr(model, "training_bounds_", ()), float)
    return ErrorCurve(
        unit="rounds" if by_round else "splits",
        steps=steps,
        errors=(verdicts == BROKEN).mean(axis=1),
        undecided=(verdicts == OPEN).mean(axis=1),
        bounds=bounds[steps - 1] if by_round and len(bounds) == len(ensemble.roots) else None,
    )


def spread(first: int, last: int, most: int) -> Ints:
    """Choose up to `most` whole numbers, closer together at the start, where errors change fastest."""
    count = min(most, last - first + 1)
    slack = last - first - (count - 1)
    return first + np.arange(count) + np.round(slack * np.linspace(0, 1, count) ** 2).astype(int)


def first_trees(model: Ensemble, count: int) -> Ensemble:
    """The ensemble after `count` rounds. The divisor stays, as it scales all classes alike."""
    return model._replace(roots=model.roots[:count].copy())


def first_splits(tree: Ensemble, count: int) -> Ensemble:
    """The tree after `count` splits. An inner node still holds the value that it had as a leaf."""
    nodes = tree.nodes.copy()
    nodes["feature"][_splits(tree)[count:]] = LEAF
    return tree._replace(nodes=nodes)


def _splits(tree: Ensemble) -> Ints:
    """The inner nodes in the order of their splitting, which is that of their left children."""
    inner = np.flatnonzero(tree.nodes["feature"] != LEAF)
    return inner[np.argsort(tree.nodes["left"][inner])]
