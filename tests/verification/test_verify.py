"""`verify` on fitted models and real data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from robustcli import FPRDTClassifier, PRAdaBoostClassifier, verify
from robustcli.data.folds import first_fold
from robustcli.errors import InputError
from robustcli.model.importers import to_ensemble
from tests.oracles import least_margin_by_milp, reachable_leaves, robust_by_enumeration, splits_of

MODELS = {
    "fprdt": lambda epsilon: FPRDTClassifier(epsilon),
    "pradaboost": lambda epsilon: PRAdaBoostClassifier(epsilon),
    "tree": lambda _: DecisionTreeClassifier(min_samples_leaf=5),
    "forest": lambda _: RandomForestClassifier(12, min_samples_leaf=5),
    "tied forest": lambda _: RandomForestClassifier(4),  # pure leaves: many scores are exactly 0
    "adaboost": lambda _: AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=20),
}


def assert_attacks_are_real(model, X, y, epsilon, result):
    points, rows = result.adversarial[result.broken], X[result.broken]
    assert (model.predict(points) != y[result.broken]).all()
    assert ((rows - epsilon <= points) & (points <= rows + epsilon)).all()
    assert np.isnan(result.adversarial[~result.broken]).all()


def assert_agrees_with_milp(model, X, y, epsilon, n_rows):
    result, ensemble = verify(model, X, y, epsilon), to_ensemble(model)
    assert not result.undecided.any()
    assert_attacks_are_real(model, X, y, epsilon, result)
    # Rows that the first pass leaves open come first: they are the ones that test the search.
    hard = verify(model, X, y, epsilon, budget=0).undecided
    for row in np.argsort(~hard, kind="stable")[:n_rows]:
        margin = least_margin_by_milp(ensemble, X[row] - epsilon, X[row] + epsilon, y[row], 1 - y[row])
        assert result.robust[row] == (margin > 1e-7 or (abs(margin) <= 1e-7 and y[row] == 0)), (row, margin)


@pytest.mark.parametrize("method", MODELS)
@pytest.mark.parametrize("task", ["breast", "diabet", "bank", "wine"])
def test_real_models_agree_with_a_milp(task, method):
    X, y, X_test, y_test, epsilon = first_fold(task)
    model = MODELS[method](epsilon).set_params(random_state=0).fit(X[:1200], y[:1200])
    X_test, y_test = X_test[:200].copy(), y_test[:200]
    rng, (features, thresholds) = np.random.default_rng(0), splits_of(to_ensemble(model))
    for row in X_test[::2]:  # put a value or a box's edge on a threshold
        split = rng.integers(len(features))
        row[features[split]] = thresholds[split] + rng.choice([-epsilon, 0, epsilon])
    assert_agrees_with_milp(model, X_test, y_test, epsilon, n_rows=20)


@pytest.mark.parametrize("task", ["mnist2v6", "F-mnist7v9"])
def test_boosting_on_images_agrees_with_a_milp(task, full_store):
    X, y, X_test, y_test, epsilon = first_fold(task, full_store)
    model = PRAdaBoostClassifier(epsilon, random_state=0).fit(X, y)
    assert_agrees_with_milp(model, X_test, y_test, epsilon, n_rows=40)


@pytest.mark.parametrize("task", ["cifar10:0v5", "cifar10:0v6", "cifar10:4v8"])
def test_the_lead_over_the_paper_on_cifar_survives_a_wider_box(task, full_store):
    """Recount by a plain walk of the tree, with boxes so much wider that no rounding can help."""
    X, y, X_test, y_test, epsilon = first_fold(task, full_store)
    model = FPRDTClassifier(epsilon, random_state=0).fit(X, y)
    nodes, labels = model.ensemble_.nodes, model.ensemble_.values.argmax(axis=1)

    def recount(radius):
        leaves = (reachable_leaves(nodes, 0, row - radius, row + radius) for row in X_test)
        return np.array([all(labels[at] == own for at, _ in found) for found, own in zip(leaves, y_test, strict=True)])

    result = verify(model, X_test, y_test, epsilon)
    assert_array_equal(result.robust, recount(epsilon))
    assert result.robust_accuracy - recount(epsilon + 1e-4).mean() < 0.002
    assert not {row.tobytes() for row in X} & {row.tobytes() for row in X_test}


@pytest.mark.parametrize("method", MODELS)
@pytest.mark.parametrize("seed", range(4))
def test_fitted_models_agree_with_enumeration_through_their_own_predict(method, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(8, size=(150, 3)) / 10
    y = np.digitize(X.sum(axis=1) + rng.normal(0, 0.2, 150), [0.9, 1.3] if seed % 2 else [1.0])
    model = MODELS[method](0.05).set_params(random_state=seed).fit(X, y)
    for epsilon in (0.0, 0.05, 0.15):  # thresholds lie at odd multiples of 0.05, as do the boxes' edges
        result = verify(model, X[:30], y[:30], epsilon)
        splits = splits_of(to_ensemble(model))
        assert_array_equal(
            result.robust, robust_by_enumeration(model.predict, *splits, X[:30], y[:30], epsilon, epsilon)
        )
        assert result.accuracy == model.score(X[:30], y[:30])


def test_undecided_rows_are_neither_robust_nor_broken_and_a_budget_repeats():
    X, y, X_test, y_test, epsilon = first_fold("wine")
    model = RandomForestClassifier(30, min_samples_leaf=5, random_state=0).fit(X, y)
    exact, short, again = (verify(model, X_test[:300], y_test[:300], epsilon, budget=b) for b in (10**9, 1, 1))
    assert short.undecided.any() and not exact.undecided.any()
    assert_array_equal(short.undecided, again.undecided)
    assert_array_equal(short.robust, exact.robust & ~short.undecided)
    assert f"undecided_rows={short.undecided.sum()}" in repr(short)
    assert_attacks_are_real(model, X_test[:300], y_test[:300], epsilon, short)


def test_a_missing_cell_stays_missing():
    X, y = np.repeat([[0.0], [1.0], [np.nan]], 5, axis=0), np.repeat([0, 0, 1], 5)
    assert verify(DecisionTreeClassifier().fit(X, y), X, y, 9.0).robust.all()


def test_a_class_that_the_model_never_saw_is_an_error_of_the_model():
    model = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    assert verify(model, [[0], [1]], ["a", "c"], 0.1).robust.tolist() == [True, False]


class Contrary(DecisionTreeClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


FRAME, LABELS = pd.DataFrame({"a": [0.0, 1.0], "b": [1.0, 0.0]}), np.array([0, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": FPRDTClassifier()}, "FPRDTClassifier is not fitted"),
        ({"model": LogisticRegression().fit(FRAME, LABELS)}, "LogisticRegression cannot be verified"),
        ({"model": make_pipeline(DecisionTreeClassifier()).fit(FRAME, LABELS)}, "Pipeline cannot be verified"),
        ({"model": Contrary().fit(FRAME, LABELS)}, "Contrary cannot be verified"),
        ({"model": AdaBoostClassifier(LogisticRegression()).fit(FRAME, LABELS)}, "of LogisticRegression"),
        ({"model": DecisionTreeClassifier().fit(FRAME, np.eye(2))}, "several targets"),
        ({"X": FRAME[["b", "a"]], "epsilon": [0, 1]}, "ambiguous"),
        ({"X": FRAME[["b"]]}, "lacks columns"),
        ({"X": np.zeros((2, 3))}, "3 features"),
        ({"y": [0]}, "2 rows"),
        ({"y": ["0", "1"]}, "model's classes"),
        ({"epsilon": -1}, "not negative"),
        ({"epsilon": {"aa": 1}}, "Did you mean 'a'"),
        ({"epsilon": [1, 2, 3]}, "3 entries"),
        ({"budget": -1}, "budget"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"model": DecisionTreeClassifier().fit(FRAME, LABELS), "X": FRAME, "y": LABELS, "epsilon": 0.1}
    with pytest.raises(InputError, match=message):
        verify(**arguments | change)
