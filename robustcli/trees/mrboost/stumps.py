"""The game over every cell of every box. Stumps' votes add up over the features, so the weights factorise."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from robustcli.compiled import inner, kernel
from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import NODE, Ensemble, single_tree
from robustcli.trees.base import TrainingSet
from robustcli.trees.mrboost.cells import LANES, Cells, make_cells
from robustcli.trees.mrboost.game import Audit, best_leads, weigh
from robustcli.trees.support import set_leaf, set_split

_LEFT, _RIGHT = 0, 1
_ROUNDING = 1e-12
_LEAST_EXPONENT = -600.0  # short of underflow


class Stump(NamedTuple):
    listed: int  # its place in `Cells.features`
    cut: int  # the last interval on the left
    left: int  # its class there
    right: int


class Tally(NamedTuple):
    """The votes so far, and by (row, rival) the rival's lead over the box: at worst, and softly for one η."""

    votes: Ints  # (n_listed, n_intervals, n_classes)
    worst: Floats
    soft: Floats  # ln(mean over the cells of exp(η lead)) / η


class StumpGame:
    def __init__(self, data: TrainingSet, n_classes: int, max_thresholds: int) -> None:
        order = np.argsort(data.labels, kind="stable")
        self._labels, self._cells = data.labels[order], make_cells(data.X[order], data.threat, max_thresholds)
        self._starts = np.searchsorted(self._labels, np.arange(n_classes + 1))
        self._tally, self._stumps = self._no_votes(), list[Stump]()
        self.log_size = log(len(order) * (n_classes - 1)) + _most_log_cells(self._cells)

    def play(self, eta: float, capped: bool, seed: int) -> tuple[Ensemble, int]:
        # At the small η that capping needs, weights within a box would act as noise, and not as an attacker.
        leads, within = (self._tally.worst, np.inf) if capped else (self._tally.soft, eta)
        weights = weigh(leads, self._labels, eta, capped=capped)
        stump = Stump(*_best_stump(self._cells, self._starts, self._tally.votes, weights.T.copy(), within))
        _cast(self._cells, self._starts, self._tally, stump, weights, eta)
        self._stumps.append(stump)
        return self._as_tree(stump), int((best_leads(self._tally.worst, self._labels) < 0).sum())

    def audit(self, eta: float) -> Audit:
        tally, edges, leads = self._no_votes(), [], []
        for stump in self._stumps:
            weights = weigh(tally.soft, self._labels, eta, capped=False)
            edges.append(_cast(self._cells, self._starts, tally, stump, weights, eta))
            leads.append(best_leads(tally.worst, self._labels).max())
        return Audit(np.array(edges), -np.array(leads) / np.arange(1, len(leads) + 1), self.log_size)

    def _no_votes(self) -> Tally:
        (n_listed, most), n_classes = self._cells.thresholds.shape, len(self._starts) - 1
        return Tally(np.zeros((n_listed, most + 1, n_classes), np.int64), *np.zeros((2, len(self._labels), n_classes)))

    def _as_tree(self, stump: Stump) -> Ensemble:
        nodes, votes = np.zeros(1 if stump.left == stump.right else 3, NODE), np.eye(len(self._starts) - 1)
        for at in range(len(nodes)):
            set_leaf(nodes, at)
        if len(nodes) > 1:
            set_split(nodes, 0, self._cells.features[stump.listed], self._cells.thresholds[stump.listed, stump.cut], 1)
        return single_tree(nodes, votes[[stump.left, stump.left, stump.right][: len(nodes)]])


