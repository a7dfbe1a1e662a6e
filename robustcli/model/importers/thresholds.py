"""Import the cut-off of scikit-learn's FixedThresholdClassifier and TunedThresholdClassifierCV."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from robustcli.model.arrays import Floats, Ints
from robustcli.model.importers.guards import BOOSTERS, check_importable, refusal, wrapped
from robustcli.model.importers.scikit_learn import ask
from robustcli.model.model import Model


def with_threshold_of(thresholder: Any, model: Model) -> Model:
    """Give `model`, imported from inside `thresholder`, its cut-off."""
    name = type(thresholder).__name__
    if hasattr(thresholder, "best_threshold_"):
        threshold, positive = thresholder.best_threshold_, thresholder._curve_scorer._get_pos_label()
    else:
        threshold, positive = thresholder.threshold, thresholder.pos_label
    if len(model.classes) != 2 or positive not in (None, model.classes[1]):
        raise refusal(name, "its pos_label must be the second of two classes", "Recode the labels so that it is")
    if thresholder.response_method == "decision_function":
        inner = wrapped(thresholder)
        if check_importable(inner).__name__ not in BOOSTERS:
            raise refusal(name, f"it cuts the decision_function of a {type(inner).__name__}", "Cut predict_proba")
        cutoff = 0.0 if threshold == "auto" else float(threshold)
        oracle = partial(_reaches, partial(ask, inner, model, "decision_function"), cutoff)
        return replace(model, trees=model.trees._replace(cutoff=cutoff, last_wins_ties=True), oracle=oracle)
    if model.link.float32 and isinstance(threshold, np.float64):
        # numpy rounds a Python float to the probabilities' float32, but compares one of its own unrounded.
        nearest = np.float32(threshold)
        threshold = nearest if nearest >= threshold else np.nextafter(nearest, np.float32(1))
    return model.at_threshold(0.5 if threshold == "auto" else threshold)


def _reaches(scores: Callable[[Floats], Floats], cutoff: float, table: Floats) -> Ints:
    return (scores(table) >= cutoff).astype(np.int64)
