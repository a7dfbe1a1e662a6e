"""Find FPRDT's best split of one leaf. Ceilings on what a split keeps rule out most features unsearched."""

import numpy as np

from robustcli.compiled import inlined, inner, kernel
from robustcli.trees.buckets import LANES, Buckets
from robustcli.trees.edges import Edges
from robustcli.trees.histograms import NO_SLOT, Histograms, refresh
from robustcli.trees.leaf import NO_SPLIT, Leaf
from robustcli.trees.support import mix
from robustcli.trees.team import DISMISSED, Team, call, falls_to_leader, next_step, report
from robustcli.trees.thresholds import beats, centre, find_ceiling, sweep, worth_trying

_BOUND, _COMPARE = 0, 1  # the steps that a team shares
_NO_GROUP = -1
_RUNS = 6  # of neighbouring groups in a part: more would even out the work, but share more cache lines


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

    `beats` ranks all splits strictly, so the winner does not depend on who tries which, or when.
    """
    task, best, live = leaf.task[0], leaf.best[0], leaf.live[:n_live]
    # A split with no row kept on one side keeps at most one whole class. It helps only if the label is not the
    # heaviest class; otherwise features narrower than their boxes have a ceiling of 0, and are never counted.
    task["slot"], task["n_live"], task["seed"], task["one_sided"] = slot, n_live, seed, 0
    for total in leaf.totals:
        task["one_sided"] = max(task["one_sided"], total)
    leaf.counted[0] = _NO_GROUP
    marked = live[: n_live if len(buckets.order) else 0]
    for entry in marked:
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
            elif offer["feature"] != NO_SPLIT and beats(best, offer["kept"], offer["turn"], offer["edge"]):
                leaf.best[0] = offer

    if best["feature"] != NO_SPLIT:
        centre(buckets, edges, histograms.counts[_count(buckets, histograms, leaf, best["feature"])], leaf, live)
    for entry in marked:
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
    """Take a step for one part's groups of features. Only its thread touches their histograms and ceilings."""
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


@inner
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
            ceiling[feature] = find_ceiling(buckets, edges, counts, feature, leaf, highest["kept"])
            if ceiling[feature] > highest["kept"]:
                highest["kept"], highest["feature"] = ceiling[feature], feature


@inner
def _compare(buckets: Buckets, edges: Edges, histograms: Histograms, leaf: Leaf, feature: int) -> None:
    """Offer `leaf.best` every split on `feature`."""
    task, counts = leaf.task[0], histograms.counts[_count(buckets, histograms, leaf, feature)]
    live, turn = leaf.live[: task["n_live"]], mix(task["seed"] + feature)
    for left in range(len(leaf.totals)):
        for right in range(len(leaf.totals)):
            if worth_trying(leaf.totals, left, right, leaf.best[0]["kept"]):
                sweep(buckets, edges, counts, leaf, live, feature, turn, left, right)


@inlined
def _may_win(histograms: Histograms, leaf: Leaf, feature: int) -> bool:
    task = leaf.task[0]
    reach = max(histograms.ceiling[task["slot"], feature], task["one_sided"])
    return reach >= leaf.best[0]["kept"] and beats(leaf.best[0], reach, mix(task["seed"] + feature), -np.inf)


@inlined
def _count(buckets: Buckets, histograms: Histograms, leaf: Leaf, feature: int) -> int:
    """Return where in `histograms.counts` the leaf's are, for a feature's group."""
    task, group = leaf.task[0], feature // LANES
    if leaf.counted[0] != group:
        live = leaf.live[: task["n_live"]]
        leaf.counted[0] = group
        leaf.counted[1] = refresh(histograms, task["slot"], group, buckets.codes[group], live, leaf.part)
    return leaf.counted[1]
