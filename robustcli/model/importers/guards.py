"""Which classes can be imported: the known ones, and subclasses that inherit all that predicts.

So the trees are the model by construction: comparing predictions on some rows could not show that they agree on every
point of a box.
"""

from functools import cache
from inspect import getattr_static
from typing import Any

from robustcli.errors import InputError

TREES = ("DecisionTreeClassifier", "ExtraTreeClassifier")
FORESTS = ("RandomForestClassifier", "ExtraTreesClassifier")
BOOSTERS = ("AdaBoostClassifier", "GradientBoostingClassifier", "HistGradientBoostingClassifier")
THRESHOLDERS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
# By name, so that no library is imported just to ask.
_KNOWN = {
    "sklearn": TREES + FORESTS + BOOSTERS + THRESHOLDERS,
    "xgboost": ("XGBClassifier", "XGBRFClassifier", "Booster"),
    "lightgbm": ("LGBMClassifier", "Booster"),
}

# What a subclass may replace. Any other method might take part in prediction.
_TRAINING_ONLY = {"__init__", "fit", "_fit", "get_params", "set_params", "__sklearn_tags__", "__repr__"}
_SLOTS = {"__dict__", "__weakref__"}  # every plain class brings its own
_OWN_CLASS = "A class of your own can subclass robustcli.trees.base.TreeClassifier and set `ensemble_` in fit."


def check_importable(model: Any) -> type:
    """Return the known class whose predictions `model` makes, or refuse it. It need not be fitted."""
    kind: type = type(model)
    name, base = kind.__name__, _known_base(kind)
    if base is None:
        raise InputError(
            f"A {name} cannot be verified. Pass a robustcli classifier or one of scikit-learn's "
            f"{', '.join(TREES + FORESTS + BOOSTERS)}, or a classifier or Booster of XGBoost or LightGBM. "
            "From a pipeline or a search, pass the fitted tree model itself, "
            f"with X and epsilon in the units that it sees. {_OWN_CLASS}"
        )
    if replaced := _replaced(kind, base) | (vars(model).keys() & _guarded(base)):
        raise InputError(
            f"A {name} cannot be verified: it replaces {', '.join(sorted(replaced))} of {base.__name__}, "
            f"so it may not predict as its trees do. Replace only __init__ and fit. {_OWN_CLASS}"
        )
    if base.__name__ == "AdaBoostClassifier" and model.estimator is not None:
        check_member(model, model.estimator)
    if base.__name__ in THRESHOLDERS:
        check_importable(wrapped(model))
    return base


def check_member(model: Any, member: Any) -> None:
    """Refuse a member of an ensemble that is not a plain tree."""
    base = _known_base(type(member))
    if base is None or base.__name__ not in TREES:
        raise InputError(
            f"This {type(model).__name__} of {type(member).__name__} cannot be verified. Use DecisionTreeClassifier."
        )
    check_importable(member)


def wrapped(thresholder: Any) -> Any:
    """Return the model whose scores one of `THRESHOLDERS` cuts."""
    inner = getattr(thresholder, "estimator_", thresholder.estimator)
    return (
        inner.estimator if (library_of(type(inner)), type(inner).__name__) == ("sklearn", "FrozenEstimator") else inner
    )


def library_of(kind: type) -> str:
    """Return the package that defines a class."""
    return kind.__module__.partition(".")[0]


def refusal(name: str, cause: str, remedy: str) -> InputError:
    """Build the error for a model that the common format cannot hold exactly."""
    return InputError(f"This {name} cannot be verified: {cause}. {remedy}.")


def _known_base(kind: type) -> type | None:
    for base in kind.__mro__:
        if base.__name__ in _KNOWN.get(library_of(base), ()):
            return base
        if library_of(base) == "robustcli" and hasattr(base, "predict"):
            return base
    return None


@cache
def _guarded(base: type) -> frozenset[str]:
    """The methods and properties that a subclass must leave alone. scikit-learn remakes `set_*_request` for each."""
    names = (name for name in dir(base) if name not in _TRAINING_ONLY and not name.endswith("_request"))
    return frozenset(name for name in names if hasattr(getattr_static(base, name), "__get__")) - _SLOTS


@cache
def _replaced(kind: type, base: type) -> frozenset[str]:
    return frozenset(name for name in _guarded(base) if getattr_static(kind, name) is not getattr_static(base, name))
