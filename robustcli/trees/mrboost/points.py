"""The game over a finite set of points, which the verifier's attacks keep adding to. Trees may have any depth."""

from math import log

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import LEAF, Ensemble, add_trees
from robustcli.model.importers import to_ensemble
from robustcli.model.predictor import evaluate
from robustcli.trees.base import TrainingSet, majority, whole_weights
from robustcli.trees.fprdt import FPRDTClassifier
from robustcli.trees.mrboost.game import Audit, best_leads, weigh
from robustcli.verification.decide import decide
from robustcli.verification.duel import BROKEN, ROBUST

POINTS_PER_ROW = 8  # beside the row itself; a further one takes the place of the row's safest
_BUDGET = 20_000  # per row and round: attacks are found early, and proofs are not what is wanted here


class PointGame:
    def __init__(self, data: TrainingSet, n_classes: int, robust: FPRDTClassifier) -> None:
        """`robust` sets the depth."""
        self._data, self._robust, self._trees = data, robust, list[Ensemble]()
        self._grower = robust._grower(data, n_classes)
        self._points, self._rows = data.X.copy(), np.arange(len(data.X))
        self._votes = np.zeros((len(data.X), n_classes))

    @property
    def log_size(self) -> float:
        return log(len(self._points) * (self._votes.shape[1] - 1))

    def play(self, eta: float, capped: bool, seed: int) -> tuple[Ensemble, int]:
        data, labels = self._data, self._data.labels[self._rows]
        weights = weigh(_leads(self._votes, labels), labels, eta, capped=capped)
        self._trees.append(self._guard(weights, seed) if capped else self._respond(weights, labels, seed))
        self._votes += evaluate(self._trees[-1], self._points)[0]
        ensemble = add_trees(self._trees, np.ones(len(self._trees)))
        verdicts, attacks, _ = decide(ensemble, data.X, data.labels, data.threat, _BUDGET)
        leads = best_leads(_leads(self._votes, labels), labels)
        known = np.bincount(self._rows, leads > 0) > 0  # the set already holds a misclassified point of this row
        rows = np.flatnonzero((verdicts == BROKEN) & ~known)
        self._add(rows, *self._deepen(ensemble, rows, attacks[rows]), leads)
        return self._trees[-1], int((verdicts == ROBUST).sum())

    def audit(self, eta: float) -> Audit:
        """Replay the trees on the final set of points. The bound says nothing of the rest of a box."""
        labels, votes, edges, margins = self._data.labels[self._rows], np.zeros_like(self._votes), [], []
        for done, tree in enumerate(self._trees, start=1):
            cast = evaluate(tree, self._points)[0]
            edges.append(-(weigh(_leads(votes, labels), labels, eta, capped=False) * _leads(cast, labels)).sum())
            votes += cast
            margins.append(-best_leads(_leads(votes, labels), labels).max() / done)
        return Audit(np.array(edges), np.array(margins), self.log_size)

    def _respond(self, weights: Floats, labels: Ints, seed: int) -> Ensemble:
        """Split by weighted Gini, and then let each leaf name the class of the largest gain."""
        gains, n_classes = -weights, weights.shape[1]
        gains[np.arange(len(labels)), labels] = weights.sum(axis=1)
        learner = DecisionTreeClassifier(max_depth=self._robust.max_depth, random_state=seed)
        tree = to_ensemble(learner.fit(self._points, labels, weights.sum(axis=1)))
        sums = np.zeros((len(tree.nodes), n_classes))
        np.add.at(sums, learner.apply(self._points), gains)
        values = np.eye(n_classes)[sums.argmax(axis=1)] * (tree.nodes["feature"] == LEAF)[:, None]
        return tree._replace(values=values, base=np.zeros(n_classes))

    def _guard(self, weights: Floats, seed: int) -> Ensemble:
        """Grow an FPRDT on whole boxes, each weighing what its worst point does: a few points guard a box poorly."""
        data, shares = self._data, np.zeros(len(self._data.X))
        np.maximum.at(shares, self._rows, weights.sum(axis=1))
        grown = self._grower.grow(whole_weights(data.copies, shares), data.copies, majority(data.labels, shares), seed)
        return grown.tree

    def _deepen(self, ensemble: Ensemble, rows: Ints, attacks: Floats) -> tuple[Floats, Floats]:
        """Carry each attack on to the edge of its box, if it is no weaker there. Return the points and their votes."""
        X, labels, (down, up, *_) = self._data.X[rows], self._data.labels[rows], self._data.threat
        edges = np.where(attacks > X, X + up, np.where(attacks < X, X - down, X))
        near, far = (evaluate(ensemble, points)[0] for points in (attacks, edges))
        better = (best_leads(_leads(far, labels), labels) >= best_leads(_leads(near, labels), labels))[:, None]
        return np.where(better, edges, attacks), np.where(better, far, near)

    def _add(self, rows: Ints, points: Floats, votes: Floats, leads: Floats) -> None:
        n_rows, kept = len(self._data.X), np.ones(len(self._rows), np.bool_)
        full = rows[np.bincount(self._rows)[rows] > POINTS_PER_ROW]
        safest_first = n_rows + np.lexsort((leads[n_rows:], self._rows[n_rows:]))
        kept[safest_first[np.searchsorted(self._rows[safest_first], full)]] = False
        self._rows = np.concatenate([self._rows[kept], rows])
        self._points = np.concatenate([self._points[kept], points])
        self._votes = np.concatenate([self._votes[kept], votes])


def _leads(votes: Floats, labels: Ints) -> Floats:
    """Each class's lead over the point's own."""
    return votes - np.take_along_axis(votes, labels[:, None], axis=1)
