"""Turn a real table into the finite numbers and plain boxes that growers take, and their trees back.

A column of categories becomes their rank by a class's share. A column with empty cells becomes two, which put those
cells far below and far above all values, so that a split can send them either way.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from robustcli.model.arrays import Floats, Ints, as_table
from robustcli.model.ensemble import LEAF, Ensemble
from robustcli.model.threat import Threat, plain_threat, ranges_of

_PRIOR_ROWS = 10  # pull a rare category's share towards that of all rows
_MOST_RANKINGS = 16
_SAMPLE_CELLS = 2**15


class _Feature(NamedTuple):
    """One column of the growers' table."""

    source: int
    down: float
    up: float
    ranks: Floats | None = None  # by category code; the last is for unseen categories
    missing: int = 0  # -1 or 1: empty cells lie below or above all values
    beyond: float = 0.0  # a threshold past this, on that side, parts empty cells from all others


class Encoding(NamedTuple):
    """How to read trees that were grown on an encoded table."""

    typical: Floats  # by column. Where training saw no empty cell, one is routed as this value.
    features: Sequence[_Feature] | None = None  # None: the columns as they are
    n_categories: int = 0

    def restore(self, tree: Ensemble) -> Ensemble:
        """Return the tree on the user's own columns."""
        nodes = tree.nodes.view(np.uint8).copy().view(tree.nodes.dtype)
        if self.features is None:
            nodes["missing_left"] = self.typical[nodes["feature"]] <= nodes["threshold"]
            return tree._replace(nodes=nodes)
        sets: list[np.ndarray] = []
        for at in np.flatnonzero(nodes["feature"] != LEAF):
            node, typical = nodes[at], self.typical[nodes["feature"][at]]
            feature, threshold = self.features[node["feature"]], node["threshold"]
            node["feature"] = feature.source
            node["missing_left"] = feature.missing < 0 if feature.missing else typical <= threshold
            if (feature.missing < 0 and threshold < feature.beyond) or (
                feature.missing > 0 and threshold >= feature.beyond
            ):
                node["threshold"] = feature.missing * np.inf
            if feature.ranks is not None:
                left = feature.ranks <= node["threshold"]
                if left[-1]:  # the format sends unseen categories right
                    left, node["missing_left"] = ~left, not node["missing_left"]
                    node["left"], node["right"] = node["right"], node["left"]
                node["category_set"], node["threshold"] = len(sets), 0.0
                sets.append(np.pad(left[:-1], (0, self.n_categories + 1 - len(left))))
        return tree._replace(nodes=nodes, category_sets=np.array(sets, np.bool_).reshape(len(sets), self.n_categories))


def encode(
    X: Floats, labels: Ints, copies: Ints, threat: Threat, categories: Mapping[int, Sequence[Any]], *, has_missing: bool
) -> tuple[Floats, Threat, Encoding]:
    """Return the growers' table, their threat, and the way back.

    Bounds are left out: a box that is cut off at them reaches the same sides of every threshold between them.
    """
    down, up = (np.where(threat.whole, np.floor(radii), radii) for radii in (threat.down, threat.up))
    if not (has_missing or categories or threat.blank.any() or np.isinf(down + up).any()):
        return X, plain_threat(down, up)._replace(movers=threat.movers), Encoding(_typical(X))
    features, columns = [], []
    for source in range(X.shape[1]):
        values = X[:, source]
        if source not in categories:
            forms = [(_Feature(source, down[source], up[source]), values)]
        elif down[source] == 0:
            codes = np.where(np.isnan(values), -1, values).astype(np.int64)
            rankings = _rankings(codes, labels, copies, len(categories[source]))
            forms = [(_Feature(source, 0.0, 0.0, r), np.where(codes < 0, np.nan, r[codes])) for r in rankings]
        else:  # the attacker picks it, so it tells nothing
            forms = [(_Feature(source, 0.0, 0.0), np.zeros(len(X)))]
        for form in forms:
            blank = threat.blank[source] and (source not in categories or down[source] == 0)
            for feature, column in _without_gaps(*form, threat.movers[labels] if blank else None):
                features.append(feature)
                columns.append(column)
    table = as_table(np.column_stack(columns))
    plain = plain_threat(*np.array([(feature.down, feature.up) for feature in features]).T.copy())
    encoding = Encoding(_typical(table), features, max(map(len, categories.values()), default=0))
    return table, plain._replace(movers=threat.movers), encoding


def _typical(X: Floats) -> Floats:
    """The medians of some evenly spaced rows."""
    sample = X[:: -(-len(X) // np.clip(_SAMPLE_CELLS // X.shape[1], 9, 255))]
    return np.sort(sample, axis=0)[len(sample) // 2]


def _rankings(codes: Ints, labels: Ints, copies: Ints, n_categories: int) -> Iterator[Floats]:
    """Rank the categories by each class's share of their rows. With two classes, one ranking is the other reversed."""
    sizes, seen = np.bincount(labels, copies), codes >= 0
    counts = np.bincount(codes[seen], copies[seen], n_categories + 1)
    for label in np.argsort(-sizes, kind="stable")[: _MOST_RANKINGS if len(sizes) > 2 else 1]:
        hits = np.bincount(codes[seen], (copies * (labels == label))[seen], n_categories + 1)
        shares = (hits + _PRIOR_ROWS * sizes[label] / sizes.sum()) / (counts + _PRIOR_ROWS)
        yield np.argsort(np.argsort(shares, kind="stable")).astype(np.float64)


def _without_gaps(feature: _Feature, values: Floats, blankers: np.ndarray | None) -> Iterator[tuple[_Feature, Floats]]:
    """Yield finite columns with finite radii. `blankers` flags the rows whose cell may be emptied or filled."""
    empty, (least, most) = np.isnan(values), ranges_of(values[:, None])[0]
    span = most - least or max(1.0, abs(most))
    down, up = min(feature.down, 2 * span), min(feature.up, 2 * span)
    if blankers is None and not empty.any():
        yield feature._replace(down=down, up=up), values
        return
    below, above = least - 2 * (down + up) - span, most + 2 * (down + up) + span
    low, high = (feature._replace(down=down, up=up, missing=side) for side in (-1, 1))
    lows, highs = np.where(empty, below, values), np.where(empty, above, values)
    if blankers is not None:
        # Emptying a cell is an unlimited move to that end. A cell that may be filled starts at the other end.
        low, high = low._replace(down=2 * (above - below)), high._replace(up=2 * (above - below))
        lows, highs = np.where(blankers, highs, lows), np.where(blankers, lows, highs)
    yield low._replace(beyond=least - down), lows
    yield high._replace(beyond=most + up), highs
