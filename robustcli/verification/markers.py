"""Numbers that stand for an empty cell, such as `--na -1`. An attacker who can reach one can empty the cell."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from robustcli.model.arrays import Flags, Floats, Ints, as_table
from robustcli.model.coding import numbers_among
from robustcli.model.importers.sentinel import read_as_missing
from robustcli.model.model import Model
from robustcli.model.threat import Threat
from robustcli.verification.duel import corners
from robustcli.verification.radius import PRECISION, Radii


def with_markers(model: Model, X: Floats, threat: Threat) -> Model:
    """Make the trees read each marker as an empty cell, in the columns where the box of a row of `X` holds it.

    Doing so in every column would multiply the size of deep trees.
    """
    for marker, columns in _read_as_numbers(model, X):
        if features := np.flatnonzero(columns & _reaches(X, threat, marker).any(axis=0)).tolist():
            trees = read_as_missing(model.trees, set(features), np.nextafter(marker, -np.inf), marker)
            oracle = model.oracle and partial(_ask, model.oracle, features, marker)
            model = replace(model, trees=trees, oracle=oracle, oracle_proba=None)
    return model


def short_of_markers(radii: Radii, model: Model, X: Floats, labels: Ints, threat: Threat) -> Radii:
    """End each proof before its row reaches a marker that `with_markers` left out, and drop the attacks on one."""
    lower, upper, adversarial = radii
    unlimited = threat._replace(down=np.where(threat.down, np.inf, 0.0), up=np.where(threat.up, np.inf, 0.0))
    for marker, columns in _read_as_numbers(model, X):
        left_out = columns & ~_reaches(X, threat, marker).any(axis=0)
        ahead = left_out & _reaches(X, unlimited, marker) & threat.movers[labels][:, None]
        radius = np.where(marker > X, threat.up, threat.down)
        multiples = np.divide(np.abs(np.nextafter(marker, X) - X), radius, out=np.full(X.shape, np.inf), where=ahead)
        lower = np.minimum(lower, np.maximum(multiples.min(axis=1) * (1 - PRECISION), 1))
        misread = (left_out & (adversarial == marker)).any(axis=1)
        upper, adversarial = np.where(misread, np.inf, upper), np.where(misread[:, None], np.nan, adversarial)
    return Radii(lower, upper, adversarial)


def _read_as_numbers(model: Model, X: Floats) -> Iterator[tuple[float, Flags]]:
    """Yield each marker, and the columns in which some split tells it from an empty cell."""
    nodes = model.trees.nodes
    for marker in numbers_among(model.missing_markers):
        apart = nodes["feature"][(marker <= nodes["threshold"]) != nodes["missing_left"]]
        # A column that still holds the number was written as booleans, which are never markers.
        columns = np.isin(np.arange(model.n_features), apart) & np.all(marker != X, axis=0)
        columns[list(model.categories)] = False
        yield marker, columns


def _reaches(X: Floats, threat: Threat, marker: float) -> Flags:
    """Flag the cells that the attacker can set to this number."""
    low, high = corners(X, threat)
    return ((low <= marker) & (marker <= high)) | (np.isnan(X) & threat.blank)


def _ask(oracle: Callable[[Floats], Any], features: list[int], marker: float, table: Floats) -> Any:
    table = table.copy()
    table[:, features] = np.where(table[:, features] == marker, np.nan, table[:, features])
    return oracle(as_table(table))
