import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustcli import AdvBoostClassifier, PRBoostingClassifier, RGBDTClassifier, SAMMEClassifier
from robustcli.trees.baselines import screen


@pytest.mark.parametrize("kind", [AdvBoostClassifier, PRBoostingClassifier, RGBDTClassifier, SAMMEClassifier])
@pytest.mark.parametrize("seed", range(6))
def test_screening_changes_no_tree(kind, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = rng.integers(rng.integers(1, 30, size=75), size=(300, 75)) / 10 * (rng.random((300, 75)) < 0.7)
    y = X[:, 60:].sum(axis=1) + rng.normal(size=300) > X[:, 60:].sum(axis=1).mean()
    epsilon = [0.0, 0.1, 0.25, 5.0, rng.random(75) / 2, rng.integers(3, size=(75, 2)) / 10][seed]
    model = kind(n_estimators=4, random_state=seed, **({} if kind is SAMMEClassifier else {"epsilon": epsilon}))
    screened = model.fit(X, y).ensemble_
    monkeypatch.setattr(screen, "_FEWEST_FEATURES", 76)
    searched = model.fit(X, y).ensemble_
    assert_array_equal(screened.nodes, searched.nodes)
    assert_array_equal(screened.values, searched.values)
