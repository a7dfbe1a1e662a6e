"""What the grower and a method share while one node is searched."""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.trees.baselines.screen import Screen, make_screen
from robustcli.trees.ranks import Ranks

BATCH = 4  # features tallied side by side, which hides the wait when neighbouring rows share a value
N_CHANNELS = 3
ROWS = 2  # the channel in which `enter_weights` counts
NO_SPLIT = -1

# A row in a node. Only TREANT uses more than `row`: see there.
ITEM = np.dtype([("row", np.uint32), ("member", np.bool_), ("least", np.float64), ("most", np.float64)], align=True)
# A number that a row adds to one of the sums which a method wants per value.
ENTRY = np.dtype([("row", np.uint32), ("channel", np.uint32), ("amount", np.float64)], align=True)
# Thresholds `start <= t < end`, which all treat the node's rows alike. The other fields count the node's distinct
# values: those whose whole box is left of t, those that are themselves, and those whose box reaches there.
GAP = np.dtype(
    [("start", np.float64), ("end", np.float64), ("sure", np.uint32), ("clean", np.uint32), ("reach", np.uint32)],
    align=True,
)
BEST = np.dtype(
    [
        ("value", np.float64),  # the node's own, as a leaf
        ("merit", np.float64),  # what a split must exceed
        ("feature", np.int64),
        ("threshold", np.float64),
        ("left_value", np.float64),
        ("right_value", np.float64),
    ],
    align=True,
)


class Work(NamedTuple):
    """One training set, and room to grow any number of trees on it."""

    table: Ranks
    screen: Screen
    labels: Ints  # 0 or 1
    amounts: Floats  # (n_rows, 2): a booster's numbers for each row in this round
    settings: Floats  # the method's own parameters
    random: Ints  # for `random_bits`
    best: Records  # (1,) of BEST
    lower: Floats  # (n_features,): the node's interval, within the training range
    upper: Floats
    entries: Records  # of ENTRY
    totals: Floats  # (N_CHANNELS,): the entries' sums
    tallies: Floats  # (BATCH, n_distinct, N_CHANNELS); all 0 between uses
    marks: Ints  # a bit per rank, then a bit per word of those; all 0 between uses
    values: Floats  # the node's distinct values of one feature, rising, and then infinity
    below: Floats  # (n_distinct + 1, N_CHANNELS): the sums over the first so many of them
    gaps: Records  # of GAP
    bounds: Floats  # (n_distinct + 1, 4): TREANT's
    left: Records  # of ITEM: the children's rows
    right: Records


def make_work(table: Ranks, labels: Ints, settings: list[float], *, screened: bool = False) -> Work:
    """Allocate once per fit. A method that gives the grower a `rate` is `screened`."""
    n_rows, n_distinct = len(labels), int(np.diff(table.starts).max())
    return Work(
        table,
        make_screen(table, screened),
        labels.astype(np.uint32),
        amounts=np.empty((n_rows, 2)),
        settings=np.array(settings, np.float64),
        random=np.zeros(1, np.int64),
        best=np.zeros(1, BEST),
        lower=table.values[table.starts[:-1]],
        upper=table.values[table.starts[1:] - 1],
        entries=np.empty(2 * n_rows, ENTRY),
        totals=np.zeros(N_CHANNELS),
        tallies=np.zeros((BATCH, n_distinct, N_CHANNELS)),
        marks=np.zeros((2, n_distinct // 64 + 1), np.uint64),
        values=np.empty(n_distinct + 1),
        below=np.zeros((n_distinct + 1, N_CHANNELS)),
        gaps=np.empty(3 * n_distinct + 2, GAP),
        bounds=np.empty((n_distinct + 1, 4)),
        left=np.empty(n_rows, ITEM),
        right=np.empty(n_rows, ITEM),
    )


@inner
def enter(work: Work, index: int, row: int, channel: int, amount: float) -> None:
    """Write one ENTRY, and add it to the totals."""
    entry = work.entries[index]
    entry["row"], entry["channel"], entry["amount"] = row, channel, amount
    work.totals[channel] += amount


@inner
def enter_weights(work: Work, items: Records) -> int:
    """Enter each row's weight in the channel of its class, and count it. Return the number of entries."""
    for index, item in enumerate(items):
        enter(work, 2 * index, item["row"], work.labels[item["row"]], work.amounts[item["row"], 0])
        enter(work, 2 * index + 1, item["row"], as_int(ROWS), 1.0)
    return 2 * len(items)
