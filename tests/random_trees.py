"""Trees with infinite thresholds, ties, categories and either side for missing cells."""

import numpy as np

from robustcli.model.ensemble import LEAF, NODE, NUMERIC, Ensemble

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
