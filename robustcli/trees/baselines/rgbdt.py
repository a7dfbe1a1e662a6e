"""Robust gradient-boosted trees (Chen, Zhang, Boning and Hsieh, 2019)."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.utils._param_validation import Interval

from robustcli.model.arrays import Floats
from robustcli.model.threat import Epsilon
from robustcli.trees.base import COUNT, RandomState, TreeClassifier
from robustcli.trees.baselines import newton
from robustcli.trees.baselines.binary import ScoringClassifier
from robustcli.trees.baselines.growth import Sapling, make_shape
from robustcli.trees.baselines.work import Work, make_work
from robustcli.trees.ranks import Ranks, make_ranks

_LEAST_HESSIAN = 1e-16  # keeps a row in the sums once its probability has rounded to 0 or 1


class RGBDTClassifier(ScoringClassifier):
    """Logistic boosting in XGBoost's style, where a split's gain is its worst over four attacks.

    Parameters
    ----------
    epsilon, random_state
        As for `FPRDTClassifier`.
    n_estimators, learning_rate, max_depth, gamma, min_child_weight, reg_lambda
        As in XGBoost.

    Attributes
    ----------
    estimators_ : list of fitted trees, whose `decision_function` is their share of the score
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        "n_estimators": [COUNT],
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "gamma": [Interval(Real, 0, None, closed="left")],
        "min_child_weight": [Interval(Real, 0, None, closed="left")],
        "reg_lambda": [Interval(Real, 0, None, closed="neither")],
    }

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        n_estimators: int = 100,
        learning_rate: float = 0.2,
        max_depth: int | None = 8,
        gamma: float = 1.0,
        min_child_weight: float = 1.0,
        reg_lambda: float = 1.0,
        random_state: RandomState = None,
    ) -> None:
        self.epsilon = epsilon
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.gamma = gamma
        self.min_child_weight = min_child_weight
        self.reg_lambda = reg_lambda
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Boost."""
        data = self._two_classes(X, y)
        work, scores, trees = self._work(make_ranks(data.X, data.threat), data.labels), np.zeros(len(data.X)), []
        for seed in self._seeds(self.n_estimators):
            trees.append(self._round(work, scores, seed))
            scores += self._values_at(trees[-1], data.X)
        return self._keep_all(self._one_round(), trees)

    def _work(self, table: Ranks, labels: np.ndarray) -> Work:
        return make_work(table, labels, [self.reg_lambda, self.min_child_weight], screened=True)

    def _round(self, work: Work, scores: Floats, seed: int) -> Sapling:
        chances = expit(scores)
        work.amounts[:, 0] = chances - work.labels
        work.amounts[:, 1] = np.maximum(chances * (1 - chances), _LEAST_HESSIAN)
        shape = make_shape(self.max_depth, 2, len(work.lower))
        tree = newton.grow(work, np.arange(len(scores), dtype=np.uint32), shape, seed)
        while (weak := (splits := tree.last_splits())[tree.merits[splits] < self.gamma]).size:
            tree = tree.without(weak)
        return tree._replace(values=self.learning_rate * tree.values)
