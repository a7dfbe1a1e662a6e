"""Find one box for one class: prune a starting box, grow it on a sample of the rows, and prune it on another.

Each row *pulls* the box's value up or down, and a box is worth the Newton gain of a value inside and a lower one
outside, with half the pull for the curvature.
"""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Floats, Ints, Singles
from robustcli.trees.boxboost.grid import PARTLY, SURELY, Grid
from robustcli.trees.boxboost.sample import (
    FEATURE,
    GROUPS,
    OWN,
    SIDE,
    THRESHOLD,
    TOGETHER,
    WHOLE,
    Room,
    count_failures,
    draw,
    keep_passing,
)
from robustcli.trees.support import random_below
from robustcli.trees.team import DISMISSED, Team, call, falls_to_leader, next_step, report

_NEAR = 3  # pruning looks at the rows that fail at most so many conditions


class Plan(NamedTuple):
    """How one box is searched for."""

    max_conditions: int
    n_features: int  # tried for each condition
    favoured: float  # the share of those that is drawn from recent boxes
    patience: int  # draws of features in a row that may bring no gain
    share: float  # of the rows that pull hardest, for growing
    n_rows: float  # a row with less than the whole pull over this is drawn less often, and then counts more
    ridge: float
    least_gain: float  # of a condition, to survive pruning; negative for no pruning


@kernel
def find_box(
    grid: Grid, plan: Plan, room: Room, team: Team, label: int, pulls: Singles, whole: float, box: Ints, size: int
) -> int:
    """Start from the conditions `box[:size]`, and return the new size. `room.failures` then marks the rows inside."""
    for row in range(len(pulls)):
        room.failures[row] = 0
    for at in range(size):
        count_failures(grid, room, label, box[at], as_int(1))
    for stage in range(3):
        if stage != 1 and (size == 0 or plan.least_gain < 0):
            continue
        share, faint = (1.0, 0.5) if stage == 2 else (plan.share, 1.0)
        draw(grid, room, label, pulls, whole, share, faint * whole / plan.n_rows, as_int(0 if stage == 1 else _NEAR))
        room.totals[2] = plan.ridge * WHOLE / whole
        if stage == 1:
            size = _grow(grid, plan, room, team, label, box, size)
        else:
            size = _prune(grid, room, label, box, size, plan.least_gain * WHOLE / whole if stage else 0.0)
    for at in range(size):
        room.favourites[random_below(room.state, len(room.favourites))] = box[at, FEATURE]
    return size


@inner
def _gain(own: float, other: float, totals: Floats) -> float:
    """The worth of a box with these pulls inside; 0 unless its value would be above the outside's."""
    lead, rest = own - other, totals[0] - totals[1] - (own - other)
    inner, outer = (own + other) / 2 + totals[2], (totals[0] + totals[1] - own - other) / 2 + totals[2]
    return (lead * lead * outer + rest * rest * inner) / (inner * outer) if lead * outer > rest * inner else 0.0


@inner
def _worth(own: float, other: float, totals: Floats) -> float:
    """As `_gain`, but never under that of one value for all rows."""
    return max(_gain(own, other, totals), (totals[0] - totals[1]) ** 2 / ((totals[0] + totals[1]) / 2 + totals[2]))


@inner
def _best_condition(
    grid: Grid, room: Room, label: int, feature: int, lane: int, to_beat: float, sides: int, condition: Ints
) -> float:
    """Rate each threshold of a counted feature, clearing its `sums`. Write the best into `condition` if it gains more.

    Bit `s` of `sides` allows the side `s`.
    """
    count = np.uint64(grid.counts[feature])
    for k in range(2 * count):
        room.inside[0, k] = room.inside[1, k] = 0.0
    for group in range(GROUPS):
        if room.ends[group] == room.ends[group + 1]:
            continue
        sums, total = room.sums[group, lane], np.int32(0)
        for span in range(2 * count + 2):
            total, sums[span] = np.int32(total + sums[span]), total
        limits = grid.limits[grid.still[label] if group == OWN else group - 1, feature]
        lefts, rights = (limits[SURELY], limits[PARTLY]) if group == OWN else (limits[PARTLY], limits[SURELY])
        inside = room.inside[min(group, 1)]
        for k in range(count):
            inside[k] += sums[lefts[k]]
            inside[count + k] += total - sums[rights[k]]
        for span in range(2 * count + 2):
            sums[span] = 0
    gains, others, n_better = room.inside[0], room.inside[1], 0
    for k in range(2 * count):
        gains[k] = _gain(gains[k], others[k], room.totals)
        n_better += gains[k] > to_beat
    for side in range(2 if n_better else 0):
        rated, first = gains[side * as_int(count) :], -1
        for k in range(as_int(count) * (sides >> side & 1)):
            if rated[k] > to_beat:
                to_beat, first = rated[k], k
            if rated[k] == to_beat and first >= 0:  # the middle of equals leaves room on both sides
                condition[FEATURE], condition[THRESHOLD], condition[SIDE] = feature, (first + k) // 2, side
    return to_beat


