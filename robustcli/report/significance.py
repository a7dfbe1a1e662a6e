"""Paired t-tests on cross-validation scores."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from scipy.special import stdtr

from robustcli.report.options import Significance

LEVEL = 0.05
TEST_NAMES = {
    Significance.PAIRED: "paired t-test",
    Significance.CORRECTED: "Nadeau-Bengio corrected paired t-test",
}


def p_value(differences: Sequence[float], test: Significance, folds: int) -> float:
    """Two-sided p for J >= 2 paired differences from `folds`-fold cross-validation.

    t = mean / sqrt((1/J + overlap) * variance), on J - 1 degrees of freedom. The plain test has no overlap term;
    Nadeau and Bengio's is n_test / n_train, as the training sets share rows. Identical scores give 1, and a constant
    difference gives 0.
    """
    differences = [round(difference, 12) for difference in differences]  # rounding noise is not a difference
    mean, spread = fmean(differences), variance(differences)
    if spread == 0:
        return float(mean == 0)
    overlap = 1 / (folds - 1) if test == Significance.CORRECTED else 0
    t = mean / math.sqrt((1 / len(differences) + overlap) * spread)
    return float(2 * stdtr(len(differences) - 1, -abs(t)))
