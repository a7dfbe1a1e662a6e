"""Tests across tasks, on one mean per cell (Demšar, JMLR 2006)."""

from dataclasses import dataclass
from math import inf, sqrt

import numpy as np
from scipy.stats import friedmanchisquare, rankdata, studentized_range, wilcoxon

from robustcli.report.comparison import Comparison
from robustcli.report.significance import LEVEL


@dataclass(frozen=True)
class Ranking:
    """Mean ranks, best first, on the `rows` where every ranked method has a result. Rank 1 is the best."""

    rows: list[str]
    ranks: dict[str, float]
    friedman: float | None  # its p-value; the test needs three methods
    critical_difference: float  # Nemenyi's

    @property
    def groups(self) -> list[tuple[float, float]]:
        """The longest spans of ranks whose methods cannot be told apart."""
        ranks = list(self.ranks.values())
        reach = inf if self.friedman is not None and self.friedman >= LEVEL else self.critical_difference
        spans: list[tuple[float, float]] = []
        for index, first in enumerate(ranks):
            near = [rank for rank in ranks[index + 1 :] if rank - first < reach]
            if near and (not spans or near[-1] > spans[-1][1]):
                spans.append((first, near[-1]))
        return spans


@dataclass(frozen=True)
class SignedRanks:
    """Wilcoxon's two-sided test of the reference against one method, on the tasks where both have a result."""

    column: str
    differences: list[float]  # the reference's mean less the other's
    p_value: float
    holm: float  # adjusted for the number of methods tested


def rank(comparison: Comparison) -> Ranking | None:
    """Rank the methods that have any result. None without two of them on two common tasks."""
    means = _means(comparison)
    rows = [row for row in comparison.manifest.rows if all(row in column for column in means.values())]
    if len(means) < 2 or len(rows) < 2:
        return None
    table = np.array([[column[row] for row in rows] for column in means.values()])
    ranks = dict(zip(means, rankdata(-table, axis=0).mean(axis=1).tolist(), strict=True))
    k, all_tied = len(means), (table == table[0]).all()
    return Ranking(
        rows=rows,
        ranks=dict(sorted(ranks.items(), key=lambda item: item[1])),
        friedman=None if k < 3 else 1.0 if all_tied else float(friedmanchisquare(*table).pvalue),
        critical_difference=float(studentized_range.ppf(1 - LEVEL, k, inf)) * sqrt(k * (k + 1) / (12 * len(rows))),
    )


def signed_ranks(comparison: Comparison) -> list[SignedRanks]:
    """Test each method that shares two tasks with the reference."""
    means = _means(comparison)
    reference = means.pop(comparison.reference, {})
    gaps = {
        name: [round(reference[row] - mean, 12) for row, mean in column.items() if row in reference]
        for name, column in means.items()
    }
    p = {name: float(wilcoxon(gap).pvalue) if any(gap) else 1.0 for name, gap in gaps.items() if len(gap) > 1}
    holm, highest = {}, 0.0
    for index, name in enumerate(sorted(p, key=p.__getitem__)):
        holm[name] = highest = min(1.0, max(highest, (len(p) - index) * p[name]))
    return [SignedRanks(name, gaps[name], p[name], holm[name]) for name in p]


def _means(comparison: Comparison) -> dict[str, dict[str, float]]:
    """By column and row. Rounding noise must not break a tie."""
    means: dict[str, dict[str, float]] = {column: {} for column in comparison.manifest.columns}
    for (row, column), scores in comparison.scores.items():
        if scores.mean is not None:
            means[column][row] = round(scores.mean, 12)
    return {name: column for name, column in means.items() if column}
