"""Models that read a number as missing: XGBoost's `missing=` and LightGBM's `zero_as_missing`.

An attacker can move a cell onto that number, so it must be part of the trees; recoding the rows would not do.
"""

from collections.abc import Mapping
from functools import partial
from math import inf, nextafter
from typing import Any

import numpy as np

from robustcli.errors import InputError
from robustcli.model.checks import check_size
from robustcli.model.ensemble import LEAF, NODE, NUMERIC, Ensemble

MAX_NODES = 2_000_000


def read_as_missing(trees: Ensemble, spans: Mapping[int, tuple[float, float]]) -> Ensemble:
    """Return trees that route each feature's span, `below < x <= last`, as they route NaN.

    A split then changes sides up to three times along its feature, and each stretch gets its own copy of a subtree.
    """
    old = trees.nodes.tolist()

    nodes: list[list[Any]] = []
    sources, roots = [], []
    for root in trees.roots.tolist():
        roots.append(len(nodes))
        # The old node, the stretch `low < x <= high` left of each feature, and the new parent's field to fill.
        stack: list[tuple[int, dict[int, tuple[float, float]], list[Any], int]] = [(root, {}, [0], 0)]
        while stack:
            at, stretches, parent, field = stack.pop()
            threshold, feature, left, right, category_set, missing_left = node = list(old[at])
            branches = [] if feature == LEAF else [(left, stretches), (right, stretches)]
            if branches and category_set == NUMERIC and feature in spans:
                (below, last), (low, high) = spans[feature], stretches.get(feature, (-inf, inf))
                side = partial(_goes_left, threshold, missing_left, below, last)
                turns = (
                    cut
                    for cut in (threshold, below, last)
                    if low < cut < high and side(cut) != side(nextafter(cut, inf))
                )
                cut = next(turns, None)
                if cut is None:
                    stack.append((left if side(high) else right, stretches, parent, field))
                    continue
                node = [cut, feature, 0, 0, NUMERIC, last <= cut]  # NaN goes wherever the number does
                branches = [(at, stretches | {feature: stretch}) for stretch in ((low, cut), (cut, high))]
            parent[field] = len(nodes)
            nodes.append(node)
            sources.append(at)
            stack.extend((child, kept, node, slot) for slot, (child, kept) in enumerate(branches, start=2))
            if len(nodes) > MAX_NODES:
                raise InputError(
                    f"This model cannot be verified: it reads a number as missing, which takes over {MAX_NODES:,} "
                    "nodes to state exactly. Fit it with NaN for missing cells."
                )
    check_size(len(nodes), len(trees.base), "nodes by classes")
    return trees._replace(
        nodes=np.array(list(map(tuple, nodes)), NODE), values=trees.values[sources], roots=np.array(roots, np.uint32)
    )


def _goes_left(threshold: float, missing_left: bool, below: float, last: float, x: float) -> bool:
    return missing_left if below < x <= last else x <= threshold
