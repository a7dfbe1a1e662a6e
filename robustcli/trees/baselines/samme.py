"""Ordinary AdaBoost over deep Gini trees. scikit-learn's fits the same model, but sorts at every node."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from robustcli.compiled import inner
from robustcli.model.arrays import Records
from robustcli.trees.base import COUNT, RandomState, TreeClassifier
from robustcli.trees.baselines.binary import ScoringClassifier
from robustcli.trees.baselines.growth import Sapling, make_grow, make_shape, route_by_value
from robustcli.trees.baselines.work import ROWS, Work, enter_weights, make_work
from robustcli.trees.edges import midpoint
from robustcli.trees.ranks import make_ranks

_TINY = float(np.finfo(np.float64).eps)  # the least weight of a row, and the least share of a class in an impure node
_ROUNDING = 1e-12  # sums taken in another order differ by less
Pair = tuple[float, float]


@inner
def fall(sure: Pair, clean: Pair, reach: Pair, total: Pair, unused: float) -> float:
    """Return the fall in Gini impurity, times a factor of the node's, when the weights `clean` go left."""
    imbalance, left, whole = clean[0] * total[1] - clean[1] * total[0], clean[0] + clean[1], total[0] + total[1]
    return imbalance * imbalance / max(left * (whole - left), _TINY * whole * whole)


@inner
def begin(work: Work, items: Records) -> int:
    n_entries = enter_weights(work, items)
    zeros, ones = work.totals[0], work.totals[1]
    work.best[0]["value"], work.best[0]["merit"] = 1.0 if ones > zeros else -1.0, 0.0
    return n_entries if min(zeros, ones) > _TINY * (zeros + ones) else 0


@inner
def offer(work: Work, items: Records, feature: int, size: int) -> None:
    best, below, total, fewest = work.best[0], work.below, (work.totals[0], work.totals[1]), work.settings[0]
    for count in range(1, size):
        left = below[count, 0], below[count, 1]
        merit = fall(left, left, left, total, 0.0) * (1 + _ROUNDING)
        if merit > best["merit"] * (1 + _ROUNDING) and fewest <= below[count, ROWS] <= len(items) - fewest:
            best["merit"], best["feature"] = merit, feature
            best["threshold"] = midpoint(work.values[count - 1], work.values[count], 0.0)


_grow = make_grow(begin, offer, route_by_value, fall)


class SAMMEClassifier(ScoringClassifier):
    """Discrete AdaBoost for two classes, which knows nothing of attacks.

    The parameters are those of scikit-learn's `AdaBoostClassifier` and of its `DecisionTreeClassifier`.

    Attributes
    ----------
    estimators_ : list of fitted trees, whose `decision_function` is plus or minus their vote
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        "n_estimators": [COUNT],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
    }
    epsilon = 0.0

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        learning_rate: float = 1.0,
        max_depth: int | None = None,
        min_samples_split: int = 10,
        min_samples_leaf: int = 5,
        random_state: RandomState = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Boost, until a tree makes no error or is no better than chance."""
        data = self._two_classes(X, y)
        work = make_work(make_ranks(data.X, data.threat), data.labels, [self.min_samples_leaf], screened=True)
        shape = make_shape(self.max_depth, max(self.min_samples_split, 2 * self.min_samples_leaf), data.X.shape[1])
        rows, weights, trees = np.arange(len(data.X), dtype=np.uint32), np.ones(len(data.X)), list[Sapling]()
        for seed in self._seeds(self.n_estimators):
            weights = work.amounts[:, 0] = np.maximum(weights / weights.sum(), _TINY)
            tree = _grow(work, rows, shape, seed)
            wrong = (self._values_at(tree, data.X) > 0) != data.labels
            error = weights[wrong].sum() / weights.sum()
            if error == 0 or error >= 0.5 - _ROUNDING:
                trees += [tree] if error == 0 or not trees else []
                break
            vote = self.learning_rate * np.log((1 - error) / error)
            trees.append(tree._replace(values=vote * tree.values))
            weights = np.where(wrong, weights, weights * np.exp(-vote))
        return self._keep_all(self._one_round(), trees)
