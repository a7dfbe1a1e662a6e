"""ROCT against brute force, the verifier and the bounds on either side of it."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

from robustcli import GROOTClassifier, verify
from robustcli.data.folds import first_fold
from robustcli.model.arrays import as_table
from robustcli.model.threat import make_threat
from robustcli.trees.ranks import make_ranks
from robustcli.trees.roct.classifier import ROCTClassifier
from robustcli.trees.roct.cuts import make_cuts
from robustcli.trees.roct.solver import Encoding, affordable, solve
from robustcli.trees.roct.tree import errors, from_model

SMALL = {"solver_budget": 0.2, "max_clauses": 50_000, "n_restarts": 5, "random_state": 0}
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])


def tiny(seed):
    """Return rows on a grid, with repeats and boxes that touch, and a (down, up) pair per feature."""
    rng = np.random.default_rng(seed)
    X = rng.integers([7, 5, 3], size=(24, 3)).astype(float)
    return X, rng.permutation(24) % 2, rng.integers(3, size=(3, 2)) / 2


def fewest_errors(X, y, radii, depth):
    """Try every tree whose thresholds are box edges."""
    low, high = X - radii[:, 0], X + radii[:, 1]
    sides = [(a <= t, b > t) for a, b in zip(low.T, high.T, strict=True) for t in np.union1d(a, b)]
    lost = np.array([y == 0, y == 1])
    for _ in range(depth):
        grown = [(left & lost[:, None] | right & lost).reshape(-1, len(y)) for left, right in sides]
        lost = np.concatenate(grown)
    return lost.sum(axis=1).min()


def cuts_of(X, y, epsilon):
    return make_cuts(make_ranks(as_table(X), make_threat(epsilon, X.shape[1])), y)


def broken(model, X, y):
    return verify(model, X, y, model.epsilon).broken.sum()


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("seed", range(15))
def test_the_optimum_is_that_of_brute_force(seed, depth):
    X, y, radii = tiny(seed)
    expected = fewest_errors(X, y, radii, depth)
    model = ROCTClassifier(radii, max_depth=depth, n_restarts=0, random_state=seed).fit(X, y)
    assert model.optimal_
    assert broken(model, X, y) == round(model.training_error_ * len(y)) == expected

    cuts = cuts_of(X, y, radii)  # the clauses alone, without the local search
    solution = solve(Encoding(cuts, cuts.features(), depth), 0, 10.0, seed)
    assert solution.proved
    assert solution.objective == errors(cuts, solution.tree) == expected


@pytest.mark.parametrize("depth", [2, 3])
@pytest.mark.parametrize("name", ["breast", "diabet", "ionos", "bank"])
def test_the_error_lies_between_the_warm_start_and_the_matching_bound(name, depth):
    X, y, *_, epsilon = first_fold(name)
    model = ROCTClassifier(epsilon, max_depth=depth, **SMALL).fit(X, y)
    groot = GROOTClassifier(epsilon, max_depth=depth, random_state=0).fit(X, y)
    stump = ROCTClassifier(epsilon, max_depth=1).fit(X, y)
    meet = csr_array(cdist(X[y == 0], X[y == 1], "chebyshev") <= 2 * epsilon)
    found = broken(model, X, y)
    assert (maximum_bipartite_matching(meet) >= 0).sum() <= found <= min(broken(groot, X, y), broken(stump, X, y))
    assert model.training_error_ == found / len(y)


@pytest.mark.parametrize("name", ["breast", "bank"])
def test_the_hint_satisfies_the_clauses_and_its_objective_is_the_verifiers_count(name):
    X, y, *_, epsilon = first_fold(name)
    groot, cuts = GROOTClassifier(epsilon, max_depth=3, random_state=0).fit(X, y), cuts_of(X, y, epsilon)
    encoding, hint = Encoding(cuts, cuts.features(), 3), from_model(cuts, groot.ensemble_)
    values = encoding.encode(hint)
    holds = np.concatenate([values, ~values[::-1]])  # so that index ~v is the negation of v
    assert all(holds[then].all() for given, then in encoding.rules() if holds[given].all())
    assert encoding.weights @ values[encoding.error] == errors(cuts, encoding.decode(values)) <= broken(groot, X, y)


def test_breast_is_proved_only_when_every_feature_is_kept():
    X, y, *_, epsilon = first_fold("breast")
    model = ROCTClassifier(epsilon, random_state=0).fit(X, y)
    assert model.optimal_
    assert broken(model, X, y) == 71

    cuts = cuts_of(X, y, epsilon)
    assert 2 <= len(affordable(cuts, cuts.features(), 2, 5000)) < len(cuts.features())
    for limit in ({"max_clauses": 5000}, {"max_clauses": 1}, {"solver_budget": 1e-9}, {"solver_budget": 0}):
        model = ROCTClassifier(epsilon, random_state=0, **limit).fit(X, y)
        assert not model.optimal_
        assert broken(model, X, y) == 71


@pytest.mark.parametrize(("depth", "expected", "n_nodes"), [(1, 2, 1), (2, 0, 7), (3, 0, 7)])
def test_xor_needs_two_levels(depth, expected, n_nodes):
    model = ROCTClassifier(0.1, max_depth=depth, random_state=0).fit(*XOR)
    nodes = model.ensemble_.nodes
    assert (broken(model, *XOR), len(nodes), model.optimal_) == (expected, n_nodes, True)
    inner = np.flatnonzero(nodes["feature"] >= 0)
    assert (nodes["left"][inner] > inner).all()
    assert nodes["threshold"][inner] == pytest.approx(0.5)
    assert np.isin(model.ensemble_.values, [0, 1]).all()


def test_boxes_that_touch_but_for_rounding_are_not_separated():
    grid = np.arange(256) / 255
    apart = [pair for pair in itertools.pairwise(grid[::2]) if pair[0] + 1 / 255 < pair[1] - 1 / 255]
    model = ROCTClassifier(1 / 255).fit(np.reshape(apart[0], (2, 1)), [0, 1])
    assert (model.training_error_, len(model.ensemble_.nodes), model.optimal_) == (0.5, 1, True)


def test_a_search_that_runs_out_of_budget_repeats():
    X, y, *_, epsilon = first_fold("bank")
    first, second = (ROCTClassifier(epsilon, max_depth=3, **SMALL).fit(X, y) for _ in range(2))
    assert not first.optimal_
    assert_array_equal(first.ensemble_.nodes, second.ensemble_.nodes)

    cuts = cuts_of(X[::3], y[::3], epsilon)
    first, second = (solve(Encoding(cuts, cuts.features(), 2), 0, 0.5, 0) for _ in range(2))
    assert first == second
    assert first.objective < errors(cuts, 0)
    assert not first.proved


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_depth", None),
        ("max_depth", 9),
        ("solver_budget", -1),
        ("solver_budget", np.nan),
        ("max_clauses", 0),
        ("n_restarts", -1),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        ROCTClassifier(**{name: value}).fit(*XOR)


@parametrize_with_checks([ROCTClassifier(0.05, solver_budget=0.05, n_restarts=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
