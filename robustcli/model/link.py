"""How scores become probabilities, and how a threshold on a probability becomes a cut-off on scores."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy.special import expit, softmax

from robustcli.errors import InputError
from robustcli.model.arrays import Floats
from robustcli.model.ensemble import LEAF, Ensemble

_GRID = 2.0**-20  # sums of multiples of this are exact
_LARGEST_LEAD = int(np.float64(1e30).view(np.int64))  # well within float32


@dataclass(frozen=True)
class Link:
    """A formula with the rounding of the library that uses it, because that settles rows on a threshold.

    shares    each score over the sum of the scores
    fraction  each score over `scale`; of two classes, the first gets the rest
    logistic  of two classes, the second gets `sigmoid(scale * (s1 - s0))`; of more, as softmax
    softmax   `softmax(scale * scores)`
    """

    kind: Literal["shares", "fraction", "logistic", "softmax"]
    scale: float = 1.0
    float32: bool = False
    odds: float = 1.0  # multiplies the odds of the second of two classes, to undo the weights of a threshold

    def probabilities(self, scores: Floats) -> Floats:
        """Convert scores, (n_rows, n_classes). The result is float32 where the library's is."""
        if self.odds != 1:
            second = replace(self, odds=1.0).probabilities(scores)[:, 1].clip(0, 1)
            with np.errstate(divide="ignore", over="ignore"):
                return with_first_class(1 / (1 + (1 / second - 1) / self.odds))
        if self.kind == "shares":
            return scores / scores.sum(axis=1, keepdims=True)
        two_classes = scores.shape[1] == 2
        if self.kind == "fraction":
            return with_first_class(scores[:, 1] / self.scale) if two_classes else scores / self.scale
        precision = np.float32 if self.float32 else np.float64
        if self.kind == "logistic" and two_classes:
            # Unlike numpy's exp, expit calls the C library's, as XGBoost and LightGBM do.
            return with_first_class(expit((self.scale * (scores[:, 1] - scores[:, 0])).astype(precision)))
        return softmax((self.scale * scores).astype(precision), axis=1)

    def least_lead(self, probability: float) -> float:
        """Return the least score of the second class that gives it this probability, when the first scores 0."""

        def lead(rank: int) -> float:
            return float(np.copysign(np.int64(abs(rank)).view(np.float64), rank))  # floats sort as their bits do

        def reaches(rank: int) -> bool:
            return bool(self.probabilities(np.array([[0.0, lead(rank)]]))[0, 1] >= probability)

        ranks = range(-_LARGEST_LEAD, 0) if reaches(0) else range(_LARGEST_LEAD)
        return lead(ranks.start + bisect_left(ranks, True, key=reaches))


SHARES = Link("shares")
LOGISTIC = Link("logistic")


def with_first_class(second: Floats) -> Floats:
    """Complete the probabilities of the second of two classes to (n_rows, 2)."""
    return np.column_stack([1 - second, second])


@lru_cache
def above_half(link: Link) -> float:
    """Return the cut-off of a library that predicts the second class when its rounded probability exceeds 0.5."""
    half = np.float32(0.5) if link.float32 else np.float64(0.5)
    return float(np.nextafter(link.least_lead(float(np.nextafter(half, 1))), -np.inf))


def cut_at(trees: Ensemble, link: Link, threshold: float) -> tuple[Ensemble, Link]:
    """Return trees that predict the second class when its probability is at least `threshold`, and their link."""
    if link.kind in ("logistic", "softmax"):
        return trees._replace(cutoff=link.least_lead(threshold), last_wins_ties=True), link
    if link.kind == "shares":
        link = Link("fraction", _total_vote(trees), odds=link.odds)
    # The difference of two rounded sums would blur the boundary, so the second class's score decides alone.
    trees = trees._replace(values=trees.values * [0, 1], base=trees.base * [0, 1])
    return trees._replace(cutoff=_between_votes(trees, link.least_lead(threshold)), last_wins_ties=True), link


def _total_vote(trees: Ensemble) -> float:
    """Return the sum of the scores, which must be the same for every row."""
    leaves = np.flatnonzero(trees.nodes["feature"] == LEAF)
    votes, starts = trees.values[leaves].sum(axis=1), np.searchsorted(leaves, np.sort(trees.roots))
    least, most = np.minimum.reduceat(votes, starts), np.maximum.reduceat(votes, starts)
    total = np.cumsum([trees.base.sum(), *most])[-1] / trees.divisor  # in the predictor's order
    if not (total > 0 and np.allclose(least, most, rtol=1e-12, atol=0)):
        raise InputError(
            "This model cannot take a threshold: the scores in each tree's leaves must have one positive sum. "
            "Leave the threshold out."
        )
    return 1.0 if abs(total - 1) < 1e-12 else float(total)


def _between_votes(trees: Ensemble, cutoff: float) -> float:
    """Move the cut-off off the sums that equal votes can reach. No class changes, and the verifier meets no ties."""
    votes = np.append(trees.values[trees.nodes["feature"] == LEAF, 1], trees.base[1])
    if trees.float32_sums or (votes % _GRID).any() or np.abs(votes).max() * (len(trees.roots) + 1) > 2**24:
        return cutoff
    sums = (np.floor(cutoff * trees.divisor / _GRID) + np.arange(-1, 3)) * _GRID
    enough = sums[sums / trees.divisor >= cutoff]
    return float((enough[0] - _GRID / 2) / trees.divisor) if len(enough) else cutoff
