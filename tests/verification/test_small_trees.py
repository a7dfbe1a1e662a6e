import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from robustcli.model.arrays import as_table
from robustcli.model.ensemble import LEAF, add_trees
from robustcli.model.predictor import evaluate
from robustcli.model.threat import plain_threat
from robustcli.verification import boxes
from robustcli.verification.decide import decide
from robustcli.verification.duel import BROKEN, ROBUST, make_box, make_duel, make_reach
from robustcli.verification.small_trees import find_small_trees, least_margins
from tests.random_trees import random_tree

THREAT = plain_threat(np.array([0.0, 1.0, 0.5, np.inf]), np.array([0.0, 1.0, 0.0, 0.5]))._replace(
    movers=np.ones(3, bool)
)


def draw(seed, sizes):
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, size, 2 + seed % 2, with_categories=False) for size in rng.permutation(sizes)]
    return add_trees(trees, np.ones(len(trees))), as_table(rng.choice([-1, 0, 0.5, 1, 2, 3, np.nan], size=(600, 4)))


def worst(model, at, row):
    node = model.nodes[at]
    if node["feature"] == LEAF:
        return model.values[at, 0] - model.values[at, 1]
    value, down, up = (values[node["feature"]] for values in (row, THREAT.down, THREAT.up))
    left, right = max(value - down, np.finfo(float).min) <= node["threshold"], value + up > node["threshold"]
    if np.isnan(value):
        left, right = node["missing_left"], not node["missing_left"]
    return min(worst(model, node[side], row) for side, reached in (("left", left), ("right", right)) if reached)


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_sums_the_worst_leaves_that_a_plain_walk_reaches(seed):
    model, X = draw(seed, [0, 0, 1, 7, 62, 63, 63])
    small = find_small_trees(model, make_duel(model, 0, 1), 4)
    found = least_margins(model, small, make_box(4, 2), X, make_reach(THREAT, np.ones(len(X))), np.arange(len(X)))
    assert_allclose(found, [sum(worst(model, root, row) for root in model.roots) for row in X], atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_verdicts_and_attacks_do_not_depend_on_vectors(seed, monkeypatch):
    model, X = draw(seed, [0, 3, 9, 63, 64, 100])
    results = []
    for vectors in (False, True):
        monkeypatch.setattr(boxes, "_repays_vectors", lambda *sizes, vectors=vectors: vectors)
        results.append(decide(model, X, evaluate(model, X)[1], THREAT, 10**6))
    assert set(results[0][0]) == {ROBUST, BROKEN}
    for plain, on_vectors in zip(*results, strict=True):
        assert_array_equal(plain, on_vectors)
