import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robustcli import FPRDTClassifier, verify
from robustcli.data.folds import first_fold


def random_problem(seed):
    """Few-valued, many-valued and zero-heavy features; two to four classes; uneven and one-sided radii."""
    rng = np.random.default_rng(seed)
    n_rows, n_features = rng.choice([30, 120, 700]), rng.choice([1, 3, 11])
    X = rng.random((n_rows, n_features))
    for column in X.T:
        kind = rng.integers(4)
        column[:] = np.round(column * 16) / 16 if kind == 0 else column * (column > 0.4) if kind == 1 else column
    X = np.round(X * 4096) / 4096  # sums are exact, and no two edges are close without being equal
    score = X @ rng.normal(size=n_features) + np.sin(9 * X[:, 0]) + rng.normal(0, 0.3, n_rows)
    y = np.digitize(score, np.quantile(score, np.linspace(0, 1, rng.choice([3, 3, 4, 5]))[1:-1]))
    radii = rng.choice([0, 1 / 256, 1 / 32, 1 / 8, 3 / 4], size=(n_features, 2), p=[0.2, 0.3, 0.3, 0.15, 0.05])
    weights = rng.integers(1, 64, n_rows) / 64 if seed % 2 else np.ones(n_rows)
    return X, y, radii, weights


class Replay:
    """The specification's bookkeeping, with no shortcuts."""

    def __init__(self, X, y, radii, weights):
        self.low, self.high, self.y, self.weights = X - radii[:, 0], X + radii[:, 1], y, weights
        majority = np.bincount(y, weights).argmax()
        self.leaves = {0: (majority, np.ones(len(y), bool), X.min(axis=0), X.max(axis=0))}

    def lost(self, without=None):
        wrong = [reach & (self.y != label) for at, (label, reach, _, _) in self.leaves.items() if at != without]
        return np.any([np.zeros(len(self.y), bool), *wrong], axis=0)

    def loss(self):
        return self.weights[self.lost()].sum()

    def live_edges(self, at, feature):
        _, reach, lower, upper = self.leaves[at]
        live = reach & ~self.lost(without=at)
        edges = np.r_[self.low[live, feature], self.high[live, feature], lower[feature], upper[feature]]
        return live, np.unique(edges.clip(lower[feature], upper[feature]))

    def best_loss(self, at):
        best, elsewhere = self.loss(), self.weights[self.lost(without=at)].sum()
        for feature in range(self.low.shape[1]):
            live, edges = self.live_edges(at, feature)
            thresholds = (edges[1:, None] + edges[:-1, None]) / 2
            by_class = self.weights[live, None] * (self.y[live, None] == np.unique(self.y))
            left = (self.high[live, feature] <= thresholds) @ by_class
            right = (self.low[live, feature] > thresholds) @ by_class
            kept = (left[:, :, None] + right[:, None, :]) * (1 - np.eye(left.shape[1]))
            best = min(best, elsewhere + by_class.sum() - kept.max(initial=0))
        return best

    def split(self, at, node, labels):
        _, reach, lower, upper = self.leaves.pop(at)
        feature, threshold = node["feature"], node["threshold"]
        cut = np.arange(len(lower)) == feature
        left, right = reach & (self.low[:, feature] <= threshold), reach & (self.high[:, feature] > threshold)
        self.leaves[node["left"]] = labels[node["left"]], left, lower, np.where(cut, threshold, upper)
        self.leaves[node["right"]] = labels[node["right"]], right, np.where(cut, threshold, lower), upper
        return min(left.sum(), right.sum())


def splits_in_order(model):
    nodes = model.ensemble_.nodes
    return sorted(np.flatnonzero(nodes["feature"] >= 0), key=lambda at: nodes["left"][at])


@pytest.mark.parametrize("growth", ["breadth-first", "depth-first"])
@pytest.mark.parametrize("seed", range(40))
def test_every_split_is_the_best_and_is_centred(seed, growth):
    X, y, radii, weights = random_problem(seed)
    least = 1 if seed % 4 < 3 else 5
    model = FPRDTClassifier(radii, growth=growth, min_samples_split=2, min_samples_leaf=least, random_state=seed)
    model.fit(X, y, weights)
    replay, labels = Replay(X, y, radii, weights), model.ensemble_.values.argmax(axis=1)
    losses = [replay.loss()]
    for at in splits_in_order(model):
        node, best = model.ensemble_.nodes[at], replay.best_loss(at)
        edges = replay.live_edges(at, node["feature"])[1]
        above = np.searchsorted(edges, node["threshold"])
        assert node["threshold"] == pytest.approx(edges[above - 1 : above + 1].mean(), abs=1e-12)
        assert replay.split(at, node, labels) >= least
        assert replay.loss() == best < losses[-1]
        losses.append(best)
    assert_allclose(model.training_errors_, np.array(losses) / weights.sum(), atol=1e-12)
    assert_array_equal(verify(model, X, y, radii).robust, ~replay.lost())


@pytest.mark.parametrize("seed", range(0, 40, 2))
def test_breadth_first_growth_ends_only_when_no_leaf_can_improve(seed):
    X, y, radii, weights = random_problem(seed)
    model = FPRDTClassifier(radii, min_samples_split=2, min_samples_leaf=1, random_state=0).fit(X, y)
    replay = Replay(X, y, radii, weights)
    for at in splits_in_order(model):
        replay.split(at, model.ensemble_.nodes[at], model.ensemble_.values.argmax(axis=1))
    for at, (label, reach, _, _) in replay.leaves.items():
        totals = np.bincount(y[reach & ~replay.lost(without=at)], minlength=y.max() + 1)
        if totals[label] == totals.max():  # otherwise the best "split" may leave a child empty, which is refused
            assert replay.best_loss(at) == replay.loss()


