"""A lower bound on the margin that makes the trees agree about where the point is.

Each branch of a tree charges a *toll* >= 0, and a point is refunded the toll of every branch whose condition it
meets. A real point meets all conditions on its own paths, so its refund covers what it pays. Hence, for any tolls,

    least margin >= sum over trees of the cheapest path (leaf + tolls) - sum over features of the largest refund.

With no tolls this is the per-tree bound. It is the Lagrangian dual of the usual MILP's linear relaxation, and is
climbed by subgradient steps. The points with the largest refund double as attacks.
"""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner
from robustcli.model.arrays import Flags, Floats
from robustcli.verification.forest import N_CUTS, N_NODES, N_TREES, Forest

_MOMENTUM = 0.7


class Relaxation(NamedTuple):
    """Arrays by side: 2 * cut for its left, + 1 for its right, and one more for the roots."""

    refunds: Floats  # the tolls of all branches on that side
    met: Flags  # does the point with the largest refund lie there?
    demand: Floats  # cheapest paths that pass there
    on_path: Flags  # by node


def make_relaxation(forest: Forest) -> Relaxation:
    """Allocate once for all rows."""
    n_sides = 2 * len(forest.cuts) + 1
    return Relaxation(
        np.empty(n_sides), np.empty(n_sides, np.bool_), np.empty(n_sides), np.zeros(len(forest.nodes), np.bool_)
    )


@inner
def relax(forest: Forest, relaxation: Relaxation) -> tuple[float, float]:
    """Return the bound over the open trees and the sum of the tolls. Set each node's `cost` and `relaxation.met`."""
    nodes, refunds, n_cuts = forest.nodes, relaxation.refunds, forest.sizes[N_CUTS]
    refunds[: 2 * n_cuts + 1] = 0.0
    relaxation.demand[: 2 * n_cuts + 1] = 0.0
    last = np.uint64(forest.sizes[N_NODES] - 1)
    below = 0.0
    for step in range(forest.sizes[N_NODES]):
        node = nodes[last - np.uint64(step)]
        cheaper = min(below, nodes[node["right"]]["cost"])
        below = node["cost"] = node["toll"] + (cheaper if node["right"] != 0 else node["margin"])
        refunds[node["side"]] += node["toll"]
    bound = 0.0
    for root in forest.roots[: forest.sizes[N_TREES]]:
        bound += nodes[root]["cost"]
        at = np.uint64(root)
        while nodes[at]["right"] != 0:
            left, right = at + np.uint64(1), np.uint64(nodes[at]["right"])
            at = left if nodes[left]["cost"] <= nodes[right]["cost"] else right
            relaxation.on_path[at] = True
            relaxation.demand[nodes[at]["side"]] += 1.0

    tolls, first = 0.0, 0
    while first < n_cuts:
        # Slide the feature's value from left of all its cuts to right of them all. Demand breaks ties.
        stop, start_refund, gain, pull, best_gain, best_pull, passed = first, 0.0, 0.0, 0.0, 0.0, 0.0, first
        while stop < n_cuts and forest.cuts[stop]["feature"] == forest.cuts[first]["feature"]:
            start_refund += refunds[2 * stop]
            tolls += refunds[2 * stop] + refunds[2 * stop + 1]
            gain += refunds[2 * stop + 1] - refunds[2 * stop]
            pull += relaxation.demand[2 * stop + 1] - relaxation.demand[2 * stop]
            stop += 1
            if gain > best_gain or (gain == best_gain and pull > best_pull):
                best_gain, best_pull, passed = gain, pull, stop
        bound -= start_refund + best_gain
        for cut in range(first, stop):
            relaxation.met[2 * cut], relaxation.met[2 * cut + 1] = cut >= passed, cut < passed
        first = stop
    relaxation.met[2 * n_cuts] = False
    return bound, tolls


@inner
def steer(forest: Forest, relaxation: Relaxation) -> float:
    """Turn each toll's `drift` towards the subgradient, and return the drifts' squared length."""
    length = 0.0
    for at in range(forest.sizes[N_NODES]):
        node = forest.nodes[at]
        drift = _MOMENTUM * node["drift"] + (
            np.float64(relaxation.on_path[at]) - np.float64(relaxation.met[node["side"]])
        )
        drift = drift if (drift > 0) | (node["toll"] > 0) else 0.0
        node["drift"], relaxation.on_path[at] = drift, False
        length += drift * drift
    return length


@inner
def step_tolls(forest: Forest, size: float, is_best: bool) -> None:
    """Move the tolls along their drift, first noting them if they gave the best bound so far."""
    for at in range(forest.sizes[N_NODES]):
        node = forest.nodes[at]
        if is_best:
            node["best_toll"] = node["toll"]
        node["toll"] = max(0.0, node["toll"] + size * node["drift"])


@inner
def margin_at_point(forest: Forest, met: Flags) -> float:
    """Add up the open trees' leaves at the point that lies on the sides `met`."""
    nodes, margin = forest.nodes, 0.0
    for root in forest.roots[: forest.sizes[N_TREES]]:
        at = np.uint64(root)
        while nodes[at]["right"] != 0:
            at = at + np.uint64(1) if met[2 * nodes[at]["cut"]] else np.uint64(nodes[at]["right"])
        margin += nodes[at]["margin"]
    return margin


@inner
def most_disputed(forest: Forest, refunds: Floats) -> int:
    """Choose the cut to branch on: the one with most tolls for branches that contradict each other across it."""
    n_cuts = forest.sizes[N_CUTS]
    chosen, highest, first = as_int(forest.nodes[0]["cut"]), 0.0, 0
    while first < n_cuts:
        stop, rightwards, leftwards = first, 0.0, 0.0
        while stop < n_cuts and forest.cuts[stop]["feature"] == forest.cuts[first]["feature"]:
            rightwards += refunds[2 * stop + 1]
            stop += 1
        for cut in range(first, stop):
            leftwards += refunds[2 * cut]
            if leftwards * rightwards > highest:
                chosen, highest = cut, leftwards * rightwards
            rightwards -= refunds[2 * cut + 1]
        first = stop
    return chosen
