"""The matching bound of Vos and Verwer: the robust accuracy that no classifier can pass on given rows.

Two rows of different classes that the attacker can make identical cost every classifier an error. So does each pair
of a matching of such rows.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from robustcli.compiled import kernel
from robustcli.model.arrays import Flags, Floats, Ints
from robustcli.model.threat import Threat
from robustcli.verification.duel import corners

MAX_PAIRS = 25_000_000  # one class's rows times the other's: 10,000 rows if balanced, many more if not


def matching_bound(X: Floats, labels: Ints, threat: Threat) -> float | None:
    """Return the bound, or None for more than two classes or `MAX_PAIRS`. Labels of -1 count as errors."""
    first, second = np.flatnonzero(labels == 0), np.flatnonzero(labels == 1)
    if len(threat.movers) != 2 or len(first) * len(second) > MAX_PAIRS:
        return None
    moves = threat.movers[labels][:, None]
    low, high = (np.where(moves, corner, X) for corner in corners(X, threat))
    filled = np.isnan(X) & moves & threat.blank
    low, high = np.where(filled, threat.floor, low), np.where(filled, threat.ceiling, high)
    empty = np.isnan(X) | (moves & threat.blank)
    meets = _meetings(low[first], high[first], empty[first], low[second], high[second], empty[second])
    pairs = (maximum_bipartite_matching(csr_array(meets)) >= 0).sum()
    return float(len(first) + len(second) - pairs) / len(X)


@kernel
def _meetings(low: Floats, high: Floats, empty: Flags, low2: Floats, high2: Floats, empty2: Flags) -> Flags:
    meets = np.ones((len(low), len(low2)), np.bool_)
    for one in range(len(low)):
        for other in range(len(low2)):
            for feature in range(low.shape[1]):
                overlap = low[one, feature] <= high2[other, feature] and low2[other, feature] <= high[one, feature]
                if not (overlap or (empty[one, feature] and empty2[other, feature])):
                    meets[one, other] = False
                    break
    return meets
