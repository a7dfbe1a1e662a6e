"""Fitting a model to a user's table."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from robustcli.errors import InputError
from robustcli.model import coding
from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import Ensemble
from robustcli.model.importers import to_model
from robustcli.model.importers.splits import with_category_sets
from robustcli.model.model import Model
from robustcli.model.threat import Threat, check_limits, ranges_of
from robustcli.model.threat_model import ThreatModel
from robustcli.names import find_name
from robustcli.trees.base import ClassWeight, ConstantModelWarning, TreeClassifier


def _numbered(y: np.ndarray, positive: str | None) -> tuple[Ints, np.ndarray]:
    """Number the classes. Of two, the one that a threshold is about comes second: among words, the rarer."""
    labels, classes = pd.factorize(y, sort=True)
    if len(classes) < 2:
        raise InputError("The training rows are all of one class. Add rows of another, or check --target.")
    if positive is not None and len(classes) > 2:
        raise InputError(f"--positive needs two classes, and there are {len(classes)}. Leave it out.")
    swap = len(classes) == 2 and isinstance(classes[0], str) and labels.mean() > 0.5
    if positive is not None:
        swap = find_name("class", positive, classes.tolist()) == classes[0]
    return (1 - labels, classes[::-1].copy()) if swap else (labels, classes)


def _on_categories(trees: Ensemble, categories: Mapping[int, tuple[Any, ...]]) -> Ensemble:
    """Turn thresholds on codes into sets of them, so that the verifier lets the attacker pick any."""
    at = np.flatnonzero(np.isin(trees.nodes["feature"], list(categories)))
    codes = {feature: np.arange(len(known), dtype=np.int32) for feature, known in categories.items()}
    splits = trees.nodes[["feature", "threshold"]][at].tolist()
    above = [codes[feature][codes[feature] > threshold] for feature, threshold in splits]
    return with_category_sets(trees, at, above, go_right=True)  # an unseen code, -1, stays left of every threshold


class Training:
    """Training rows, coded once for every model that is fitted to them."""

    def __init__(self, frame: pd.DataFrame, y: np.ndarray, threat_model: ThreatModel, positive: str | None) -> None:
        self.columns, self.categories = tuple(frame.columns), coding.find_categories(frame)
        self.X: Floats = coding.encode(frame, len(self.columns), None, self.categories, allows_missing=True)
        (self.labels, self.classes), self.ranges = _numbered(y, positive), ranges_of(self.X)
        self.threat: Threat = threat_model.resolve(self.columns, self.categories, self.classes.tolist(), self.ranges)
        self._frame = frame if self.categories else None
        check_limits(self.threat, self.X, self.columns)

    def class_weights(self, by_label: Mapping[str, float]) -> dict[int, float]:
        """Return a weight for each class index."""
        return dict(enumerate(coding.class_weights(by_label, self.classes.tolist()).tolist()))

    def fit(self, estimator: Any, class_weight: ClassWeight, threshold: float | None) -> Model:
        """Fit an estimator to the class indices. One that is not ours takes category codes for numbers."""
        ours, parameters = isinstance(estimator, TreeClassifier), estimator.get_params()
        if class_weight and "class_weight" not in parameters:
            raise InputError(f"{type(estimator).__name__} takes no class weights. Use fprdt, pradaboost or boxboost.")
        if len(self.classes) > 2 and not get_tags(estimator).classifier_tags.multi_class:
            raise InputError(
                f"This method takes two classes, and there are {len(self.classes)}. Use boxboost, fprdt or pradaboost."
            )
        for name, value in (("class_weight", class_weight), ("threshold", threshold)):
            if name in parameters:
                estimator.set_params(**{name: value})
        X = self._frame if ours and self.categories else self.X
        with warnings.catch_warnings(action="ignore", category=ConstantModelWarning):  # the summary says so
            model = to_model(estimator.fit(X, self.labels), threshold)
        if not ours and self.categories:
            model = replace(model, trees=_on_categories(model.trees, self.categories))
        known = {"columns": self.columns, "categories": self.categories, "threat": self.threat, "ranges": self.ranges}
        return replace(model, classes=self.classes, **known)  # type: ignore[arg-type]
