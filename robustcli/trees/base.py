"""What our tree classifiers share: checking input once, at the top, and predicting from the common format."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite, check_random_state
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from robustcli.errors import InputError
from robustcli.model import coding
from robustcli.model.arrays import Floats, Ints, as_table
from robustcli.model.ensemble import Ensemble, is_constant
from robustcli.model.link import SHARES, Link
from robustcli.model.model import Model
from robustcli.model.predictor import evaluate
from robustcli.model.threat import Epsilon, Threat, check_limits, column_names, make_threat, ranges_of
from robustcli.threads import in_threads
from robustcli.trees.encoding import encode

RandomState = int | np.random.RandomState | None
ClassWeight = dict[Any, float] | Literal["balanced"] | None
COUNT = Interval(Integral, 1, None, closed="left")
MAX_CLASSES = 1000
_MAX_COPIES = 2**31
Member = TypeVar("Member", bound="TreeClassifier")
CONSTANT = (
    "The model is a constant: under this threat no split did better than always giving one class. "
    "Lower epsilon, give a rare class more weight, or add columns that tell the classes apart."
)


class ConstantModelWarning(UserWarning):
    """Such a model is trivially robust on one class, and useless."""


class TrainingSet(NamedTuple):
    """Checked training rows, as finite numbers with plain boxes. Row `i` weighs `copies[i] * shares[i]`."""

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


def _needs_no_converting(X: Any, y: Any) -> bool:
    """scikit-learn takes longer to find that out than a small tree takes to grow."""
    arrays = type(X) is type(y) is np.ndarray
    return (
        arrays
        and X.dtype == np.float64
        and y.dtype.kind in "biu"
        and X.ndim == 2
        and X.size > 0
        and y.shape == (len(X),)
    )


def _surely_finite(table: Floats, n_jobs: int | None) -> bool:
    """One sum clears most tables."""

    def is_finite(thread: int, n_threads: int) -> bool:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.isfinite(table[len(table) * thread // n_threads : len(table) * (thread + 1) // n_threads].sum())

    return all(in_threads(is_finite, n_jobs if table.size > 2**21 else None))


class TreeClassifier(ClassifierMixin, BaseEstimator):
    """A robust classifier whose fitted trees are `ensemble_`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "epsilon": [Interval(Real, 0, None, closed="left"), "array-like", Mapping, HasMethods("resolve")],
        "max_depth": [COUNT, None],
        "min_samples_split": [Interval(Integral, 2, None, closed="left")],
        "min_samples_leaf": [COUNT],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "threshold": [Interval(Real, 0, 1, closed="neither"), None],
        "n_jobs": [COUNT, Interval(Integral, None, -1, closed="right"), None],
        "random_state": ["random_state"],
    }
    _link: ClassVar[Link] = SHARES
    _takes_an_attacker: ClassVar[bool] = False  # can it train against one who moves only some classes?
    epsilon: Epsilon
    random_state: RandomState
    ensemble_: Ensemble

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's class. A tie goes to the first of `classes_`."""
        labels = evaluate(self._as_model().trees, self._rows(X))[1]
        return self.classes_[labels]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return each class's share of the vote, or what its score implies. Neither is a calibrated probability."""
        model = self._as_model()
        return model.link.probabilities(evaluate(model.trees, self._rows(X))[0])

    def _evaluate(self, X: ArrayLike) -> tuple[Floats, Ints]:
        rows = self._rows(X)
        return evaluate(self.ensemble_, rows)

    def _leads(self, X: ArrayLike) -> Floats:
        scores = self._evaluate(X)[0]
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        if getattr(self, "categories_", None):
            return self._as_model().encode(X)
        return as_table(validate_data(self, X, dtype=np.float64, reset=False, ensure_all_finite="allow-nan"))

    def _as_model(self) -> Model:
        check_is_fitted(self)
        threshold = getattr(self, "threshold_", None)
        model = Model(
            trees=self.ensemble_,
            classes=np.asarray(self.classes_),
            n_features=self.n_features_in_,
            columns=tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None,
            categories=getattr(self, "categories_", {}),
            link=replace(self._link, odds=threshold / (1 - threshold)) if threshold else self._link,
            threat=getattr(self, "threat_", None),
            ranges=getattr(self, "ranges_", None),
            origin=type(self).__name__.removesuffix("Classifier"),
        )
        return model.at_threshold(threshold) if threshold else model

    def _training_set(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> TrainingSet:
        self.__dict__.pop("ensemble_", None)  # a fit that fails must not leave old trees beside new columns
        self._validate_params()
        table, labels, has_missing = self._read(X, y)
        self.threat_ = self._threat(table, column_names(X))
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
        shares = shares * self._class_shares(np.bincount(labels, copies * shares, len(self.classes_)))[labels]
        table, threat, self._encoding = encode(
            as_table(table), labels, copies, self.threat_, self.categories_, has_missing=has_missing
        )
        return TrainingSet(table, labels, copies, shares, threat)

    def _read(self, X: Any, y: ArrayLike) -> tuple[Floats, Ints, bool]:
        """Note the columns and classes. Return the coded table, class indices, and whether any cell is empty."""
        self.categories_ = coding.find_categories(X)
        if self.categories_:
            coded = coding.encode(X, X.shape[1], None, self.categories_, allows_missing=True)
            X = type(X)(coded, columns=X.columns, copy=False)
        table, targets = validate_data(
            self, X, y, skip_check_array=_needs_no_converting(X, y), dtype=np.float64, ensure_all_finite=False
        )
        has_missing = not _surely_finite(table, getattr(self, "n_jobs", None))
        if has_missing:
            assert_all_finite(table, allow_nan=True, input_name="X")
        if targets.dtype.kind not in "biu":
            check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) > MAX_CLASSES:
            raise InputError(f"y has {len(self.classes_)} classes; the limit is {MAX_CLASSES}. Is it a class label?")
        return table, labels, has_missing and bool(np.isnan(table).any())

    def _threat(self, table: Floats, names: list[Any] | None) -> Threat:
        self.ranges_ = ranges_of(table) if hasattr(self.epsilon, "resolve") else None
        known = {"categories": self.categories_, "classes": self.classes_.tolist(), "ranges": self.ranges_}
        threat = make_threat(self.epsilon, table.shape[1], names, **known)
        check_limits(threat, table, names)
        if not (threat.movers.all() or self._takes_an_attacker):
            raise InputError(
                f"{type(self).__name__} cannot train against an attacker who moves only some classes. "
                "Leave `attacker` out, or use FPRDT, PRAdaBoost or BoxBoost."
            )
        return threat

    def _class_shares(self, sizes: np.ndarray) -> Floats:
        """Each class's weight, at most 1. At a threshold t, errors on the two classes cost t and 1 - t."""
        given, weights = getattr(self, "class_weight", None), np.ones(len(sizes))
        if isinstance(given, str):
            weights = 1 / np.where(sizes > 0, sizes, sizes.max())
        elif given:
            weights = coding.class_weights(given, self.classes_.tolist())
        self.threshold_ = getattr(self, "threshold", None)
        if self.threshold_:
            if len(sizes) != 2:
                raise InputError(f"A threshold needs two classes, and y has {len(sizes)}. Use class weights instead.")
            weights = weights * [self.threshold_, 1 - self.threshold_]
        return weights / weights.max()

    def _set_tree(self, tree: Ensemble) -> Self:
        """Keep trees that were grown on the `TrainingSet`."""
        self.ensemble_ = self._encoding.restore(tree)
        return self

    def _warn_if_constant(self) -> Self:
        if len(self.classes_) > 1 and is_constant(self.ensemble_):
            warnings.warn(CONSTANT, ConstantModelWarning, stacklevel=3)
        return self

    def _shared_with(self, kind: type[Member]) -> Member:
        """Return an estimator of another kind with those of our parameters that it has."""
        return kind(**{name: getattr(self, name) for name in kind._get_param_names()})

    def _as_member(self, member: Member) -> Member:
        """Tell one of an ensemble's trees the classes and columns that it is fitted on."""
        for name in ("classes_", "n_features_in_", "feature_names_in_", "categories_", "threat_", "_encoding"):
            if hasattr(self, name):
                setattr(member, name, getattr(self, name))
        return member

    def _seeds(self, rounds: int) -> list[int]:
        return np.random.default_rng(self._seed()).integers(2**31, size=rounds).tolist()

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)  # seeding a RandomState takes longer than a small fit
        return int(check_random_state(self.random_state).randint(2**31 - 1))
