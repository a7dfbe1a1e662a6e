"""Bound and search the thresholds of one feature, exactly.

A split with labels (a, b) *keeps* the live rows of class a that are surely left and those of class b that are surely
right. That weight rises only where the threshold passes the upper edge of a box, so the candidates are those edges
and the start of the leaf's interval. Bounds from the histograms rule out most buckets.
"""

from typing import Any

import numpy as np

from robustcli.compiled import as_int, inlined, inner
from robustcli.model.arrays import Ints, Records
from robustcli.trees.buckets import LANES, Buckets
from robustcli.trees.edges import Edges, midpoint, pairing
from robustcli.trees.leaf import NO_SPLIT, Leaf


@inner
def worth_trying(totals: Ints, left: int, right: int, to_match: int) -> bool:
    return left != right and totals[left] + totals[right] >= to_match


@inner
def beats(best: Any, kept: int, turn: np.uint64, edge: float) -> bool:
    """More weight wins; then the feature that comes first; then the lower threshold."""
    if kept != best["kept"]:
        return kept > best["kept"]
    return best["feature"] != NO_SPLIT and (turn < best["turn"] or (turn == best["turn"] and edge < best["edge"]))


@inner
def _sum_tail(weights: Ints, first: int, size: int, tail: Ints) -> None:
    total = tail[size] = 0
    for bucket in range(size - 1, first - 1, -1):
        total += weights[np.uint64(bucket)]
        tail[np.uint64(bucket)] = total


@inner
def _sum(weights: Ints, first: int, stop: int) -> int:
    total = 0
    for bucket in range(np.uint64(first), np.uint64(stop)):
        total += weights[bucket]
    return total


@inlined
def find_ceiling(buckets: Buckets, edges: Edges, counts: Ints, feature: int, leaf: Leaf, enough: int) -> int:
    """Bound the weight kept by any split on `feature` that keeps some on both sides; loosely if under `enough`."""
    tail, size, ceiling = leaf.tail, buckets.sizes[feature], 0
    for left in range(len(leaf.totals)):
        weights, summed, most_left = counts[left, feature % LANES], 0, 0
        for right in range(len(leaf.totals)):
            if leaf.totals[left] == 0 or not worth_trying(leaf.totals, left, right, ceiling):
                continue
            still = pairing(edges, left, right)
            first_right, stop = edges.first_right[still, feature], edges.separable[still, feature]
            if summed != stop:
                summed, most_left = stop, _sum(weights, as_int(0), stop)
            if most_left == 0:
                continue
            first = 0
            while weights[np.uint64(first)] == 0:
                first += 1
            others = counts[right, feature % LANES]
            most_right = _sum(others, as_int(first_right[first]), size)
            if most_right == 0:
                continue
            if most_left + most_right < enough:
                ceiling = max(ceiling, most_left + most_right)
                continue
            _sum_tail(others, as_int(first_right[first]), size, tail)
            head = 0
            for bucket in range(np.uint64(first), np.uint64(stop)):
                head += weights[bucket]
                beyond = tail[first_right[bucket]]
                if beyond == 0 or most_left + beyond <= ceiling:
                    break
                ceiling = max(ceiling, head + beyond)
    return ceiling


