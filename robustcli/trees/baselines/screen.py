"""A ceiling on the merit of every feature's splits in a node, so that all but a few features need no search.

It serves wide tables of few-valued features, such as images. LANES features are summed and rated side by side, at
every value of the training set, in loops over flat arrays that the compiler turns into vector instructions.
"""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import void

from robustcli.compiled import inner, instruction, kernel
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.trees.ranks import Ranks

LANES = 16
_FEWEST_FEATURES, _MOST_VALUES = 4 * LANES, 1024
_VALUES_PER_ROW = 8  # in a smaller node, a search of its own few values is quicker
_ONE, _TWO, _STEP = np.uint64(1), np.uint64(2), np.uint64(LANES)


class Screen(NamedTuple):
    """Place `LANES * rank + feature % LANES` stands for a threshold just below the box of that rank's value."""

    places: Ints  # (n_groups, n_rows, LANES): each cell's; no groups if the table does not suit
    cuts: Ints  # (n_groups, 2, n_places): the places whose sums are surely left of the threshold, and left
    spans: Ints  # (n_groups, 2): the places worth rating
    frozen: bool  # no feature can move
    rows: Ints  # the node's
    pairs: Floats  # (n_rows, 2): their amounts
    sums: Floats  # (3, a pair per place): of the rows that reach the left, are sure of it, and are there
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
        rows=np.empty(n_rows * suits, np.uint32),
        pairs=np.empty((n_rows * suits, 2)),
        sums=_aligned((3, 2 * (n_places + LANES))),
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
        merits, ceilings = screen.merits, screen.ceilings
        reach, sure, clean = screen.sums[0], screen.sums[1], screen.sums[2]
        if not len(screen.places) or not (screen.frozen or _VALUES_PER_ROW * n_rows * LANES >= len(merits)):
            ceilings[:] = np.inf
            return
        n_pairs = _pair_up(screen, entries)
        for group in range(len(screen.places)):
            first, stop = np.uint64(screen.spans[group, 0]), np.uint64(screen.spans[group, 1])
            _sum_below(screen, group, n_pairs, stop)
            if screen.frozen:
                for at in range(first, stop):
                    left = _pair(reach, at)
                    merits[at] = rate(left, left, left, total, parameter)
            else:
                for at in range(first, stop):
                    sure[_TWO * at], sure[_TWO * at + _ONE] = _pair(reach, screen.cuts[group, 0, at])
                    clean[_TWO * at], clean[_TWO * at + _ONE] = _pair(reach, screen.cuts[group, 1, at])
                for at in range(first, stop):
                    merits[at] = rate(_pair(sure, at), _pair(clean, at), _pair(reach, at), total, parameter)
            _keep_highest(merits[first:stop], ceilings[group * LANES : (group + 1) * LANES])

    rate_all.__qualname__ += f"_{rate.__module__}"
    return inner(rate_all)


@inner
def _pair(sums: Floats, place: int) -> tuple[float, float]:
    return sums[_TWO * place], sums[_TWO * place + _ONE]


@inner
def _pair_up(screen: Screen, entries: Records) -> int:
    """Gather each row's first two channels, whose entries are neighbours. Return the number of rows."""
    at = -1
    for entry in entries:
        if at < 0 or screen.rows[at] != entry["row"]:
            at += 1
            screen.rows[at], screen.pairs[at, 0], screen.pairs[at, 1] = entry["row"], 0.0, 0.0
        if entry["channel"] < 2:
            screen.pairs[at, entry["channel"]] += entry["amount"]
    return at + 1


@inner
def _sum_below(screen: Screen, group: int, n_pairs: int, stop: np.uint64) -> None:
    """Put at each place the sums over the lower ranks."""
    sums, places, touched = screen.sums[0], screen.places[group], 0
    for row in screen.rows[:n_pairs]:  # only to load the rows: in so short a loop, many cache misses overlap
        touched += places[row, 0]
    screen.merits[0] = touched
    for at in range(_TWO * (stop + _STEP)):
        sums[at] = 0.0
    for index in range(n_pairs):
        row, first, second = screen.rows[index], screen.pairs[index, 0], screen.pairs[index, 1]
        for lane in range(LANES):
            _add_pair(sums, places[row, lane] + _STEP, first, second)
    for at in range(_TWO * stop):
        sums[at + _TWO * _STEP] += sums[at]


@instruction
def _add_pair(typing: Any, sums: Any, place: Any, first: Any, second: Any) -> Any:
    """Add two numbers to the pair at `place` in one instruction, which numba does not find by itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pair = ir.Constant(ir.VectorType(ir.DoubleType(), 2), None)
        for index, amount in enumerate(arguments[2:]):
            pair = builder.insert_element(pair, amount, ir.IntType(32)(index))
        start = builder.bitcast(context.make_array(sums)(context, builder, arguments[0]).data, pair.type.as_pointer())
        target = builder.gep(start, [arguments[1]])
        builder.store(builder.fadd(builder.load(target, align=8), pair), target, align=8)

    return void(sums, place, first, second), generate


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
