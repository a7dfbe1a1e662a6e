"""The training rows as one byte per feature, which tells how a row's threat box lies to each candidate threshold."""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import kernel
from robustcli.model.arrays import Flags, Floats, Ints, Singles
from robustcli.trees.base import TrainingSet
from robustcli.trees.ranks import Ranks, choose_thresholds, make_ranks
from robustcli.trees.support import mix

MAX_THRESHOLDS = 127  # so that a span fits a byte
SURELY, PARTLY = 0, 1


class Grid(NamedTuple):
    """Distinct rows, sorted by class. A row's *span* counts the thresholds under its box's two ends, added up.

    The box of a row of class `c` is `SURELY` or `PARTLY` left of threshold `k` of feature `f` exactly when
    `spans[f, row] < limits[still[c], f, SURELY or PARTLY, k]`. Only features with a threshold are listed.
    """

    spans: Ints  # (n_listed, n_rows)
    limits: Ints  # (2, n_listed, 2, most)
    counts: Ints  # (n_listed,): of thresholds
    labels: Ints  # (n_rows,)
    starts: Ints  # (n_classes + 1,): where each class's rows begin
    still: Ints  # (n_classes,): 1 if the attacker leaves the class alone
    copies: Singles  # (n_rows,): how many rows each stands for
    weights: Singles  # and their weight, which averages 1 a copy


class Layout(NamedTuple):
    """From a `Grid` back to its table."""

    features: Ints  # (n_listed,)
    thresholds: Floats  # (n_listed, most)
    places: Ints  # each training row's row in the grid


def make_grid(data: TrainingSet, most: int, n_jobs: int | None = None) -> tuple[Grid, Layout]:
    """Rows that no candidate tells apart are merged, so neither repeats nor the order of rows changes the model."""
    table, still = make_ranks(data.X, data.threat, n_jobs), ~data.threat.movers
    # Each class gets as many thresholds as any other, or a rare one in a tail could fall between two.
    masses = data.copies * (2**48 // np.bincount(data.labels, data.copies).astype(np.int64)[data.labels])
    thresholds, counts = _candidates(table, still, most, masses)
    features = np.flatnonzero(counts)
    thresholds, counts = thresholds[features], counts[features]
    spans = np.empty((len(features), len(data.X)), np.uint8)
    limits = np.zeros((2, len(features), 2, thresholds.shape[1]), np.uint8)
    digests = _place(table, features, thresholds, counts, still[data.labels], spans, limits)
    keys = (data.labels.astype(np.uint64) << np.uint64(54)) | (digests >> np.uint64(10))
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    copies, weights = np.bincount(places, data.copies), np.bincount(places, data.copies * data.shares)
    grid = Grid(
        spans.take(firsts, axis=1),
        limits,
        counts,
        labels=data.labels[firsts],
        starts=np.searchsorted(data.labels[firsts], np.arange(len(still) + 1)),
        still=still.astype(np.int64),
        copies=copies.astype(np.float32),
        weights=(weights * (copies.sum() / weights.sum())).astype(np.float32),
    )
    return grid, Layout(features, thresholds, places)


def _candidates(table: Ranks, still: Flags, most: int, masses: Ints) -> tuple[Floats, Ints]:
    """If a class stays still, a useful threshold may have a mere point on either side."""
    if not still.any():
        return choose_thresholds(table, most, masses)
    none = np.zeros(len(table.down))
    tables = [table._replace(down=none), table._replace(up=none), table._replace(down=none, up=none)]
    found = [choose_thresholds(one, max(1, most // 3), masses) for one in tables]
    merged = np.sort(np.hstack([np.where(np.arange(t.shape[1]) < n[:, None], t, np.inf) for t, n in found]))
    merged[:, 1:][merged[:, 1:] == merged[:, :-1]] = np.inf
    return np.sort(merged), np.isfinite(merged).sum(axis=1)


@kernel
def _place(
    table: Ranks, features: Ints, thresholds: Floats, counts: Ints, still: Flags, spans: Ints, limits: Ints
) -> Ints:
    """Fill `spans` and `limits`, and return a digest of each row's spans."""
    n_rows = len(still)
    by_rank, digests = np.empty((2, n_rows), np.uint8), np.zeros(n_rows, np.uint64)
    for index in range(len(features)):
        feature, cuts = features[index], thresholds[index, : counts[index]]
        values, ranks = table.values[table.starts[feature] : table.starts[feature + 1]], table.ranks[feature]
        for kind in range(2):
            down, up, ends = table.down[feature] * (1 - kind), table.up[feature] * (1 - kind), limits[kind, index]
            first = last = 0
            for rank in range(len(values)):
                while first < len(cuts) and cuts[first] < values[rank] - down:
                    first += 1
                while last < len(cuts) and cuts[last] < values[rank] + up:
                    last += 1
                by_rank[kind, rank] = first + last
                for how, passed in ((SURELY, last), (PARTLY, first)):
                    if passed < len(cuts):
                        ends[how, passed] = first + last + 1
            for k in range(1, len(cuts)):
                for how in range(2):
                    ends[how, k] = max(ends[how, k], ends[how, k - 1])
        for row in range(n_rows):
            spans[index, row] = by_rank[np.uint8(still[row]), ranks[row]]
        for row in range(n_rows):
            digests[row] = mix(digests[row] + spans[index, row])
    return digests
