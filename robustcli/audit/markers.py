"""Numbers that stand for an empty cell, such as `--na -1`. An attacker who can reach one can empty the cell."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from robustcli.model.arrays import Floats, as_table
from robustcli.model.importers.sentinel import read_as_missing
from robustcli.model.model import Model
from robustcli.model.threat import Threat
from robustcli.verification.duel import corners


def with_markers(model: Model, markers: Floats, X: Floats, threat: Threat) -> Model:
    """Make the trees read each marker as an empty cell, in the columns where the box of a row of `X` holds it.

    Doing so in every column would multiply the size of deep trees.
    """
    if not len(markers := markers[np.isfinite(markers)]):
        return model
    low, high = corners(X, threat)
    for marker in markers.tolist():
        # A column that still holds the number was written as booleans, which are never markers.
        reached = np.flatnonzero(((low <= marker) & (marker <= high)).any(axis=0) & (marker != X).all(axis=0))
        if features := sorted(set(reached.tolist()) - set(model.categories)):
            trees = read_as_missing(model.trees, set(features), np.nextafter(marker, -np.inf), marker)
            oracle = model.oracle and partial(_ask, model.oracle, features, marker)
            model = replace(model, trees=trees, oracle=oracle, oracle_proba=None)
    return model


def _ask(oracle: Callable[[Floats], Any], features: list[int], marker: float, table: Floats) -> Any:
    table = table.copy()
    table[:, features] = np.where(table[:, features] == marker, np.nan, table[:, features])
    return oracle(as_table(table))
