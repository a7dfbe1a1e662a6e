"""ROCT's MaxSAT clauses, and their solution by CP-SAT.

Node `m` of the complete tree has the children `2m + 1` and `2m + 2`. Literals are numbers: `~v` negates variable `v`.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robustcli.model.arrays import Flags, Ints
from robustcli.trees.roct.cuts import Cuts
from robustcli.trees.roct.tree import Split, Tree, lost

Rule = tuple[list[int], list[int]]  # all of the first literals together imply each of the second


class Solution(NamedTuple):
    """The solver's best tree, its objective, and whether no tree on the same features has fewer errors."""

    tree: Tree
    objective: int
    proved: bool


def _groups(cuts: Cuts, features: Ints) -> Iterator[Ints]:
    """After each feature, number the rows so that those which no tree can yet tell apart share a number."""
    groups = cuts.labels.astype(np.int64)
    for feature in features:
        low, high = cuts.edges(feature)
        # Both edges rise with the value, so their sum names the pair.
        groups = np.unique(groups * (2 * len(cuts.of(feature)) + 1) + low + high, return_inverse=True)[1]
        yield groups


def affordable(cuts: Cuts, features: Ints, depth: int, max_clauses: int) -> Ints:
    """Return as many of the first features as keep the reach and leaf clauses within the cap."""
    for count, groups in enumerate(_groups(cuts, features)):
        if (int(groups.max()) + 1) * (2 * (count + 1) * (2**depth - 1) + 2**depth) > max_clauses:
            return features[:count]
    return features


class Encoding:
    """The variables and clauses for a complete tree on some features. Rows that are alike there are merged."""

    def __init__(self, cuts: Cuts, features: Ints, depth: int) -> None:
        self.cuts, self.features, self.n_inner = cuts, features.tolist(), 2**depth - 1
        *_, groups = _groups(cuts, features)
        _, self.rows, self.weights = np.unique(groups, return_index=True, return_counts=True)
        self.n_variables = 0
        self.uses = self._variables(self.n_inner, len(features))
        most = max(len(cuts.of(feature)) for feature in features)
        self.beyond = self._variables(self.n_inner, most - 1)  # [m, k]: the node's cut comes after its feature's k-th
        self.label = self._variables(self.n_inner + 1)
        self.reaches = self._variables(self.n_inner, 2, len(self.rows))  # [m, side, row]
        self.error = self._variables(len(self.rows))

    def _variables(self, *shape: int) -> Ints:
        first = self.n_variables
        self.n_variables += int(np.prod(shape))
        return np.arange(first, self.n_variables).reshape(shape)

    def rules(self) -> Iterator[Rule]:
        """Yield the hard clauses, but for "each node uses exactly one feature"."""
        for beyond in self.beyond.tolist():
            yield from (([later], [earlier]) for earlier, later in pairwise(beyond))
        for place, feature in enumerate(self.features):
            yield from self._reach_rules(place, feature)
        labels = self.cuts.labels[self.rows]
        for leaf, label in enumerate(self.label):
            conditions, at = [np.where(labels, ~label, label)], self.n_inner + leaf
            while at:
                at, side = divmod(at - 1, 2)
                conditions.append(self.reaches[at, side])
            yield from zip(np.column_stack(conditions).tolist(), self.error[:, None].tolist(), strict=True)

    def _reach_rules(self, place: int, feature: int) -> Iterator[Rule]:
        size = len(self.cuts.of(feature))
        if size <= self.beyond.shape[1]:
            yield from (([uses], [~end]) for uses, end in np.c_[self.uses[:, place], self.beyond[:, size - 1]].tolist())
        for side, edges in enumerate(self.cuts.edges(feature)[:, self.rows]):
            always, never = (size, 0) if side else (0, size)
            order = edges.argsort(kind="stable")
            ends = np.searchsorted(edges[order], np.arange(size + 2)).tolist()
            for node, uses in enumerate(self.uses[:, place].tolist()):
                reaches = self.reaches[node, side, order].tolist()
                passes = (~self.beyond[node] if side else self.beyond[node]).tolist()
                for edge, (start, stop) in enumerate(pairwise(ends)):
                    if edge != never:
                        yield [uses] if edge == always else [uses, passes[edge - 1]], reaches[start:stop]

    def encode(self, tree: Tree) -> Flags:
        """Give every variable its value for a tree on these features."""
        values, nodes = np.zeros(self.n_variables, np.bool_), [tree]
        for at in range(self.n_inner):
            node = nodes[at]
            if not isinstance(node, Split):  # an early leaf is any split with that leaf on both sides
                node = Split(self.features[0], self.cuts.of(self.features[0])[0], node, node)
            values[self.uses[at, self.features.index(node.feature)]] = True
            values[self.beyond[at, : self.cuts.of(node.feature).index(node.cut)]] = True
            values[self.reaches[at]] = np.stack(self.cuts.sides(node.feature, node.cut))[:, self.rows]
            nodes += [node.left, node.right]
        values[self.label] = nodes[self.n_inner :]
        values[self.error] = lost(self.cuts, tree)[self.rows]
        return values

    def decode(self, values: Flags, at: int = 0) -> Tree:
        """Read the complete tree from a solution."""
        if at >= self.n_inner:
            return int(values[self.label[at - self.n_inner]])
        feature = self.features[values[self.uses[at]].argmax()]
        cut = self.cuts.of(feature)[values[self.beyond[at]].sum()]
        return Split(feature, cut, self.decode(values, 2 * at + 1), self.decode(values, 2 * at + 2))


def solve(encoding: Encoding, hint: Tree, budget: float, seed: int) -> Solution | None:
    """Search from `hint` for `budget` of CP-SAT's deterministic time. Return None if it ends before any solution."""
    from ortools.sat.python import cp_model  # slow to import, and not needed to predict

    # Filling the message directly is several times faster than making an object for each variable.
    model = cp_model.CpModel()
    proto = model.proto
    for _ in range(encoding.n_variables):
        proto.variables.add().domain.extend((0, 1))
    for uses in encoding.uses.tolist():
        proto.constraints.add().exactly_one.literals.extend(uses)
    for conditions, consequences in encoding.rules():
        constraint = proto.constraints.add()
        constraint.enforcement_literal.extend(conditions)
        constraint.bool_and.literals.extend(consequences)
    proto.objective.vars.extend(encoding.error.tolist())
    proto.objective.coeffs.extend(encoding.weights.tolist())
    proto.solution_hint.vars.extend(range(encoding.n_variables))
    proto.solution_hint.values.extend(encoding.encode(hint).astype(int).tolist())

    solver = cp_model.CpSolver()
    settings = solver.parameters
    settings.num_workers, settings.max_deterministic_time, settings.random_seed = 1, budget, seed % 2**31
    # Simplifying these clauses can take the whole of a small budget, and was not seen to give better trees.
    settings.cp_model_presolve = settings.use_sat_inprocessing = False
    settings.linearization_level = settings.symmetry_level = settings.cp_model_probing_level = 0
    settings.catch_sigint_signal = False  # or Ctrl-C would pass for the end of the budget
    status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return None
    tree = encoding.decode(np.array(list(solver.response_proto.solution), np.bool_))
    return Solution(tree, round(solver.objective_value), status == cp_model.OPTIMAL)
