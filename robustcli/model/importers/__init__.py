"""Convert fitted models into the common format, exactly or not at all."""

from dataclasses import replace
from typing import Any

import numpy as np

from robustcli.errors import InputError
from robustcli.model.checks import flaw
from robustcli.model.ensemble import Ensemble
from robustcli.model.importers import lightgbm, scikit_learn, xgboost
from robustcli.model.importers.guards import THRESHOLDERS, TREES, check_importable, library_of, wrapped
from robustcli.model.importers.probe import confirmed
from robustcli.model.importers.thresholds import with_threshold_of
from robustcli.model.model import Model

__all__ = ["check_importable", "to_ensemble", "to_model"]


def to_model(model: Any, threshold: float | None = None) -> Model:
    """Return one of our classifiers, or one of scikit-learn, XGBoost or LightGBM, as a `Model`.

    With `threshold`, the second of two classes is predicted when its probability is at least that.
    """
    converted = _convert(model)
    if threshold is not None:
        converted = converted.at_threshold(threshold)
    return converted if isinstance(model, Model) else confirmed(converted)


def to_ensemble(model: Any) -> Ensemble:
    """Return just the trees, without asking the library to confirm them. A lone scikit-learn tree casts one vote."""
    trees = _convert(model).trees
    is_lone_tree = not isinstance(model, Model) and check_importable(model).__name__ in TREES
    return scikit_learn.as_votes(trees, 0.0) if is_lone_tree else trees


def _convert(model: Any) -> Model:
    if isinstance(model, Model):
        return _checked(model, "This Model")
    # scikit-learn takes half of a command's time to import, and model files do without it.
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    base = check_importable(model)
    # FixedThresholdClassifier needs no fit of its own around a fitted model.
    if isinstance(model, BaseEstimator) and base.__name__ != "FixedThresholdClassifier":
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError(f"This {type(model).__name__} is not fitted. Call its fit method first.") from None
    if base.__name__ in THRESHOLDERS:
        return with_threshold_of(model, _convert(wrapped(model)))
    match library_of(base):
        case "sklearn":
            return scikit_learn.from_estimator(model, base.__name__)
        case "xgboost":
            return xgboost.from_object(model)
        case "lightgbm":
            return lightgbm.from_object(model)
    return _from_ours(model, trusted=base is type(model))


def _from_ours(model: Any, trusted: bool) -> Model:
    name = type(model).__name__
    trees = getattr(model, "ensemble_", None)
    if not (isinstance(trees, Ensemble) and hasattr(model, "classes_") and hasattr(model, "n_features_in_")):
        raise InputError(f"{name}.fit must set ensemble_ to an Ensemble, classes_ and n_features_in_.")
    bare = Model(trees=trees, classes=np.asarray(model.classes_), n_features=model.n_features_in_, origin=name)
    if not trusted:
        _checked(bare, f"The ensemble_ of this {name}")
    if hasattr(model, "_as_model"):
        return model._as_model()
    return replace(bare, columns=scikit_learn.columns_of(model), allows_missing=scikit_learn.allows_missing(model))


def _checked(model: Model, subject: str) -> Model:
    if cause := flaw(model):
        raise InputError(f"{subject} cannot be verified: {cause}.")
    return model
