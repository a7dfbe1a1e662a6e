"""MRBoost as a scikit-learn classifier."""

from copy import copy
from math import sqrt
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval, StrOptions

from robustcli.errors import InputError
from robustcli.model.ensemble import add_trees
from robustcli.model.threat import Epsilon
from robustcli.trees.base import COUNT, RandomState, TreeClassifier
from robustcli.trees.fprdt import FPRDTClassifier
from robustcli.trees.mrboost.cells import MAX_THRESHOLDS
from robustcli.trees.mrboost.game import Game
from robustcli.trees.mrboost.points import PointGame
from robustcli.trees.mrboost.stumps import StumpGame

CAPPED_ETA = 0.1


class MRBoostClassifier(TreeClassifier):
    """Margin boosting: equally weighted trees, each the best answer to weights on (row, point of its box, rival).

    Parameters
    ----------
    epsilon, random_state
        As for `FPRDTClassifier`.
    n_estimators : int
        The rounds T.
    max_depth : int or None
        At 1 the game is played exactly, over every point of every box. Deeper trees play over the rows and a growing
        set of the verifier's attacks, which is slower.
    weighting : {"capped", "exponential"}
        "exponential" is the paper's Algorithm 1 as it stands. Once boxes of two classes meet, it spends all its weight
        on them. "capped" limits each row's weight, and keeps the rounds up to the best robust training accuracy.
    eta : float or None
        The step η. By default it is sqrt(2A / T), which is best for the guarantee, or 0.1 if capped.
    max_thresholds : int
        Per feature, for stumps.

    Attributes
    ----------
    estimators_ : list of one-tree MRBoostClassifier
    eta_ : float
    edges_, margins_, guarantees_ : arrays of shape (n_rounds,)
        Each tree's edge γ_t under Algorithm 1's weights; the smallest training margin after it, in vote shares; and
        the bound mean(γ) − A / (ηt) − η / 2 on that. With deeper trees all three refer to the final set of points.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        "n_estimators": [COUNT],
        "weighting": [StrOptions({"capped", "exponential"})],
        "eta": [Interval(Real, 0, 100, closed="right"), None],
        "max_thresholds": [Interval(Integral, 1, MAX_THRESHOLDS, closed="both")],
    }

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        n_estimators: int = 300,
        max_depth: int | None = 1,
        weighting: Literal["capped", "exponential"] = "capped",
        eta: float | None = None,
        max_thresholds: int = 32,
        random_state: RandomState = None,
    ) -> None:
        self.epsilon = epsilon
        self.n_estimators = n_estimators
        self.max_depth = max_depth
        self.weighting = weighting
        self.eta = eta
        self.max_thresholds = max_thresholds
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Play the game."""
        data = self._training_set(X, y, None)
        if (n_classes := len(self.classes_)) < 2:
            raise InputError("y has only one class, which has no rival to keep a margin from. Give two or more.")
        game: Game = (
            StumpGame(data, n_classes, int(self.max_thresholds))
            if self.max_depth == 1
            else PointGame(data, n_classes, FPRDTClassifier(max_depth=self.max_depth))
        )
        capped = self.weighting == "capped"
        self.eta_ = float(self.eta or (CAPPED_ETA if capped else sqrt(2 * game.log_size / self.n_estimators)))
        trees, robust = zip(
            *(game.play(self.eta_, capped, seed) for seed in self._seeds(self.n_estimators)), strict=True
        )
        kept = len(trees) - int(np.argmax(robust[::-1])) * capped
        audit = game.audit(self.eta_)
        self.edges_, self.margins_ = audit.edges[:kept], audit.margins[:kept]
        self.guarantees_ = audit.guarantees(self.eta_)[:kept]
        template = self._as_member(self._shared_with(type(self)).set_params(n_estimators=1))
        self.estimators_ = [copy(template)._set_tree(tree) for tree in trees[:kept]]
        self.ensemble_ = add_trees([member.ensemble_ for member in self.estimators_], np.ones(kept))
        return self
