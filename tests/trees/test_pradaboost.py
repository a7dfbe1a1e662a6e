import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robustcli import FPRDTClassifier, PRAdaBoostClassifier, verify
from robustcli.data.folds import first_fold


@pytest.mark.parametrize("sampling", ["reweight", "resample"])
@pytest.mark.parametrize("growth", ["depth-first", "breadth-first"])
@pytest.mark.parametrize("task", ["diabet", "bank", "spam"])
def test_rounds_follow_the_paper_and_obey_its_theorem(task, growth, sampling):
    X, y, X_test, _, epsilon = first_fold(task)
    model = PRAdaBoostClassifier(epsilon, n_estimators=12, sampling=sampling, growth=growth, random_state=0).fit(X, y)
    weights, margins = np.full(len(y), 1 / len(y)), np.zeros(len(y))
    for t, tree in enumerate(model.estimators_):
        robust = verify(tree, X, y, epsilon).robust
        error = weights[~robust].sum()
        vote = 0.5 * np.log((1 - error) / error)
        assert error < (0.49 if sampling == "resample" else 0.5)
        assert_allclose([model.estimator_errors_[t], model.estimator_weights_[t]], [error, vote], atol=1e-9)
        weights *= np.exp(np.where(robust, -vote, vote))
        weights /= weights.sum()
        margins += np.where(robust, vote, -vote)
        assert model.training_errors_[t] == pytest.approx(np.mean(margins <= 0))

    errors = model.estimator_errors_
    assert len(errors) > 1
    assert_allclose(model.training_bounds_, np.cumprod(2 * np.sqrt(errors * (1 - errors))))
    assert (model.training_errors_ <= model.training_bounds_).all()
    assert (model.training_bounds_ <= np.exp(-2 * np.cumsum((0.5 - errors) ** 2)) + 1e-12).all()
    assert 1 - verify(model, X, y, epsilon).robust_accuracy <= model.training_errors_[-1] + 1e-12
    votes = model.estimator_weights_ @ [2 * tree.predict(X_test) - 1 for tree in model.estimators_]
    assert_allclose(model.decision_function(X_test), votes, atol=1e-12)
    assert_array_equal(model.predict(X_test), votes > 0)


def test_the_first_round_is_a_depth_first_fprdt():
    X, y, *_, epsilon = first_fold("spam")
    first = PRAdaBoostClassifier(epsilon, n_estimators=1, random_state=3).fit(X, y).estimators_[0]
    alone = FPRDTClassifier(epsilon, growth="depth-first", random_state=first.random_state).fit(X, y)
    assert_array_equal(first.ensemble_.nodes, alone.ensemble_.nodes)


def test_a_perfect_tree_gets_a_finite_vote_and_ends_boosting():
    X, y = np.repeat([[0.0], [1.0]], 10, axis=0), np.repeat([0, 1], 10)
    model = PRAdaBoostClassifier(0.1).fit(X, y)
    assert len(model.estimators_) == 1
    assert np.isfinite(model.decision_function(X)).all()
    assert verify(model, X, y, 0.1).robust.all()
    assert model.training_errors_[0] == model.training_bounds_[0] == 0


def test_a_later_perfect_tree_outvotes_the_earlier_ones():
    X, y = np.arange(40.0)[:, None], np.arange(40) >= 20
    models = [PRAdaBoostClassifier(0.25, sampling="resample", random_state=seed).fit(X, y) for seed in range(20)]
    late = [model for model in models if len(model.estimators_) > 1 and model.estimator_errors_[-1] == 0]
    assert late
    assert all(verify(model, X, y, 0.25).robust.all() for model in late)


@pytest.mark.parametrize("sampling", ["reweight", "resample"])
def test_a_useless_first_tree_is_kept(sampling):
    X, y = np.zeros((30, 1)), np.arange(30) % 3
    model = PRAdaBoostClassifier(0.1, sampling=sampling, random_state=0).fit(X, y)
    assert len(model.estimators_) == 1
    assert model.score(X, y) == pytest.approx(1 / 3)
    assert model.training_errors_[0] <= model.training_bounds_[0]


def test_boosting_stops_when_no_root_split_beats_a_constant():
    X, y, *_, epsilon = first_fold("ionos")
    model = PRAdaBoostClassifier(epsilon, random_state=0).fit(X, y)
    assert len(model.estimators_) == 1
