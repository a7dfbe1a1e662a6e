import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustcli import BoxBoostClassifier, FPRDTClassifier, PRAdaBoostClassifier, ThreatModel
from robustcli.trees import buckets, grower
from robustcli.trees.boxboost import boosting
from robustcli.trees.team import assemble


@pytest.fixture(autouse=True)
def threads_for_any_size(monkeypatch):
    monkeypatch.setattr(buckets, "_CELLS_FOR_THREADS", 1)
    monkeypatch.setattr(grower, "_CELLS_A_THREAD", 1)
    monkeypatch.setattr(boosting, "_CELLS_A_THREAD", 1)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "model",
    [FPRDTClassifier(min_samples_leaf=1), PRAdaBoostClassifier(n_estimators=8), BoxBoostClassifier(n_estimators=60)],
    ids=type,
)
def test_threads_fit_the_model_that_one_fits(model, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((4000, (9, 21, 50)[seed % 3]))
    X[:, ::2] = X[:, ::2].round(1)
    X[:, -1] = X[:, 0]  # a tie between features of different threads
    y = np.digitize(X[:, :8].sum(axis=1) + rng.normal(0, 0.1, len(X)), [3.9, 4.5][: 1 + seed % 2])
    epsilon = ThreatModel(0.03, attacker=[1]) if seed % 5 == 0 else 0.03
    model.set_params(epsilon=epsilon, random_state=seed)
    one, *several = (model.set_params(n_jobs=n).fit(X, y).ensemble_ for n in (None, 2, 5))
    assert len(one.nodes) > 5
    for other in several:
        assert one.nodes.tolist() == other.nodes.tolist()
        assert_array_equal(one.values, other.values)


def test_an_interrupted_leader_leaves_no_helper_waiting(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(grower, "_grow", interrupt)
    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        FPRDTClassifier(n_jobs=3).fit(np.eye(24), np.arange(24) % 2)
    assert threading.active_count() == before


def test_a_helper_that_fails_is_reported():
    with pytest.raises(ZeroDivisionError), assemble(2, lambda team, part: part // 0):
        pass
