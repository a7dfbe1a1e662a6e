import numpy as np
import pytest

from robustcli.errors import InputError
from robustcli.report.comparison import compare
from robustcli.report.options import Significance
from tests.report.rendering import render

GOOD = [0.80, 0.82, 0.78, 0.81, 0.79]
BAD = [0.50, 0.55, 0.45, 0.52, 0.48]
LEVEL = [0.81, 0.80, 0.80, 0.79, 0.80]


def sentences(comparison):
    return " ".join(render(comparison).split())


def test_wins_ties_losses_and_averages(results_of):
    pairs = {"x": (GOOD, BAD), "y": (GOOD, LEVEL), "z": (BAD, GOOD), "w": (GOOD, BAD)}
    results = results_of({(row, name): pair[i] for row, pair in pairs.items() for i, name in enumerate("AB")})
    comparison = compare(results)
    assert comparison.tally("B") == {"win": 2, "tie": 1, "loss": 1}
    assert comparison.average("B") == pytest.approx((0.65, 0.65))
    assert comparison.scores["x", "B"].std == pytest.approx(np.std(BAD, ddof=1))
    assert compare(results, reference="b").tally("A") == {"win": 1, "tie": 1, "loss": 2}
    assert compare(results, metric="fit_seconds").tally("B") == {"win": 1, "tie": 1, "loss": 2}


def test_the_corrected_test_is_stricter_and_named(results_of):
    results = results_of({("x", "A"): GOOD * 5, ("x", "B"): [0.79, 0.80, 0.79, 0.80, 0.79] * 5})
    assert compare(results).tally("B") == {"win": 1}
    corrected = compare(results, test=Significance.CORRECTED)
    assert corrected.tally("B") == {"tie": 1}
    assert "Nadeau-Bengio" in sentences(corrected)


@pytest.mark.parametrize(
    ("ours", "theirs", "outcome", "unsettled"),
    [
        (GOOD, [(score, 0.01) for score in BAD], "win", False),
        (GOOD, [(score, 0.30) for score in BAD], "tie", True),
        ([(score, 0.30) for score in BAD], GOOD, "tie", True),
        ([(score, 0.15) for score in GOOD], [(score - 0.1, 0.15) for score in GOOD], "tie", True),
    ],
)
def test_a_mark_must_hold_however_the_undecided_rows_fall(results_of, ours, theirs, outcome, unsettled):
    verdict = compare(results_of({("x", "A"): ours, ("x", "B"): theirs})).verdicts["x", "B"]
    assert (verdict.outcome, verdict.unsettled) == (outcome, unsettled)


def test_folds_are_paired_by_identity_and_short_cells_are_marked(results_of):
    ours = [0.1, 0.9, 0.3, 0.7, 0.5]
    comparison = compare(results_of({("x", "A"): ours * 2, ("x", "B"): [None, 0.89, "boom", 0.69, 0.49]}))
    assert comparison.verdicts["x", "B"].outcome == "win"
    text = sentences(comparison)
    assert ".6900±.2000† •" in text
    assert "Average .5000 .6900†" in text
    assert "B on x: 1 of 5 jobs not run yet, 1 of 5 jobs failed (boom)." in text


def test_a_cell_out_of_time_is_counted_openly_and_a_failed_or_unfinished_one_is_not(results_of):
    theirs = {
        "x": ["too slow"] * 5,
        "t": ["out of memory"] * 5,
        "y": [None] * 5,
        "z": ["boom", *[None] * 4],
        "w": LEVEL,
        "v": [0.1, *[None] * 4],
    }
    comparison = compare(results_of({(r, "A"): GOOD for r in [*theirs, "u"]} | {(r, "B"): theirs[r] for r in theirs}))
    assert comparison.tally("B") == {"win": 1, "tie": 1}
    assert comparison.average("B") == (None, None)
    text = sentences(comparison)
    for expected in ("x .8000±.0158 N/A", "without N/A cells: 0/1/0", "out of memory", "Incomplete: 13 of 65 jobs"):
        assert expected in text


def test_a_reference_out_of_time_loses(results_of):
    scores = {("x", "A"): ["too slow"] * 5, ("x", "B"): BAD, ("x", "C"): ["boom"] * 5}
    comparison = compare(results_of(scores))
    assert (comparison.tally("B"), comparison.tally("C")) == ({"loss": 1}, {})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ({"reference": "forst"}, "Did you mean 'forest'"),
        ({"metric": "accuracy", "paper": True}, "Leave out --paper"),
    ],
)
def test_bad_options(results_of, options, message):
    with pytest.raises(InputError, match=message):
        compare(results_of({("x", "forest"): GOOD}), **options)


@pytest.mark.parametrize(("cause", "out_of_time"), [("too slow", True), ("boom", False)])
def test_the_note_on_a_cell_without_results_fits_its_cause(results_of, cause, out_of_time):
    text = sentences(compare(results_of({("x", "A"): GOOD, ("x", "B"): [cause] * 5})))
    assert ("out of time" in text, "all failed" in text) == (out_of_time, not out_of_time)
