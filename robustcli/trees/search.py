"""Find FPRDT's best split of one leaf, exactly.

A split with labels (a, b) *keeps* the live rows of class a that are surely left and those of class b that are surely
right. That weight rises only where the threshold passes the upper edge of a box, so the candidates are those edges
and the start of the leaf's interval. Bounds from the histograms rule out most features and most buckets.
"""

from typing import Any, NamedTuple

import numpy as np

from robustcli.compiled import as_int, inlined, inner, kernel
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.trees.buckets import LANES, MAX_BUCKETS, Buckets
from robustcli.trees.edges import Edges, midpoint, pairing
from robustcli.trees.histograms import ENTRY, NO_SLOT, Histograms, refresh
from robustcli.trees.support import mix
from robustcli.trees.team import DISMISSED, Team, call, falls_to_leader, next_step, report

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
_BOUND, _COMPARE = 0, 1  # the steps that a team shares
_NO_GROUP = -1
_RUNS = 6  # of neighbouring groups in a part: more would even out the work, but share more cache lines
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
            counted=np.empty(16, np.int64)[:2],
            tail=np.empty(MAX_BUCKETS + 1, np.int64),
            found_values=np.empty((2, n_rows + 1)),
            found_weights=np.empty((2, n_rows + 1), np.int64),
            best=np.empty(_APART, SPLIT)[1:2],
        )
        for part in range(n_parts)
    ]


@inner
def find_split(
    buckets: Buckets,
    edges: Edges,
    histograms: Histograms,
    team: Team,
    leaf: Leaf,
    slot: int,
    n_live: int,
    to_beat: int,
    seed: int,
) -> None:
    """Write into `leaf.best` the split that keeps most weight, if that is strictly more than `to_beat`.

    `_beats` ranks all splits strictly, so the winner does not depend on who tries which, or when.
    """
    task, best, live = leaf.task[0], leaf.best[0], leaf.live[:n_live]
    # A split with no row kept on one side keeps at most one whole class. It helps only if the label is not the
    # heaviest class; otherwise features narrower than their boxes have a ceiling of 0, and are never counted.
    task["slot"], task["n_live"], task["seed"], task["one_sided"] = slot, n_live, seed, 0
    for total in leaf.totals:
        task["one_sided"] = max(task["one_sided"], total)
    leaf.counted[0] = _NO_GROUP
    for entry in live[: n_live * len(buckets.order)]:
        leaf.live_as[entry["row"]] = entry["label"] + 1

    best["kept"], best["turn"], best["edge"], best["feature"] = to_beat, np.uint64(0), -np.inf, NO_SPLIT
    for step in range(2):
        if step == _COMPARE:  # the likeliest feature goes first, so that it rules out the others
            task["favourite"], best["kept"], best["feature"] = max(best["feature"], 0), to_beat, NO_SPLIT
            if _may_win(histograms, leaf, task["favourite"]):
                _compare(buckets, edges, histograms, leaf, task["favourite"])
        for part in range(1, len(leaf.offers)):
            leaf.offers[part, 0] = best
        call(team, step)
        for part in range(len(leaf.offers)):
            offer = leaf.offers[part, 0]
            if falls_to_leader(team, part):
                _do_part(buckets, edges, histograms, leaf, step, part)
            elif offer["feature"] != NO_SPLIT and _beats(best, offer["kept"], offer["turn"], offer["edge"]):
                leaf.best[0] = offer

    if best["feature"] != NO_SPLIT:
        _centre(buckets, edges, histograms.counts[_count(buckets, histograms, leaf, best["feature"])], leaf, live)
    for entry in live[: n_live * len(buckets.order)]:
        leaf.live_as[entry["row"]] = 0


@kernel
def assist(buckets: Buckets, edges: Edges, histograms: Histograms, team: Team, leaf: Leaf) -> None:
    """Help `find_split`, until dismissed."""
    while True:
        step = next_step(team, leaf.part)
        if step == DISMISSED:
            return
        leaf.best[0], leaf.counted[0] = leaf.offers[leaf.part, 0], _NO_GROUP
        _do_part(buckets, edges, histograms, leaf, step, leaf.part)
        leaf.offers[leaf.part, 0] = leaf.best[0]
        report(team, leaf.part)


@inner
def _do_part(buckets: Buckets, edges: Edges, histograms: Histograms, leaf: Leaf, step: int, part: int) -> None:
    """Take a step for one part's groups of features."""
    n_features, favourite, n_parts = len(buckets.sizes), leaf.task[0]["favourite"], len(leaf.offers)
    run = LANES * max(1, len(buckets.codes) // (_RUNS * n_parts))
    for first in range(part * run, n_features, n_parts * run):
        stop = min(first + run, n_features)
        if step == _BOUND:
            _bound(buckets, edges, histograms, leaf, first, stop)
            continue
        for feature in range(first, stop):
            if feature != favourite and _may_win(histograms, leaf, feature):
                _compare(buckets, edges, histograms, leaf, feature)


@inlined
def _bound(buckets: Buckets, edges: Edges, histograms: Histograms, leaf: Leaf, first: int, stop: int) -> None:
    """Renew the ceilings that could matter, and note the highest in `leaf.best`.

    Those from an earlier search still hold, since rows have only left.
    """
    slot, highest = leaf.task[0]["slot"], leaf.best[0]
    ceiling = histograms.ceiling[slot]
    for feature in range(first, stop):
        if not edges.ever_separable[feature]:
            ceiling[feature] = 0
        elif slot == NO_SLOT or ceiling[feature] > highest["kept"]:
            counts = histograms.counts[_count(buckets, histograms, leaf, feature)]
            ceiling[feature] = _ceiling(buckets, edges, counts, feature, leaf, highest["kept"])
            if ceiling[feature] > highest["kept"]:
                highest["kept"], highest["feature"] = ceiling[feature], feature


@inner
def _compare(buckets: Buckets, edges: Edges, histograms: Histograms, leaf: Leaf, feature: int) -> None:
    """Offer `leaf.best` every split on `feature`."""
    task, counts = leaf.task[0], histograms.counts[_count(buckets, histograms, leaf, feature)]
    live, turn = leaf.live[: task["n_live"]], mix(task["seed"] + feature)
    for left in range(len(leaf.totals)):
        for right in range(len(leaf.totals)):
            if _worth_trying(leaf.totals, left, right, leaf.best[0]["kept"]):
                _sweep(buckets, edges, counts, leaf, live, feature, turn, left, right)


@inlined
def _may_win(histograms: Histograms, leaf: Leaf, feature: int) -> bool:
    task = leaf.task[0]
    reach = max(histograms.ceiling[task["slot"], feature], task["one_sided"])
    return reach >= leaf.best[0]["kept"] and _beats(leaf.best[0], reach, mix(task["seed"] + feature), -np.inf)


@inlined
def _count(buckets: Buckets, histograms: Histograms, leaf: Leaf, feature: int) -> int:
    """Return where in `histograms.counts` the leaf's are, for a feature's group."""
    task, group = leaf.task[0], feature // LANES
    if leaf.counted[0] != group:
        live = leaf.live[: task["n_live"]]
        leaf.counted[0] = group
        leaf.counted[1] = refresh(histograms, task["slot"], group, buckets.codes, live, leaf.part)
    return leaf.counted[1]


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


@inlined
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


@inlined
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