@kernel
def _most_log_cells(cells: Cells) -> float:
    sums = np.zeros(cells.spans.shape[1])
    for index in range(len(cells.features)):
        logs = np.log(np.maximum(cells.ends[index, :, 1] - cells.ends[index, :, 0] + 1, 1))
        for row in range(len(sums)):
            sums[row] += logs[cells.spans[index // LANES, row, index % LANES]]
    return sums.max()


@inner
def _pulls(votes: Ints, own: int, rival: int, eta: float, pulls: Floats) -> float:
    """Fill in a(u) = exp(η lead) for each interval, divided by the largest. Return the lead that gives that."""
    top = votes[0, rival] - votes[0, own]
    for interval in range(len(votes)):
        top = max(top, votes[interval, rival] - votes[interval, own])
    for interval in range(len(votes)):
        behind = votes[interval, rival] - votes[interval, own] - top
        pulls[interval] = exp(max(eta * behind, _LEAST_EXPONENT)) if behind else 1.0
    return top


@kernel
def _best_stump(cells: Cells, starts: Ints, votes: Ints, weights: Floats, eta: float) -> tuple[int, int, int, int]:
    """Return the stump of the largest edge. `weights` is by (rival, row); `eta` spreads them within a box."""
    n_listed, n_intervals, n_classes = votes.shape
    masses, pulls = np.empty((LANES, cells.ends.shape[1])), np.empty(n_intervals)
    gains = np.empty((LANES, 2, n_intervals, n_classes))
    best, record = (0, 0, 0, 0), -np.inf
    for group in range(len(cells.spans)):
        listed, spans = range(group * LANES, min((group + 1) * LANES, n_listed)), cells.spans[group]
        gains[:] = 0.0
        for own in range(n_classes):
            for rival in range(n_classes):
                if rival == own:
                    continue
                masses[:] = 0.0
                for row in range(np.uint64(starts[own]), np.uint64(starts[own + 1])):
                    weight = weights[rival, row]
                    for lane in range(LANES):
                        masses[lane, spans[row, lane]] += weight
                for index in listed:
                    lane, cast = index % LANES, votes[index, : cells.counts[index] + 1]
                    if eta == np.inf:
                        _concede(cells.ends[index], masses[lane], cast, own, rival, gains[lane])
                    else:
                        _pulls(cast, own, rival, eta, pulls)
                        _spread(cells.ends[index], masses[lane], pulls, own, rival, gains[lane])
        for index in listed:
            edge, cut, left, right = _best_cut(gains[index % LANES], cells.counts[index])
            if edge > record + _ROUNDING:
                best, record = (index, cut, left, right), edge
    return best


@inner
def _spread(ends: Ints, masses: Floats, pulls: Floats, own: int, rival: int, gains: Floats) -> None:
    """Share each span's weight among its intervals, as a gain for naming `own` there and a loss for `rival`."""
    for span in range(len(masses)):
        if masses[span] > 0:
            reached, total = range(np.uint64(ends[span, 0]), np.uint64(ends[span, 1] + 1)), 0.0
            for interval in reached:
                total += pulls[interval]
            for interval in reached:
                _credit(gains, interval, interval, own, rival, masses[span] / total * pulls[interval])


@inner
def _concede(ends: Ints, masses: Floats, votes: Ints, own: int, rival: int, gains: Floats) -> None:
    """Put each span's weight where the rival leads most, and among equals, wherever suits the stump least."""
    for span in range(len(masses)):
        if masses[span] > 0:
            first = last = ends[span, 0]
            for interval in range(ends[span, 0], ends[span, 1] + 1):
                ahead = votes[interval, rival] - votes[interval, own] - votes[last, rival] + votes[last, own]
                first, last = interval if ahead > 0 else first, interval if ahead >= 0 else last
            _credit(gains, first, last, own, rival, masses[span])


@inner
def _credit(gains: Floats, first: int, last: int, own: int, rival: int, weight: float) -> None:
    """A side gains by naming `own` if it holds both `first` and `last`, and loses by naming `rival` if either."""
    gains[_LEFT, last, own] += weight
    gains[_LEFT, first, rival] -= weight
    gains[_RIGHT, first, own] += weight
    gains[_RIGHT, last, rival] -= weight


@inner
def _best_cut(gains: Floats, last: int) -> tuple[float, int, int, int]:
    """`gains` becomes its running sums. The `last` cut leaves nothing on the right, so it is a constant."""
    lefts, rights = gains[_LEFT], gains[_RIGHT]
    for interval in range(1, last + 1):
        for label in range(lefts.shape[1]):
            lefts[interval, label] += lefts[interval - 1, label]
            rights[interval, label] += rights[interval - 1, label]
    best = -np.inf, 0, 0, 0
    for cut in range(last, -1, -1):
        left = right = 0
        for label in range(lefts.shape[1]):
            if lefts[cut, label] > lefts[cut, left]:
                left = label
            if rights[last, label] - rights[cut, label] > rights[last, right] - rights[cut, right]:
                right = label
        edge = lefts[cut, left] + rights[last, right] - rights[cut, right]
        if edge > best[0] + _ROUNDING:
            best = edge, cut, left, left if cut == last else right
    return best


@kernel
def _cast(cells: Cells, starts: Ints, tally: Tally, stump: Stump, weights: Floats, eta: float) -> float:
    """Add a stump's votes, and return its edge under `weights`, which are by (row, rival)."""
    ends, spans = cells.ends[stump.listed], cells.spans[stump.listed // LANES, :, stump.listed % LANES]
    votes = tally.votes[stump.listed, : cells.counts[stump.listed] + 1]
    before, pulls, edge = votes.copy(), np.empty((2, len(votes))), 0.0
    for interval in range(len(votes)):
        votes[interval, stump.left if interval <= stump.cut else stump.right] += 1
    payoffs, soft, worst = np.zeros(len(ends)), np.zeros(len(ends)), np.zeros(len(ends), np.int64)
    for own in range(votes.shape[1]):
        for rival in range(votes.shape[1]):
            if rival == own:
                continue
            shift = _pulls(votes, own, rival, eta, pulls[1]) - _pulls(before, own, rival, eta, pulls[0])
            for span in range(len(ends)):
                old = new = payoff = 0.0
                old_worst = new_worst = -(2**62)
                for interval in range(ends[span, 0], ends[span, 1] + 1):
                    was, now = (
                        before[interval, rival] - before[interval, own],
                        votes[interval, rival] - votes[interval, own],
                    )
                    old, new = old + pulls[0, interval], new + pulls[1, interval]
                    payoff += pulls[0, interval] * (was - now)
                    old_worst, new_worst = max(old_worst, was), max(new_worst, now)
                if old > 0:
                    payoffs[span], soft[span] = payoff / old, shift + log(new / old) / eta
                    worst[span] = new_worst - old_worst
            for row in range(starts[own], starts[own + 1]):
                edge += weights[row, rival] * payoffs[spans[row]]
                tally.soft[row, rival] += soft[spans[row]]
                tally.worst[row, rival] += worst[spans[row]]
    return edge
