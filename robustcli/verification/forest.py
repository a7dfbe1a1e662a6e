"""The part of a model that is still in play inside a box."""

from typing import NamedTuple

import numpy as np

from robustcli.compiled import as_int, inner
from robustcli.model.arrays import Flags, Floats, Ints, Records
from robustcli.model.ensemble import LEAF, Ensemble
from robustcli.verification.duel import Box, Duel, sides

# Trees are laid out depth first, so a split's left child is the next node.
OPEN_NODE = np.dtype(
    [
        ("margin", np.float64),  # at a leaf; infinite where no attack can end
        ("toll", np.float64),  # see `relaxation`
        ("best_toll", np.float64),
        ("drift", np.float64),
        ("cost", np.float64),
        ("origin", np.uint32),  # the model's node
        ("right", np.uint32),  # 0 at a leaf
        ("side", np.uint32),  # 2 * the cut above this node, + 1 on its right side; one past the last at a root
        ("cut", np.uint32),  # at a split: its index in `Forest.cuts`; at a leaf: a model's node with its scores
    ],
    align=True,
)
CUT = np.dtype([("threshold", np.float64), ("feature", np.uint32), ("origin", np.uint32)], align=True)
N_NODES, N_TREES, N_CUTS = 0, 1, 2


class Cuts(NamedTuple):
    """The model's distinct (feature, threshold) pairs, sorted."""

    cuts: Records  # of CUT
    of_node: Ints  # (n_nodes,)


class Forest(NamedTuple):
    """Splits that the box leaves open, and the leaves below them. Arrays are sized for the whole model."""

    nodes: Records  # of OPEN_NODE
    roots: Ints
    cuts: Records  # of CUT, sorted
    sizes: Ints  # indexed by N_NODES, N_TREES, N_CUTS
    tolls: Floats  # (n_model_nodes,): kept from one box to the next
    ruled_out: Flags  # (n_model_nodes,): no attack in the box passes through this node
    used: Flags  # (n_model_cuts,): all False between calls
    renumbered: Ints  # (n_model_cuts,)
    stack: Ints  # (n_model_nodes,)


def list_cuts(model: Ensemble) -> Cuts:
    """Number the distinct splits."""
    splits = np.flatnonzero(model.nodes["feature"] != LEAF)
    features, thresholds = model.nodes["feature"][splits], model.nodes["threshold"][splits]
    order = np.argsort(thresholds)  # two sorts, by vectors and by radix, are several times faster than lexsort
    order = order[np.argsort(features.astype(np.min_scalar_type(features.max(initial=0)))[order], kind="stable")]
    features, thresholds = features[order], thresholds[order]
    new = np.ones(len(splits), np.bool_)
    new[1:] = (features[1:] != features[:-1]) | (thresholds[1:] != thresholds[:-1])
    cuts = np.empty(new.sum(), CUT)
    cuts["feature"], cuts["threshold"], cuts["origin"] = features[new], thresholds[new], np.arange(len(cuts))
    of_node = np.zeros(len(model.nodes), np.uint32)
    of_node[splits[order]] = np.cumsum(new) - 1
    return Cuts(cuts, of_node)


def make_forest(model: Ensemble, cuts: Cuts) -> Forest:
    """Allocate once for all rows."""
    n_nodes, n_cuts = len(model.nodes), len(cuts.cuts)
    return Forest(
        nodes=np.empty(n_nodes, OPEN_NODE),
        roots=np.empty(len(model.roots), np.uint32),
        cuts=np.empty(n_cuts, CUT),
        sizes=np.zeros(3, np.int64),
        tolls=np.zeros(n_nodes),
        ruled_out=np.zeros(n_nodes, np.bool_),
        used=np.zeros(n_cuts, np.bool_),
        renumbered=np.empty(n_cuts, np.uint32),
        stack=np.empty(n_nodes, np.int64),
    )


