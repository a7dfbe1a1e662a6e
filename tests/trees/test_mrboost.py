"""Algorithm 1 against the game written out cell by cell, and against its linear programme."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.special import softmax
from sklearn.datasets import load_iris

from robustcli import MRBoostClassifier, PRAdaBoostClassifier, verify
from robustcli.data.folds import first_fold
from robustcli.model.threat import make_threat
from robustcli.trees.mrboost.cells import make_cells


def toy(seed, n_classes):
    rng = np.random.default_rng(seed)
    X = rng.random((12, 2))
    return (
        X,
        np.argsort(np.argsort(X.sum(axis=1) + rng.normal(0, 0.05, 12))) * n_classes // 12,
        0.02 + 0.02 * (seed % 4),
    )


def written_out(X, y, epsilon):
    """Return a point, label, rival and first weight for each tuple of S_aug, and every stump's payoff on it."""
    cells, classes = make_cells(X, make_threat(epsilon, 2, None), 32), range(y.max() + 1)
    cuts = [np.empty(0), np.empty(0)]
    for index, feature in enumerate(cells.features):
        cuts[feature] = cells.thresholds[index, : cells.counts[index]]
    tuples = []
    for x, label in zip(X, y, strict=True):
        sides = [
            [*(t for t in own if v - epsilon <= t < v + epsilon), v + epsilon] for v, own in zip(x, cuts, strict=True)
        ]
        points = list(product(*sides))
        tuples += [(point, label, rival, 1 / len(points)) for point in points for rival in classes if rival != label]
    points, labels, rivals, prior = map(np.array, zip(*tuples, strict=True))
    stumps = [
        np.where(points[:, f] <= t, a, b) for f in range(2) for t in cuts[f] for a, b in product(classes, repeat=2)
    ]
    payoffs = np.array([1.0 * (named == labels) - (named == rivals) for named in stumps])
    return points, labels, rivals, prior / prior.sum(), payoffs


def value_of(payoffs):
    n_stumps, n_tuples = payoffs.shape
    return -linprog(
        [0] * n_stumps + [-1],
        A_ub=np.c_[-payoffs.T, np.ones(n_tuples)],
        b_ub=np.zeros(n_tuples),
        A_eq=[[1] * n_stumps + [0]],
        b_eq=[1],
        bounds=[(0, None)] * n_stumps + [(None, None)],
    ).fun


@pytest.mark.parametrize("weighting", ["exponential", "capped"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(8))
def test_edges_margins_and_bound_are_those_of_the_game_written_out(seed, n_classes, weighting):
    X, y, epsilon = toy(seed, n_classes)
    points, labels, rivals, prior, payoffs = written_out(X, y, epsilon)
    model = MRBoostClassifier(epsilon, n_estimators=40, weighting=weighting).fit(X, y)
    total, log_size, eta = np.zeros(len(points)), -np.log(prior.min()), model.eta_
    for done, stump in enumerate(model.estimators_, start=1):
        weights, named = softmax(np.log(prior) - eta * total), stump.predict(points)
        payoff = 1.0 * (named == labels) - (named == rivals)
        total += payoff
        assert_allclose(model.edges_[done - 1], weights @ payoff, atol=1e-12)
        assert_allclose(model.margins_[done - 1], total.min() / done)
        assert_allclose(model.guarantees_[done - 1], model.edges_[:done].mean() - log_size / eta / done - eta / 2)
        if weighting == "exponential":
            assert weights @ payoff >= (payoffs @ weights).max() - 1e-10
    assert (model.margins_ >= model.guarantees_).all()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_it_approaches_the_value_of_the_linear_programme(seed, n_classes):
    X, y, epsilon = toy(seed, n_classes)
    value = value_of(written_out(X, y, epsilon)[-1])
    model = MRBoostClassifier(epsilon, n_estimators=1500, weighting="exponential").fit(X, y)
    assert model.edges_.min() >= value - 1e-9
    assert value - model.eta_ <= model.margins_[-1] <= value + 1e-9  # at the best η, the penalties total η
    if value > model.eta_:
        assert verify(model, X, y, epsilon).robust_accuracy == 1


@pytest.mark.parametrize("weighting", ["exponential", "capped"])
def test_deeper_trees_keep_the_bound_and_learn_what_stumps_cannot(weighting):
    rng = np.random.default_rng(0)
    corners = rng.choice(4, size=120, p=[0.4, 0.3, 0.1, 0.2])
    X, y = np.c_[corners // 2, corners % 2] + rng.normal(0, 0.03, (120, 2)), np.isin(corners, [1, 2])
    deep, stumps = (MRBoostClassifier(0.3, n_estimators=80, max_depth=d, weighting=weighting).fit(X, y) for d in (3, 1))
    assert (deep.margins_ >= deep.guarantees_).all()
    assert verify(deep, X, y, 0.3).robust_accuracy > 0.95 > verify(stumps, X, y, 0.3).robust_accuracy


def test_the_set_of_points_grows_by_attacks_that_the_rows_alone_do_not_show():
    X, y = np.array([[0.0, 0.0], [1.0, 0.1]] * 10), np.array([0, 1] * 10)  # only feature 0 separates the boxes
    model = MRBoostClassifier(0.2, n_estimators=25, max_depth=2, weighting="exponential", random_state=1).fit(X, y)
    assert verify(model, X, y, 0.2).robust_accuracy == 1


@pytest.mark.parametrize("task", ["breast", "bank", "spam"])
def test_the_defaults_are_useful_where_boxes_overlap(task):
    X, y, X_test, y_test, epsilon = first_fold(task)
    ours, theirs = (
        verify(kind(epsilon, random_state=0).fit(X, y), X_test, y_test, epsilon).robust_accuracy
        for kind in (MRBoostClassifier, PRAdaBoostClassifier)
    )
    assert ours > max(y_test.mean(), 1 - y_test.mean()) + 0.03
    assert ours > theirs - 0.06


def test_three_classes_and_a_radius_that_leaves_only_a_constant():
    X, y = load_iris(return_X_y=True)
    assert verify(MRBoostClassifier(0.1).fit(X, y), X, y, 0.1).robust_accuracy > 0.88
    assert set(MRBoostClassifier(50).fit(X[40:], y[40:] > 0).predict(X)) == {True}
