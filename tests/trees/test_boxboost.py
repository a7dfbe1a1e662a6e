"""BoxBoost's certificate and its search, against brute force."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from robustcli import BoxBoostClassifier, PRAdaBoostClassifier, ThreatModel, export_rules, verify
from robustcli.data.folds import first_fold
from robustcli.model.arrays import as_table
from robustcli.model.predictor import evaluate
from robustcli.trees.base import ConstantModelWarning
from robustcli.trees.boxboost.grid import make_grid
from robustcli.trees.boxboost.sample import LEFT, make_room
from robustcli.trees.boxboost.scores import weigh
from robustcli.trees.boxboost.search import Plan, find_box
from robustcli.trees.team import ALONE
from tests.oracles import least_margin_by_milp, reachable_leaves, splits_of
from tests.verification.test_threat_models import THREATS, customers


def random_case(seed):
    """Rows on a grid, so that many boxes end exactly where others begin."""
    rng = np.random.default_rng(seed)
    n_classes = rng.integers(2, 5)
    X = rng.integers(12, size=(300, 3)) * rng.choice([1, 0.1, 1e9])
    y = (X @ rng.normal(size=(3, n_classes)) / X.max() + rng.normal(0, 0.1, (300, n_classes))).argmax(axis=1)
    y[:n_classes] = range(n_classes)
    down, up = rng.choice([0, 0.5, 1, 1.5], (2, 3)) * X.max() / 11
    moves = dict(enumerate(zip(down, up, strict=True)))
    return X, y, ThreatModel(columns=moves, attacker=[None, None, 0, [0, 1]][seed % 4])


def threat_boxes(X, y, threat):
    moves = threat.movers[y, None]
    return X - threat.down * moves, X + threat.up * moves


@pytest.mark.parametrize("seed", range(16))
def test_the_certified_margin_never_exceeds_the_exact_one(seed):
    X, y, threat = random_case(seed)
    model = BoxBoostClassifier(threat, n_estimators=60, max_thresholds=[None, 4][seed % 3 == 0], random_state=seed)
    features, thresholds = splits_of(model.fit(X, y).ensemble_)
    exact = []
    for low, high, label in zip(*threat_boxes(X, y, model.threat_), y, strict=True):
        cuts = [
            np.unique(thresholds[(features == f) & (low[f] <= thresholds) & (thresholds < high[f])]) for f in range(3)
        ]
        points = list(itertools.product(*([*cut, end] for cut, end in zip(cuts, high, strict=True))))
        scores = evaluate(model.ensemble_, as_table(points))[0]
        exact.append((scores[:, label] - np.delete(scores, label, axis=1).max(axis=1)).min())
    assert (model.training_margins_ <= np.array(exact) + 1e-9).all()
    assert np.isclose(model.training_margins_, exact).mean() > 0.3
    assert_array_equal(verify(model, X, y).robust, np.array(exact) > 0)
    assert (model.training_margins_ > 0).mean() >= np.bincount(y).max() / len(y) - 0.02


@pytest.mark.parametrize("seed", range(16))
def test_a_first_condition_is_the_best_of_all(seed):
    X, y, threat = random_case(seed)
    data = BoxBoostClassifier(threat)._training_set(X, y, None)
    (grid, layout), rng = make_grid(data, 127), np.random.default_rng(seed)
    pulls = rng.uniform(0.5, 1, len(grid.copies)).astype(np.float32)
    by_row, (low, high) = (pulls / grid.copies)[layout.places], threat_boxes(X, y, data.threat)

    def inside(feature, k, side):
        f, t = layout.features[feature], layout.thresholds[feature, k]
        return (
            np.where(y == 1, high[:, f] <= t, low[:, f] <= t)
            if side == LEFT
            else np.where(y == 1, low[:, f] > t, high[:, f] > t)
        )

    def gain(members):
        slopes = [(np.where(y == 1, 1, -1) * by_row)[rows].sum() for rows in (members, ~members)]
        values = [slope / (by_row[rows].sum() / 2 + 1) for slope, rows in zip(slopes, (members, ~members), strict=True)]
        return np.dot(slopes, values) * (values[0] > values[1])

    room, box = make_room(grid, rng, seed), np.empty((1, 3), np.int64)
    size = find_box(grid, Plan(1, 100, 0.0, 1, 1.0, 1e9, 1.0, -1.0), room, ALONE, 1, pulls, float(pulls.sum()), box, 0)
    best = max(gain(inside(f, k, side)) for f, count in enumerate(grid.counts) for k in range(count) for side in (0, 1))
    constant = (np.where(y == 1, 1, -1) @ by_row) ** 2 / (by_row.sum() / 2 + 1)
    assert size == (best > constant)
    if size:
        assert gain(inside(*box[0])) == pytest.approx(best, rel=1e-4)
        assert_array_equal(room.failures[layout.places] == 0, inside(*box[0]))


@pytest.mark.parametrize("quarters", range(5))
def test_the_pull_is_the_slope_of_the_loss(quarters):
    X, y, threat = random_case(2)
    grid, q = make_grid(BoxBoostClassifier(threat)._training_set(X, y, None), 127)[0], max(quarters / 4, 1e-6)
    labels = grid.labels
    scores = np.random.default_rng(0).normal(size=(len(grid.still), len(labels))).astype(np.float32)

    def loss(step):
        p = softmax(scores + step * (np.arange(len(scores)) == 1)[:, None], axis=0)[labels, range(len(labels))]
        return grid.weights * (1 - p**q) / q

    weigh(grid, scores, 1, quarters, pulls := np.zeros(len(labels), np.float32))
    assert_allclose(pulls, np.abs(loss(1e-3) - loss(-1e-3)) / 2e-3, rtol=0.03)


@pytest.mark.parametrize("threat", THREATS, ids=range(len(THREATS)))
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_certificate_holds_under_every_threat_model(threat, n_classes):
    X, y = customers(0, n_classes)
    model = BoxBoostClassifier(threat, n_estimators=100, random_state=0).fit(X, y)
    certified = model.training_margins_ > 1e-9
    assert verify(model, X, y).robust[certified].all()
    assert certified.mean() > 1 / n_classes + 0.08


def recount(trees, X, y, epsilon):
    """Prove rows by the plain sum of each box's worst leaf, and leave the others that are correct to HiGHS."""
    robust = []
    for row, label, scores in zip(X, y, evaluate(trees, as_table(X))[0], strict=True):
        low, high, leads = row - epsilon, row + epsilon, trees.values[:, label] - trees.values[:, 1 - label]
        bound = trees.base[label] - trees.base[1 - label]
        bound += sum(min(leads[at] for at, _ in reachable_leaves(trees.nodes, root, low, high)) for root in trees.roots)
        correct = scores.argmax() == label
        robust.append(bound > 0 or (correct and least_margin_by_milp(trees, low, high, label, 1 - label) > 0))
    return np.array(robust)