@inner
def sweep(
    buckets: Buckets,
    edges: Edges,
    counts: Ints,
    leaf: Leaf,
    live: Records,
    feature: int,
    turn: np.uint64,
    left: int,
    right: int,
) -> None:
    """Offer `leaf.best` every threshold on `feature` with the labels (`left`, `right`)."""
    best, size, tail = leaf.best[0], buckets.sizes[feature], leaf.tail
    smallest, largest = buckets.smallest[feature], buckets.largest[feature]
    first_right, sliver = edges.first_right[pairing(edges, left, right), feature], edges.sliver[feature]
    up, down = edges.up[feature] * edges.moves[left], edges.down[feature] * edges.moves[right]
    lower, upper = leaf.lower[feature], leaf.upper[feature]
    weights = counts[left, feature % LANES]
    _sum_tail(counts[right, feature % LANES], as_int(0), size, tail)

    stop, head, highest, favourite, favourite_head = 0, 0, -1, -1, 0
    while stop < size and smallest[stop] + up + sliver < upper:
        if weights[stop] > 0 and head + weights[stop] + tail[first_right[stop]] > highest:
            highest, favourite, favourite_head = head + weights[stop] + tail[first_right[stop]], stop, head
        head += weights[stop]
        stop += 1

    # The likeliest bucket goes first, so that it rules out the others. Bucket -1 stands for the interval's start.
    head = 0
    for step in range(-2, stop):
        bucket, before = (favourite, favourite_head) if step == -2 else (step, head)
        if step >= 0:
            head += weights[step]
        if step == favourite or (bucket >= 0 and weights[bucket] == 0) or (bucket < 0 and lower + sliver >= upper):
            continue
        if bucket >= 0:
            first_edge, last_edge, own = smallest[bucket] + up, largest[bucket] + up, weights[bucket]
            first = as_int(first_right[bucket])
        else:
            first_edge, last_edge, own, first = lower, lower, 0, 0
            while first < size and largest[first] - down <= lower + sliver:
                first += 1
        if not beats(best, before + own + tail[first], turn, first_edge):
            continue

        # Rows are needed only from buckets that the candidate edges cut through.
        n_left, n_right, last = 1, 0, first
        leaf.found_weights[0, 0] = own
        if first_edge != last_edge:
            n_left = _gather(buckets, leaf, live, feature, left, bucket, bucket + 1, as_int(0))
        while last < size and smallest[last] - down <= last_edge + sliver:
            last += 1
        if tail[first] > tail[last]:
            n_right = _gather(buckets, leaf, live, feature, right, first, last, as_int(1))
        kept, passed = before + tail[first], 0
        for position in range(n_left):
            edge = first_edge if first_edge == last_edge else leaf.found_values[0, position] + up
            if edge + sliver >= upper:
                break
            kept += leaf.found_weights[0, position]
            while passed < n_right and leaf.found_values[1, passed] - down <= edge + sliver:
                kept -= leaf.found_weights[1, passed]
                passed += 1
            if beats(best, kept, turn, edge):
                best["kept"], best["turn"], best["edge"], best["feature"] = kept, turn, edge, feature
                best["left_label"], best["right_label"] = left, right


@inner
def _gather(
    buckets: Buckets, leaf: Leaf, live: Records, feature: int, label: int, first: int, stop: int, side: int
) -> int:
    """List the live rows of class `label` in buckets `first <= b < stop` by rising value, and return how many."""
    values, weights = leaf.found_values[side], leaf.found_weights[side]
    starts = buckets.starts[buckets.sorted_as[feature]]
    found, in_order = 0, starts[stop] - starts[first] <= 4 * len(live)
    if in_order:
        for row in buckets.order[buckets.sorted_as[feature]][starts[first] : starts[stop]]:
            weights[np.uint64(found)] = row
            found += leaf.live_as[row] == label + 1
    else:
        codes, lane = buckets.codes[feature // LANES], np.uint64(feature % LANES)
        for entry in live:
            weights[np.uint64(found)] = entry["row"]
            found += (np.uint64(codes[entry["row"], lane] - first) < np.uint64(stop - first)) & (
                entry["label"] == label
            )
    for position in range(found):  # with no branch between them, these reads all wait for memory at once
        row = np.uint64(weights[position])
        values[position], weights[position] = buckets.X[row, feature], leaf.rows[row]["weight"]
    gap = 0 if in_order else found
    while gap > 1:  # Shell sort: numba's own sort allocates, and takes over a second to compile
        gap = max(1, gap * 4 // 9)
        for position in range(gap, found):
            value, weight, hole = values[position], weights[position], position
            while hole >= gap and values[hole - gap] > value:
                values[hole], weights[hole] = values[hole - gap], weights[hole - gap]
                hole -= gap
            values[hole], weights[hole] = value, weight
    return found


@inner
def centre(buckets: Buckets, edges: Edges, counts: Ints, leaf: Leaf, live: Records) -> None:
    """Put the threshold midway between the winning edge and the next edge of a live row, inside the interval."""
    best = leaf.best[0]
    feature = best["feature"]
    smallest, largest = buckets.smallest[feature], buckets.largest[feature]
    start, end = best["edge"], leaf.upper[feature]
    beyond = start + edges.sliver[feature]
    for label in range(len(counts)):
        weights, moves = counts[label, feature % LANES], edges.moves[label]
        for offset in (edges.up[feature] * moves, -edges.down[feature] * moves):
            for bucket in range(buckets.sizes[feature] if leaf.totals[label] else 0):
                if smallest[bucket] + offset >= end:
                    break
                if weights[bucket] == 0 or largest[bucket] + offset <= beyond:
                    continue
                found, leaf.found_values[0, 0] = 1, smallest[bucket]
                if smallest[bucket] != largest[bucket]:
                    found = _gather(buckets, leaf, live, feature, label, bucket, bucket + 1, as_int(0))
                for value in leaf.found_values[0, :found]:
                    if value + offset > beyond:
                        end = min(end, value + offset)
    best["threshold"] = midpoint(start, end, edges.down[feature] + edges.up[feature])
