import numpy as np
import pytest
from numpy.testing import assert_allclose

from robustcli import TREANTClassifier
from robustcli.trees.baselines.treant import solve

FREE = (0.0, 1.0)


def test_the_worked_example(example_node):
    sure, _, reach, total = example_node
    assert_allclose(solve(sure, reach, total, 0.5, (FREE, FREE)), [4.8, 0.4, 0.6])
    assert_allclose(solve(sure, reach, total, 0.5, ((0.0, 0.3), FREE)), [4.9, 0.3, 0.6])


def test_the_closed_form_equals_a_grid_search():
    rng = np.random.default_rng(0)
    for _ in range(100):
        sure, reach, total = np.cumsum(rng.integers(6, size=(3, 2)), axis=0).astype(float)
        allowed = tuple((rng.uniform(0, 0.5), rng.uniform(0.5, 1)) for _ in range(2))
        a, b = np.meshgrid(*(np.linspace(*interval, 300) for interval in allowed))
        losses = sum(
            sure[c] * (c - a) ** 2
            + (total[c] - reach[c]) * (c - b) ** 2
            + (reach[c] - sure[c]) * np.maximum((c - a) ** 2, (c - b) ** 2)
            for c in (0, 1)
        )
        assert -1e-9 <= losses.min() - solve(tuple(sure), tuple(reach), tuple(total), 0.5, allowed)[0] < 0.02


def test_every_split_is_the_best_that_its_constraints_allow(problem):
    X, y, epsilon = problem
    X, y = X[:80], y[:80]
    tree = TREANTClassifier(epsilon, max_depth=3, random_state=0).fit(X, y).ensemble_
    values = tree.values[:, 1]

    def cost(rows, constraints, value, feature, threshold):
        to_left, to_right = X[:, feature] - epsilon <= threshold, X[:, feature] + epsilon > threshold
        allowed = tuple(
            (
                max([0, *(low for i, low, _ in constraints if to[i])]),
                min([1, *(high for i, _, high in constraints if to[i])]),
            )
            for to in (to_left, to_right)
        )
        counts = (tuple(np.bincount(y[r], minlength=2)) for r in (rows[~to_right[rows]], rows[to_left[rows]], rows))
        return solve(*counts, value, allowed), to_left, to_right

    stack = [(0, 0, np.arange(len(y)), [])]
    assert values[0] == y.mean()
    while stack:
        at, depth, rows, constraints = stack.pop()
        node, unsplit = tree.nodes[at], ((y[rows] - values[at]) ** 2).sum()
        best = min(cost(rows, constraints, values[at], f, t)[0][0] for f in range(5) for t in np.unique(X[:, f]))
        assert (node["feature"] >= 0) == (depth < 3 and len(rows) >= 10 and best < unsplit - 1e-10)
        if node["feature"] < 0:
            continue
        solution, *reaches = cost(rows, constraints, values[at], node["feature"], node["threshold"])
        children = values[[node["left"], node["right"]]]
        assert_allclose(solution, [best, *children], atol=1e-9)
        both = reaches[0] & reaches[1]
        worse = (abs(y - children[1]) >= abs(y - children[0])).astype(int)
        for side, child in enumerate((node["left"], node["right"])):
            inherited = [constraint for constraint in constraints if reaches[side][constraint[0]]]
            for i in rows[both[rows]]:
                limit = children[1 - worse[i]]
                inherited.append((i, 0, limit) if (worse[i] == side) == (y[i] == 1) else (i, limit, 1))
            stack.append((child, depth + 1, rows[np.where(both, worse == side, reaches[side])[rows]], inherited))
    assert len(values) > 1 or epsilon == pytest.approx(1 / 8)
