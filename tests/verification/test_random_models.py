"""The verifier against trying every cell, on models built to be awkward."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustcli.errors import InputError
from robustcli.model.arrays import as_table
from robustcli.model.ensemble import LEAF, NODE, NUMERIC, Ensemble
from robustcli.model.predictor import evaluate
from robustcli.model.threat import plain_threat
from robustcli.verification.decide import decide
from robustcli.verification.duel import BROKEN, OPEN, ROBUST
from tests.oracles import robust_by_enumeration, splits_of

N_FEATURES, CATEGORY = 5, 4


def random_model(rng, n_classes):
    """Thresholds on the rows' own grid, branches that nothing can reach, and scores that often tie."""
    nodes, roots = [], []

    def grow(depth):
        at = len(nodes)
        nodes.append((0.0, LEAF, 0, 0, NUMERIC, False))
        if depth and rng.random() < 0.85:
            feature = rng.integers(N_FEATURES)
            kind = rng.integers(3) if feature == CATEGORY else NUMERIC
            nodes[at] = (rng.integers(6), feature, grow(depth - 1), grow(depth - 1), kind, rng.random() < 0.5)
        return at

    for _ in range(rng.choice([1, 2, 6, 25])):
        roots.append(grow(rng.integers(1, 6)))
    step = rng.choice([1.0, 0.1, 1 / 3, 0.0])  # exact ties, ties left to rounding, and none
    shape = (len(nodes), n_classes)
    return Ensemble(
        nodes=np.array(nodes, NODE),
        values=rng.integers(-1, 2, shape) * step if step else rng.normal(size=shape),
        roots=np.array(roots, np.uint32),
        base=rng.integers(2, size=n_classes) * (step or 1.0) * len(roots) // 2,
        category_sets=rng.random((3, 4)) < 0.5,
        divisor=float(rng.choice([1, 3])),
        cutoff=float(rng.choice([0, 0, 1, -0.1])) if n_classes == 2 else 0.0,
        last_wins_ties=bool(rng.integers(2)),
    )


def plain_predict(model, X):
    scores = np.tile(model.base, (len(X), 1))
    for root in model.roots:
        stack = [(root, np.arange(len(X)))]
        while stack:
            at, rows = stack.pop()
            node = model.nodes[at]
            if node["feature"] == LEAF:
                scores[rows] += model.values[at]
            elif len(rows):
                values = X[rows, node["feature"]]
                left = values <= node["threshold"]
                if node["category_set"] != NUMERIC:
                    left = np.isin(values, np.flatnonzero(model.category_sets[node["category_set"]]))
                left = np.where(np.isnan(values), node["missing_left"], left)
                stack += [(node["left"], rows[left]), (node["right"], rows[~left])]
    scores /= model.divisor
    if model.cutoff:
        lead = scores[:, 1] - scores[:, 0]
        return (lead >= model.cutoff if model.last_wins_ties else lead > model.cutoff).astype(int)
    return scores.shape[1] - 1 - scores[:, ::-1].argmax(axis=1) if model.last_wins_ties else scores.argmax(axis=1)


def random_case(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, rng.choice([2, 2, 3]))
    X = rng.integers(6, size=(25, N_FEATURES)).astype(float)
    X[rng.random(X.shape) < 0.05] = np.nan
    y = np.where(rng.random(len(X)) < 0.9, plain_predict(model, X), 0)
    down, up = rng.choice([0, 0.5, 1, 2, 3], size=(2, N_FEATURES)) * (np.arange(N_FEATURES) != CATEGORY)
    return model, as_table(X), y, plain_threat(down, up, len(model.base))


@pytest.mark.parametrize("seed", range(200))
def test_verdicts_equal_enumeration_and_attacks_are_real(seed):
    model, X, y, threat = random_case(seed)
    assert_array_equal(evaluate(model, X)[1], plain_predict(model, X))
    truth = robust_by_enumeration(lambda Z: plain_predict(model, Z), *splits_of(model), X, y, threat.down, threat.up)
    for budget in (0, 3000, 10**9):
        verdicts, points, _ = decide(model, X, y, threat, budget)
        broken = verdicts == BROKEN
        assert truth[verdicts == ROBUST].all()
        assert (plain_predict(model, points[broken]) != y[broken]).all()
        assert_array_equal(np.isnan(points), np.isnan(X) | ~broken[:, None])
        assert not ((points < X - threat.down) | (points > X + threat.up)).any()
    assert not (verdicts == OPEN).any()


@pytest.mark.parametrize("seed", range(10))
def test_rows_are_predicted_alike_in_every_block(seed):
    model, X, _, _ = random_case(seed)
    X = as_table(np.random.default_rng(seed).permuted(np.tile(X, (50, 1)), axis=0))
    assert_array_equal(evaluate(model, X)[1], plain_predict(model, X))


def test_a_rows_verdict_does_not_depend_on_the_other_rows():
    n_open = 0
    for seed in range(40):
        model, X, y, threat = random_case(seed)
        together = decide(model, X, y, threat, 3000)[0]
        alone = [decide(model, X[row : row + 1], y[row : row + 1], threat, 3000)[0][0] for row in range(len(y))]
        assert_array_equal(together, alone)
        n_open += (together == OPEN).sum()
    assert n_open


def test_trees_that_cancel_are_proved_robust_though_each_alone_can_be_fooled():
    stump = [(0.5, 0, 1, 2, NUMERIC, False), *[(0.0, LEAF, 0, 0, NUMERIC, False)] * 2]
    nodes = np.array([*stump, (0.5, 0, 4, 5, NUMERIC, False), *stump[1:]], NODE)
    values = np.c_[np.zeros(6), [0, 1, -1, 0, -1, 1]]
    model = Ensemble(nodes, values, np.array([0, 3], np.uint32), np.array([0, 0.5]), np.zeros((0, 0), bool))
    case = as_table([[0.5]]), np.array([1]), plain_threat(np.array([0.1]), np.array([0.1]))
    assert decide(model, *case, 0)[0] == [OPEN]
    assert decide(model, *case, 1000)[0] == [ROBUST]
    assert decide(model._replace(base=np.zeros(2)), *case, 1000)[0] == [BROKEN]  # a score of 0 is class 0


def test_categories_cannot_be_given_a_radius():
    model, X, y, _ = next(case for case in map(random_case, range(20)) if (case[0].nodes["category_set"] >= 0).any())
    with pytest.raises(InputError, match="categories"):
        decide(model, X, y, plain_threat(np.ones(N_FEATURES), np.ones(N_FEATURES)), 0)
