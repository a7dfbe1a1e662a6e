"""The smallest multiple of a threat's radii that breaks each row."""

from typing import NamedTuple

import numpy as np

from robustcli.model.arrays import Floats, Ints, as_table
from robustcli.model.threat import Threat
from robustcli.threads import in_threads
from robustcli.verification.decide import Decider
from robustcli.verification.duel import BROKEN, OPEN, ROBUST

_UNLIMITED = 1e150  # times any real radius, this passes every threshold and is still finite
_NEGLIGIBLE = 1e-300  # halving further could reach 0, and 0 times an unlimited radius is no box
PRECISION = 1e-9
_OPEN_PRECISION = 0.05  # where the budget has run out once, it would again and again
_MOST_STEPS = 120


class Radii(NamedTuple):
    """Row `i` is proved robust at `lower[i]` times epsilon, and `adversarial[i]` breaks it at `upper[i]` times.

    The two agree to nine digits unless the budget ran out, or a marker of empty cells is in the way. Both are 0 for
    a row that needs no move, and infinite for one that no radius breaks.
    """

    lower: Floats
    upper: Floats
    adversarial: Floats

    def robust_accuracy(self, multiples: Floats) -> Floats:
        """The share of rows proved robust at each of these multiples of epsilon."""
        proved = np.sort(self.lower[self.upper > 0])
        return (len(proved) - np.searchsorted(proved, multiples)) / len(self.lower)


def find_radii(
    decider: Decider, X: Floats, labels: Ints, threat: Threat, verdicts: Ints, attacks: Floats, n_jobs: int | None
) -> Radii:
    """Give each thread every n-th row for all its steps, so that none waits for another between steps."""
    radii = Radii(np.empty(len(X)), np.empty(len(X)), np.empty(X.shape))

    def bisect_share(first: int, stride: int) -> None:
        share = slice(first, None, stride)
        found = _bisect(decider, X[share], labels[share], threat, verdicts[share], attacks[share])
        for whole, part in zip(radii, found, strict=True):
            whole[share] = part

    in_threads(bisect_share, n_jobs)
    return radii


def _bisect(decider: Decider, X: Floats, labels: Ints, threat: Threat, verdicts: Ints, attacks: Floats) -> Radii:
    """Bisect all rows at once, from their verdicts at epsilon itself.

    Every other step tries just under the best attack, which ends the search if it proves the row robust.
    """
    lower, upper, adversarial = np.zeros(len(X)), np.full(len(X), np.inf), np.full(X.shape, np.nan)
    unknown_from = np.full(len(X), np.inf)  # the least multiple that was left undecided
    rows, trials = np.arange(len(X)), np.ones(len(X))
    for step in range(_MOST_STEPS):
        if step:
            verdicts, attacks, _ = decider.decide(as_table(X[rows]), labels[rows], trials)
        proved, broken, undecided = (verdicts == verdict for verdict in (ROBUST, BROKEN, OPEN))
        lower[rows[proved]] = np.where(trials[proved] < _UNLIMITED, trials[proved], np.inf)
        upper[rows[broken]] = np.minimum(trials[broken], _needed(X[rows[broken]], attacks[broken], threat))
        adversarial[rows[broken]], unknown_from[rows[undecided]] = attacks[broken], trials[undecided]

        top = np.minimum(upper, unknown_from)
        rows = np.flatnonzero(lower < top * (1 - np.where(top < upper, _OPEN_PRECISION, 2 * PRECISION)))
        rows = rows[(unknown_from[rows] > _OPEN_PRECISION**2) | (upper[rows] < unknown_from[rows])]
        rows = rows[top[rows] > _NEGLIGIBLE]
        if not len(rows):
            break
        low, high = lower[rows], top[rows]
        trials = np.where(high > 4 * np.maximum(low, 1), np.sqrt(low * np.minimum(high, _UNLIMITED)), (low + high) / 2)
        trials = np.where((step % 2 == 1) & (high == upper[rows]), high * (1 - PRECISION), trials)
        trials = np.where(np.isinf(high), np.where(low < 16, 4 * low, _UNLIMITED), trials)
    return Radii(np.minimum(lower, upper), upper, adversarial)


def _needed(X: Floats, attacks: Floats, threat: Threat) -> Floats:
    """The multiple that each attack uses. Unlimited moves, and emptying or filling a cell, use none."""
    moves = attacks - X
    with np.errstate(invalid="ignore"):
        return np.fmax.reduce(np.abs(moves) / np.where(moves > 0, threat.up, threat.down), axis=1, initial=0.0)
