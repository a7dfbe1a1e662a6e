import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustcli.model.arrays import as_table
from robustcli.model.ensemble import LEAF, NUMERIC, add_trees
from robustcli.model.predictor import evaluate
from tests.random_trees import VALUES, random_tree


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
