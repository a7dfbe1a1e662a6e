"""Class weight per bucket for a leaf's rows, kept from split to split.

Most splits peel a few rows off a large leaf. So a large leaf holds a *slot*, which its larger child inherits, and
rows that come or go are only logged. A group of features catches up with the log when the search next needs it.
Weights are whole numbers, so subtraction leaves no rounding behind.
"""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import inner
from robustcli.model.arrays import Flags, Ints, Records
from robustcli.trees.buckets import LANES, Buckets

ENTRY = np.dtype([("row", np.uint32), ("label", np.uint32), ("weight", np.int64)], align=True)
NO_SLOT = -1
UNKNOWN = np.iinfo(np.int64).max
_STALE = -1
_MAX_SLOTS = 8
_SLOT_MEMORY = 2**27  # bytes; fewer slots are kept on very wide or tall tables


class Histograms(NamedTuple):
    """Leaves without a slot use the last row of `ceiling`, and one of the last of `counts` for a group at a time."""

    counts: Ints  # (n_slots * n_groups + n_parts, n_classes, LANES, width)
    ceiling: Ints  # (n_slots + 1, n_features): no split that keeps rows on both sides keeps more weight than this
    holds: Flags  # (n_slots, n_rows): is the row counted, once the log is applied?
    log: Records  # (n_slots, n_rows) of ENTRY; a row that leaves has a negative weight
    logged: Ints  # (n_slots,)
    applied: Ints  # (n_slots, n_groups): how much of the log is in `counts`, or _STALE


def make_histograms(buckets: Buckets, n_classes: int, n_parts: int) -> Histograms:
    """Allocate once for all the trees of a training set, which `n_parts` threads search."""
    n_groups, n_rows, _ = buckets.codes.shape
    n_features, width = len(buckets.sizes), int(buckets.sizes.max())
    shape = (n_classes, LANES, width + 8)  # padded, so that the lanes do not compete for the same cache sets
    slot_bytes = 8 * n_groups * n_classes * LANES * width + ENTRY.itemsize * n_rows
    n_slots = min(_MAX_SLOTS, max(2, _SLOT_MEMORY // slot_bytes))
    return Histograms(
        counts=np.empty((n_slots * n_groups + n_parts, *shape), np.int64),
        ceiling=np.empty((n_slots + 1, n_features), np.int64),
        holds=np.empty((n_slots, n_rows), np.bool_),
        log=np.empty((n_slots, n_rows), ENTRY),
        logged=np.empty(n_slots, np.int64),
        applied=np.empty((n_slots, n_groups), np.int64),
    )


@inner
def put(entries: Records, index: int, row: int, label: int, weight: int) -> None:
    """Write one ENTRY."""
    entry = entries[np.uint64(index)]
    entry["row"] = row
    entry["label"] = label
    entry["weight"] = weight


@inner
def claim(histograms: Histograms, slot: int, live: Records) -> None:
    """Start `slot` afresh with the `live` rows."""
    histograms.holds[slot] = False
    for entry in live:
        histograms.holds[slot, entry["row"]] = True
    _drop_log(histograms, slot)
    histograms.ceiling[slot] = UNKNOWN


@inner
def toggle(histograms: Histograms, slot: int, row: int, label: int, weight: int) -> None:
    """Take `row` out of `slot`, or put it back in. Whoever puts one back must reset the slot's `ceiling`."""
    if histograms.logged[slot] == histograms.log.shape[1]:
        _drop_log(histograms, slot)
    held = histograms.holds[slot, row]
    histograms.holds[slot, row] = not held
    put(histograms.log[slot], histograms.logged[slot], row, label, -weight if held else weight)
    histograms.logged[slot] += 1


@inner
def _drop_log(histograms: Histograms, slot: int) -> None:
    histograms.logged[slot] = 0
    histograms.applied[slot] = _STALE


@inner
def refresh(histograms: Histograms, slot: int, group: int, codes: Ints, live: Records, part: int) -> int:
    """Make a group's histograms those of the `live` rows, and return their index in `counts`."""
    index, pending, afresh = len(histograms.counts) - 1 - part, live, True
    if slot != NO_SLOT:
        index = slot * histograms.applied.shape[1] + group
        applied, logged = histograms.applied[slot, group], histograms.logged[slot]
        histograms.applied[slot, group] = logged
        if applied != _STALE and logged - applied < len(live):
            pending, afresh = histograms.log[slot][applied:logged], False
    counts = histograms.counts[index]
    if afresh:
        for label in range(len(counts)):
            for lane in range(LANES):
                for bucket in range(counts.shape[2]):
                    counts[label, lane, bucket] = 0
    for position in range(len(pending)):
        entry = pending[position]
        row, label, weight = entry["row"], entry["label"], entry["weight"]
        for lane in range(LANES):
            counts[label, lane, codes[row, lane]] += weight
    return index
