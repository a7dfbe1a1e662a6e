"""Slow answers that share no code with the product: enumeration, and a mixed-integer programme."""

import itertools

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array


def splits_of(ensemble):
    nodes = ensemble.nodes[ensemble.nodes["feature"] >= 0]
    return nodes["feature"], nodes["threshold"]


def robust_by_enumeration(predict, features, thresholds, X, y, down, up):
    """Try one point of every cell into which the thresholds cut each row's box."""
    robust = []
    for row, label in zip(X, y, strict=True):
        axes = []
        for feature, (low, high) in enumerate(zip(row - down, row + up, strict=True)):
            cuts = thresholds[features == feature]
            axes.append([*np.unique(cuts[(low <= cuts) & (cuts < high)]), high])
        robust.append((predict(np.array(list(itertools.product(*axes)))) == label).all())
    return np.array(robust)


def reachable_leaves(nodes, root, low, high):
    """Yield each leaf that the box can reach, with the (feature, threshold, goes left) conditions it leaves open."""
    stack = [(root, ())]
    while stack:
        at, conditions = stack.pop()
        feature, threshold = int(nodes["feature"][at]), float(nodes["threshold"][at])
        if feature < 0:
            yield at, conditions
        elif high[feature] <= threshold:
            stack.append((nodes["left"][at], conditions))
        elif low[feature] > threshold:
            stack.append((nodes["right"][at], conditions))
        else:
            stack.append((nodes["left"][at], (*conditions, (feature, threshold, True))))
            stack.append((nodes["right"][at], (*conditions, (feature, threshold, False))))


def least_margin_by_milp(ensemble, low, high, own, rival):
    """Kantchelian, Tygar and Joseph's programme, solved by HiGHS: one binary per threshold, one share per leaf."""
    trees = [list(reachable_leaves(ensemble.nodes, root, low, high)) for root in ensemble.roots]
    cuts = sorted({condition[:2] for tree in trees for _, conditions in tree for condition in conditions})
    column = {cut: index for index, cut in enumerate(cuts)}
    costs = [0.0] * len(cuts)
    rows = [({column[a]: 1, column[b]: -1}, -np.inf, 0) for a, b in itertools.pairwise(cuts) if a[0] == b[0]]
    for tree in trees:
        whole, below = {}, {}
        for leaf, conditions in tree:
            whole[len(costs)] = 1
            for condition in conditions:
                below.setdefault(condition, {})[len(costs)] = 1
            costs.append(ensemble.values[leaf, own] - ensemble.values[leaf, rival])
        rows.append((whole, 1, 1))
        for (*cut, left), leaves in below.items():
            rows.append(({**leaves, column[tuple(cut)]: -1 if left else 1}, -np.inf, 0 if left else 1))
    row, variable, value = zip(
        *((i, j, v) for i, (terms, _, _) in enumerate(rows) for j, v in terms.items()), strict=True
    )
    matrix = coo_array((value, (row, variable)), shape=(len(rows), len(costs)))
    result = milp(
        costs,
        constraints=LinearConstraint(matrix, [r[1] for r in rows], [r[2] for r in rows]),
        integrality=np.arange(len(costs)) < len(cuts),
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    assert result.success
    return ensemble.base[own] - ensemble.base[rival] + result.fun
