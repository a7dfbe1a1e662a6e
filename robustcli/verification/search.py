"""Exact search: halve the box at a disputed threshold until every part is proved safe or one holds an attack."""

from typing import Any

import numpy as np

from robustcli.compiled import as_int, inner, kernel
from robustcli.model.arrays import Floats, Ints, Records
from robustcli.model.ensemble import Ensemble
from robustcli.verification.duel import (
    BROKEN,
    OPEN,
    ROBUST,
    ROUNDING,
    Box,
    Duel,
    Reach,
    copy_into,
    fools,
    narrow,
    nearest_point,
    open_box,
)
from robustcli.verification.forest import (
    CUT,
    N_CUTS,
    N_NODES,
    N_TREES,
    Cuts,
    Forest,
    keep_tolls,
    restrict,
)
from robustcli.verification.relaxation import Relaxation, margin_at_point, most_disputed, relax, steer, step_tolls

# One halving on the way to the present box: what it replaced, and what is left to try.
_BRANCH = np.dtype(
    [
        ("threshold", np.float64),
        ("low", np.float64),
        ("high", np.float64),
        ("feature", np.int64),
        ("n_ruled_out", np.int64),
        ("left", np.bool_),
        ("other_side_waits", np.bool_),
    ],
    align=True,
)
_FIRST_STEPS = 100  # on the tolls, for a row's whole box
_STEPS = 20  # for a part of it, which inherits tolls
_PATIENCE = 5  # steps without a better bound before their size is halved
_AIM = 0.01  # steps aim this share of the margin's range beyond safety, or they would vanish on approach


@kernel
def search(
    model: Ensemble,
    duel: Duel,
    box: Box,
    cuts: Cuts,
    forest: Forest,
    relaxation: Relaxation,
    X: Floats,
    reach: Reach,
    rows: Ints,
    budgets: Ints,
    adversarial: Floats,
) -> Ints:
    """Return ROBUST, BROKEN or OPEN for each of `rows`, spending `budgets` and writing attacks into `adversarial`."""
    verdicts = np.empty(len(rows), np.int8)
    branches = np.empty(len(cuts.cuts) + 1, _BRANCH)
    row_cuts = np.empty(len(cuts.cuts), CUT)
    ruled_out = np.empty(len(model.nodes), np.uint32)
    for index, row in enumerate(rows):
        open_box(box, X, row, reach)
        # A row starts from nothing, so that its verdict does not depend on the rows before it.
        forest.tolls[:] = 0.0
        forest.ruled_out[:] = False
        verdicts[index], budgets[row] = _search_row(
            model, duel, box, cuts, forest, relaxation, branches, row_cuts, ruled_out, budgets[row]
        )
        if verdicts[index] == BROKEN:
            copy_into(adversarial[row], box.point)
    return verdicts


@inner
def _search_row(
    model: Ensemble,
    duel: Duel,
    box: Box,
    cuts: Cuts,
    forest: Forest,
    relaxation: Relaxation,
    branches: Records,
    row_cuts: Records,
    ruled_out: Ints,
    budget: int,
) -> tuple[int, int]:
    depth, n_ruled_out, candidates, steps = 0, 0, cuts.cuts, _FIRST_STEPS
    while budget > 0:
        settled, visits = restrict(model, duel, cuts.of_node, candidates, box, forest)
        if depth == 0:
            candidates = row_cuts[: forest.sizes[N_CUTS]]
            for cut in range(len(candidates)):
                candidates[cut] = forest.cuts[cut]
        verdict, slack, taken = _examine(model, duel, box, forest, relaxation, settled, steps)
        budget -= visits + taken * forest.sizes[N_NODES]
        steps = _STEPS
        if verdict == BROKEN:
            return BROKEN, budget
        if verdict == OPEN:
            keep_tolls(model, forest)
            n_ruled_out = _rule_out(forest, slack, ruled_out, n_ruled_out)
            forced = _follow_forced(box, forest, slack, branches[depth:], n_ruled_out)
            if forced == 0:
                cut = most_disputed(forest, relaxation.refunds)
                _descend(box, branches[depth], forest.cuts[cut], relaxation.met[2 * cut], n_ruled_out)
                branches[depth]["other_side_waits"] = True
            depth += max(forced, 1)
            continue
        while True:
            if depth == 0:
                return ROBUST, budget
            branch = branches[depth - 1]
            box.low[branch["feature"]], box.high[branch["feature"]] = branch["low"], branch["high"]
            if branch["other_side_waits"]:
                break
            depth -= 1
        while n_ruled_out > branch["n_ruled_out"]:
            n_ruled_out -= 1
            forest.ruled_out[ruled_out[n_ruled_out]] = False
        branch["other_side_waits"] = False
        narrow(box, branch["feature"], branch["threshold"], not branch["left"])
    return OPEN, budget


