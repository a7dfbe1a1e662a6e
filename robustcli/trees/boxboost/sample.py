"""The rows on which a box is searched for, and which of its conditions they fail.

A row of the box's class counts as inside if all of its threat box is. Any other row counts if its threat box touches.
"""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner, lowest_bit
from robustcli.model.arrays import Floats, Ints, Singles
from robustcli.trees.boxboost.bits import WORD
from robustcli.trees.boxboost.grid import MAX_THRESHOLDS, PARTLY, SURELY, Grid
from robustcli.trees.support import random_below

FEATURE, THRESHOLD, SIDE = 0, 1, 2  # the columns of a box's conditions
LEFT = 0  # the side of `x <= threshold`; 1 is that of `x > threshold`
MAX_CONDITIONS = 200  # so that the number that a row fails fits a byte
OWN, GROUPS = 0, 3  # then the other rows that move, and those that stay still
TOGETHER = 4  # features counted in one pass
WHOLE = 2.0**30  # the sum of all pulls, as whole numbers
_DICE = 2**14
_APART = 16  # numbers from one thread's to the next, so that they share no cache line


class Room(NamedTuple):
    """What the search works in. Each thread has its own `sums` and `inside`."""

    rows: Ints  # the sample, by group
    pulls: Ints
    ends: Ints  # (GROUPS + 1,): where each group begins in the two above
    totals: Floats  # of the whole sample: its own class's pull, the others', and the ridge, all in units of `pulls`
    failures: Ints  # (n_rows, padded to words): how many conditions keep each row outside
    sums: Ints  # (GROUPS, TOGETHER, spans): all 0 between uses
    inside: Floats  # (2, 2 * most): own and other pull for each side and threshold
    features: Ints
    shares: Ints  # (n_parts, _APART): where a part's `features` begin and end, then its best condition
    gains: Floats  # (n_parts, _APART): the gain that it must beat, or has reached
    tried: Ints  # by feature: the last sample on which it was tried
    favourites: Ints  # features of recent boxes
    dice: Singles  # uniform numbers, read from a random place on
    state: Ints  # (2,): of the random numbers; and the number of the sample


def make_room(grid: Grid, rng: np.random.Generator, seed: int, n_parts: int = 1) -> Room:
    n_listed, n_rows = grid.spans.shape
    return Room(
        rows=np.empty(n_rows + 1, np.uint32),
        pulls=np.empty(n_rows + 1, np.int32),
        ends=np.zeros(GROUPS + 1, np.int64),
        totals=np.empty(3),
        failures=np.ones(-(-n_rows // WORD) * WORD, np.uint8),
        sums=np.zeros((GROUPS, TOGETHER, 2 * MAX_THRESHOLDS + 18), np.int32),
        inside=np.empty((2, 2 * MAX_THRESHOLDS)),
        features=np.empty(n_listed + 1, np.int64),
        shares=np.empty((n_parts, _APART), np.int64),
        gains=np.empty((n_parts, _APART)),
        tried=np.zeros(n_listed, np.int64),
        favourites=rng.integers(max(n_listed, 1), size=2048),
        dice=rng.random(n_rows + _DICE, np.float32),
        state=np.array([seed << 31, 0]),
    )


@inner
def _limit(grid: Grid, still: int, own: bool, condition: Ints) -> int:
    """Return the span under which a row passes a LEFT condition, or fails any other."""
    how = SURELY if own == (condition[SIDE] == LEFT) else PARTLY
    return grid.limits[still, condition[FEATURE], how, condition[THRESHOLD]]


@inner
def count_failures(grid: Grid, room: Room, label: int, condition: Ints, change: int) -> None:
    step, left = np.uint8(change), condition[SIDE] == LEFT
    for other in range(len(grid.still)):
        limit, start, stop = (
            _limit(grid, grid.still[other], other == label, condition),
            grid.starts[other],
            grid.starts[other + 1],
        )
        spans, failures = grid.spans[condition[FEATURE]][start:stop], room.failures[start:stop]
        for row in range(len(spans)):
            failures[row] += step * np.uint8((spans[row] < limit) != left)


@inner
def draw(
    grid: Grid, room: Room, label: int, pulls: Singles, whole: float, share: float, faint: float, near: int
) -> None:
    """Sample the rows, and list those that fail at most `near` conditions. All of them count in the totals."""
    dice, size = room.dice[random_below(room.state, _DICE) :], np.uint64(0)
    odds, scale, rate = np.float32(share), np.float32(WHOLE / whole * share), np.float32(1 / faint)
    drawn = room.pulls
    room.totals[0] = room.totals[1] = 0.0
    for group in range(GROUPS):
        for other in range(len(grid.still)):
            if group != (OWN if other == label else 1 + grid.still[other]):
                continue
            total, stop = 0, grid.starts[other + 1]
            for first in range(grid.starts[other], stop, 64):
                copies, sizes, rolls, lucky = grid.copies[first:], pulls[first:], dice[first:], np.uint64(0)
                for lane in range(min(64, stop - first)):  # on vectors; of many rows, few are drawn
                    lucky |= np.uint64(rolls[lane] < _chance(odds, copies[lane], sizes[lane] * rate)) << np.uint64(lane)
                while lucky:
                    row, lucky = np.uint64(first) + lowest_bit(lucky), lucky & (lucky - np.uint64(1))
                    chance = _chance(odds, grid.copies[row], pulls[row] * rate)
                    pull = np.int32(min(pulls[row] * scale / chance, np.float32(WHOLE)))
                    total += as_int(pull)
                    room.rows[size], drawn[size] = row, pull
                    size += np.uint64((pull > 0) & (room.failures[row] <= near))
            room.totals[min(group, 1)] += total
        room.ends[group + 1] = size


@inner
def _chance(odds: np.float32, copies: np.float32, strength: np.float32) -> np.float32:
    return min(np.float32(1), odds * min(copies, strength))


@inner
def keep_passing(grid: Grid, room: Room, label: int, condition: Ints) -> None:
    spans, left, start, kept = grid.spans[condition[FEATURE]], condition[SIDE] == LEFT, 0, np.uint64(0)
    for group in range(GROUPS):
        limit = _limit(grid, grid.still[label] if group == OWN else group - 1, group == OWN, condition)
        for at in range(np.uint64(start), np.uint64(room.ends[group + 1])):
            row = room.rows[at]
            room.rows[kept], room.pulls[kept] = row, room.pulls[at]
            kept += np.uint64((spans[row] < limit) == left)
        start, room.ends[group + 1] = room.ends[group + 1], kept
