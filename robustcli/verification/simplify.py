"""Make attacks easy to read: few columns, and round numbers."""

from collections.abc import Iterator

import numpy as np

from robustcli.model.arrays import Flags, Floats, Ints, as_table
from robustcli.model.ensemble import Ensemble
from robustcli.model.predictor import evaluate
from robustcli.model.threat import Threat
from robustcli.verification.duel import corners

_EXTRA_DIGITS = (1, 2, 4, 8)  # beyond the first digit of a move


def changed_cells(X: Floats, attacks: Floats) -> Flags:
    """Flag the cells in which an attack differs from its row."""
    return (attacks != X) & ~(np.isnan(attacks) & np.isnan(X))


def simplify(model: Ensemble, X: Floats, labels: Ints, attacks: Floats, threat: Threat) -> Floats:
    """Return attacks on the same rows, inside the same boxes, in which no single change can be left out."""
    attacks = attacks.copy()

    def offer(rows: Ints, features: Ints, values: Floats) -> Flags:
        """Keep each new value with which its row is still misclassified."""
        trial = attacks[rows]
        trial[np.arange(len(rows)), features] = values
        kept = evaluate(model, as_table(trial))[1] != labels[rows]
        attacks[rows[kept], features[kept]] = values[kept]
        return kept

    shrunk = np.ones(len(X), np.bool_)
    while shrunk.any():
        cells, shrunk = changed_cells(X, attacks) & shrunk[:, None], np.zeros(len(X), np.bool_)
        for rows, features in _in_turns(cells):
            shrunk[rows] |= offer(rows, features, X[rows, features])

    low, high = corners(as_table(X), threat)
    for rows, features in _in_turns((np.abs(attacks - X) > 0) & ~threat.whole & (attacks != np.floor(attacks))):
        for digits in _EXTRA_DIGITS:
            values = _rounded_away(X[rows, features], attacks[rows, features], digits)
            done = (low[rows, features] <= values) & (values <= high[rows, features])
            done[done] = offer(rows[done], features[done], values[done])
            rows, features = rows[~done], features[~done]
    return attacks


def _in_turns(cells: Flags) -> Iterator[tuple[Ints, Ints]]:
    """Yield every row's first flagged cell, then every row's second, and so on."""
    rows, features = np.nonzero(cells)
    turns = np.arange(len(rows)) - np.searchsorted(rows, rows)
    order = np.argsort(turns, kind="stable")
    for turn in np.split(order, np.flatnonzero(np.diff(turns[order])) + 1):
        yield rows[turn], features[turn]


def _rounded_away(start: Floats, end: Floats, digits: int) -> Floats:
    """Round `end` away from `start`. Powers of ten up to 1e22 are exact, so the result prints as short as it is."""
    move = np.maximum(np.abs(end - start), 1e-3 * np.abs(end))
    decimals = np.clip(digits - np.floor(np.log10(move)), 0, 22)
    sign, power = np.sign(end - start), 10.0**decimals
    steps = np.ceil(sign * end * power)
    return sign * np.where(steps / power < sign * end, steps + 1, steps) / power + 0.0
