"""Provably Robust AdaBoost, of Guo, Teng, Gao and Zhou (ICML 2022)."""

from collections.abc import Iterator
from copy import copy
from math import log, sqrt
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import StrOptions

from robustcli.model.arrays import Flags, Floats
from robustcli.model.ensemble import add_trees
from robustcli.model.threat import Epsilon
from robustcli.trees.base import COUNT, ClassWeight, RandomState, TrainingSet, TreeClassifier, majority, whole_weights
from robustcli.trees.fprdt import FPRDTClassifier, Growth
from robustcli.trees.grower import Grower, Grown

# Reweighting leaves the last tree an error of 1/2 but for rounding, and that must not pass for progress.
_USELESS = 0.5 - 1e-12
_ACCEPTED_DRAW = 0.49
_MAX_DRAWS = 30


class Round(NamedTuple):
    """One accepted tree."""

    grown: Grown
    seed: int
    error: float  # e_t
    vote: float  # α_t
    shrinkage: float  # the factor by which the theorem's bound falls


def boost(grower: Grower, data: TrainingSet, rounds: int, resample: bool, rng: np.random.Generator) -> Iterator[Round]:
    """Yield at least one round. A row gains weight when a tree leaves it attackable."""
    shares, root_label, total_vote = data.shares, data.majority(), 0.0
    limit = _ACCEPTED_DRAW if resample else _USELESS
    for _ in range(rounds):
        weights = whole_weights(data.copies, shares)
        for _ in range(_MAX_DRAWS if resample else 1):
            seed = int(rng.integers(2**31))
            if resample:
                drawn = rng.multinomial(data.copies.sum(), weights / weights.sum())
                grown = grower.grow(drawn, drawn, majority(data.labels, drawn), seed)
            else:
                grown = grower.grow(weights, data.copies, root_label, seed)
            error = int(weights @ grown.attackable) / int(weights.sum())
            if error < limit:
                break
        if error >= limit:
            if total_vote == 0:
                yield Round(grown, seed, error, vote=1.0, shrinkage=1.0)  # a fitted model is never empty
            return
        if error == 0:
            yield Round(grown, seed, error, vote=total_vote + 1, shrinkage=0.0)  # finite, yet it outvotes the rest
            return
        vote = 0.5 * log((1 - error) / error)
        yield Round(grown, seed, error, vote, shrinkage=2 * sqrt(error * (1 - error)))
        total_vote += vote
        shares = shares * _pick(grown.attackable, 0.5 / error, 0.5 / (1 - error))  # exp(±α), normalised


def _pick(flags: Flags, chosen: float, other: float) -> Floats:
    """As `np.where`, which mispredicts a branch for every other row."""
    return np.array([other, chosen]).take(flags.view(np.uint8))


class PRAdaBoostClassifier(TreeClassifier):
    """AdaBoost over FPRDT trees, in which a row counts as an error if any point of its box is misclassified.

    Parameters
    ----------
    epsilon, growth, max_depth, min_samples_split, min_samples_leaf, class_weight, threshold, n_jobs, random_state
        As for `FPRDTClassifier`, but growth is depth first by default.
    n_estimators : int
        The most rounds. Boosting stops early at a tree with no error, or one with an error of 1/2 or more.
    sampling : {"reweight", "resample"}
        Give each tree the rows' weights, or rows drawn by weight. Resampling accepts a tree whose error is under
        0.49, and stops after 30 draws that give none.

    Attributes
    ----------
    estimators_ : list of FPRDTClassifier
    estimator_weights_ : array of shape (n_rounds,)
        The votes α_t.
    estimator_errors_ : array of shape (n_rounds,)
        Each tree's adversarial error e_t under its round's weights.
    training_errors_ : array of shape (n_rounds,)
        The certified adversarial training error after each round: the share of rows for which the trees that are
        robust on the row do not outvote the rest. The exact error, which `verify` gives, is never higher.
    training_bounds_ : array of shape (n_rounds,)
        The theorem's bound on that error, the running product of 2 sqrt(e_t (1 - e_t)).
    ensemble_ : Ensemble
        The trees, in the common format.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **FPRDTClassifier._parameter_constraints,
        "n_estimators": [COUNT],
        "sampling": [StrOptions({"reweight", "resample"})],
    }
    _takes_an_attacker = True

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        n_estimators: int = 100,
        sampling: Literal["reweight", "resample"] = "reweight",
        growth: Growth = "depth-first",
        max_depth: int | None = None,
        min_samples_split: int = 10,
        min_samples_leaf: int = 5,
        class_weight: ClassWeight = None,
        threshold: float | None = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.epsilon = epsilon
        self.n_estimators = n_estimators
        self.sampling = sampling
        self.growth = growth
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.class_weight = class_weight
        self.threshold = threshold
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Boost. Sample weights that are all whole numbers stand for repeated rows, also in the size limits."""
        data = self._training_set(X, y, sample_weight)
        template = self._as_member(self._shared_with(FPRDTClassifier))
        grower = template._grower(data, len(self.classes_))
        rng = np.random.default_rng(self._seed())
        weights = whole_weights(data.copies, data.shares)
        margins = np.zeros(len(weights))
        self.estimators_, history = [], []
        for step in boost(grower, data, self.n_estimators, self.sampling == "resample", rng):
            member = copy(template)._keep(step.grown)
            member.random_state = step.seed
            self.estimators_.append(member)
            margins += _pick(step.grown.attackable, -step.vote, step.vote)
            history.append((step.vote, step.error, step.shrinkage, weights @ (margins <= 0) / weights.sum()))
        self.estimator_weights_, self.estimator_errors_, shrinkages, self.training_errors_ = np.array(history).T.copy()
        self.training_bounds_ = np.cumprod(shrinkages)
        self.ensemble_ = add_trees([member.ensemble_ for member in self.estimators_], self.estimator_weights_)
        return self._warn_if_constant()

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return Σ α_t h_t(x) with h = ±1 for two classes; otherwise each class's votes, (n_rows, n_classes)."""
        return self._leads(X)
