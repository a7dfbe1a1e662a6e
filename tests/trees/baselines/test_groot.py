import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from sklearn.tree import DecisionTreeClassifier

from robustcli import GROOTClassifier, GROOTForestClassifier, RIGDTClassifier, RIGDTForestClassifier
from robustcli.data.folds import first_fold
from robustcli.trees.baselines.impurity import FOUR_CASES, GROOT, merit_of, worst_left


def gini(left, total):
    sides = np.array([left, np.subtract(total, left)], float)
    return 2 / sum(total) * sum(side.prod() / side.sum() for side in sides if side.sum())


def mean_entropy(left, total):
    return sum(sum(side) * entropy(side) for side in (left, np.subtract(total, left)) if sum(side)) / sum(total)


def test_the_worked_example(example_node):
    total = example_node[-1]
    for adversary, left, impurity in ((FOUR_CASES, (7, 3), 0.42), (GROOT, (6, 4), 0.48)):
        assert worst_left(adversary, *example_node) == left
        assert gini(left, total) == pytest.approx(impurity)
        assert 0.5 - 2 * merit_of(adversary, left, total) / 20**2 == pytest.approx(impurity)
    assert_allclose([gini(left, total) for left in example_node[:3]], [0.362637, 0.32, 0.362637], atol=1e-6)


def test_groots_adversary_is_the_best_of_all_but_for_rounding():
    rng = np.random.default_rng(0)
    for _ in range(300):
        sure, clean, reach, total = map(tuple, np.cumsum(rng.integers([0, 0, 0, 1], 9, (2, 4)).T, axis=0).astype(float))
        left = worst_left(GROOT, sure, clean, reach, total)
        assert all(sure[c] <= left[c] <= reach[c] for c in (0, 1))
        best = max(gini(np.add(sure, move), total) for move in np.ndindex(*(np.subtract(reach, sure) + 1).astype(int)))
        on_the_line = abs(left[0] * total[1] - left[1] * total[0]) <= sum(total) / 2
        assert gini(left, total) == pytest.approx(best) or on_the_line


def attacked(kind, x, y, threshold, epsilon):
    """The impurity of a split under attack, and its left child's counts."""
    sure, clean, reach, total = (
        tuple(np.bincount(y[x + shift <= threshold], minlength=2).astype(float))
        for shift in (epsilon, 0, -epsilon, -np.inf)
    )
    cases = [clean, sure, reach, np.add(sure, reach) - clean]
    impurity = mean_entropy if kind == "entropy" else gini
    left = (
        worst_left(GROOT, sure, clean, reach, total)
        if kind == "groot"
        else max(cases, key=lambda c: impurity(c, total))
    )
    return impurity(left, total), left


@pytest.mark.parametrize("kind", ["groot", "gini", "entropy"])
def test_a_stump_is_the_best_and_its_leaves_count_the_attacked_rows(problem, kind):
    X, y, epsilon = problem
    X, y = X[:150], y[:150]
    settings = {"max_depth": 1, "min_samples_leaf": 1, "random_state": 0}
    model = (
        GROOTClassifier(epsilon, **settings)
        if kind == "groot"
        else RIGDTClassifier(epsilon, criterion=kind, **settings)
    )
    root = model.fit(X, y).ensemble_.nodes[0]
    impurities = []
    for x in X.T:
        edges = np.unique([x - epsilon, x, x + epsilon])
        impurities += [
            attacked(kind, x, y, t, epsilon)[0] for t in (edges[1:] + edges[:-1]) / 2 if x.min() < t < x.max()
        ]
    impurity, left = attacked(kind, X[:, root["feature"]], y, root["threshold"], epsilon)
    assert impurity == pytest.approx(min(impurities))
    assert_allclose(model.ensemble_.values[1:, 1], [left[1] / sum(left), (y.sum() - left[1]) / (len(y) - sum(left))])


@pytest.mark.parametrize("kind", [GROOTClassifier, RIGDTClassifier])
def test_without_an_attacker_it_is_the_ordinary_tree(kind):
    X, y, X_test, *_ = first_fold("wine")
    ours = kind(0.0, max_depth=3, min_samples_leaf=1).fit(X, y)
    ordinary = DecisionTreeClassifier(max_depth=3, min_samples_split=10).fit(X, y)
    assert_allclose(ours.predict_proba(X_test), ordinary.predict_proba(X_test))


def test_more_distinct_values_than_sixteen_bits_hold():
    X = np.random.default_rng(0).random((70_000, 1))
    y = (X[:, 0] > 0.99) ^ ((X[:, 0] > 0.4) & (X[:, 0] < 0.4005))
    assert GROOTClassifier(0.0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kind", [GROOTForestClassifier, RIGDTForestClassifier])
def test_a_forest_is_the_soft_vote_of_different_trees(kind):
    X, y, X_test, _, epsilon = first_fold("diabet")
    forest = kind(epsilon, n_estimators=20, random_state=0).fit(X, y)
    shares = np.mean([tree.predict_proba(X_test) for tree in forest.estimators_], axis=0)
    assert_allclose(forest.predict_proba(X_test), shares)
    assert_array_equal(forest.predict(X_test), shares[:, 1] > 0.5)
    assert len({tree.ensemble_.nodes[0]["feature"] for tree in forest.estimators_}) > 3
    assert len({tree.ensemble_.values[0, 1] for tree in forest.estimators_}) > 3  # each has its own sample
