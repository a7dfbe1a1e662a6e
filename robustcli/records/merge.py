"""Several output folders read as one."""

from collections.abc import Iterable, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import Any

from robustcli.errors import InputError
from robustcli.records.folder import Folder, Results
from robustcli.records.manifest import Cell, Column, Manifest, Row
from robustcli.records.record import SHARES, Record

_OF_THE_TABLE = ("kind", "folds", "seed")
_OF_A_ROW = ("fingerprint", "epsilon")
_OF_A_COLUMN = ("method", "method_version", "verifier_version", "budget", "curve_steps", "ceiling")


def read_together(paths: Sequence[Path]) -> Results:
    """Merge the folders' tables, unless a row or a column would mix settings. A job counts once."""
    parts = {path: Folder(path).read() for path in paths}
    if len(parts) == 1:
        return parts[paths[0]]
    manifests = {path: results.manifest for path, results in parts.items()}
    _refuse_conflicts(manifests)
    records: dict[str, Record] = {}
    disputed = set()
    for results in parts.values():
        for key, record in results.records.items():
            kept = records[key] = max(records.get(key, record), record, key=_worth)  # the first of equals
            if kept.status == record.status == "ok" and _scores(kept) != _scores(record):
                disputed.add(key)
    left_out, damaged = (sum(getattr(part, name) for part in parts.values()) for name in ("left_out", "damaged"))
    return Results(_union(list(manifests.values())), records, left_out, damaged, len(disputed))


def _refuse_conflicts(manifests: Mapping[Path, Manifest]) -> None:
    seen: dict[str, tuple[Path, Any]] = {}
    for path, manifest in manifests.items():
        for name, value in _settings(manifest):
            first, usual = seen.setdefault(name, (path, value))
            if value != usual:
                raise InputError(
                    f"{first} and {path} differ in {name}: {usual} against {value}. "
                    "Table them apart, or run one again with the other's settings."
                )


def _settings(manifest: Manifest) -> Iterable[tuple[str, Any]]:
    yield from ((name, getattr(manifest, name)) for name in _OF_THE_TABLE)
    for key, row in manifest.rows.items():
        yield from ((f"the {name} of {key}", getattr(row, name)) for name in _OF_A_ROW)
    for key, column in manifest.columns.items():
        yield from ((f"the {name} of {key}", getattr(column, name)) for name in _OF_A_COLUMN)
        yield from ((f"{key}.{name}", value) for name, value in column.parameters.items())
        yield f"the parameters of {key}", column.parameters  # one side may lack a name


def _union(manifests: Sequence[Manifest]) -> Manifest:
    rows: dict[str, Row] = {}
    columns: dict[str, Column] = {}
    cells: dict[tuple[str, str], Cell] = {}
    for manifest in manifests:
        rows, columns = rows | manifest.rows | rows, columns | manifest.columns | columns
        for cell in manifest.cells:
            cells[cell.row, cell.column] = _fuller(cells.get((cell.row, cell.column), cell), cell)
    merged = Manifest(
        **{name: getattr(manifests[0], name) for name in _OF_THE_TABLE},
        experiment=" + ".join(dict.fromkeys(manifest.experiment for manifest in manifests)),
        cells_with_tolerance=max(manifest.cells_with_tolerance for manifest in manifests),
        also=list(dict.fromkeys(metric for manifest in manifests for metric in manifest.also)),
        rows=rows,
        columns=columns,
        cells=[cells[row, column] for row in rows for column in columns if (row, column) in cells],
    )
    for manifest in manifests:  # settings can be equal and yet spelt apart, as 1 and 1.0 are
        for (row, column), jobs in manifest.jobs.items():
            if not jobs.keys() <= merged.jobs[row, column].keys():
                raise InputError(f"The folders spell the parameters of {column} differently. Table them apart.")
    return merged


def _fuller(first: Cell, second: Cell) -> Cell:
    """The most repeats and the highest time limit, so that a timeout under a lower one counts as not run."""
    effort = {
        "repeats": max(first.repeats, second.repeats),
        "time_limit": max(first.time_limit, second.time_limit, key=lambda limit: limit or inf),
    }
    return second.model_copy(update={name: value for name, value in first if value} | effort)


def _worth(record: Record) -> tuple[bool, float]:
    return record.status == "ok", record.time_limit or 0


def _scores(record: Record) -> list[Any]:
    return [*map(record.metrics.get, SHARES), *(stage.best.scores for stage in record.stages)]
