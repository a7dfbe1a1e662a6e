"""Small things that every grower's kernel needs."""

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Ints, Records
from robustcli.model.ensemble import LEAF, NUMERIC

NO_LIMIT = 2**62


@inner
def mix(value: int) -> np.uint64:
    """Scramble a number (SplitMix64's finaliser)."""
    mixed = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inner
def random_bits(state: Ints) -> np.uint64:
    """Draw 64 bits. `state` is one int64; start it at a 32-bit seed shifted left by 31."""
    state[0] += 1
    return mix(as_int(mix(state[0])))


@inner
def random_below(state: Ints, stop: int) -> int:
    """Draw from `range(stop)`, for `stop` up to 2**32."""
    return as_int(((random_bits(state) >> np.uint64(32)) * np.uint64(stop)) >> np.uint64(32))


@kernel
def doubled(array: Records) -> Records:
    """Return a copy with twice the room."""
    larger = np.empty(2 * len(array), array.dtype)
    for index in range(len(array)):
        larger[index] = array[index]
    return larger


@inner
def set_leaf(nodes: Records, at: int) -> None:
    """Write a leaf of the common format."""
    node = nodes[at]
    node["feature"], node["threshold"], node["left"], node["right"] = LEAF, 0.0, 0, 0
    node["category_set"], node["missing_left"] = NUMERIC, False


@inner
def set_split(nodes: Records, at: int, feature: int, threshold: float, left: int) -> None:
    """Turn a leaf into a split with the children `left` and `left + 1`."""
    node = nodes[at]
    node["feature"], node["threshold"], node["left"], node["right"] = feature, threshold, left, left + 1
