"""Where the training rows' boxes end, in terms of buckets."""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import inner, kernel
from robustcli.model.arrays import Floats, Ints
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
    first_right: Ints  # (n_features, width): the first bucket with a row wholly right of some box of this bucket
    separable: Ints  # (n_features,): how many buckets have such a bucket


@kernel
def find_edges(buckets: Buckets, threat: Threat) -> Edges:
    """Lay the threat model over the buckets."""
    n_features = len(buckets.sizes)
    sliver = np.zeros(n_features)
    first_right = np.zeros(buckets.smallest.shape, np.uint16)
    separable = np.zeros(n_features, np.int64)
    for feature in range(n_features):
        down, up, size = threat.down[feature], threat.up[feature], buckets.sizes[feature]
        smallest, largest = buckets.smallest[feature], buckets.largest[feature]
        sliver[feature] = _SLIVER * (down / 2 + up / 2)
        right = 0
        for bucket in range(size):
            while right < size and largest[right] - down <= smallest[bucket] + up + sliver[feature]:
                right += 1
            first_right[feature, bucket] = right
            separable[feature] += right < size
    return Edges(threat.down, threat.up, sliver, first_right, separable)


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