@inner
def _grow(grid: Grid, plan: Plan, room: Room, team: Team, label: int, box: Ints, size: int) -> int:
    """Add the best condition among a few random features, again and again. The sample holds the rows inside."""
    pulls, ends, features, misses = room.pulls, room.ends, room.features, 0
    while size < plan.max_conditions and misses < plan.patience:
        room.state[1] += misses == 0
        own = other = 0
        for at in range(np.uint64(ends[1])):
            own += pulls[at]
        for at in range(np.uint64(ends[1]), np.uint64(ends[GROUPS])):
            other += pulls[at]
        best = before = _worth(np.float64(own), np.float64(other), room.totals) * (1 + 1e-9)
        n_new = 0
        for _ in range(-(-plan.n_features // TOGETHER) * TOGETHER):
            feature = random_below(room.state, len(grid.counts))
            if random_below(room.state, as_int(1024)) < 1024 * plan.favoured:
                feature = room.favourites[random_below(room.state, len(room.favourites))]
            features[n_new] = feature
            n_new += room.tried[feature] != room.state[1]  # on the same sample it could not do better again
            room.tried[feature] = room.state[1]
        best = _share_out(grid, room, team, label, n_new, best, box[size])
        misses = misses + 1 if best == before else 0
        if not misses:
            keep_passing(grid, room, label, box[size])
            count_failures(grid, room, label, box[size], as_int(1))
            size += 1
    return size


@inner
def _share_out(grid: Grid, room: Room, team: Team, label: int, n_features: int, best: float, condition: Ints) -> float:
    """Return the highest gain, and write its condition, if that is more than `best`. The first of equals wins."""
    n_parts = len(room.shares)
    each = -(-n_features // (n_parts * TOGETHER)) * TOGETHER
    for part in range(n_parts):
        room.shares[part, 0], room.shares[part, 1] = part * each, min((part + 1) * each, n_features)
        room.gains[part, 0] = best
    call(team, label)
    for part in range(n_parts):
        if falls_to_leader(team, part):
            _try_features(grid, room, label, part)
        if room.gains[part, 0] > best:
            best = room.gains[part, 0]
            for column in range(len(condition)):
                condition[column] = room.shares[part, 2 + column]
    return best


@kernel
def assist(grid: Grid, room: Room, team: Team, part: int) -> None:
    """Help `find_box` to try features, until dismissed. A step is named by its class."""
    while True:
        label = next_step(team, part)
        if label == DISMISSED:
            return
        _try_features(grid, room, label, part)
        report(team, part)


@inner
def _try_features(grid: Grid, room: Room, label: int, part: int) -> None:
    features, condition = room.features[room.shares[part, 0] : room.shares[part, 1]], room.shares[part][2:]
    best = room.gains[part, 0]
    rows, pulls, ends, last = room.rows, room.pulls, room.ends, len(features) - 1
    for first in range(0, len(features), TOGETHER):
        a, b = grid.spans[features[first]], grid.spans[features[min(first + 1, last)]]
        c, d = grid.spans[features[min(first + 2, last)]], grid.spans[features[min(first + 3, last)]]
        for group in range(GROUPS):
            sums = room.sums[group]
            for at in range(np.uint64(ends[group]), np.uint64(ends[group + 1])):
                row, pull = rows[at], pulls[at]
                sums[0, a[row]] += pull
                sums[1, b[row]] += pull
                sums[2, c[row]] += pull
                sums[3, d[row]] += pull
        for lane in range(TOGETHER):
            if first + lane <= last:
                best = _best_condition(grid, room, label, features[first + lane], lane, best, as_int(3), condition)
            else:
                for group in range(GROUPS):
                    room.sums[group, lane][:] = 0
    room.gains[part, 0] = best


@inner
def _prune(grid: Grid, room: Room, label: int, box: Ints, size: int, least_gain: float) -> int:
    """Take each condition out in turn, and put it back at its best threshold if that gains enough."""
    kept = 0
    for turn in range(size):
        feature, side = box[turn, FEATURE], box[turn, SIDE]
        count_failures(grid, room, label, box[turn], as_int(-1))
        spans, own, other = grid.spans[feature], 0, 0
        for group in range(GROUPS):
            sums, total = room.sums[group, 0], 0
            for at in range(np.uint64(room.ends[group]), np.uint64(room.ends[group + 1])):
                pull = room.pulls[at] * (room.failures[room.rows[at]] == 0)
                sums[spans[room.rows[at]]] += pull
                total += pull
            own, other = (total, other) if group == OWN else (own, other + total)
        needed = _worth(np.float64(own), np.float64(other), room.totals) * (1 + 1e-9) + least_gain
        if _best_condition(grid, room, label, feature, as_int(0), needed, 1 << side, box[kept]) > needed:
            count_failures(grid, room, label, box[kept], as_int(1))
            kept += 1
    return kept
