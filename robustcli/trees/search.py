"""Find FPRDT's best split of one leaf, exactly.

A split with labels (a, b) *keeps* the live rows of class a that are surely left and those of class b that are surely
right. That weight rises only where the threshold passes the upper edge of a box, so the candidates are those edges
and the start of the leaf's interval. Bounds from the histograms rule out most features and most buckets.
"""

from typing import Any, NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.trees.buckets import LANES, Buckets
from robustcli.trees.edges import Edges, midpoint, pairing
from robustcli.trees.histograms import NO_SLOT, UNKNOWN, Histograms, refresh
from robustcli.trees.support import mix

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


class Leaf(NamedTuple):
    """The leaf being searched, and room to work in."""

    labels: Ints  # (n_rows,)
    weights: Ints  # (n_rows,): positive whole numbers
    live_in: Ints  # (n_rows,): equals `visit[0]` for the live rows
    visit: Ints  # (1,)
    totals: Ints  # (n_classes,): live weight
    lower: Floats  # (n_features,): thresholds lie strictly between `lower` and `upper`
    upper: Floats
    tail: Ints  # (width + 1,): weight from each bucket on
    found_values: Floats  # (2, n_rows): what `_gather` found for the left and the right side
    found_weights: Ints
    best: Records  # (1,) of SPLIT


@inner
def find_split(
    buckets: Buckets,
    edges: Edges,
    histograms: Histograms,
    slot: int,
    leaf: Leaf,
    live: Records,
    to_beat: int,
    seed: int,
) -> None:
    """Write into `leaf.best` the split that keeps most weight, if that is strictly more than `to_beat`."""
    best = leaf.best[0]
    best["kept"], best["turn"], best["feature"] = to_beat, np.uint64(0), NO_SPLIT
    ceiling = histograms.ceiling[slot]
    if slot == NO_SLOT:
        ceiling[:] = UNKNOWN
    # A split with no row kept on one side keeps at most one whole class. It helps only if the label is not the
    # heaviest class; otherwise features narrower than their boxes have a ceiling of 0, and are never counted.
    one_sided = 0
    for total in leaf.totals:
        one_sided = max(one_sided, total)

    # Ceilings from an earlier search still hold, since rows have only left. Renew those that could matter.
    highest, favourite, counted, index = best["kept"], 0, -1, 0
    for feature in range(len(ceiling)):
        if not edges.ever_separable[feature]:
            ceiling[feature] = 0
        if ceiling[feature] > highest:
            if counted != feature // LANES:
                counted = feature // LANES
                index = refresh(histograms, slot, counted, buckets.codes[counted], live)
            ceiling[feature] = _ceiling(buckets, edges, histograms.counts[index], feature, leaf, highest)
            if ceiling[feature] > highest:
                highest, favourite = ceiling[feature], feature

    for step in range(-1, len(ceiling)):
        feature, turn = favourite if step < 0 else step, np.uint64(0)
        reach = max(ceiling[feature], one_sided)
        if step == favourite or reach < best["kept"]:
            continue
        turn = mix(seed + feature)
        if _beats(best, reach, turn, -np.inf):
            if counted != feature // LANES:
                counted = feature // LANES
                index = refresh(histograms, slot, counted, buckets.codes[counted], live)
            for left in range(len(leaf.totals)):
                for right in range(len(leaf.totals)):
                    if _worth_trying(leaf.totals, left, right, best["kept"]):
                        _sweep(buckets, edges, histograms.counts[index], leaf, live, feature, turn, left, right)

    if best["feature"] != NO_SPLIT:
        group = best["feature"] // LANES
        if counted != group:
            index = refresh(histograms, slot, group, buckets.codes[group], live)
        _centre(buckets, edges, histograms.counts[index], leaf, live)


@inner
def _worth_trying(totals: Ints, left: int, right: int, to_match: int) -> bool:
    return left != right and totals[left] + totals[right] >= to_match


@inner
def _beats(best: Any, kept: int, turn: np.uint64, edge: float) -> bool:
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


@inner
def _ceiling(buckets: Buckets, edges: Edges, counts: Ints, feature: int, leaf: Leaf, enough: int) -> int:
    """Bound the weight kept by any split on `feature` that keeps some on both sides; loosely if under `enough`."""
    tail, size, ceiling = leaf.tail, buckets.sizes[feature], 0
    for left in range(len(leaf.totals)):
        weights, summed, most_left = counts[left, feature % LANES], 0, 0
        for right in range(len(leaf.totals)):
            if leaf.totals[left] == 0 or not _worth_trying(leaf.totals, left, right, ceiling):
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
def _sweep(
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
        if not _beats(best, before + own + tail[first], turn, first_edge):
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
            if _beats(best, kept, turn, edge):
                best["kept"], best["turn"], best["edge"], best["feature"] = kept, turn, edge, feature
                best["left_label"], best["right_label"] = left, right


@inner
def _gather(
    buckets: Buckets, leaf: Leaf, live: Records, feature: int, label: int, first: int, stop: int, side: int
) -> int:
    """List the live rows of class `label` in buckets `first <= b < stop` by rising value, and return how many."""
    values, weights = leaf.found_values[side], leaf.found_weights[side]
    starts = buckets.starts[buckets.sorted_as[feature]]
    found = 0
    if starts[stop] - starts[first] <= 4 * len(live):
        order = buckets.order[buckets.sorted_as[feature]]
        for position in range(starts[first], starts[stop]):
            row = order[position]
            if leaf.live_in[row] == leaf.visit[0] and leaf.labels[row] == label:
                values[found], weights[found] = buckets.X[row, feature], leaf.weights[row]
                found += 1
        return found
    for entry in live:
        bucket = buckets.codes[feature // LANES, entry["row"], feature % LANES]
        if first <= bucket < stop and entry["label"] == label:
            values[found], weights[found] = buckets.X[entry["row"], feature], entry["weight"]
            found += 1
    gap = found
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
def _centre(buckets: Buckets, edges: Edges, counts: Ints, leaf: Leaf, live: Records) -> None:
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
