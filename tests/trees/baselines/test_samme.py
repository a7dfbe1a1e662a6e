import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from robustcli import SAMMEClassifier


@pytest.mark.parametrize(("n_features", "n_values"), [(4, 10**6), (70, 200)])
@pytest.mark.parametrize("learning_rate", [1.0, 0.3])
def test_it_fits_scikit_learns_model(n_features, n_values, learning_rate):
    rng = np.random.default_rng(n_features)
    X = rng.integers(n_values, size=(900, n_features)).astype(float)
    y = X[:, 0] + X[:, 1] + rng.normal(0, n_values / 3, 900) > n_values
    sizes = {"max_depth": 4, "min_samples_split": 120, "min_samples_leaf": 40}  # large nodes have no tied splits
    theirs = AdaBoostClassifier(DecisionTreeClassifier(**sizes), n_estimators=8, learning_rate=learning_rate).fit(X, y)
    ours = SAMMEClassifier(n_estimators=8, learning_rate=learning_rate, **sizes).fit(X, y)
    for tree, twin, vote in zip(ours.estimators_, theirs.estimators_, theirs.estimator_weights_, strict=True):
        assert_allclose(tree.decision_function(X), np.where(twin.predict(X), vote, -vote))
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("y", [[0] * 10 + [1] * 10, [0, 1] * 10])
def test_it_stops_with_one_tree_that_is_perfect_or_useless(y):
    model = SAMMEClassifier().fit(np.repeat([[0.0], [1.0]], 10, axis=0), y)
    assert len(model.estimators_) == 1