@pytest.mark.parametrize("seed", range(5))
def test_a_leaf_far_smaller_than_a_bucket_gets_its_best_split(seed):
    rng = np.random.default_rng(seed)
    X, y = np.c_[np.zeros(60_000), rng.random(60_000)], np.zeros(60_000, int)
    X[:40, 0], X[:40, 1], y[:40] = 1, rng.uniform(0.5, 0.506, 40), rng.random(40) < 0.75
    y[np.argsort(X[:40, 1])[:3]] = 0
    X, radii = np.round(X * 2**20) / 2**20, np.full((2, 2), 2.0**-15)
    model = FPRDTClassifier(radii, min_samples_split=2, min_samples_leaf=1).fit(X, y)
    replay, nodes = Replay(X, y, radii, np.ones(len(y))), model.ensemble_.nodes
    assert len(nodes) > 3
    for at in splits_in_order(model):
        best = replay.best_loss(at) if at else None
        replay.split(at, nodes[at], model.ensemble_.values.argmax(axis=1))
        assert at == 0 or replay.loss() == best


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_boxes_that_touch_are_never_separated_by_rounding(dtype):
    for level in range(154):  # 2 * 0.2 is 102 grey levels
        X = (np.repeat([[level], [level + 102]], 10, axis=0) / 255).astype(dtype)
        y = np.repeat([0, 1], 10)
        assert verify(FPRDTClassifier(0.2).fit(X, y), X, y, 0.2).robust_accuracy == 0.5


def test_a_threshold_on_the_grid_treats_unseen_rows_as_exact_arithmetic_would():
    for level in range(150):
        X, y = np.repeat([[level], [level + 104]], 10, axis=0) / 255, np.repeat([0, 1], 10)
        touching = np.array([[level + 1], [level + 103]]) / 255
        assert verify(FPRDTClassifier(0.2).fit(X, y), touching, [0, 1], 0.2).robust.tolist() == [True, False]


@pytest.mark.parametrize("values", [(1.0, np.nextafter(1.0, 2), 2.0), (-1e308, 1e308, 1.7e308), (0.0, 5e-324, 1.0)])
def test_extreme_neighbours_are_told_apart_at_radius_zero(values):
    X, y = np.repeat(values, 10)[:, None], np.repeat([0, 1, 1], 10)
    assert FPRDTClassifier(0.0).fit(X, y).score(X, y) == 1


def test_the_model_does_not_depend_on_the_units():
    X, y, X_test, y_test, epsilon = first_fold("diabet")
    unit = FPRDTClassifier(epsilon, random_state=0).fit(X, y)
    scale = 2.0 ** np.arange(-12, 20, 4)
    scaled = FPRDTClassifier(epsilon * scale, random_state=0).fit(X * scale, y)
    assert_array_equal(
        verify(unit, X_test, y_test, epsilon).robust, verify(scaled, X_test * scale, y_test, epsilon * scale).robust
    )


def test_epsilon_by_column_name_freezes_the_other_columns():
    X, y, *_ = first_fold("bank")
    frame = pd.DataFrame(X, columns=list("abcd"))
    by_name = FPRDTClassifier({"c": (0.0, 0.2), "a": 0.1}, random_state=0).fit(frame, y)
    by_place = FPRDTClassifier([(0.1, 0.1), (0, 0), (0, 0.2), (0, 0)], random_state=0).fit(X, y)
    assert_array_equal(by_name.training_errors_, by_place.training_errors_)


def test_size_limits():
    X, y, *_, epsilon = first_fold("spam")
    assert len(FPRDTClassifier(epsilon, max_depth=1).fit(X, y).ensemble_.nodes) == 3
    assert len(FPRDTClassifier(epsilon, min_samples_split=len(y) + 1).fit(X, y).ensemble_.nodes) == 1
    assert len(FPRDTClassifier(epsilon, min_samples_leaf=len(y)).fit(X, y).ensemble_.nodes) == 1


def test_a_radius_beyond_every_gap_gives_the_majority_class():
    X, y, *_ = first_fold("wine")
    model = FPRDTClassifier(5.0).fit(X, y)
    assert_allclose(model.training_errors_, [1 - y.mean()])


def test_one_huge_value_does_not_spoil_its_feature():
    X = np.random.default_rng(0).random((300, 1))
    y = X[:, 0] > 0.5
    plain, spiked = (FPRDTClassifier(0.05).fit(np.r_[X, [[last]]], np.r_[y, True]) for last in (1.0, 3.4e38))
    assert_array_equal(spiked.ensemble_.nodes, plain.ensemble_.nodes)


@pytest.mark.parametrize("epsilon", [{2: 0.2}, pd.Series({0: 0, 1: 0, 2: 0.2}), pd.Series({2: 0.2})])
def test_numbered_columns_are_names_and_not_places(epsilon):
    X = np.random.default_rng(0).random((300, 3))
    frame, y = pd.DataFrame(X, columns=[2, 1, 0]), X[:, 0] > 0.5
    model = FPRDTClassifier(epsilon, random_state=0).fit(frame, y)
    assert_array_equal(verify(model, frame, y, epsilon).robust, verify(model, X, y, [0.2, 0, 0]).robust)
    assert model.training_errors_[-1] == pytest.approx(1 - verify(model, X, y, [0.2, 0, 0]).robust_accuracy)
