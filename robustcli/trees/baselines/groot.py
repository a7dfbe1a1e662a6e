"""GROOT (Vos and Verwer, 2021), RIGDT-h (Chen, Zhang, Boning and Hsieh, 2019), and their random forests."""

from collections import ChainMap
from collections.abc import Iterator
from math import isqrt, log2
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, RealNotInt, StrOptions

from robustcli.model.threat import Epsilon
from robustcli.threads import in_threads
from robustcli.trees.base import COUNT, RandomState, TrainingSet, TreeClassifier
from robustcli.trees.baselines import impurity
from robustcli.trees.baselines.binary import BinaryClassifier
from robustcli.trees.baselines.growth import Sapling, make_shape
from robustcli.trees.baselines.work import Work, make_work
from robustcli.trees.ranks import Ranks, make_ranks

MaxFeatures = Literal["sqrt", "log2"] | int | float | None
Criterion = Literal["gini", "entropy"]
_CRITERION = {"criterion": [StrOptions({"gini", "entropy"})]}


class GROOTClassifier(BinaryClassifier):
    """A tree that lowers the Gini impurity left after the adversary's best placing of the rows near a threshold.

    `epsilon` and `random_state` are as for `FPRDTClassifier`. The size limits count the rows given to a node.
    """

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        max_depth: int | None = None,
        min_samples_split: int = 10,
        min_samples_leaf: int = 5,
        random_state: RandomState = None,
    ) -> None:
        self.epsilon = epsilon
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the tree."""
        data = self._two_classes(X, y)
        work = self._work(make_ranks(data.X, data.threat), data)
        shape = make_shape(self.max_depth, self.min_samples_split, len(work.lower))
        return self._keep(impurity.grow(work, np.arange(len(work.labels), dtype=np.uint32), shape, self._seed()))

    def _adversary(self) -> int:
        return impurity.GROOT

    def _work(self, table: Ranks, data: TrainingSet) -> Work:
        return make_work(table, data.labels, [self._adversary(), self.min_samples_leaf])


class RIGDTClassifier(GROOTClassifier):
    """RIGDT-h: as `GROOTClassifier`, with an adversary that leaves, pushes aside or swaps all uncertain rows.

    `criterion` is "gini", which gives the FPRDT paper's column, or "entropy", which the method's authors used.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {**TreeClassifier._parameter_constraints, **_CRITERION}

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        criterion: Criterion = "gini",
        max_depth: int | None = None,
        min_samples_split: int = 10,
        min_samples_leaf: int = 5,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            epsilon,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            random_state=random_state,
        )
        self.criterion = criterion

    def _adversary(self) -> int:
        return impurity.FOUR_CASES if self.criterion == "gini" else impurity.FOUR_CASES_ENTROPY


class GROOTForestClassifier(GROOTClassifier):
    """The mean of `n_estimators` GROOT trees, each grown on rows drawn with replacement.

    Each node tries `max_features` features: "sqrt", "log2", a number, a share, or None for all. `n_jobs` threads grow
    the same trees as one.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        "n_estimators": [COUNT],
        "max_features": [StrOptions({"sqrt", "log2"}), COUNT, Interval(RealNotInt, 0, 1, closed="right"), None],
    }
    _member: ClassVar[type[GROOTClassifier]] = GROOTClassifier

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        n_estimators: int = 100,
        max_features: MaxFeatures = "sqrt",
        max_depth: int | None = None,
        min_samples_split: int = 10,
        min_samples_leaf: int = 5,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            epsilon,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            random_state=random_state,
        )
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Grow the forest."""
        data, seed = self._two_classes(X, y), self._seed()
        table, n_rows = make_ranks(data.X, data.threat, self.n_jobs), len(data.X)
        shape = make_shape(self.max_depth, self.min_samples_split, self._features_per_node(data.X.shape[1]))

        def grow(thread: int, n_threads: int) -> Iterator[tuple[int, Sapling]]:
            work, rng = self._work(table, data), np.random.default_rng(seed)
            for number, own_seed in enumerate(rng.integers(2**31, size=self.n_estimators).tolist()):
                rows = rng.integers(n_rows, size=n_rows, dtype=np.uint32)  # in every thread, to stay in step
                if number % n_threads == thread:
                    yield number, impurity.grow(work, np.sort(rows), shape, own_seed)

        grown = ChainMap(*in_threads(lambda *share: dict(grow(*share)), self.n_jobs))
        trees = [grown[number] for number in range(self.n_estimators)]
        return self._keep_all(self._shared_with(self._member), trees, divisor=len(trees))

    def _features_per_node(self, present: int) -> int:
        wanted = self.max_features
        if wanted is None or isinstance(wanted, str):
            return {None: present, "sqrt": isqrt(present), "log2": max(1, int(log2(present)))}[wanted]
        return max(1, min(present, int(wanted if isinstance(wanted, Integral) else wanted * present)))


class RIGDTForestClassifier(GROOTForestClassifier):
    """As `GROOTForestClassifier`, with the trees of `RIGDTClassifier`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {**GROOTForestClassifier._parameter_constraints, **_CRITERION}
    _member = RIGDTClassifier

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        n_estimators: int = 100,
        max_features: MaxFeatures = "sqrt",
        criterion: Criterion = "gini",
        max_depth: int | None = None,
        min_samples_split: int = 10,
        min_samples_leaf: int = 5,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            epsilon,
            n_estimators=n_estimators,
            max_features=max_features,
            n_jobs=n_jobs,
            max_depth=max_depth,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            random_state=random_state,
        )
        self.criterion = criterion

    def _adversary(self) -> int:
        return self._shared_with(RIGDTClassifier)._adversary()
