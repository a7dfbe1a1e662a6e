"""A ceiling on the merit of every feature's splits in a node, so that all but a few features need no search.

It serves wide tables of few-valued features, such as images. LANES features are summed and rated side by side, at
every value of the training set, in loops over flat arrays that the compiler turns into vector instructions.
"""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from robustcli.compiled import inner, kernel
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.trees.baselines.ranks import Ranks

LANES = 16
_FEWEST_FEATURES, _MOST_VALUES = 4 * LANES, 1024
_VALUES_PER_ROW = 8  # in a smaller node, a search of its own few values is quicker
_STEP = np.uint64(LANES)


class Screen(NamedTuple):
    """Place `LANES * rank + feature % LANES` stands for a threshold just below the box of that rank's value."""

    places: Ints  # (n_groups, n_rows, LANES): each cell's; no groups if the table does not suit
    cuts: Ints  # (n_groups, 2, n_places): the places whose sums are surely left of the threshold, and left
    spans: Ints  # (n_groups, 2): the places worth rating
    frozen: bool  # no feature can move
    sums: Floats  # (6, n_places + LANES): two channels each of the rows that reach the left, are sure, and are there
    merits: Floats  # (n_places,)
    ceilings: Floats  # (n_features,)


def make_screen(table: Ranks, wanted: bool) -> Screen:
    """Allocate once per fit."""
    (n_features, n_rows), n_distinct = table.ranks.shape, int(np.diff(table.starts).max())
    suits = wanted and n_features >= _FEWEST_FEATURES and n_distinct <= _MOST_VALUES
    n_groups, n_places = (-(-n_features // LANES), LANES * n_distinct) if suits else (0, 0)
    screen = Screen(
        places=np.zeros((n_groups, n_rows, LANES), np.uint16),
        cuts=np.zeros((n_groups, 2, n_places), np.uint16),
        spans=np.tile([n_places, 0], (n_groups, 1)),
        frozen=not (table.down.any() or table.up.any()),
        sums=_aligned((6, n_places + LANES)),
        merits=_aligned((n_places,)),
        ceilings=np.full(n_features, np.inf),
    )
    if suits:
        _find_cuts(screen, table)
        copy_rows(screen, table, 0)
    return screen


def _aligned(shape: tuple[int, ...]) -> Floats:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(prod(shape) + 8)
    return room[-room.ctypes.data % 64 // 8 :][: prod(shape)].reshape(shape)


@kernel
def _find_cuts(screen: Screen, table: Ranks) -> None:
    for feature in range(len(table.ranks)):
        values, group = table.values[table.starts[feature] : table.starts[feature + 1]], feature // LANES
        cuts, span, sure, clean = screen.cuts[group], screen.spans[group], 0, 0
        for rank in range(len(values)):
            threshold = values[rank] - table.down[feature] - table.sliver[feature]
            while values[sure] + table.up[feature] < threshold:
                sure += 1
            while values[clean] < threshold:
                clean += 1
            place = LANES * rank + feature % LANES
            cuts[0, place], cuts[1, place] = LANES * sure + feature % LANES, LANES * clean + feature % LANES
            if sure == 0:  # the last such threshold stands for all that have no row surely on the left
                first = LANES * rank
        span[0], span[1] = min(span[0], first), max(span[1], LANES * len(values))


@kernel
def copy_rows(screen: Screen, table: Ranks, first: int) -> None:
    """Take over the table's rows from `first` on."""
    for group in range(len(screen.places)):
        ranks = table.ranks[group * LANES : (group + 1) * LANES]
        for row in range(np.uint64(first), np.uint64(ranks.shape[1])):
            for lane in range(np.uint64(LANES)):
                screen.places[group, row, lane] = _STEP * (ranks[lane, row] if lane < len(ranks) else 0) + lane


def make_rate_all(rate: Callable) -> Callable:
    """Return an `inner` function that fills the ceilings from `rate(sure, clean, reach, total, parameter)`."""

    def rate_all(screen: Screen, entries: Records, n_rows: int, total: tuple[float, float], parameter: float) -> None:
        sums, merits, ceilings = screen.sums, screen.merits, screen.ceilings
        if not len(screen.places) or not (screen.frozen or _VALUES_PER_ROW * n_rows * LANES >= len(merits)):
            ceilings[:] = np.inf
            return
        for group in range(len(screen.places)):
            first, stop = np.uint64(screen.spans[group, 0]), np.uint64(screen.spans[group, 1])
            _sum_below(sums, screen.places[group], entries, stop)
            if screen.frozen:
                for at in range(first, stop):
                    left = sums[0, at], sums[1, at]
                    merits[at] = rate(left, left, left, total, parameter)
            else:
                for at in range(first, stop):
                    sure, clean = screen.cuts[group, 0, at], screen.cuts[group, 1, at]
                    sums[2, at], sums[3, at] = sums[0, sure], sums[1, sure]
                    sums[4, at], sums[5, at] = sums[0, clean], sums[1, clean]
                for at in range(first, stop):
                    merits[at] = rate(
                        (sums[2, at], sums[3, at]),
                        (sums[4, at], sums[5, at]),
                        (sums[0, at], sums[1, at]),
                        total,
                        parameter,
                    )
            _keep_highest(merits[first:stop], ceilings[group * LANES : (group + 1) * LANES])

    rate_all.__qualname__ += f"_{rate.__module__}"
    return inner(rate_all)


@inner
def _sum_below(sums: Floats, places: Ints, entries: Records, stop: np.uint64) -> None:
    """Put at each place the first two channels' sums over the lower ranks."""
    for channel in range(2):
        for at in range(stop + _STEP):
            sums[channel, at] = 0.0
    touched = 0
    for entry in entries:  # only to load the rows: in so short a loop, many cache misses overlap
        touched += places[entry["row"], 0]
    sums[2, 0] = touched
    for entry in entries:
        row, channel, amount = entry["row"], entry["channel"], entry["amount"]
        if channel < 2:
            for lane in range(LANES):
                sums[channel, places[row, lane] + _STEP] += amount
    for channel in range(2):
        for at in range(stop):
            sums[channel, at + _STEP] += sums[channel, at]


@inner
def _keep_highest(merits: Floats, ceilings: Floats) -> None:
    size = np.uint64(len(merits))
    while size > _STEP:  # fold the upper half onto the lower
        half = size // (_STEP + _STEP) * _STEP
        size -= half
        for at in range(half):
            merits[at] = merits[at] if merits[at] > merits[size + at] else merits[size + at]
    for lane in range(len(ceilings)):
        ceilings[lane] = merits[lane]
