import math

import numpy as np
import pytest
from scipy import stats

from robustcli.report.options import Significance
from robustcli.report.significance import p_value


@pytest.mark.parametrize("seed", range(10))
def test_both_tests_agree_with_scipy(seed):
    a, b = np.random.default_rng(seed).normal(0.8, 0.03, size=(2, 25))
    plain = stats.ttest_rel(a, b)
    corrected = 2 * stats.t.sf(abs(plain.statistic) / math.sqrt(1 + 25 / 4), 24)
    assert p_value(list(a - b), Significance.PAIRED, 5) == pytest.approx(plain.pvalue)
    assert p_value(list(a - b), Significance.CORRECTED, 5) == pytest.approx(corrected)


def test_values_worked_by_hand():
    # Mean 2 and variance 2. With one degree of freedom t is Cauchy; two folds make n_test / n_train = 1.
    assert p_value([1, 3], Significance.PAIRED, 2) == pytest.approx(1 - 2 * math.atan(2) / math.pi)
    assert p_value([1, 3], Significance.CORRECTED, 2) == pytest.approx(1 - 2 * math.atan(2 / 3**0.5) / math.pi)


@pytest.mark.parametrize(("difference", "p"), [(0.0, 1), (0.1 + 0.2 - 0.3, 1), (0.01, 0), (-0.01, 0)])
def test_constant_differences(difference, p):
    assert p_value([difference] * 25, Significance.PAIRED, 5) == p
