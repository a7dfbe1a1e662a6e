from itertools import product
from math import exp

import numpy as np
import pytest

from robustcli.report.comparison import compare
from robustcli.report.ranks import Ranking, rank, signed_ranks


@pytest.fixture
def comparison_of(results_of):
    """From each method's scores, task by task."""

    def comparison_of(**columns):
        cells = {(f"t{i}", name): [score] * 5 for name, scores in columns.items() for i, score in enumerate(scores)}
        return compare(results_of(cells))

    return comparison_of


def test_friedman_on_a_table_small_enough_to_rank_by_hand(comparison_of):
    ranking = rank(comparison_of(C=[0.1, 0.1, 0.1, 0.6], A=[0.9, 0.9, 0.5, 0.9], B=[0.5, 0.5, 0.9, 0.5]))
    assert list(ranking.ranks.items()) == [("A", 1.25), ("B", 2.0), ("C", 2.75)]
    statistic = 4 * (1.25**2 + 2**2 + 2.75**2 - 12)
    assert ranking.friedman == pytest.approx(exp(-statistic / 2))  # chi-squared on two degrees of freedom
    assert ranking.groups == [(1.25, 2.75)]


def test_the_critical_difference_is_demsars(comparison_of):
    scores = np.random.default_rng(0).random((7, 18)).tolist()
    ranking = rank(comparison_of(**dict(zip("ABCDEFG", scores, strict=True))))
    assert ranking.critical_difference == pytest.approx(2.949 * (7 * 8 / (6 * 18)) ** 0.5, abs=1e-3)


def test_bars_are_the_longest_spans_within_the_critical_difference():
    ranks = {"A": 1.0, "B": 1.5, "C": 1.9, "D": 2.4, "E": 5.0}
    assert Ranking([], ranks, friedman=0.01, critical_difference=1).groups == [(1.0, 1.9), (1.5, 2.4)]
    assert Ranking([], ranks, friedman=0.2, critical_difference=1).groups == [(1.0, 5.0)]


def test_wilcoxon_equals_trying_every_sign_and_holm_steps_down(comparison_of):
    leads = np.array([1, -2, 3, 4, -5, 6, 7]) / 100
    mixed, beaten, same = signed_ranks(comparison_of(A=[0.5] * 7, B=0.5 - leads, C=0.5 - abs(leads), D=[0.5] * 7))
    as_extreme = np.mean([abs(np.dot(signs, range(1, 8))) >= 14 for signs in product((-1, 1), repeat=7)])
    assert (mixed.p_value, beaten.p_value, same.p_value) == pytest.approx((as_extreme, 2 / 2**7, 1))
    assert (mixed.holm, beaten.holm, same.holm) == pytest.approx((2 * as_extreme, 3 * 2 / 2**7, 1))


def test_gaps_leave_out_a_task_or_an_empty_method_and_ties_share_a_rank(comparison_of):
    comparison = comparison_of(A=[0.5] * 3, B=[0.5, 0.5, "boom"], C=[0.5] * 3, D=[None] * 3)
    ranking = rank(comparison)
    assert (ranking.rows, ranking.ranks, ranking.friedman) == (["t0", "t1"], {"A": 2, "B": 2, "C": 2}, 1)
    assert [(test.column, len(test.differences)) for test in signed_ranks(comparison)] == [("B", 2), ("C", 3)]
