"""Depth-first growth, for any method. A method gives three `inner` functions:

- `begin(work, items) -> n_entries` sets the node's `value` and the `merit` to beat in `work.best`, and enters what
  each row adds to the sums. 0 entries make the node a leaf.
- `offer(work, items, feature, size)` replaces `work.best` if the feature has a split of more merit.
- `route(work, items) -> (n_left, n_right)` deals the rows into `work.left` and `work.right`, or returns REFUSED.

One that searches all features may add `rate(sure, clean, reach, total, work.settings[0])` for the screen: at least the
merit of a split with those pairs of sums, the uncertain rows being `reach - sure`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.model.ensemble import LEAF, NODE
from robustcli.trees.baselines.screen import Screen, make_rate_all
from robustcli.trees.baselines.sweep import accumulate, tally
from robustcli.trees.baselines.work import BATCH, ITEM, NO_SPLIT, Work
from robustcli.trees.ranks import value_of
from robustcli.trees.support import NO_LIMIT, doubled, random_below, set_leaf, set_split

REFUSED = (-1, -1)
_STATE = np.dtype(
    [
        ("value", np.float64),
        ("merit", np.float64),
        ("start", np.int64),  # its rows are `pool[start:stop]`
        ("stop", np.int64),
        ("depth", np.int64),
        ("parent", np.int64),
        ("next", np.int64),  # on the stack
    ],
    align=True,
)


class Shape(NamedTuple):
    """The limits on one tree."""

    max_depth: int
    min_samples_split: int
    max_features: int


def make_shape(max_depth: int | None, min_samples_split: int, max_features: int) -> Shape:
    """Bring an estimator's parameters into the kernel's types."""
    return Shape(*(min(int(size), NO_LIMIT) for size in (max_depth or NO_LIMIT, min_samples_split, max_features)))


class Sapling(NamedTuple):
    """A grown tree: its nodes, the value that each has as a leaf, and each split's merit."""

    nodes: Records
    values: Floats
    merits: Floats

    def last_splits(self) -> Ints:
        """Return the splits whose children are both leaves, leftmost first."""
        is_leaf = self.nodes["feature"] == LEAF
        splits = np.flatnonzero(~is_leaf & is_leaf[self.nodes["left"]] & is_leaf[self.nodes["right"]])
        return splits[np.argsort(self.nodes["left"][splits])]  # depth first, children are numbered left to right

    def without(self, splits: Ints) -> "Sapling":
        """Undo some of `last_splits`."""
        nodes, kept = self.nodes.copy(), np.ones(len(self.nodes), np.bool_)
        for child in ("left", "right"):
            kept[nodes[child][splits]] = False
            nodes[child][splits] = 0
        nodes["feature"][splits], nodes["threshold"][splits] = LEAF, 0.0
        for child in ("left", "right"):
            nodes[child] = (np.cumsum(kept) - 1)[nodes[child]]
        return Sapling(nodes[kept], self.values[kept], self.merits[kept])


Grow = Callable[[Work, Ints, Shape, int], Sapling]


