"""Grow one FPRDT: split leaves while that lowers the weight of rows that the whole tree leaves attackable."""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Flags, Floats, Ints, Records
from robustcli.model.ensemble import NODE, Ensemble, single_tree
from robustcli.model.threat import Threat
from robustcli.threads import count_threads
from robustcli.trees.buckets import LANES, MAX_BUCKETS, Buckets, make_buckets
from robustcli.trees.edges import Edges, find_edges
from robustcli.trees.histograms import NO_SLOT, UNKNOWN, Histograms, claim, make_histograms, put, toggle
from robustcli.trees.leaf import NO_SPLIT, Leaf, make_leaves
from robustcli.trees.search import assist, find_split
from robustcli.trees.support import doubled, mix, set_leaf, set_split
from robustcli.trees.team import Team, assemble

# What growth knows of each node. `pool[start:stop]` are the rows that can reach it.
_STATE = np.dtype(
    [
        ("start", np.int64),
        ("stop", np.int64),
        ("parent", np.int64),
        ("depth", np.int64),
        ("label", np.int64),
        ("slot", np.int64),
        ("next", np.int64),  # in the queue
        ("searched", np.uint64),  # a checksum of the live rows when it was last searched in vain
        ("loss", np.int64),  # the tree's loss once this node was made
    ],
    align=True,
)
_END = -1
_LEFT, _RIGHT, _BY_VALUE = 1, 2, 4
_CELLS_A_THREAD = 2**18  # fewer do not repay starting one for each tree
_SLOT_ROWS = 96  # below this, counting afresh in the first-level cache beats keeping histograms


class Limits(NamedTuple):
    """When growth stops, and in which order it goes."""

    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    breadth_first: bool


class Grown(NamedTuple):
    """A tree, and how it fares on its training rows."""

    tree: Ensemble
    errors: Floats  # attackable share of the weight at the start and after each split
    attackable: Flags  # (n_rows,), rows of no weight included


class _Sides(NamedTuple):
    """Room for the children that each of a leaf's rows can reach, and each bucket's."""

    by_row: Ints
    by_bucket: Ints