def test_verdicts_on_real_rows_equal_a_solvers():
    X, y, X_test, y_test, _ = first_fold("spam")
    model = BoxBoostClassifier(0.02, n_estimators=100, random_state=0).fit(X, y)
    X_test, y_test = X_test[::10], y_test[::10]
    assert_array_equal(verify(model, X_test, y_test).robust, recount(model.ensemble_, X_test, y_test, 0.02))


def test_it_beats_pradaboost_where_there_is_room():
    X, y, X_test, y_test, _ = first_fold("spam")
    models = (kind(0.02, random_state=0).fit(X, y) for kind in (BoxBoostClassifier, PRAdaBoostClassifier))
    ours, theirs = (verify(model, X_test, y_test).robust_accuracy for model in models)
    assert ours > theirs


@pytest.mark.parametrize(
    ("sizes", "settings"),
    [((3000, 15), {}), ((50_000, 100), {}), ((12,) * 30, {}), ((10, 10), {}), ((500, 500), {"class_weight": {1: 1e4}})],
    ids=["few", "in a tail", "many classes", "tiny", "lopsided weights"],
)
def test_classes_that_lie_apart_are_all_learned(sizes, settings):
    y = np.repeat(range(len(sizes)), sizes)
    X, X_test = np.random.default_rng(0).normal(12 * y[:, None], 1, (2, len(y), 3))
    model = BoxBoostClassifier(0.1, n_estimators=100, random_state=0, **settings).fit(X, y)
    result = verify(model, X_test, y)
    assert np.mean(list(result.robust_recall.values())) > 0.9


def test_the_order_of_the_rows_does_not_matter_and_members_add_up(capsys):
    X, y, threat = random_case(0)
    model = BoxBoostClassifier(threat, n_estimators=20, random_state=0, verbose=True).fit(X, y)
    scores = model._evaluate(X)[0]
    assert_allclose(sum(member._evaluate(X)[0] for member in model.estimators_) + model.ensemble_.base, scores)
    assert_array_equal(model.fit(X[::-1], y[::-1])._evaluate(X)[0], scores)
    assert export_rules(model).count("\nif ") == len(model.estimators_)
    assert capsys.readouterr().out == ""


def test_a_threshold_finds_a_rare_class_and_a_huge_radius_leaves_the_majority():
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.03
    X = rng.normal(1.2 * y[:, None], 1, (4000, 2))
    model = BoxBoostClassifier(0.2, n_estimators=100, threshold=0.03, random_state=0).fit(X[:3000], y[:3000])
    assert min(verify(model, X[3000:], y[3000:]).robust_recall.values()) > 0.55
    assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] >= 0.03)
    with pytest.warns(ConstantModelWarning):
        assert BoxBoostClassifier(100, n_estimators=10).fit(X, ~y).predict(X).all()
