import numpy as np
import pytest
from numpy.testing import assert_allclose

from robustcli import PRBoostingClassifier, PRBTreeClassifier, verify
from robustcli.data.folds import first_fold
from robustcli.trees.baselines.exponential import solve
from tests.oracles import reachable_leaves

GRID = np.meshgrid(*[np.linspace(-1, 1, 201)] * 2)


def loss_at(a, b, sure, reach, total):
    return sum(
        sure[c] * np.exp(s * a)
        + (total[c] - reach[c]) * np.exp(s * b)
        + (reach[c] - sure[c]) * np.exp(np.maximum(s * a, s * b))
        for c, s in ((0, 1), (1, -1))
    )


def least_loss(sure, reach, total):
    pooled = np.clip(0.5 * np.log(total[1] / total[0]), -1, 1)
    return min(solve(sure, reach, total, np.e)[0], loss_at(pooled, pooled, sure, reach, total))


def test_the_worked_example(example_node):
    sure, _, reach, total = example_node
    assert solve(sure, reach, total, np.e) == (pytest.approx(19.595918), (6, 4))
    assert loss_at(-0.202733, 0.202733, sure, reach, total) == pytest.approx(8 * np.sqrt(6))


def test_the_closed_form_equals_a_grid_search():
    rng = np.random.default_rng(0)
    for _ in range(100):
        sums = [tuple(pair) for pair in np.cumsum(rng.integers([0, 0, 1], 9, (2, 3)).T ** 2, axis=0).astype(float)]
        assert 0 <= loss_at(*GRID, *sums).min() / least_loss(*sums) - 1 + 1e-12 < 1e-4


def test_every_split_is_the_best_of_its_candidates(problem):
    X, y, epsilon = problem
    X, y = X[:150], y[:150]
    tree = PRBTreeClassifier(epsilon, max_depth=3, random_state=0).fit(X, y).ensemble_

    def sums(rows, feature, threshold):
        sides = (X[rows, feature] + shift <= threshold for shift in (epsilon, -epsilon, -np.inf))
        return [tuple(np.bincount(y[rows[side]], minlength=2).astype(float)) for side in sides]

    stack = [(0, np.arange(len(y)), X.min(axis=0), X.max(axis=0))]
    assert len(tree.nodes) > 1
    while stack:
        at, rows, lower, upper = stack.pop()
        threshold, feature, left, right, *_ = tree.nodes[at].tolist()
        if feature < 0:
            continue
        best = min(
            least_loss(*sums(rows, f, t))
            for f in range(5)
            for x in np.unique(np.sort(X[rows, f])[5:-5])
            for t in (x - epsilon - 1e-7, x + epsilon + 1e-7)
            if lower[f] < t < upper[f]
        )
        assert loss_at(*tree.values[[left, right], 1] / 0.2, *sums(rows, feature, threshold)) == pytest.approx(best)
        cut = np.arange(5) == feature
        stack.append((left, rows[X[rows, feature] - epsilon <= threshold], lower, np.where(cut, threshold, upper)))
        stack.append((right, rows[X[rows, feature] + epsilon > threshold], np.where(cut, threshold, lower), upper))


@pytest.mark.parametrize("task", ["breast", "diabet"])
def test_the_bound_is_real_and_never_rises(task):
    X, y, *_, epsilon = first_fold(task)
    model = PRBoostingClassifier(epsilon, n_estimators=25, learning_rate=1.0, max_depth=4, random_state=0).fit(X, y)
    margins, bounds = np.zeros(len(y)), [1.0]
    for tree in (member.ensemble_ for member in model.estimators_):
        for i, row in enumerate(X):
            leaves = [at for at, _ in reachable_leaves(tree.nodes, 0, row - epsilon, row + epsilon)]
            margins[i] += ((2 * y[i] - 1) * tree.values[leaves, 1]).min()
        bounds.append(np.exp(-margins).mean())
    assert_allclose(model.training_bounds_, bounds[1:])
    assert (np.diff(model.training_bounds_) <= 1e-15).all()
    assert 1 - verify(model, X, y, epsilon).robust_accuracy <= np.mean(margins <= 0) <= bounds[-1]


def test_when_nothing_lowers_the_bound_the_model_is_a_score_of_zero():
    X, y = np.zeros((20, 1)), np.arange(20) % 2
    assert (PRBoostingClassifier(0.1).fit(X, y).decision_function(X) == 0).all()
