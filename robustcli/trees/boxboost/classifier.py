"""BoxBoost as a scikit-learn classifier."""

from collections.abc import Iterable, Sequence
from copy import copy
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from robustcli.model.arrays import Floats
from robustcli.model.ensemble import LEAF, NODE, NUMERIC, Ensemble
from robustcli.model.link import LOGISTIC
from robustcli.model.threat import Epsilon
from robustcli.trees.base import COUNT, ClassWeight, RandomState, TreeClassifier
from robustcli.trees.boxboost.boosting import Booster, Boxes, Recipe
from robustcli.trees.boxboost.grid import MAX_THRESHOLDS, Layout, make_grid
from robustcli.trees.boxboost.sample import LEFT, MAX_CONDITIONS

_WIDE, _WIDE_THRESHOLDS = 100, 32


class BoxBoostClassifier(TreeClassifier):
    """A sum of boxes, each for one class, fitted so that its certified margin is positive on as many rows as can be.

    Parameters
    ----------
    epsilon, class_weight, threshold, n_jobs, random_state
        As for `FPRDTClassifier`.
    n_estimators : int
        The rounds. Each offers every class one box; a fifth or so of those last. 200 is the fast setting.
    learning_rate : float
    max_depth : int or None
        The most conditions in a box. None is 200.
    max_thresholds : int or None
        Per feature, up to 127. By default 127, or 32 with over 100 features.
    verbose : bool
        Show a progress bar on standard error.

    Attributes
    ----------
    estimators_ : list of one-box BoxBoostClassifier
    training_margins_ : array of shape (n_rows,)
        Each training row's certified margin, a lower bound on its class's lead anywhere in its threat box.
    ensemble_ : Ensemble
        The boxes, as one-sided trees in the common format.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        "n_estimators": [COUNT],
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "max_thresholds": [Interval(Integral, 1, MAX_THRESHOLDS, closed="both"), None],
        "verbose": ["verbose"],
    }
    _link = LOGISTIC
    _takes_an_attacker = True
    _recipe = Recipe()

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        n_estimators: int = 1500,
        learning_rate: float = 0.5,
        max_depth: int | None = None,
        max_thresholds: int | None = None,
        class_weight: ClassWeight = None,
        threshold: float | None = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.epsilon = epsilon
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.max_thresholds = max_thresholds
        self.class_weight = class_weight
        self.threshold = threshold
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Boost. Sample weights that are all whole numbers stand for repeated rows."""
        data = self._training_set(X, y, sample_weight)
        most = self.max_thresholds or (_WIDE_THRESHOLDS if self.n_features_in_ > _WIDE else MAX_THRESHOLDS)
        grid, layout = make_grid(data, int(most), self.n_jobs)
        depth, rounds = int(self.max_depth or MAX_CONDITIONS), int(self.n_estimators)
        booster = Booster(grid, self._recipe, rounds, float(self.learning_rate), depth, self._seed(), self.n_jobs)
        booster.run(_with_progress(range(rounds)) if self.verbose else range(rounds))
        self.training_margins_ = booster.margins()[layout.places]
        return self._set_tree(_as_trees(booster.boxes, layout))._warn_if_constant()

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the second class's lead over the first; with more classes, each one's score, (n_rows, n_classes)."""
        return self._leads(X)

    @property
    def estimators_(self) -> list[Self]:
        check_is_fitted(self)
        trees, members = self.ensemble_, [copy(self) for _ in self.ensemble_.roots]
        for at, member in enumerate(members):
            member.ensemble_ = trees._replace(roots=trees.roots[at : at + 1], base=np.zeros_like(trees.base))
        return members


def _with_progress(rounds: range) -> Iterable[int]:
    from rich.console import Console
    from rich.progress import track

    return track(rounds, "BoxBoost", console=Console(stderr=True), transient=True)


def _as_trees(by_class: Sequence[Boxes], layout: Layout) -> Ensemble:
    """Chain each box's conditions: a split is followed by the leaf of the rows that fail it, and then by the rest."""
    kept = [(label, at) for label, boxes in enumerate(by_class) for at in np.flatnonzero(boxes.values)]
    kept.sort(key=lambda pair: -by_class[pair[0]].values[pair[1]])
    conditions = [by_class[label].conditions[at] for label, at in kept] or [np.empty((0, 3), np.int64)]
    sizes = np.array([len(box) for box in conditions])
    ends = np.cumsum(2 * sizes + 1)
    listed, cut, side = np.concatenate(conditions).T
    splits = 2 * np.arange(len(listed)) + np.repeat(np.arange(len(sizes)), sizes)
    nodes, values = np.zeros(ends[-1], NODE), np.zeros((ends[-1], len(by_class)))
    nodes["feature"], nodes["category_set"] = LEAF, NUMERIC
    nodes["feature"][splits], nodes["threshold"][splits] = layout.features[listed], layout.thresholds[listed, cut]
    nodes["left"][splits], nodes["right"][splits] = splits + 1 + (side == LEFT), splits + 2 - (side == LEFT)
    for end, (label, at) in zip(ends, kept, strict=False):
        values[end - 1, label] = by_class[label].values[at]
    base = np.array([boxes.base for boxes in by_class])
    if len(by_class) == 2:  # one score, as a threshold expects
        values, base = (values - values[:, :1]), base - base[0]
    return Ensemble(nodes, values, (ends - 2 * sizes - 1).astype(np.uint32), base, np.zeros((0, 0), np.bool_))
