import pytest

from robustcli.records.manifest import Published, Tolerance
from robustcli.report.check import check

PAPER = {("x", "A"): Published(mean=0.8)}
USUAL = Tolerance(below=0.015, above=0.015)


@pytest.mark.parametrize(
    ("folds", "passed", "message"),
    [
        ([0.785] * 5, True, "1 cell(s) of 5 folds"),
        ([0.815] * 5, True, "Check passed"),
        ([0.784] * 5, False, "-0.0160 from the published 0.8000"),
        ([0.816] * 5, False, "+0.0160 from the published 0.8000"),
        ([(0.78, 0.02)] * 5, False, "without its undecided rows"),
        ([(0.80, 0.02)] * 5, False, "0.8200 with its undecided rows"),
        ([0.8] * 4 + [None], False, "1 of 5 jobs not run yet"),
        ([0.8] * 4 + ["boom"], False, "1 of 5 jobs failed (boom)"),
    ],
)
def test_a_cell_must_be_whole_and_within_tolerance(results_of, folds, passed, message):
    outcome = check(results_of({("x", "A"): folds}, PAPER, USUAL))
    assert outcome.passed == passed
    assert message in "\n".join(outcome.messages)


@pytest.mark.parametrize(("score", "passed"), [(0.84, True), (0.86, False), (0.78, False)])
def test_an_exception_is_explained_and_widens_one_side(results_of, score, passed):
    outcome = check(results_of({("x", "A"): [score] * 5}, PAPER, Tolerance(below=0.015, above=0.05, reason="Why.")))
    assert outcome.passed == passed
    assert outcome.messages[0] == "Exception for A on x (-0.015 to +0.05): Why."


@pytest.mark.parametrize(("published", "tolerance"), [(PAPER, None), (None, USUAL)])
def test_checking_nothing_is_a_failure(results_of, published, tolerance):
    outcome = check(results_of({("x", "A"): [0.8] * 5}, published, tolerance))
    assert not outcome.passed
    assert "nothing could be checked" in outcome.messages[-1]


def test_a_hole_in_the_table_is_a_missing_cell(results_of):
    outcome = check(results_of({("x", "A"): [0.8] * 5, ("y", "B"): [0.8] * 5}, PAPER, USUAL))
    assert not outcome.passed
    assert "FAIL B on x is missing: not run." in outcome.messages
