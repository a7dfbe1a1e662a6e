"""Where the training rows' boxes end, in terms of buckets."""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import inner, kernel
from robustcli.model.arrays import Flags, Floats, Ints
from robustcli.model.threat import Threat
from robustcli.trees.buckets import Buckets

_SLIVER = 1e-5  # of the radius; wide enough for data that was once float32
_NUDGE = 2.0**-46


class Edges(NamedTuple):
    """A row's box is `x - down <= z <= x + up`.

    Edges less than `sliver` apart count as one. On a grid of values `x + up` and `x' - down` can differ by rounding
    alone, and a threshold between them would "separate" rows whose boxes touch.
    """

    down: Floats  # (n_features,)
    up: Floats
    sliver: Floats
    moves: Floats  # (n_classes,): 1, or 0 for a class whose boxes are mere points
    first_right: Ints  # (n_pairings, n_features, width): the first bucket with a row wholly right of a box of this one
    separable: Ints  # (n_pairings, n_features): how many buckets have such a bucket
    ever_separable: Flags  # (n_features,)


def find_slivers(threat: Threat) -> Floats:
    """Return each feature's `sliver`."""
    return _SLIVER * (threat.down / 2 + threat.up / 2)


def find_edges(buckets: Buckets, threat: Threat) -> Edges:
    """Lay the threat model over the buckets."""
    shape = (1 if threat.movers.all() else 4 if (~threat.movers).sum() > 1 else 3, *buckets.smallest.shape)
    edges = Edges(
        threat.down,
        threat.up,
        find_slivers(threat),
        moves=threat.movers.astype(np.float64),
        first_right=np.zeros(shape, np.uint16),
        separable=np.zeros(shape[:2], np.int64),
        ever_separable=np.zeros(shape[1], np.bool_),
    )
    _pair_buckets(buckets, edges)
    return edges


@inner
def pairing(edges: Edges, left: int, right: int) -> int:
    """Tell which of two classes stay still: bit 0 for the one left of a threshold, bit 1 for the other."""
    return (edges.moves[left] == 0) + 2 * (edges.moves[right] == 0)


@kernel
def _pair_buckets(buckets: Buckets, edges: Edges) -> None:
    for still in range(len(edges.separable)):
        for feature in range(len(buckets.sizes)):
            up, down = edges.up[feature] * (still & 1 == 0), edges.down[feature] * (still & 2 == 0)
            smallest, largest, size = buckets.smallest[feature], buckets.largest[feature], buckets.sizes[feature]
            right = 0
            for bucket in range(size):
                while right < size and largest[right] - down <= smallest[bucket] + up + edges.sliver[feature]:
                    right += 1
                edges.first_right[still, feature, bucket] = right
                edges.separable[still, feature] += right < size
            edges.ever_separable[feature] |= edges.separable[still, feature] > 0


@inner
def nudged(threshold: float, width: float) -> float:
    """Raise a threshold just past rounding, for boxes of this `width`.

    On a grid a threshold is often the edge of an unseen row's box. Just above it, such a row is routed as in exact
    arithmetic, and not as its rounding happens to fall.
    """
    return threshold + _NUDGE * (abs(threshold) + width) if width > 0 else threshold


@inner
def midpoint(start: float, end: float, width: float) -> float:
    """Return a threshold in the middle of `start <= t < end`."""
    threshold = min(nudged(start / 2 + end / 2, width), start / 4 + end * 0.75)
    return threshold if start <= threshold < end else start
