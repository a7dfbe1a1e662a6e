"""The leaf whose split is being searched for."""

from typing import NamedTuple

import numpy as np

from robustcli.model.arrays import Floats, Ints, Records
from robustcli.trees.buckets import MAX_BUCKETS, Buckets
from robustcli.trees.histograms import ENTRY

NO_SPLIT = -1
SPLIT = np.dtype(
    [
        ("kept", np.int64),
        ("turn", np.uint64),  # the feature's place in this leaf's random order
        ("edge", np.float64),  # where the gap that holds the threshold begins
        ("threshold", np.float64),
        ("feature", np.int64),
        ("left_label", np.int64),
        ("right_label", np.int64),
        ("left_larger", np.bool_),
    ],
    align=True,
)
ROW = np.dtype(
    [
        ("weight", np.int64),
        ("tag", np.uint64),  # a random number; their sum identifies a set of rows
        ("copies", np.int64),  # how many rows it stands for in the size limits
        ("label", np.uint32),
        ("wrong", np.int32),  # E: how many leaves of another label the row can reach
    ],
    align=True,
)
_TASK = np.dtype([(name, np.int64) for name in ("slot", "n_live", "seed", "one_sided", "favourite")], align=True)
_APART = 3  # records from one thread's to the next, so that they share no cache line


class Leaf(NamedTuple):
    """The leaf being searched, and room to work in. Each thread has its own of the fields from `part` on."""

    rows: Records  # (n_rows,) of ROW
    live: Records  # (n_rows,) of ENTRY; the task says how many are in use
    live_as: Ints  # (n_rows,): 1 + a live row's class, and 0 for other rows; kept only if a feature is many-valued
    totals: Ints  # (n_classes,): live weight
    lower: Floats  # (n_features,): thresholds lie strictly between `lower` and `upper`
    upper: Floats
    task: Records  # (1,) of _TASK
    offers: Records  # (n_parts, _APART) of SPLIT: what each helper starts a step from, and what it finds
    part: int
    counted: Ints  # (2,): the group whose histograms are at hand, and their index in `counts`
    tail: Ints  # (width + 1,): weight from each bucket on
    found_values: Floats  # (2, n_rows): what `_gather` found for the left and the right side
    found_weights: Ints
    best: Records  # (1,) of SPLIT


def make_leaves(buckets: Buckets, n_classes: int, n_parts: int) -> list[Leaf]:
    """Return each thread's view of the root."""
    n_rows, n_features = buckets.X.shape
    rows = np.empty(n_rows, ROW), np.empty(n_rows, ENTRY), np.zeros(n_rows, np.uint16)
    interval = buckets.smallest[:, 0].copy(), buckets.largest[np.arange(n_features), buckets.sizes - 1]
    shared = *rows, np.empty(n_classes, np.int64), *interval, np.empty(1, _TASK), np.empty((n_parts, _APART), SPLIT)
    return [
        Leaf(
            *shared,
            part,
            counted=np.empty(8 * _APART, np.int64)[8:10],
            tail=np.empty(MAX_BUCKETS + 1, np.int64),
            found_values=np.empty((2, n_rows + 1)),
            found_weights=np.empty((2, n_rows + 1), np.int64),
            best=np.empty(_APART, SPLIT)[1:2],
        )
        for part in range(n_parts)
    ]
