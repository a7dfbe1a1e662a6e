"""The Fast Provably Robust Decision Tree of Guo, Teng, Gao and Zhou (ICML 2022)."""

from typing import Any, ClassVar, Literal, Self

from numpy.typing import ArrayLike
from sklearn.utils._param_validation import StrOptions

from robustcli.model.threat import Epsilon
from robustcli.trees.base import ClassWeight, RandomState, TrainingSet, TreeClassifier, whole_weights
from robustcli.trees.grower import Grower, Grown, Limits
from robustcli.trees.support import NO_LIMIT

Growth = Literal["breadth-first", "depth-first"]


class FPRDTClassifier(TreeClassifier):
    """A decision tree that greedily minimises the weight of training rows that an attacker can get misclassified.

    Parameters
    ----------
    epsilon : number, array of shape (n_features,) or (n_features, 2), mapping by column name, or ThreatModel
        How far the attacker may move each feature, in the units of X. A pair is (down, up).
    growth : {"breadth-first", "depth-first"}
        Breadth first returns to a leaf whenever a split elsewhere changes its live rows. Depth first does not.
    max_depth : int or None
        None is unlimited.
    min_samples_split : int
        The fewest live rows, those that no other leaf has lost, in a leaf that is split.
    min_samples_leaf : int
        The fewest rows that can reach each child. If the best split has fewer, the leaf stays.
    class_weight : mapping by class, "balanced" or None
        How much an error on each class costs.
    threshold : float or None
        The probability of the second of two classes from which it is predicted. Training weighs errors to match.
    n_jobs : int or None
        Threads; -1 is all cores. A small table uses one. The model is the same.
    random_state : int, RandomState or None
        Decides between equally good features.

    Attributes
    ----------
    training_errors_ : array of shape (n_splits + 1,)
        The exact, weighted adversarial training error before the first split and after each.
    ensemble_ : Ensemble
        The tree, in the common format.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        "growth": [StrOptions({"breadth-first", "depth-first"})],
    }
    _takes_an_attacker = True

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        growth: Growth = "breadth-first",
        max_depth: int | None = None,
        min_samples_split: int = 10,
        min_samples_leaf: int = 5,
        class_weight: ClassWeight = None,
        threshold: float | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.epsilon = epsilon
        self.growth = growth
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.class_weight = class_weight
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Grow the tree. Sample weights that are all whole numbers stand for repeated rows, also in the size limits."""
        data = self._training_set(X, y, sample_weight)
        weights = whole_weights(data.copies, data.shares)
        grown = self._grower(data, len(self.classes_)).grow(weights, data.copies, data.majority(), self._seed())
        return self._keep(grown)._warn_if_constant()

    def _grower(self, data: TrainingSet, n_classes: int) -> Grower:
        sizes = (self.max_depth or NO_LIMIT, self.min_samples_split, self.min_samples_leaf)
        depth, split, leaf = (min(int(size), NO_LIMIT) for size in sizes)
        limits = Limits(depth, split, leaf, self.growth == "breadth-first")
        return Grower(data.X, data.labels, n_classes, data.threat, limits, self.n_jobs)

    def _keep(self, grown: Grown) -> Self:
        self.training_errors_ = grown.errors
        return self._set_tree(grown.tree)
