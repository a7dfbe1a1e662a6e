"""From a node's entries to running sums per value, and from those to every distinct way of cutting a feature."""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from robustcli.compiled import as_int, inner
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.trees.baselines.work import BATCH, Work

trailing_zeros: Any = numbers.trailing_zeros
_ONE = np.uint64(1)


@inner
def tally(work: Work, entries: Records, features: Ints) -> None:
    """Add up the entries by rank, for up to BATCH features."""
    ranks, tallies = work.table.ranks, work.tallies
    if len(features) == BATCH:
        first, second, third, fourth = ranks[features[0]], ranks[features[1]], ranks[features[2]], ranks[features[3]]
        for entry in entries:
            row, channel, amount = entry["row"], entry["channel"], entry["amount"]
            tallies[0, first[row], channel] += amount
            tallies[1, second[row], channel] += amount
            tallies[2, third[row], channel] += amount
            tallies[3, fourth[row], channel] += amount
    else:
        for lane in range(len(features)):
            for entry in entries:
                tallies[lane, ranks[features[lane], entry["row"]], entry["channel"]] += entry["amount"]


@inner
def accumulate(work: Work, items: Records, feature: int, lane: int) -> int:
    """Move one feature's tallies into `work.values` and `work.below`, and return how many values the node has."""
    distinct = work.table.values[work.table.starts[feature] : work.table.starts[feature + 1]]
    tallies, values, below, size = work.tallies[lane], work.values, work.below, np.uint64(0)
    sums = 0.0, 0.0, 0.0
    if 2 * len(items) >= len(distinct):
        for rank in range(np.uint64(len(distinct))):
            size, sums = _take(tallies, rank, distinct, values, below, size, sums)
    else:  # most ranks are absent, so find the others through two levels of bits
        fine, coarse, ranks = work.marks[0], work.marks[1], work.table.ranks[feature]
        for item in items:
            own = np.uint64(ranks[item["row"]])
            fine[own >> np.uint64(6)] |= _ONE << (own & np.uint64(63))
            coarse[own >> np.uint64(12)] |= _ONE << ((own >> np.uint64(6)) & np.uint64(63))
        for block in range(len(distinct) // 4096 + 1):
            words, coarse[block] = coarse[block], 0
            while words:
                word = np.uint64(64 * block) + trailing_zeros(words)
                bits, fine[word], words = fine[word], 0, words & (words - _ONE)
                while bits:
                    rank, bits = np.uint64(64) * word + trailing_zeros(bits), bits & (bits - _ONE)
                    size, sums = _take(tallies, rank, distinct, values, below, size, sums)
    values[size] = np.inf
    return as_int(size)


@inner
def _take(
    tallies: Floats, rank: int, distinct: Floats, values: Floats, below: Floats, size: np.uint64, sums: tuple
) -> tuple[np.uint64, tuple]:
    first, second, third = tallies[rank, 0], tallies[rank, 1], tallies[rank, 2]
    tallies[rank, 0] = tallies[rank, 1] = tallies[rank, 2] = 0.0
    values[size] = distinct[rank]
    size += np.uint64((first != 0) | (second != 0) | (third != 0))
    sums = sums[0] + first, sums[1] + second, sums[2] + third
    below[size, 0], below[size, 1], below[size, 2] = sums
    return size, sums


@inner
def list_gaps(work: Work, feature: int, size: int, two_sided: bool) -> int:
    """Fill `work.gaps` with the gaps between values and box edges, from minus to plus infinity; return how many.

    With `two_sided`, only those with a row surely on each side. A gap no wider than the sliver is left out.
    """
    values, gaps = work.values, work.gaps
    down, up, sliver = work.table.down[feature], work.table.up[feature], work.table.sliver[feature]
    sure = clean = reach = count = np.uint64(0)
    start, last = -np.inf, np.uint64(size)
    if two_sided:
        start = values[0] + up
        if values[size - 1] - down <= start + sliver:
            return 0
        sure, clean, reach = _ONE, _count_up_to(values, size, start), _count_up_to(values, size, start + down)
    while True:
        high, middle, low = values[sure] + up, values[clean], values[reach] - down
        end = min(high, middle, low)
        gap = gaps[count]
        gap["start"], gap["end"], gap["sure"], gap["clean"], gap["reach"] = start, end, sure, clean, reach
        count += np.uint64(end > start + sliver)
        start, limit = max(start, end), end + sliver
        sure += np.uint64(high <= limit)
        clean += np.uint64(middle <= limit)
        reach += np.uint64(low <= limit)
        if end == np.inf or (two_sided and reach == last):
            return as_int(count)


@inner
def _count_up_to(values: Floats, size: int, limit: float) -> np.uint64:
    low, high = 0, size - 1  # the caller has seen that the last value is beyond the limit
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] <= limit else (low, middle)
    return np.uint64(low)
