"""Numbers that stand for an empty cell, such as `--na -1`. An attacker who can reach one can empty the cell."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from math import inf, isfinite, nextafter
from typing import Any

import numpy as np

from robustcli.model.arrays import Flags, Floats, Ints, as_table
from robustcli.model.importers.sentinel import read_as_missing
from robustcli.model.model import Model
from robustcli.model.threat import Threat
from robustcli.verification.duel import corners
from robustcli.verification.radius import PRECISION, Radii


def with_markers(model: Model, X: Floats, threat: Threat) -> tuple[Model, Threat]:
    """Make the trees read each marker as an empty cell, in the columns where the box of a row of `X` holds it.

    Doing so in every column would multiply the size of deep trees. Who may pick any category may pick a marker.
    """
    for marker, columns in _read_as_numbers(model):
        reached = np.where(columns & _reaches(X, threat, marker).any(axis=0), marker, np.nan)
        if spans := {at: (nextafter(x, -inf), x) for at, x in enumerate(reached.tolist()) if isfinite(x)}:
            oracle = model.oracle and partial(_ask, model.oracle, reached)
            model = replace(model, trees=read_as_missing(model.trees, spans), oracle=oracle, oracle_proba=None)
    if model.missing_markers and model.allows_missing:
        free = np.isin(np.arange(model.n_features), list(model.categories)) & np.isinf(threat.down)
        threat = threat._replace(blank=threat.blank | free)
    return model, threat


def short_of_markers(radii: Radii, model: Model, X: Floats, labels: Ints, threat: Threat) -> Radii:
    """End each proof before its row reaches a marker that `with_markers` left out, and drop the attacks on one."""
    lower, upper, adversarial = radii
    unlimited = threat._replace(down=np.where(threat.down, inf, 0.0), up=np.where(threat.up, inf, 0.0))
    for marker, columns in _read_as_numbers(model):
        left_out = columns & ~_reaches(X, threat, marker).any(axis=0)
        ahead = left_out & _reaches(X, unlimited, marker) & threat.movers[labels][:, None]
        radius = np.where(marker > X, threat.up, threat.down)
        multiples = np.divide(np.abs(np.nextafter(marker, X) - X), radius, out=np.full(X.shape, inf), where=ahead)
        lower = np.minimum(lower, np.maximum(multiples.min(axis=1) * (1 - PRECISION), 1))
        misread = (left_out & (adversarial == marker)).any(axis=1)
        upper, adversarial = np.where(misread, inf, upper), np.where(misread[:, None], np.nan, adversarial)
    return Radii(lower, upper, adversarial)


def _read_as_numbers(model: Model) -> Iterator[tuple[Floats, Flags]]:
    """Yield each marker's number in each column, and the columns in which some split tells it from an empty cell."""
    markers, nodes = model.scaled_markers, model.trees.nodes
    if markers is None and model.missing_markers:
        from robustcli.words import marker_numbers  # it imports pandas

        markers = np.outer(marker_numbers(model.missing_markers), np.ones(model.n_features))
    for marker in markers if markers is not None and model.allows_missing else ():
        apart = nodes["feature"][(marker[nodes["feature"]] <= nodes["threshold"]) != nodes["missing_left"]]
        columns = np.isin(np.arange(model.n_features), apart) & np.isfinite(marker)
        columns[list(model.categories)] = False
        yield marker, columns


def _reaches(X: Floats, threat: Threat, marker: Floats) -> Flags:
    """Flag the cells that the attacker can set to the marker."""
    low, high = corners(X, threat)
    return ((low <= marker) & (marker <= high)) | (np.isnan(X) & threat.blank)


def _ask(oracle: Callable[[Floats], Any], marker: Floats, table: Floats) -> Any:
    return oracle(as_table(np.where(table == marker, np.nan, table)))
