from copy import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from robustcli import FPRDTClassifier, PRAdaBoostClassifier
from robustcli.data.folds import first_fold
from robustcli.model.importers import to_ensemble
from robustcli.verification.curves import error_curve, spread
from tests.oracles import robust_by_enumeration, splits_of

RNG = np.random.default_rng(0)
X = RNG.random((120, 2))
Y = np.where((X.sum(axis=1) > 1) ^ (RNG.random(120) < 0.15), "yes", "no")
EPSILON = 0.03


def enumerated_error(model):
    return 1 - robust_by_enumeration(model.predict, *splits_of(to_ensemble(model)), X, Y, EPSILON, EPSILON).mean()


@pytest.mark.parametrize("growth", ["breadth-first", "depth-first"])
def test_a_trees_curve_is_the_error_that_its_grower_counted(growth):
    X, y, *_, epsilon = first_fold("spam")
    model = FPRDTClassifier(epsilon, growth=growth, random_state=0).fit(X, y)
    curve = error_curve(model, X, y, epsilon, max_steps=1000)
    assert (curve.unit, curve.bounds) == ("splits", None)
    assert len(curve.steps) > 5
    assert_allclose(curve.errors, model.training_errors_)


def test_a_trees_curve_is_that_of_trees_grown_no_further():
    def tree(splits):
        return DecisionTreeClassifier(max_leaf_nodes=splits + 1, min_samples_leaf=5, random_state=0).fit(X, Y)

    curve = error_curve(tree(6), X, Y, EPSILON, max_steps=10)
    majority = min((Y == "yes").mean(), (Y == "no").mean())
    assert_allclose(curve.errors, [majority, *(enumerated_error(tree(splits)) for splits in range(1, 7))])


@pytest.mark.parametrize(
    "model",
    [
        PRAdaBoostClassifier(EPSILON, max_depth=2),
        RandomForestClassifier(max_depth=3),
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=2)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_ensembles_curve_is_that_of_ensembles_with_fewer_rounds(model):
    def fitted(rounds):
        return copy(model).set_params(n_estimators=rounds, random_state=0).fit(X, Y)

    curve = error_curve(fitted(5), X, Y, EPSILON, max_steps=3)
    assert (curve.unit, curve.steps[0], curve.steps[-1]) == ("rounds", 1, len(fitted(5).estimators_))
    assert_allclose(curve.errors, [enumerated_error(fitted(int(step))) for step in curve.steps])
    if isinstance(model, PRAdaBoostClassifier):
        assert_allclose(curve.bounds, [fitted(int(step)).training_bounds_[-1] for step in curve.steps])
        assert (curve.errors <= curve.bounds).all()


def test_undecided_rows_bracket_the_exact_error():
    model = RandomForestClassifier(15, random_state=0).fit(X, Y)
    exact, rough = (error_curve(model, X, Y, EPSILON, max_steps=4, budget=budget) for budget in (10**9, 0))
    assert rough.undecided.any()
    assert (rough.errors <= exact.errors).all()
    assert (exact.errors <= rough.errors + rough.undecided + 1e-12).all()


@pytest.mark.parametrize(("first", "last", "most"), [(0, 0, 5), (1, 4, 9), (1, 100, 20), (0, 21, 20), (0, 9, 2)])
def test_steps_are_distinct_bounded_and_include_both_ends(first, last, most):
    steps = spread(first, last, most)
    assert_array_equal(steps, np.unique(steps))
    assert (steps[0], steps[-1], len(steps)) == (first, last, min(most, last - first + 1))
