"""Candidate thresholds, which cut each row's box into finitely many cells."""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import kernel
from robustcli.model.arrays import Floats, Ints
from robustcli.model.threat import Threat
from robustcli.trees.ranks import Ranks, choose_thresholds, make_ranks

MAX_THRESHOLDS = 127  # so that a span fits a byte
LANES = 8


class Cells(NamedTuple):
    """A feature's interval `u` lies above `u` of its thresholds. A box reaches a *span* of consecutive intervals.

    Only features with a threshold are listed, or else feature 0 alone.
    """

    features: Ints
    thresholds: Floats  # (n_listed, most)
    counts: Ints  # (n_listed,): of thresholds
    spans: Ints  # (n_groups, n_rows, LANES): each row's first plus last interval, which tells its span
    ends: Ints  # (n_listed, 2 * most + 1, 2): a span's first and last interval; (1, 0) if no row has it


def make_cells(X: Floats, threat: Threat, most: int) -> Cells:
    """Give each feature up to `most` thresholds, each with rows surely on both sides: no other can prove anything."""
    table = make_ranks(X, threat)
    thresholds, counts = choose_thresholds(table, most, np.zeros(0, np.int64))
    features = np.flatnonzero(counts) if counts.any() else np.zeros(1, np.int64)
    cells = Cells(
        features,
        thresholds[features],
        counts[features],
        spans=np.zeros((-(-len(features) // LANES), len(X), LANES), np.uint8),
        ends=np.tile([1, 0], (len(features), 2 * most + 1, 1)),
    )
    _place(cells, table)
    return cells


@kernel
def _place(cells: Cells, table: Ranks) -> None:
    by_rank = np.empty(table.ranks.shape[1], np.uint8)
    for index, feature in enumerate(cells.features):
        thresholds, first, last = cells.thresholds[index, : cells.counts[index]], 0, 0
        for rank, value in enumerate(table.values[table.starts[feature] : table.starts[feature + 1]]):
            while first < len(thresholds) and thresholds[first] < value - table.down[feature]:
                first += 1
            while last < len(thresholds) and thresholds[last] < value + table.up[feature]:
                last += 1
            by_rank[rank] = first + last
            cells.ends[index, first + last, 0], cells.ends[index, first + last, 1] = first, last
        for row in range(table.ranks.shape[1]):
            cells.spans[index // LANES, row, index % LANES] = by_rank[table.ranks[feature, row]]
