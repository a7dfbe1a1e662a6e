"""Guessing how long jobs take, in order to start the long ones first. No result depends on it."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from robustcli.records.folder import Results
from robustcli.records.manifest import Column, Manifest
from robustcli.records.record import Record
from robustcli.runner.kinds import n_values
from robustcli.runner.methods import METHODS

_LEAST_SECONDS = 0.003
_UNKNOWN_SECONDS = 5.0  # for a solver, a network or a user's method: enough to go early, and to get workers


def seconds_of(record: Record) -> float:
    if record.status == "timeout":
        return record.time_limit or 0.0
    training = sum(epoch.seconds for stage in record.stages for epoch in stage.history)
    attacks = sum(stage.best.seconds for stage in record.stages)
    return training + attacks + record.metrics.get("fit_seconds", 0) + record.metrics.get("verify_seconds", 0)


def estimate_cells(results: Results, rows: Iterable[str]) -> dict[tuple[str, str], float]:
    """Seconds per job on `rows`: the cell's saved mean, or else a guess, corrected by the column's other cells."""
    manifest = results.manifest
    millions = {row: n_values(manifest, row) / 1e6 for row in rows}
    cells = {(cell.row, cell.column): cell for cell in manifest.cells if cell.row in millions}
    guesses = {(row, column): _guess(manifest, manifest.columns[column], millions[row]) for row, column in cells}
    measured, corrections = {}, defaultdict(list)
    for (row, column), cell in cells.items():
        if times := [seconds_of(record) for record in results.of(cell) if record.status != "error"]:
            measured[row, column] = fmean(times) + _LEAST_SECONDS
            corrections[column].append(measured[row, column] / guesses[row, column])
    return {pair: guess * fmean(corrections[pair[1]] or [1]) for pair, guess in guesses.items()} | measured


def _guess(manifest: Manifest, column: Column, millions: float) -> float:
    parameters = column.parameters
    if manifest.kind == "networks":
        rounds, is_wide = parameters.get("rounds", 1), parameters["network"].startswith("wrn")
        members = rounds * (rounds + 1) / 2 * parameters.get("copies", 1) * (7 if is_wide else 1)
        return _UNKNOWN_SECONDS + 0.01 * millions * members * parameters["epochs"] * (parameters["attack_steps"] + 2)
    if (pace := getattr(METHODS.get(column.method), "pace", None)) is None:
        return _UNKNOWN_SECONDS + millions
    return _LEAST_SECONDS + millions * pace * (parameters.get("n_estimators") or 100) / 100
