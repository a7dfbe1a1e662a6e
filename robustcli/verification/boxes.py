"""Decide rows whose attacker moves numbers only: screen them all, and search those that stay open."""

import numpy as np

from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import LEAF, Ensemble, evaluate
from robustcli.model.threat import Threat
from robustcli.verification.duel import BROKEN, OPEN, ROBUST, make_box, make_duel, make_reach
from robustcli.verification.forest import list_cuts, make_forest
from robustcli.verification.relaxation import make_relaxation
from robustcli.verification.screen import screen
from robustcli.verification.search import search


def decide_boxes(
    model: Ensemble, X: Floats, labels: Ints, threat: Threat, budget: int, scales: Floats
) -> tuple[Ints, Floats, Ints]:
    """As `decide`, but no category changes, and no cell is emptied or filled."""
    predicted = evaluate(model, X)[1]
    verdicts = np.where(predicted == labels, ROBUST, BROKEN)
    adversarial = np.full(X.shape, np.nan)
    adversarial[verdicts == BROKEN] = X[verdicts == BROKEN]
    n_classes = len(model.base)
    model, box, reach = _on_whole_numbers(model, threat), make_box(X.shape[1], n_classes), make_reach(threat, scales)

    # Every rival is screened before any is searched, so that no budget goes on a row that breaks easily.
    hard = []
    for own in np.unique(labels[verdicts == ROBUST]).tolist():
        for rival in (label for label in range(n_classes) if label != own and threat.movers[own]):
            rows = np.flatnonzero((labels == own) & (verdicts == ROBUST))
            outcome = screen(model, make_duel(model, own, rival), box, X, reach, rows, adversarial)
            verdicts[rows[outcome == BROKEN]] = BROKEN
            if (outcome == OPEN).any():
                hard.append((own, rival, rows[outcome == OPEN]))
    if hard:
        cuts = list_cuts(model)
        forest = make_forest(model, cuts)
        relaxation = make_relaxation(forest)
        budgets = np.full(len(X), min(budget, 2**62))
        for own, rival, rows in hard:
            rows = rows[verdicts[rows] != BROKEN]
            duel = make_duel(model, own, rival)
            outcome = search(model, duel, box, cuts, forest, relaxation, X, reach, rows, budgets, adversarial)
            verdicts[rows[outcome != ROBUST]] = outcome[outcome != ROBUST]
    adversarial[:, threat.whole] = np.ceil(adversarial[:, threat.whole])
    return verdicts, adversarial, predicted


def _on_whole_numbers(model: Ensemble, threat: Threat) -> Ensemble:
    """Round thresholds down. Whole numbers go as before, and any other value goes as the next whole number up."""
    if not threat.whole.any():
        return model
    nodes = model.nodes.copy()
    splits = (nodes["feature"] != LEAF) & threat.whole[nodes["feature"]]
    nodes["threshold"][splits] = np.floor(nodes["threshold"][splits])
    return model._replace(nodes=nodes)