@inner
def restrict(
    model: Ensemble, duel: Duel, of_node: Ints, candidates: Records, box: Box, forest: Forest
) -> tuple[float, int]:
    """Fill `forest` for `box`. Return the margin of the base and the settled trees, and the nodes visited.

    `candidates` are sorted cuts that include all those still open.
    """
    nodes, stack = forest.nodes, forest.stack
    settled, size, n_trees, visits = duel.base, 0, 0, 0
    for root in model.roots:
        first, waiting, at = size, 0, as_int(root)
        while True:
            source = model.nodes[at]
            visits += 1
            ends = source["feature"] == LEAF or forest.ruled_out[at]
            if not ends:
                feature = np.uint32(source["feature"])
                left, right = sides(source, box.low[feature], box.high[feature], model.category_sets)
                if left != right:
                    at = as_int(source["left"] if left else source["right"])
                    continue
            node = nodes[size]
            node["origin"], node["cut"], node["right"] = at, at, 0
            size += 1
            if not ends:
                stack[waiting] = size - 1
                waiting += 1
                at = as_int(source["left"])
                continue
            node["margin"] = np.inf if forest.ruled_out[at] else duel.floors[at]
            # Close the splits whose right side is done. One whose two leaves are the same becomes that leaf.
            while waiting > 0 and nodes[stack[waiting - 1]]["right"] != 0:
                waiting -= 1
                if stack[waiting] == size - 3 and _same_leaf(model, nodes, size - 2, size - 1):
                    size -= 2
                    merged = nodes[size - 1]
                    merged["margin"], merged["cut"], merged["right"] = nodes[size]["margin"], nodes[size]["cut"], 0
            if waiting == 0:
                break
            nodes[stack[waiting - 1]]["right"] = size
            at = as_int(model.nodes[nodes[stack[waiting - 1]]["origin"]]["right"])
        if size == first + 1:
            settled, size = settled + nodes[first]["margin"], first
        else:
            forest.roots[n_trees] = first
            n_trees += 1
    forest.sizes[N_NODES], forest.sizes[N_TREES] = size, n_trees
    _number_cuts(model, of_node, candidates, forest)
    return settled, visits + len(candidates) // 4


@inner
def _same_leaf(model: Ensemble, nodes: Records, one: int, other: int) -> bool:
    if nodes[one]["margin"] != nodes[other]["margin"]:
        return False
    # Equal margins are not enough: other scores could round differently in a tie.
    for label in range(len(model.base)):
        if model.values[nodes[one]["cut"], label] != model.values[nodes[other]["cut"], label]:
            return nodes[one]["margin"] == np.inf
    return True


@inner
def _number_cuts(model: Ensemble, of_node: Ints, candidates: Records, forest: Forest) -> None:
    nodes = forest.nodes[: forest.sizes[N_NODES]]
    for node in nodes:
        if node["right"] != 0:
            forest.used[of_node[node["origin"]]] = True
    n_cuts = 0
    for index in range(len(candidates)):
        origin = candidates[index]["origin"]
        if forest.used[origin]:
            forest.used[origin], forest.renumbered[origin] = False, n_cuts
            forest.cuts[n_cuts] = candidates[index]
            n_cuts += 1
    forest.sizes[N_CUTS] = n_cuts
    for root in forest.roots[: forest.sizes[N_TREES]]:
        nodes[root]["side"], nodes[root]["toll"], nodes[root]["drift"] = 2 * n_cuts, 0.0, 0.0
    for at in range(len(nodes)):
        if nodes[at]["right"] != 0:
            cut = nodes[at]["cut"] = forest.renumbered[of_node[nodes[at]["origin"]]]
            source = model.nodes[nodes[at]["origin"]]
            left, right = nodes[at + 1], nodes[nodes[at]["right"]]
            left["side"], left["toll"], left["drift"] = 2 * cut, forest.tolls[source["left"]], 0.0
            right["side"], right["toll"], right["drift"] = 2 * cut + 1, forest.tolls[source["right"]], 0.0


@inner
def keep_tolls(model: Ensemble, forest: Forest) -> None:
    """Store the present tolls for the next `restrict`."""
    nodes = forest.nodes
    for at in range(forest.sizes[N_NODES]):
        if nodes[at]["right"] != 0:
            source = model.nodes[nodes[at]["origin"]]
            forest.tolls[source["left"]] = nodes[at + 1]["toll"]
            forest.tolls[source["right"]] = nodes[nodes[at]["right"]]["toll"]