class Grower:
    """A training set, sorted once for any number of trees."""

    def __init__(
        self, X: Floats, labels: Ints, n_classes: int, threat: Threat, limits: Limits, n_jobs: int | None = None
    ) -> None:
        self._buckets = make_buckets(X, n_jobs)
        self._edges = find_edges(self._buckets, threat)
        n_parts = min(count_threads(n_jobs), len(self._buckets.codes), 1 + X.size // _CELLS_A_THREAD)
        self._histograms = make_histograms(self._buckets, n_classes, n_parts)
        self._leaves = make_leaves(self._buckets, n_classes, n_parts)
        self._labels = labels.astype(np.uint32)
        self._votes = np.eye(n_classes)
        self._limits = limits

    def grow(self, weights: Ints, copies: Ints, root_label: int, seed: int) -> Grown:
        """Grow a tree. `weights` are int64 that sum to under 2**62, and are 0 exactly where `copies` are."""
        table, leaves = (self._buckets, self._edges, self._histograms), self._leaves
        with assemble(len(leaves), lambda team, part: assist(*table, team, leaves[part])) as team:
            nodes, states = _grow(
                *table, team, leaves[0], self._limits, self._labels, weights, copies, root_label, seed
            )
        tree = single_tree(nodes.copy(), self._votes[states["label"]])
        return Grown(tree, states["loss"][::2] / weights.sum(), leaves[0].rows["wrong"] > 0)


@kernel
def _grow(
    buckets: Buckets,
    edges: Edges,
    histograms: Histograms,
    team: Team,
    leaf: Leaf,
    limits: Limits,
    labels: Ints,
    weights: Ints,
    copies: Ints,
    root_label: int,
    seed: int,
) -> tuple[Records, Records]:
    n_rows = len(labels)
    room = _Sides(np.empty(n_rows, np.uint8), np.empty(MAX_BUCKETS, np.uint8))
    nodes, states, pool = np.empty(255, NODE), np.empty(255, _STATE), np.empty(4 * n_rows, np.uint32)
    holders = np.zeros((len(histograms.logged), 2), np.int64)  # per slot: its node, and its rows (0 once done with)
    loss = 0
    for row in range(n_rows):
        own, pool[row] = leaf.rows[row], row
        own["weight"], own["copies"], own["label"] = weights[row], copies[row], labels[row]
        own["tag"], own["wrong"] = mix(row), labels[row] != root_label
        loss += own["weight"] * own["wrong"]
    _make_leaf(nodes, states, as_int(0), as_int(_END), root_label, as_int(0), n_rows, loss)

    n_nodes, pooled = 1, n_rows
    head = tail = 0
    queued, fruitless = 1, 0
    while fruitless < queued:
        at = head
        head = states[at]["next"]
        if len(nodes) < n_nodes + 2:
            nodes, states = doubled(nodes), doubled(states)
        if len(pool) < pooled + n_rows:
            pool = doubled(pool)
        split = _search(buckets, edges, histograms, team, holders, limits, leaf, nodes, states, pool, at, seed)
        if split and _mark_sides(buckets, edges, room, leaf, pool[states[at]["start"] : states[at]["stop"]], limits):
            pooled = _split(histograms, holders, room, leaf, nodes, states, pool, at, n_nodes, pooled)
            first, last, n_nodes, queued, fruitless = n_nodes, n_nodes + 1, n_nodes + 2, queued + 1, 0
            states[first]["next"] = last
        else:
            if not limits.breadth_first:
                if states[at]["slot"] != NO_SLOT:
                    holders[states[at]["slot"], 1] = 0
                queued -= 1
                continue
            # A split elsewhere may bring this leaf's rows back to life, so it waits for another turn.
            first, last, fruitless = at, at, fruitless + 1
        if limits.breadth_first and head != _END:
            states[tail]["next"], states[last]["next"], tail = first, _END, last
        else:
            states[last]["next"], head, tail = head, first, last
    return nodes[:n_nodes], states[:n_nodes]


@inner
def _make_leaf(
    nodes: Records, states: Records, at: int, parent: int, label: int, start: int, stop: int, loss: int
) -> None:
    set_leaf(nodes, at)
    state = states[at]
    state["start"], state["stop"], state["parent"], state["label"], state["loss"] = start, stop, parent, label, loss
    state["depth"] = 0 if parent == _END else states[parent]["depth"] + 1
    state["slot"], state["next"], state["searched"] = NO_SLOT, _END, 0


@inner
def _search(
    buckets: Buckets,
    edges: Edges,
    histograms: Histograms,
    team: Team,
    holders: Ints,
    limits: Limits,
    leaf: Leaf,
    nodes: Records,
    states: Records,
    pool: Ints,
    at: int,
    seed: int,
) -> bool:
    """Look for a split of leaf `at` that lowers the loss."""
    state = states[at]
    if state["depth"] >= limits.max_depth:
        return False
    label, slot = state["label"], state["slot"]
    n_live, copies, checksum, revived = 0, 0, np.uint64(0), False
    for row in pool[state["start"] : state["stop"]]:
        own = leaf.rows[row]
        # A row is live if no other leaf has already lost it.
        alive = (own["wrong"] == (own["label"] != label)) & (own["weight"] > 0)
        put(leaf.live, n_live, row, own["label"], own["weight"])
        n_live += alive
        copies += own["copies"] * alive
        checksum += own["tag"] * np.uint64(alive)
        if slot != NO_SLOT and histograms.holds[slot, row] != alive:
            toggle(histograms, slot, row, own["label"], own["weight"])
            revived |= alive
    if revived:
        histograms.ceiling[slot] = UNKNOWN
    if copies < limits.min_samples_split or checksum == state["searched"]:
        return False
    state["searched"] = checksum
    live = leaf.live[:n_live]
    leaf.totals[:] = 0
    at_stake = 0
    for entry in live:
        leaf.totals[entry["label"]] += entry["weight"]
        at_stake += entry["label"] != label
    if at_stake == 0:
        return False

    if slot == NO_SLOT and n_live >= _SLOT_ROWS:
        slot = _take_slot(histograms, holders, states, at, live)
    if slot != NO_SLOT:
        holders[slot, 1] = n_live
    _narrow(leaf, nodes, states, at)
    to_beat = leaf.totals[label]
    if at == 0:
        # In boosting the root's label need not be the heaviest class. A split that cannot beat that class alone is
        # only a poor way of relabelling the root.
        for total in leaf.totals:
            to_beat = max(to_beat, total)
    find_split(
        buckets, edges, histograms, team, leaf, slot, n_live, to_beat, as_int(mix(seed + (at << 32)) >> np.uint64(2))
    )
    _widen(buckets, leaf, nodes, states, at)
    return leaf.best[0]["feature"] != NO_SPLIT


@inner
def _take_slot(histograms: Histograms, holders: Ints, states: Records, at: int, live: Records) -> int:
    """Take the slot of a finished or much smaller leaf, if there is one."""
    slot = 0
    for other in range(len(holders)):
        if holders[other, 1] < holders[slot, 1]:
            slot = other
    if 2 * holders[slot, 1] > len(live):
        return NO_SLOT
    if states[holders[slot, 0]]["slot"] == slot:
        states[holders[slot, 0]]["slot"] = NO_SLOT
    holders[slot, 0], states[at]["slot"] = at, slot
    claim(histograms, slot, live)
    return slot


@inner
def _narrow(leaf: Leaf, nodes: Records, states: Records, at: int) -> None:
    """Narrow the training range by the splits above leaf `at`."""
    while states[at]["parent"] != _END:
        above = nodes[states[at]["parent"]]
        if above["left"] == at:
            leaf.upper[above["feature"]] = min(leaf.upper[above["feature"]], above["threshold"])
        else:
            leaf.lower[above["feature"]] = max(leaf.lower[above["feature"]], above["threshold"])
        at = states[at]["parent"]


@inner
def _widen(buckets: Buckets, leaf: Leaf, nodes: Records, states: Records, at: int) -> None:
    """Undo `_narrow`."""
    while states[at]["parent"] != _END:
        at = states[at]["parent"]
        feature = nodes[at]["feature"]
        leaf.lower[feature] = buckets.smallest[feature, 0]
        leaf.upper[feature] = buckets.largest[feature, buckets.sizes[feature] - 1]


@inner
def _sides(value: float, down: float, up: float, threshold: float) -> int:
    return _LEFT * (value - down <= threshold) + _RIGHT * (value + up > threshold)


@inner
def _mark_sides(buckets: Buckets, edges: Edges, room: _Sides, leaf: Leaf, reach: Ints, limits: Limits) -> bool:
    """Note the children that each row in `reach` can reach, and tell whether both are large enough."""
    feature, threshold = leaf.best[0]["feature"], leaf.best[0]["threshold"]
    down, up = edges.down[feature], edges.up[feature]
    for bucket in range(buckets.sizes[feature]):
        sides = _sides(buckets.smallest[feature, bucket], down, up, threshold)
        agree = sides == _sides(buckets.largest[feature, bucket], down, up, threshold)
        room.by_bucket[bucket] = sides if agree else _BY_VALUE
    codes, lane = buckets.codes[feature // LANES], np.uint64(feature % LANES)
    lead, some_still = 0, len(edges.separable) > 1
    left_lacks = right_lacks = limits.min_samples_leaf
    for position in range(len(reach)):
        row = reach[position]
        sides = as_int(room.by_bucket[codes[row, lane]])
        if sides == _BY_VALUE or some_still:
            moves = edges.moves[leaf.rows[row]["label"]]
            sides = _sides(buckets.X[row, feature], down * moves, up * moves, threshold)
        room.by_row[position] = sides
        lead += (sides & _LEFT) - (sides >> 1)
        if sides & (_LEFT * (left_lacks > 0) + _RIGHT * (right_lacks > 0)):
            left_lacks -= leaf.rows[row]["copies"] * (sides & _LEFT != 0)
            right_lacks -= leaf.rows[row]["copies"] * (sides & _RIGHT != 0)
    leaf.best[0]["left_larger"] = lead >= 0
    return max(left_lacks, right_lacks) <= 0


@inner
def _split(
    histograms: Histograms,
    holders: Ints,
    room: _Sides,
    leaf: Leaf,
    nodes: Records,
    states: Records,
    pool: Ints,
    at: int,
    left: int,
    pooled: int,
) -> int:
    """Give leaf `at` the children `left` and `left + 1`, and return the pool's new length.

    The larger child takes over its parent's rows in place, and its slot.
    """
    best, state = leaf.best[0], states[at]
    set_split(nodes, at, best["feature"], best["threshold"], left)
    large, small, large_side, small_side = left, left + 1, _LEFT, _RIGHT
    large_label, small_label = best["left_label"], best["right_label"]
    if not best["left_larger"]:
        large, small, large_side, small_side = small, large, small_side, large_side
        large_label, small_label = small_label, large_label

    start, label, slot, loss = state["start"], state["label"], state["slot"], states[left - 1]["loss"]
    large_stop, small_stop = start, pooled
    for position in range(state["stop"] - start):
        row, sides = pool[np.uint64(start + position)], room.by_row[position]
        in_large, in_small = sides & large_side != 0, sides & small_side != 0
        pool[np.uint64(large_stop)] = row
        large_stop += in_large
        if not in_small and large_label == label:
            continue
        pool[np.uint64(small_stop)] = row
        small_stop += in_small
        own, before, weight = leaf.rows[row]["label"], leaf.rows[row]["wrong"], leaf.rows[row]["weight"]
        after = before - (own != label) + (in_large and own != large_label) + (in_small and own != small_label)
        leaf.rows[row]["wrong"] = after
        loss += weight * (as_int(after > 0) - as_int(before > 0))
        if not in_large and slot != NO_SLOT and histograms.holds[slot, row]:
            toggle(histograms, slot, row, own, weight)

    _make_leaf(nodes, states, large, at, large_label, start, large_stop, loss)
    _make_leaf(nodes, states, small, at, small_label, pooled, small_stop, loss)
    state["slot"], states[large]["slot"] = NO_SLOT, slot
    if slot != NO_SLOT:
        holders[slot, 0] = large
    return small_stop