def make_grow(begin: Callable, offer: Callable, route: Callable, rate: Callable | None = None) -> Grow:
    """Return `grow(work, rows, shape, seed)`. `rows` are uint32, and may repeat."""
    rate_all = make_rate_all(rate) if rate else _rate_none

    def grow_tree(work: Work, rows: Ints, shape: Shape, seed: int) -> tuple[Records, Records]:
        work.random[0] = seed << 31
        nodes, states, pool = np.empty(63, NODE), np.empty(63, _STATE), np.empty(2 * len(rows), ITEM)
        features, batch = np.empty(len(work.lower), np.int64), np.empty(BATCH, np.int64)
        for feature in range(len(features)):
            features[feature] = feature
        for index in range(len(rows)):
            item = pool[index]
            item["row"], item["member"], item["least"], item["most"] = rows[index], True, 0.0, 1.0
        _push(nodes, states, as_int(0), as_int(-1), as_int(-1), as_int(0), len(rows), np.nan)
        best, at, n_nodes = work.best[0], as_int(0), 1
        while at >= 0:
            start, items = states[at]["start"], pool[states[at]["start"] : states[at]["stop"]]
            best["value"], best["feature"] = states[at]["value"], NO_SPLIT
            work.totals[:] = 0.0
            entries = work.entries[: begin(work, items)]
            states[at]["value"] = best["value"]
            if len(entries) and len(items) >= shape.min_samples_split and states[at]["depth"] < shape.max_depth:
                _narrow(work, nodes, states, at, True)
                _shuffle(work, features, shape.max_features)
                rate_all(work.screen, entries, len(items), (work.totals[0], work.totals[1]), work.settings[0])
                size = 0
                for place in range(shape.max_features):
                    batch[size] = features[place]
                    size += work.screen.ceilings[features[place]] > best["merit"]
                    if size == BATCH or place == shape.max_features - 1:
                        tally(work, entries, batch[:size])
                        for lane in range(size):
                            offer(work, items, batch[lane], accumulate(work, items, batch[lane], lane))
                        size = 0
                _narrow(work, nodes, states, at, False)
            n_left, n_right = REFUSED if best["feature"] == NO_SPLIT else route(work, items)
            if n_left < 0:
                at = states[at]["next"]
                continue
            if len(nodes) < n_nodes + 2:
                nodes, states = doubled(nodes), doubled(states)
            while len(pool) < start + n_left + n_right:
                pool = doubled(pool)
            # The pool is a stack too: the children's rows replace their parent's, with the left child's on top.
            middle = start + n_right
            for index in range(n_right):
                pool[start + index] = work.right[index]
            for index in range(n_left):
                pool[middle + index] = work.left[index]
            set_split(nodes, at, best["feature"], best["threshold"], n_nodes)
            states[at]["merit"] = best["merit"]
            _push(nodes, states, n_nodes + 1, at, states[at]["next"], start, middle, best["right_value"])
            _push(nodes, states, n_nodes, at, n_nodes + 1, middle, middle + n_left, best["left_value"])
            at, n_nodes = n_nodes, n_nodes + 2
        return nodes[:n_nodes], states[:n_nodes]

    grow_tree.__qualname__ = f"grow_{offer.__module__.rpartition('.')[2]}"
    compiled = kernel(grow_tree)

    def grow(work: Work, rows: Ints, shape: Shape, seed: int) -> Sapling:
        nodes, states = compiled(work, rows, shape, seed)
        return Sapling(nodes.copy(), states["value"].copy(), states["merit"].copy())

    return grow


@inner
def route_by_value(work: Work, items: Records) -> tuple[int, int]:
    """Give each row to the child of its own value."""
    feature, threshold, n_left = work.best[0]["feature"], work.best[0]["threshold"], 0
    for index, item in enumerate(items):
        work.left[n_left]["row"] = work.right[index - n_left]["row"] = item["row"]
        n_left += value_of(work.table, feature, item["row"]) <= threshold
    return n_left, len(items) - n_left


@inner
def _rate_none(screen: Screen, entries: Records, n_rows: int, total: tuple[float, float], parameter: float) -> None:
    """Leave the ceilings infinite."""


@inner
def _push(
    nodes: Records, states: Records, at: int, parent: int, following: int, start: int, stop: int, value: float
) -> None:
    set_leaf(nodes, at)
    state = states[at]
    state["start"], state["stop"], state["parent"], state["next"] = start, stop, parent, following
    state["value"], state["merit"], state["depth"] = value, 0.0, 0 if parent < 0 else states[parent]["depth"] + 1


@inner
def _narrow(work: Work, nodes: Records, states: Records, at: int, on: bool) -> None:
    """Apply the splits above node `at` to the intervals, or restore the training range."""
    table = work.table
    while states[at]["parent"] >= 0:
        above = nodes[states[at]["parent"]]
        feature = above["feature"]
        if not on:
            work.lower[feature] = table.values[table.starts[feature]]
            work.upper[feature] = table.values[table.starts[feature + 1] - 1]
        elif above["left"] == at:
            work.upper[feature] = min(work.upper[feature], above["threshold"])
        else:
            work.lower[feature] = max(work.lower[feature], above["threshold"])
        at = states[at]["parent"]


@inner
def _shuffle(work: Work, features: Ints, count: int) -> None:
    for place in range(count):
        other = place + random_below(work.random, len(features) - place)
        features[place], features[other] = features[other], features[place]
