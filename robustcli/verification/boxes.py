"""Decide rows whose attacker moves numbers only: screen them all, and search those that stay open."""

from functools import cached_property, partial

import numpy as np

from robustcli.model.arrays import Flags, Floats, Ints
from robustcli.model.ensemble import LEAF, Ensemble
from robustcli.model.predictor import evaluate
from robustcli.model.threat import Threat
from robustcli.threads import in_pieces
from robustcli.verification.duel import BROKEN, OPEN, ROBUST, Duel, make_box, make_duel, make_reach
from robustcli.verification.forest import Cuts, list_cuts, make_forest
from robustcli.verification.relaxation import make_relaxation
from robustcli.verification.screen import screen
from robustcli.verification.search import search
from robustcli.verification.small_trees import find_small_trees, least_margins

_LEAST_VISITS = 5000  # to trees, in a thread's piece of the cheap passes: handing over fewer costs more than it saves
_VECTOR_ROWS = 96


class Boxes:
    """A model, and what is worth keeping from one decision on it to the next."""

    def __init__(self, model: Ensemble, whole: Flags, n_jobs: int | None = None) -> None:
        self._model, self._rounded, self._n_jobs = model, _on_whole_numbers(model, whole), n_jobs
        self._least_rows = max(_LEAST_VISITS // len(model.roots), 1)

    @cached_property
    def _cuts(self) -> Cuts:
        return list_cuts(self._rounded)

    def decide(self, X: Floats, labels: Ints, threat: Threat, budget: int, scales: Floats) -> tuple[Ints, Floats, Ints]:
        """As `decide`, but no category changes, and no cell is emptied or filled."""
        model, reach, n_classes = self._rounded, make_reach(threat, scales), len(self._model.base)
        predicted, verdicts = np.empty((2, len(X)), np.int64)
        adversarial, budgets = np.empty(X.shape), np.full(len(X), min(budget, 2**62))

        # Threads write to their own rows only, and no row's verdict depends on another's.
        def predict(piece: slice) -> None:
            predicted[piece] = evaluate(self._model, X[piece])[1]
            wrong = predicted[piece] != labels[piece]
            verdicts[piece], adversarial[piece] = np.where(wrong, BROKEN, ROBUST), np.nan
            adversarial[piece][wrong] = X[piece][wrong]

        def screen_all(duel: Duel, rows: Ints) -> Ints:
            is_large = _repays_vectors(len(rows), X.shape[1], len(duel.roots))
            small = find_small_trees(model, duel, X.shape[1]) if is_large else None
            others, outcome = duel.roots[small.n_splits < 0] if small else duel.roots, np.empty(len(rows), np.int8)

            def screen_some(piece: slice) -> None:
                box, some = make_box(X.shape[1], n_classes), rows[piece]
                known = least_margins(model, small, box, X, reach, some) if small else np.zeros(len(some))
                outcome[piece] = screen(model, duel, box, X, reach, some, known, others, adversarial)

            in_pieces(screen_some, len(rows), self._n_jobs, max(self._least_rows, _VECTOR_ROWS * is_large))
            return outcome

        def search_some(duel: Duel, cuts: Cuts, rows: Ints, piece: slice) -> None:
            box, forest, rows = make_box(X.shape[1], n_classes), make_forest(model, cuts), rows[piece]
            found = search(
                model, duel, box, cuts, forest, make_relaxation(forest), X, reach, rows, budgets, adversarial
            )
            verdicts[rows[found != ROBUST]] = found[found != ROBUST]

        in_pieces(predict, len(X), self._n_jobs, max(self._least_rows, 4 * _VECTOR_ROWS))
        # Every rival is screened before any is searched, so that no budget goes on a row that breaks easily.
        hard = []
        for own in np.flatnonzero(np.bincount(labels[verdicts == ROBUST], minlength=n_classes)).tolist():
            rows = np.flatnonzero((labels == own) & (verdicts == ROBUST) & threat.movers[own])
            for rival in range(n_classes):
                if rival != own and len(rows):
                    outcome = screen_all(make_duel(model, own, rival), rows)
                    verdicts[rows[outcome == BROKEN]] = BROKEN
                    hard.append((own, rival, rows[outcome == OPEN]))
                    rows = rows[outcome != BROKEN]
        for own, rival, rows in hard:
            if len(rows := rows[verdicts[rows] != BROKEN]):
                in_pieces(partial(search_some, make_duel(model, own, rival), self._cuts, rows), len(rows), self._n_jobs)
        adversarial[:, threat.whole] = np.ceil(adversarial[:, threat.whole])
        return verdicts, adversarial, predicted


def _repays_vectors(n_rows: int, n_features: int, n_trees: int) -> bool:
    """Small trees must first be listed, and the boxes laid out by column."""
    return n_rows >= _VECTOR_ROWS and n_rows * n_trees >= 8000 and 4 * n_trees >= n_features


def _on_whole_numbers(model: Ensemble, whole: Flags) -> Ensemble:
    """Round thresholds down. Whole numbers go as before, and any other value goes as the next whole number up."""
    if not whole.any():
        return model
    nodes = model.nodes.copy()
    splits = (nodes["feature"] != LEAF) & whole[nodes["feature"]]
    nodes["threshold"][splits] = np.floor(nodes["threshold"][splits])
    return model._replace(nodes=nodes)
