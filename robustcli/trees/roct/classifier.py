"""ROCT as a scikit-learn estimator."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import Interval

from robustcli.model.threat import Epsilon
from robustcli.trees.base import COUNT, RandomState, TreeClassifier
from robustcli.trees.baselines.binary import BinaryClassifier
from robustcli.trees.baselines.groot import GROOTClassifier
from robustcli.trees.baselines.prb import worst_margins
from robustcli.trees.ranks import make_ranks
from robustcli.trees.roct.cuts import Cuts, make_cuts
from robustcli.trees.roct.descent import cost, descend, rank_features, restart
from robustcli.trees.roct.solver import Encoding, affordable, solve
from robustcli.trees.roct.tree import Tree, errors, from_model, splits, to_sapling

MAX_DEPTH = 8  # the work doubles with each level
_RESTART_FEATURES = 64


class ROCTClassifier(BinaryClassifier):
    """The tree of at most `max_depth` with the fewest adversarial training errors that a search finds in its budget.

    A GROOT tree, improved by local search, is the hint from which CP-SAT solves ROCT's clauses.

    Parameters
    ----------
    epsilon, random_state
        As for `FPRDTClassifier`.
    max_depth : int
        From 1 to 8.
    solver_budget : float
        CP-SAT's deterministic time: a count of work, so results repeat. A unit is about half a CPU second.
    max_clauses : int
        The solver gets the most promising features that fit. It is skipped if the hint's own features do not.
    n_restarts : int
        How many random trees the local search also starts from.

    Attributes
    ----------
    training_error_ : float
        The share of training rows that can be attacked. It is never above that of GROOT or of the best stump.
    optimal_ : bool
        Whether it is proved that no tree of this depth, on any features, has fewer errors.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **TreeClassifier._parameter_constraints,
        "max_depth": [Interval(Integral, 1, MAX_DEPTH, closed="both")],
        "solver_budget": [Interval(Real, 0, None, closed="left")],
        "max_clauses": [COUNT],
        "n_restarts": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        epsilon: Epsilon = 0.0,
        *,
        max_depth: int = 2,
        solver_budget: float = 100.0,
        max_clauses: int = 2_000_000,
        n_restarts: int = 500,
        random_state: RandomState = None,
    ) -> None:
        self.epsilon = epsilon
        self.max_depth = max_depth
        self.solver_budget = solver_budget
        self.max_clauses = max_clauses
        self.n_restarts = n_restarts
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search for the tree."""
        data, seed = self._two_classes(X, y), self._seed()
        groot = GROOTClassifier(data.threat, max_depth=self.max_depth, random_state=seed)
        groot.fit(data.X, data.labels)
        cuts = make_cuts(make_ranks(data.X, data.threat), data.labels)
        tree, self.optimal_ = self._search(cuts, from_model(cuts, groot.ensemble_), seed)
        sapling = to_sapling(cuts, tree)
        margins = worst_margins(sapling.nodes, sapling.values - 0.5, data.X, data.labels, data.threat)
        self.training_error_ = float(np.mean(margins < 0))
        return self._keep(sapling)

    def _search(self, cuts: Cuts, start: Tree, seed: int) -> tuple[Tree, bool]:
        """Return the best tree found, and whether it is proved optimal."""
        depth, features = int(self.max_depth), cuts.features()
        polish = partial(descend, cuts, depth=depth, features=features)
        tree = polish(start)
        if depth == 1 or not len(features) or not errors(cuts, tree):  # a descent tries every stump
            return tree, True
        shortlist = rank_features(cuts, tree, depth)[:_RESTART_FEATURES]
        tree = polish(restart(cuts, tree, depth, shortlist, self.n_restarts, np.random.default_rng(seed)))

        kept = affordable(cuts, rank_features(cuts, tree, depth), depth, self.max_clauses)
        proved = False
        if self.solver_budget and len(kept) and all(split.feature in kept for split in splits(tree)):
            solution = solve(Encoding(cuts, kept, depth), tree, float(self.solver_budget), seed)
            if solution is not None:
                tree = min(tree, polish(solution.tree), key=partial(cost, cuts))
                proved = solution.proved and len(kept) == len(features)
        return tree, proved or not errors(cuts, tree)
