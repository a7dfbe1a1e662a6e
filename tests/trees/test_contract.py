"""What every one of our classifiers promises."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import robustcli
from robustcli import BoxBoostClassifier, FPRDTClassifier, PRAdaBoostClassifier, SAMMEClassifier, verify
from robustcli.data.folds import first_fold
from tests.oracles import robust_by_enumeration, splits_of


def small(kind):
    return kind(0.05, **{"n_estimators": 10} if "n_estimators" in kind().get_params() else {})


WEIGHTED = [FPRDTClassifier(0.05), PRAdaBoostClassifier(0.05), BoxBoostClassifier(0.05, n_estimators=40)]
APART = {"SAMMEClassifier", "ROCTClassifier", *(type(model).__name__ for model in WEIGHTED)}  # no epsilon; too slow
OTHERS = sorted({name for name in robustcli.__all__ if name.endswith("Classifier")} - APART)
MODELS = [*WEIGHTED, *(small(getattr(robustcli, name)) for name in OTHERS)]
UNPRUNED = {"check_class_weight_classifiers": "a pure leaf is pure under any weights; it prunes only its own trees"}


@parametrize_with_checks(
    [*MODELS, FPRDTClassifier(), PRAdaBoostClassifier(), BoxBoostClassifier(), SAMMEClassifier(n_estimators=10)],
    expected_failed_checks=lambda model: {} if isinstance(model, BoxBoostClassifier) else UNPRUNED,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param).set_params(random_state=0)


@pytest.fixture(params=WEIGHTED, ids=lambda model: type(model).__name__)
def weighted(request):
    return clone(request.param).set_params(random_state=0)


def test_text_labels_frames_pipelines_and_pickles(model):
    iris = load_iris(as_frame=True)
    X, y = iris.data, pd.Series(np.where(iris.target == 2, "virginica", "other"))
    pipeline = make_pipeline(MinMaxScaler().set_output(transform="pandas"), model)
    search = GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__max_depth": [1, 3]}).fit(X, y)
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    assert_array_equal(restored.predict(X), search.predict(X))
    assert verify(restored[-1], restored[0].transform(X), y, 0.05).robust_accuracy > 0.7


def test_whole_weights_stand_for_repeated_rows(weighted):
    X, y, X_test, *_ = first_fold("diabet")
    counts = np.random.default_rng(0).integers(4, size=len(y))
    repeated = clone(weighted).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_array_equal(weighted.fit(X, y, counts).predict_proba(X_test), repeated.predict_proba(X_test))


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-10, 2.0**1000])
def test_the_scale_of_other_weights_does_not_matter(weighted, scale):
    X, y, X_test, *_ = first_fold("diabet")
    weights = np.where(y == 1, 2.5, 0.5)
    expected = clone(weighted).fit(X, y, weights).predict(X_test)
    assert_array_equal(weighted.fit(X, y, weights * scale).predict(X_test), expected)
    assert expected.mean() > clone(weighted).fit(X, y).predict(X_test).mean()


def test_the_verifier_agrees_with_enumeration(model):
    X, y, X_test, y_test, _ = first_fold("bank")
    model.fit(X[::4, :2], y[::4])
    X_test, y_test = X_test[::8, :2], y_test[::8]
    truth = robust_by_enumeration(model.predict, *splits_of(model.ensemble_), X_test, y_test, 0.05, 0.05)
    assert_array_equal(verify(model, X_test, y_test, 0.05).robust, truth)


def test_boxes_that_touch_are_never_separated_by_rounding(model):
    for level in range(0, 154, 3):  # 2 * 0.2 is 102 grey levels
        X, y = np.repeat([[level], [level + 102]], 20, axis=0) / 255, np.repeat([0, 1], 20)
        assert verify(model.set_params(epsilon=0.2).fit(X, y), X, y, 0.2).robust_accuracy <= 0.5


@pytest.mark.parametrize("name", ["FPRDT", "PRAdaBoost", "GROOTForest", "RIGDTForest"])
def test_threads_fit_the_same_model(name):
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(20_000, 30)), rng.integers(9, size=(20_000, 20))])[:, rng.permutation(50)]
    y, model = X[:, :5].std(axis=1) + rng.normal(size=len(X)) > 2, small(getattr(robustcli, f"{name}Classifier"))
    one, three = (model.set_params(n_jobs=n, max_depth=4, random_state=0).fit(X, y).ensemble_ for n in (None, 3))
    assert len(one.nodes) > 1
    assert (one.nodes.tolist(), one.values.tolist()) == (three.nodes.tolist(), three.values.tolist())


def test_layout_and_type_of_the_table_do_not_matter(model):
    X, y, *_ = first_fold("breast")
    X = np.round(X * 9)
    expected = clone(model).fit(X, y).predict_proba(X)
    for table in (np.asfortranarray(X), X.astype(np.uint8), X.astype(np.float32), X.tolist(), X.repeat(2, 1)[:, ::2]):
        assert_array_equal(model.fit(table, y).predict_proba(table), expected)


@pytest.mark.parametrize("epsilon", [-0.1, np.nan, np.inf, [0.1], [0.1, -0.1], [(0, 1, 2)] * 2, "5%", {"a": 1}, None])
def test_a_bad_epsilon_is_refused_and_leaves_no_stale_model(model, epsilon):
    X, y = np.eye(2).repeat(10, axis=0), np.repeat([0, 1], 10)
    with pytest.raises(ValueError, match="epsilon"):
        model.fit(X, y).set_params(epsilon=epsilon).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