@inner
def _follow_forced(box: Box, forest: Forest, slack: float, branches: Records, n_ruled_out: int) -> int:
    """Where one side of a tree's root is ruled out, take the other. Return how many halvings that made."""
    nodes, count = forest.nodes, 0
    for root in forest.roots[: forest.sizes[N_TREES]]:
        cut = forest.cuts[nodes[root]["cut"]]
        no_left, no_right = nodes[root + 1]["cost"] > slack, nodes[nodes[root]["right"]]["cost"] > slack
        if (no_left or no_right) and box.low[cut["feature"]] <= cut["threshold"] < box.high[cut["feature"]]:
            _descend(box, branches[count], cut, no_right, n_ruled_out)
            count += 1
    return count


@inner
def _descend(box: Box, branch: Any, cut: Any, left: bool, n_ruled_out: int) -> None:
    feature = as_int(cut["feature"])
    branch["feature"], branch["threshold"], branch["left"] = feature, cut["threshold"], left
    branch["low"], branch["high"] = box.low[feature], box.high[feature]
    branch["other_side_waits"], branch["n_ruled_out"] = False, n_ruled_out
    narrow(box, feature, cut["threshold"], left)


@inner
def _examine(
    model: Ensemble, duel: Duel, box: Box, forest: Forest, relaxation: Relaxation, settled: float, steps: int
) -> tuple[int, float, int]:
    """Try to settle the box without halving it. Return the verdict, the bound's distance from safety, and the steps."""
    if settled == np.inf:
        return ROBUST, 0.0, 0
    if forest.sizes[N_TREES] == 0:
        nearest_point(box)
        return BROKEN if settled <= duel.safe and fools(model, box, duel.own) else ROBUST, 0.0, 0
    best, rate, stalled, step = -np.inf, 1.0, 0, 0
    while True:
        step += 1
        bound, tolls = relax(forest, relaxation)
        rounding = 4 * forest.sizes[N_NODES] * ROUNDING * (tolls + duel.scale) if tolls > 0 else 0.0
        slack = duel.safe + rounding - (settled + bound)
        length = steer(forest, relaxation)
        if slack < 0:
            return ROBUST, 0.0, step
        margin = settled + margin_at_point(forest, relaxation.met)
        if margin <= duel.safe:
            _place_point(box, forest, relaxation)
            if fools(model, box, duel.own):
                return BROKEN, 0.0, step
        if step > steps or length == 0:
            return OPEN, slack + 4 * forest.sizes[N_NODES] * ROUNDING * duel.scale, step
        improved = bound > best
        best, stalled = max(best, bound), 0 if improved else stalled + 1
        if stalled == _PATIENCE:
            rate, stalled = rate / 2, 0
        step_tolls(forest, rate * (slack + _AIM * duel.scale) / length, improved)
        if step == steps:
            for node in forest.nodes[: forest.sizes[N_NODES]]:
                node["toll"] = node["best_toll"]


@inner
def _place_point(box: Box, forest: Forest, relaxation: Relaxation) -> None:
    """Set `box.point` to the point nearest to the row that reaches the same leaves as the relaxation's point."""
    nearest_point(box)
    nodes = forest.nodes
    for root in forest.roots[: forest.sizes[N_TREES]]:
        at = as_int(root)
        while nodes[at]["right"] != 0:
            cut, left = forest.cuts[nodes[at]["cut"]], relaxation.met[2 * nodes[at]["cut"]]
            if left != (box.point[cut["feature"]] <= cut["threshold"]):
                box.point[cut["feature"]] = cut["threshold"] if left else np.nextafter(cut["threshold"], np.inf)
            at = at + 1 if left else as_int(nodes[at]["right"])


@inner
def _rule_out(forest: Forest, slack: float, ruled_out: Ints, count: int) -> int:
    """Mark the subtrees whose cheapest path alone would lift the bound to safety. Turn each `cost` into that lift."""
    nodes = forest.nodes
    for root in forest.roots[: forest.sizes[N_TREES]]:
        nodes[root]["cost"] = 0.0
    for at in range(forest.sizes[N_NODES]):
        if nodes[at]["right"] == 0:
            continue
        lift, left, right = nodes[at]["cost"], nodes[at + 1], nodes[nodes[at]["right"]]
        cheaper = min(left["cost"], right["cost"])
        for child in (left, right):
            child["cost"] = np.inf if lift > slack else lift + (child["cost"] - cheaper)
            if lift <= slack < child["cost"] and not forest.ruled_out[child["origin"]]:
                forest.ruled_out[child["origin"]], ruled_out[count] = True, child["origin"]
                count += 1
    return count
