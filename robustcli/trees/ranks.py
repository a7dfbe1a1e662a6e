"""Each cell as its rank among its feature's distinct values, so that no node ever sorts."""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import inner, kernel
from robustcli.model.arrays import Floats, Ints
from robustcli.model.threat import Threat
from robustcli.trees.buckets import LANES, MAX_BUCKETS, Buckets, make_buckets
from robustcli.trees.edges import find_slivers, midpoint


class Ranks(NamedTuple):
    """Feature `f` of row `i` is `values[starts[f] + ranks[f, i]]`. The last three fields are as in `Edges`."""

    ranks: Ints  # (n_features, n_rows)
    values: Floats
    starts: Ints  # (n_features + 1,)
    down: Floats
    up: Floats
    sliver: Floats


def rank_type(n_distinct: int) -> type[np.unsignedinteger]:
    """Return the smaller of the two types for which kernels are compiled, if it will do."""
    return np.uint16 if n_distinct <= 2**16 else np.uint32


def make_ranks(X: Floats, threat: Threat, n_jobs: int | None = None) -> Ranks:
    """Rank a finite table from `as_table`."""
    buckets = make_buckets(X, n_jobs)
    most = np.where(buckets.sorted_as < 0, buckets.sizes, len(X))
    ranks = np.empty(X.shape[::-1], rank_type(most.max()))
    values, starts = np.empty(most.sum()), np.zeros(len(most) + 1, np.int64)
    _fill(buckets, ranks, values, starts)
    return Ranks(ranks, values[: starts[-1]], starts, threat.down, threat.up, find_slivers(threat))


@kernel
def _fill(buckets: Buckets, ranks: Ints, values: Floats, starts: Ints) -> None:
    for feature in range(len(ranks)):
        first, size = starts[feature], 0
        if buckets.sorted_as[feature] < 0:
            size, codes = buckets.sizes[feature], buckets.codes[feature // LANES]
            for bucket in range(size):
                values[first + bucket] = buckets.smallest[feature, bucket]
            for row in range(len(codes)):
                ranks[feature, row] = codes[row, feature % LANES]
        else:
            for row in buckets.order[buckets.sorted_as[feature]]:
                if size == 0 or buckets.X[row, feature] != values[first + size - 1]:
                    values[first + size] = buckets.X[row, feature]
                    size += 1
                ranks[feature, row] = size - 1
        starts[feature + 1] = first + size


@kernel
def choose_thresholds(table: Ranks, most: int, masses: Ints) -> tuple[Floats, Ints]:
    """Return up to `most` thresholds for each feature, and their counts.

    They lie in the gaps that follow a box's upper edge and end at a lower one, as no other gap leaves more rows sure.
    They are spread evenly over the gaps. Given `masses` for the rows, a feature with very many gaps has half of them
    spread evenly over those instead.
    """
    thresholds, counts = np.zeros((len(table.ranks), most)), np.zeros(len(table.ranks), np.int64)
    found, under = np.empty(table.ranks.shape[1]), np.empty(table.ranks.shape[1], np.int64)
    for feature in range(len(counts)):
        values = table.values[table.starts[feature] : table.starts[feature + 1]]
        down, up, sliver = table.down[feature], table.up[feature], table.sliver[feature]
        size = sure = 0
        for value in values:
            before = sure
            while values[sure] + up + sliver < value - down:
                sure += 1
            if sure > before:
                found[size] = midpoint(values[sure - 1] + up, value - down, down + up)
                under[size] = sure
                size += 1
        if len(masses) and size > MAX_BUCKETS:
            counts[feature] = _thin(found[:size], under, table.ranks[feature], masses, thresholds[feature])
            continue
        counts[feature] = min(size, most)
        for index in range(counts[feature]):  # evenly, from the first to the last
            thresholds[feature, index] = found[round(index * (size - 1) / max(counts[feature] - 1, 1))]
    return thresholds, counts


@kernel
def _thin(found: Floats, under: Ints, ranks: Ints, masses: Ints, chosen: Floats) -> int:
    """`under` counts the distinct values that are surely left of each of `found`."""
    below = np.zeros(len(ranks) + 1, np.int64)
    for row in range(len(ranks)):
        below[ranks[row] + 1] += masses[row]
    for rank in range(len(ranks)):
        below[rank + 1] += below[rank]
    last, count, reached = len(found) - 1, 0, -1
    for gap in range(len(found)):
        share = (gap / last + (below[under[gap]] - below[under[0]]) / (below[under[last]] - below[under[0]])) / 2
        if int(share * (len(chosen) - 1)) > reached:
            chosen[count], reached = found[gap], int(share * (len(chosen) - 1))
            count += 1
    return count


@inner
def value_of(ranks: Ranks, feature: int, row: int) -> float:
    """Return one cell of the table."""
    return ranks.values[ranks.starts[feature] + ranks.ranks[feature, row]]
