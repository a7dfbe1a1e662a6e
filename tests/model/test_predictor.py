import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustcli.model.arrays import as_table
from robustcli.model.ensemble import LEAF, NODE, NUMERIC, Ensemble, add_trees, evaluate

VALUES = [-np.inf, -1.0, 0.0, 1.0, 2.0, np.inf]


def random_tree(rng, n_splits, n_classes, with_categories):
    nodes = np.zeros(2 * n_splits + 1, NODE)
    nodes["feature"], nodes["category_set"] = LEAF, NUMERIC
    for left in range(1, len(nodes), 2):
        at = rng.choice(np.flatnonzero(nodes["feature"][:left] == LEAF))
        kind = 0 if with_categories and rng.random() < 0.2 else NUMERIC
        nodes[at] = rng.choice(VALUES), rng.integers(4), *rng.permutation([left, left + 1]), kind, rng.random() < 0.5
    values = rng.normal(size=(len(nodes), n_classes)) * (rng.random(n_classes) < 0.6)
    return Ensemble(nodes, values, np.zeros(1, np.uint32), rng.normal(size=n_classes), rng.random((1, 3)) < 0.5)


def walk(model, row):
    scores = model.base
    for at in model.roots:
        while (node := model.nodes[at])["feature"] != LEAF:
            value = row[node["feature"]]
            if np.isnan(value):
                left = node["missing_left"]
            elif node["category_set"] == NUMERIC:
                left = value <= node["threshold"]
            else:
                left = value in np.flatnonzero(model.category_sets[node["category_set"]])
            at = node["left" if left else "right"]
        scores = (scores + model.values[at]).astype(np.float32 if model.float32_sums else float).astype(float)
    return scores / model.divisor


@pytest.mark.parametrize("seed", range(8))
def test_small_and_large_trees_and_batches_score_as_a_plain_walk(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.permutation([0, 1, 5, 62, 63, 64, 65, 150])
    trees = [random_tree(rng, size, 2 + seed % 3, with_categories=rng.random() < 0.3) for size in sizes]
    model = add_trees(trees, np.ones(len(trees)), divisor=3)._replace(float32_sums=seed % 2 == 1)
    X = rng.choice([*VALUES, np.nan], size=(600, 4))
    expected = np.array([walk(model, row) for row in X])
    for n_rows in (0, 1, 47, 48, 513, 600):
        scores, labels = evaluate(model, as_table(X[:n_rows]))
        assert_array_equal(scores, expected[:n_rows])
        assert_array_equal(labels, expected[:n_rows].argmax(axis=1))
