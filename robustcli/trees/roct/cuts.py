"""The thresholds that an optimal tree can need.

A threshold loses nothing by rising past the upper edge of a box or by falling past a lower edge: either only takes a
row out of one child. So the *cuts* are the gaps that run from an upper edge to a lower edge.
"""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import kernel
from robustcli.model.arrays import Flags, Ints
from robustcli.trees.edges import midpoint
from robustcli.trees.ranks import Ranks


class Cuts(NamedTuple):
    """Each feature's cuts, rising. Feature `f` has those from `starts[f]` to `starts[f + 1]`."""

    table: Ranks
    labels: Flags
    starts: Ints  # (n_features + 1,)
    sure: Ints  # (n_cuts,): the boxes of lower ranks lie wholly left of the cut
    reach: Ints  # (n_cuts,): the boxes of lower ranks reach left of it

    def features(self) -> Ints:
        """Return the features that have a cut."""
        return np.flatnonzero(np.diff(self.starts))

    def of(self, feature: int) -> range:
        """Return one feature's cuts."""
        return range(self.starts[feature], self.starts[feature + 1])

    def sides(self, feature: int, cut: int) -> tuple[Flags, Flags]:
        """Flag the rows that can go left, and those that can go right."""
        ranks = self.table.ranks[feature]
        return ranks < int(self.reach[cut]), ranks >= int(self.sure[cut])

    def edges(self, feature: int) -> Ints:
        """Return `low, high`: at the feature's k-th cut a row can go left if `k >= low`, and right if `k < high`."""
        cuts, ranks = self.of(feature), self.table.ranks[feature]
        return np.stack([np.searchsorted(ends[cuts], ranks, "right") for ends in (self.reach, self.sure)])

    def threshold(self, feature: int, cut: int) -> float:
        """Return the middle of a cut."""
        values, down, up = self.table.values[self.table.starts[feature] :], self.table.down, self.table.up
        start, end = values[self.sure[cut] - 1] + up[feature], values[self.reach[cut]] - down[feature]
        return midpoint(start, end, down[feature] + up[feature])


def make_cuts(table: Ranks, labels: Ints) -> Cuts:
    """List the cuts of a training set whose labels are 0 and 1."""
    starts = np.zeros_like(table.starts)
    sure, reach = np.empty((2, len(table.values)), np.uint32)
    _list_cuts(table, starts, sure, reach)
    return Cuts(table, labels == 1, starts, sure[: starts[-1]], reach[: starts[-1]])


@kernel
def _list_cuts(table: Ranks, starts: Ints, sure: Ints, reach: Ints) -> None:
    count = 0
    for feature in range(len(table.ranks)):
        values, right = table.values[table.starts[feature] : table.starts[feature + 1]], 0
        down, up, sliver = table.down[feature], table.up[feature], table.sliver[feature]
        for rank in range(len(values)):
            before = right
            while right < len(values) and values[right] - down <= values[rank] + up + sliver:
                right += 1
            if right == len(values):
                break
            count += right > before  # otherwise this upper edge improves on the last cut
            sure[count - 1], reach[count - 1] = rank + 1, right
        starts[feature + 1] = count


@kernel
def sweep(cuts: Cuts, features: Ints, want_left: Ints, want_right: Ints) -> tuple[Ints, Ints]:
    """Return, per feature, the fewest of these rows that a cut lets onto their wrong side, and that cut."""
    table = cuts.table
    fewest, best = np.empty(len(features), np.int64), np.empty(len(features), np.int64)
    lefts, rights = np.empty(len(cuts.labels), np.int32), np.empty(len(cuts.labels), np.int32)
    for place in range(len(features)):
        feature = features[place]
        ranks, size = table.ranks[feature], table.starts[feature + 1] - table.starts[feature]
        lefts[:size], rights[:size] = 0, 0
        for row in want_left:
            lefts[ranks[np.uint32(row)]] += 1
        for row in want_right:
            rights[ranks[np.uint32(row)]] += 1
        for rank in range(1, size):
            lefts[rank] += lefts[rank - 1]
            rights[rank] += rights[rank - 1]
        fewest[place] = len(cuts.labels) + 1
        for cut in range(cuts.starts[feature], cuts.starts[feature + 1]):
            wrong = len(want_left) - lefts[cuts.sure[cut] - 1] + rights[cuts.reach[cut] - 1]
            if wrong < fewest[place]:
                fewest[place], best[place] = wrong, cut
    return fewest, best
