"""What our tree classifiers share: checking input once, at the top, and predicting from the common format."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from robustcli.errors import InputError
from robustcli.model.arrays import Floats, Ints, as_table
from robustcli.model.ensemble import Ensemble, evaluate
from robustcli.model.threat import Epsilon, Threat, column_names, make_threat

RandomState = int | np.random.RandomState | None
COUNT = Interval(Integral, 1, None, closed="left")
MAX_CLASSES = 1000
_MAX_COPIES = 2**31
Member = TypeVar("Member", bound="TreeClassifier")


class TrainingSet(NamedTuple):
    """Checked training rows. Row `i` weighs `copies[i] * shares[i]`."""

    X: Floats
    labels: Ints  # indices into `classes_`
    copies: Ints  # whole-number sample weights, which stand for repeated rows
    shares: Floats  # any other sample weights
    threat: Threat

    def majority(self) -> int:
        """Return the heaviest class under the user's weights."""
        return majority(self.labels, self.copies * self.shares)


def majority(labels: Ints, weights: ArrayLike) -> int:
    """Return the heaviest class; the first on a tie."""
    return int(np.bincount(labels, np.asarray(weights)).argmax())


def whole_weights(copies: Ints, shares: Floats) -> Ints:
    """Scale weights to positive whole numbers that sum to about 2**60: their sums and differences are exact."""
    exponent = np.frexp(shares.max())[1] + int(copies.sum()).bit_length()
    return copies * np.maximum(np.ldexp(shares, 60 - exponent).astype(np.int64), 1)


class TreeClassifier(ClassifierMixin, BaseEstimator):
    """A robust classifier whose fitted trees are `ensemble_`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "epsilon": [Interval(Real, 0, None, closed="left"), "array-like", Mapping],
        "max_depth": [COUNT, None],
        "min_samples_split": [Interval(Integral, 2, None, closed="left")],
        "min_samples_leaf": [COUNT],
        "random_state": ["random_state"],
    }
    epsilon: Epsilon
    random_state: RandomState
    ensemble_: Ensemble

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's class. A tie goes to the first of `classes_`."""
        labels = self._evaluate(X)[1]
        return self.classes_[labels]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each class's share of the vote, (n_rows, n_classes). These are not calibrated probabilities."""
        scores = self._evaluate(X)[0]
        return scores / scores.sum(axis=1, keepdims=True)

    def _evaluate(self, X: ArrayLike) -> tuple[Floats, Ints]:
        check_is_fitted(self)
        return evaluate(self.ensemble_, as_table(validate_data(self, X, dtype=np.float64, reset=False)))

    def _training_set(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> TrainingSet:
        self.__dict__.pop("ensemble_", None)  # a fit that fails must not leave old trees beside new columns
        self._validate_params()
        table, targets = validate_data(self, X, y, dtype=np.float64)
        if targets.dtype.kind not in "biu":
            check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) > MAX_CLASSES:
            raise InputError(f"y has {len(self.classes_)} classes; the limit is {MAX_CLASSES}. Is it a class label?")
        threat = make_threat(self.epsilon, table.shape[1], column_names(X))
        copies, shares = np.ones(len(labels), np.int64), np.ones(len(labels))
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, table, dtype=np.float64, ensure_non_negative=True)
            if not weights.all():
                table, labels, copies, shares, weights = (
                    a[weights > 0] for a in (table, labels, copies, shares, weights)
                )
            if not len(weights):
                raise InputError("Every sample weight is zero. Give at least one row a positive weight.")
            if (weights == np.floor(weights)).all() and weights.sum() < _MAX_COPIES:
                copies = weights.astype(np.int64)
            else:
                shares = weights / weights.max()
        return TrainingSet(as_table(table), labels, copies, shares, threat)

    def _shared_with(self, kind: type[Member]) -> Member:
        """Return an estimator of another kind with those of our parameters that it has."""
        return kind(**{name: getattr(self, name) for name in kind._get_param_names()})

    def _as_member(self, member: Member) -> Member:
        """Tell one of an ensemble's trees the classes and columns that it is fitted on."""
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                setattr(member, name, getattr(self, name))
        return member

    def _seeds(self, rounds: int) -> list[int]:
        return np.random.default_rng(self._seed()).integers(2**31, size=rounds).tolist()

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)  # seeding a RandomState takes longer than a small fit
        return int(check_random_state(self.random_state).randint(2**31 - 1))
