"""Provably robust boosting (Andriushchenko and Hein, 2019), and its single tree."""

from collections.abc import Iterator
from math import exp
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from robustcli.compiled import kernel
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.model.ensemble import LEAF
from robustcli.model.link import Link
from robustcli.model.threat import Epsilon, Threat
from robustcli.trees.base import COUNT, RandomState, TrainingSet, TreeClassifier
from robustcli.trees.baselines import exponential
from robustcli.trees.baselines.binary import ScoringClassifier
from robustcli.trees.baselines.growth import Sapling, make_shape
from robustcli.trees.baselines.work import make_work
from robustcli.trees.ranks import make_ranks


@kernel
def worst_margins(nodes: Records, values: Floats, X: Floats, labels: Ints, threat: Threat) -> Floats:
    """Return, for each row, the least signed value among the leaves that its box reaches."""
    margins, stack = np.full(len(X), np.inf), np.zeros(len(nodes) + 1, np.int64)
    for row in range(len(X)):
        stack[0], waiting = 0, 1
        while waiting:
            waiting -= 1
            at = stack[waiting]
            feature = nodes[at]["feature"]
            if feature == LEAF:
                margins[row] = min(margins[row], values[at] if labels[row] else -values[at])
                continue
            stack[waiting] = nodes[at]["left"]
            waiting += X[row, feature] - threat.down[feature] <= nodes[at]["threshold"]
            stack[waiting] = nodes[at]["right"]
            waiting += X[row, feature] + threat.up[feature] > nodes[at]["threshold"]
    return margins


class PRBTreeClassifier(ScoringClassifier):
    """One round of `PRBoostingClassifier`, of depth 4."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "max_weight": [Interval(Real, 0, 100, closed="right")],
    }
    _link = Link("logistic", 2.0)

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        learning_rate: float = 0.2,
        max_weight: float = 1.0,
        max_depth: int | None = 4,
        min_samples_split: int = 10,
        min_samples_leaf: int = 5,
        random_state: RandomState = None,
    ) -> None:
        self.epsilon = epsilon
        self.learning_rate = learning_rate
        self.max_weight = max_weight
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the tree."""
        tree, _ = next(self._boost(self._two_classes(X, y), 1))
        return self._keep(tree)

    def _boost(self, data: TrainingSet, rounds: int) -> Iterator[tuple[Sapling, float]]:
        """Yield each tree, at least one, with the bound on the mean robust exponential loss after it."""
        settings = [exp(self.max_weight), self.max_weight, self.min_samples_leaf]
        work = make_work(make_ranks(data.X, data.threat), data.labels, settings, screened=True)
        shape = make_shape(self.max_depth, self.min_samples_split, data.X.shape[1])
        rows, margins = np.arange(len(data.X), dtype=np.uint32), np.zeros(len(data.X))
        for done, seed in enumerate(self._seeds(rounds)):
            weights = work.amounts[:, 0] = np.exp(margins.min() - margins)
            tree = exponential.grow(work, rows, shape, seed)
            tree = tree._replace(values=self.learning_rate * tree.values)
            while True:
                gains = worst_margins(tree.nodes, tree.values, data.X, data.labels, data.threat)
                if weights @ np.exp(-gains) < weights.sum():
                    break
                if len(tree.nodes) == 1:
                    if not done:
                        yield tree._replace(values=np.zeros(1)), 1.0
                    return
                tree = tree.without(tree.last_splits()[:1])
            margins += gains
            yield tree, float(np.exp(-margins).mean())


class PRBoostingClassifier(PRBTreeClassifier):
    """Boosted trees that lower a bound on the exponential loss under attack: each tree at its worst leaf.

    Parameters
    ----------
    epsilon, random_state
        As for `FPRDTClassifier`.
    n_estimators : int
        The most rounds. Boosting stops at a tree that cannot be pruned into lowering the bound.
    learning_rate, max_weight : float
        A leaf's value is clipped to ±`max_weight`, and then multiplied by the rate.
    max_depth, min_samples_split : int
        Uncertain rows count in both children, so each level can double the work.
    min_samples_leaf : int
        So many of a node's smallest and largest values offer no threshold.

    Attributes
    ----------
    estimators_ : list of PRBTreeClassifier
    training_bounds_ : array of shape (n_rounds,)
        The bound after each round. It never rises, and the adversarial training error is never above it.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PRBTreeClassifier._parameter_constraints,
        "n_estimators": [COUNT],
    }

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        n_estimators: int = 100,
        learning_rate: float = 0.2,
        max_weight: float = 1.0,
        max_depth: int | None = 8,
        min_samples_split: int = 10,
        min_samples_leaf: int = 5,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            epsilon,
            learning_rate=learning_rate,
            max_weight=max_weight,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            random_state=random_state,
        )
        self.n_estimators = n_estimators

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Boost."""
        trees, bounds = zip(*self._boost(self._two_classes(X, y), self.n_estimators), strict=True)
        self.training_bounds_ = np.array(bounds)
        return self._keep_all(self._shared_with(PRBTreeClassifier), trees)
