import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from robustcli import AdvBoostClassifier, RGBDTClassifier
from robustcli.data.folds import first_fold
from robustcli.model.arrays import as_table
from robustcli.trees.baselines.advboost import attack, place_copies, with_copies
from robustcli.trees.baselines.newton import worst_gain
from robustcli.trees.ranks import make_ranks


def test_the_worked_example(example_node):
    sure, clean, reach, total = (((zeros - ones) / 2, (zeros + ones) / 4) for zeros, ones in example_node)
    assert worst_gain(clean, clean, clean, total, 1.0) == pytest.approx(5.142857)
    assert worst_gain(sure, sure, sure, total, 1.0) == pytest.approx(3.743316)
    assert worst_gain(sure, clean, reach, total, 1.0) == pytest.approx(2.285714)
    X, y = np.repeat([0.0, 1.0], 10)[:, None], np.repeat([0, 1, 0, 1], [8, 2, 2, 8])
    model = RGBDTClassifier(0.05, n_estimators=1, max_depth=1).fit(X, y)
    assert_allclose(model.decision_function([[0], [1]]), [-0.171429, 0.171429], atol=1e-6)


def candidates(X, g, h, epsilon):
    """Yield the worst-case gain, feature and threshold of each split that the specification allows."""

    def fit(rows):
        return g[rows].sum() ** 2 / (h[rows].sum() + 1)

    for feature, x in enumerate(X.T):
        for value in np.unique(x)[1:]:
            sure, clean, reach = x < value - 2 * epsilon, x < value - epsilon, x < value
            if clean.any() and min(h[reach].sum(), h[~clean].sum()) >= 1:
                gain = min(fit(left) + fit(~left) for left in (clean, sure, reach, sure | (reach & ~clean)))
                yield gain - fit(x == x), feature, (x[clean].max() + x[~clean].min()) / 2


def test_every_split_has_the_best_worst_gain(problem):
    X, y, epsilon = problem
    X, y = X[:150], y[:150]
    scores = np.zeros(len(y))
    for member in RGBDTClassifier(epsilon, n_estimators=2, max_depth=3, gamma=0, random_state=0).fit(X, y).estimators_:
        p, stack = expit(scores), [(0, 0, np.arange(len(y)))]
        while stack:
            at, depth, rows = stack.pop()
            node, g, h = member.ensemble_.nodes[at], (p - y)[rows], (p * (1 - p))[rows]
            options = [option for option in candidates(X[rows], g, h, epsilon) if option[0] > 1e-6]
            assert member.ensemble_.values[at, 1] == pytest.approx(-0.2 * g.sum() / (h.sum() + 1))
            assert (node["feature"] >= 0) == (depth < 3 and bool(options))
            if node["feature"] >= 0:
                best = [(f, pytest.approx(t)) for gain, f, t in options if gain > max(options)[0] - 1e-9]
                assert (node["feature"], node["threshold"]) in best
                left = X[rows, node["feature"]] <= node["threshold"]
                stack += [(node["left"], depth + 1, rows[left]), (node["right"], depth + 1, rows[~left])]
        scores += member.decision_function(X)


def test_gamma_undoes_weak_splits_from_the_bottom_up():
    X = np.repeat([[0.0, 0], [0, 1], [1, 0], [1, 1]], [21, 20, 20, 20], axis=0)
    y = X[:, 0] != X[:, 1]  # the first split gains next to nothing, and those below it much
    sizes = [len(RGBDTClassifier(n_estimators=1, gamma=gamma).fit(X, y).ensemble_.nodes) for gamma in (1, 100)]
    assert sizes == [7, 1]


def test_without_an_attacker_it_is_ordinary_gradient_boosting():
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(1000, 4)).astype(float)
    y = np.argsort(np.argsort(X @ [1, 2, -1, 0.5] + rng.normal(0, 9, 1000))) >= 500  # even classes start at 0 in both
    shared = {"learning_rate": 0.2, "max_depth": 2}
    ours = RGBDTClassifier(0.0, n_estimators=8, gamma=0, min_child_weight=0, **shared).fit(X, y)
    theirs = HistGradientBoostingClassifier(max_iter=8, l2_regularization=1, min_samples_leaf=1, **shared).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("task", ["diabet", "spam"])
def test_advboosts_copies_lie_in_their_boxes_and_have_no_higher_margin(task):
    X, y, *_, epsilon = first_fold(task)
    X, y = np.tile(X[::4], 2), y[::4]  # spam then needs more than one word of moves
    model = AdvBoostClassifier(epsilon, n_estimators=4, random_state=0).fit(X, y)
    data, scores = AdvBoostClassifier(epsilon)._two_classes(X, y), model.decision_function(X)
    clean = make_ranks(as_table(X), data.threat)
    both, moved = with_copies(clean)
    place_copies(clean, both, moved, attack(model.ensemble_, data, scores, 0))
    originals, copies = np.split(both.values[both.starts[:-1] + both.ranks.T], 2)
    assert_array_equal(originals, X)
    assert ((X - epsilon <= copies) & (copies <= X + epsilon) & (X.min(0) <= copies) & (copies <= X.max(0))).all()
    assert_array_equal(model.decision_function(copies), scores)
    lost = (2 * y - 1) * (model.decision_function(X) - scores)
    assert (lost >= 0).all() and (lost > 0).mean() > 0.2
