"""From a request, and what its folder was asked before, to the folder's new manifest."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from robustcli.data.store import Store
from robustcli.errors import InputError
from robustcli.records.manifest import Cell, Column, Manifest, Row, Tolerance
from robustcli.records.record import Parameters
from robustcli.records.stage import MEASURES
from robustcli.runner.kinds import family_of
from robustcli.runner.methods import METHODS
from robustcli.runner.published import Figures
from robustcli.runner.request import Request
from robustcli.runner.schema import DatasetEntry, Experiment, MethodEntry


class _Effort(NamedTuple):
    """What may differ between the cells of one row or column."""

    repeats: int
    time_limit: float | None


def plan(request: Request, store: Store, earlier: Manifest | None) -> Manifest:
    """The requested cells, and those earlier ones that would still be run in just the same way.

    Every row and column is defined afresh, and an earlier cell stays only if that gives it the jobs it had. So no
    row or column mixes two settings.
    """
    if earlier and earlier.kind != request.experiment.kind:
        raise InputError(f"The output folder holds a run of {earlier.kind}. Choose another --out.")
    rows = _rows(request, store, earlier.rows if earlier else {})
    columns = _columns(request, earlier.columns if earlier else {})
    asked = {
        (row, column): _Effort(request.repeats(row, entry), request.time_limit(entry))
        for row, (column, entry) in product(request.datasets, request.methods.items())
    }
    if earlier is None:
        return _manifest(request, rows, columns, asked)
    before = {(cell.row, cell.column): _Effort(cell.repeats, cell.time_limit) for cell in earlier.cells}
    redefined = _manifest(request, rows, columns, before | asked).jobs
    kept = {pair: before[pair] for pair in before if redefined.get(pair, {}).keys() == earlier.jobs[pair].keys()}
    return _manifest(request, rows, columns, kept | asked)


def _rows(request: Request, store: Store, earlier: dict[str, Row]) -> dict[str, Row]:
    # What only --dataset named stays in the table; what was taken out of the file leaves it.
    listed = {entry.name: entry for entry in request.experiment.datasets}
    extra = {name: DatasetEntry(name=name) for name, row in earlier.items() if not row.listed}
    rows = {}
    for name, entry in {**listed, **extra, **listed, **request.datasets}.items():
        if name not in earlier and name not in request.datasets:
            continue
        family = family_of(request.experiment.kind, entry.table)
        data, epsilon = family.find(name), request.epsilon(entry)
        # Data can be absent only in a dry run, or for a row that this run does not touch.
        last_seen = earlier[name].fingerprint if name in earlier else ""
        rows[name] = Row(
            title=name if epsilon == data.epsilon else f"{name} (ε={epsilon:g})",
            fingerprint=family.fingerprint(data, store) if family.is_here(data, store) else last_seen,
            epsilon=epsilon,
            listed=name in listed,
            table=entry.table,
        )
    return rows


def _columns(request: Request, earlier: dict[str, Column]) -> dict[str, Column]:
    listed = {entry.column: entry for entry in request.experiment.methods}
    extra = {name: MethodEntry(name=name) for name, column in earlier.items() if not column.listed and name in METHODS}
    columns = {}
    for name, entry in {**listed, **extra, **listed, **request.methods}.items():
        if name in request.methods:
            columns[name] = _column(request, entry, request.overrides[name], request.experiment, listed=name in listed)
        elif name in earlier:  # an untouched column keeps what --set gave it
            columns[name] = _column(request, entry, earlier[name].overrides, earlier[name], listed=name in listed)
    return columns


def _column(
    request: Request, entry: MethodEntry, overrides: Parameters, scoring: Experiment | Column, *, listed: bool
) -> Column:
    method = entry.method
    parameters = method.resolve(request.experiment.parameters_of(entry) | overrides)
    return Column(
        title=entry.title,
        method=method.name,
        method_version=method.version_with(parameters),
        parameters=parameters,
        changed={name: value for name, value in parameters.items() if (name, value) not in method.defaults.items()},
        overrides=overrides,
        verifier_version=request.family.scoring_version,
        budget=scoring.budget,
        curve_steps=scoring.curve_steps,
        ceiling=entry.ceiling,
        listed=listed,
    )


def _manifest(
    request: Request, rows: dict[str, Row], columns: dict[str, Column], efforts: dict[tuple[str, str], _Effort]
) -> Manifest:
    cells = [
        _cell(request, row, rows[row], column, columns[column], efforts[row, column])
        for row, column in product(rows, columns)
        if (row, column) in efforts
    ]
    experiment = request.experiment
    return Manifest(
        kind=experiment.kind,
        experiment=request.name,
        folds=experiment.folds,
        seed=experiment.seed,
        cells_with_tolerance=len(experiment.datasets) * sum(m.column in experiment.check for m in experiment.methods),
        also=list(experiment.also),
        rows={cell.row: rows[cell.row] for cell in cells},
        columns={name: column for name, column in columns.items() if any(cell.column == name for cell in cells)},
        cells=cells,
    )


def _cell(request: Request, dataset: str, row: Row, method: str, column: Column, effort: _Effort) -> Cell:
    figures = _published(request, dataset, row, (method, column.title))
    return Cell(
        row=dataset,
        column=method,
        **effort._asdict(),
        published=figures.get(()),
        published_stages=_by_iteration(figures),
        tolerance=_tolerance(request, dataset, method),
    )


def _published(request: Request, dataset: str, row: Row, spellings: Iterable[str]) -> Figures:
    """The cell's published figures at the row's epsilon, each under the first of the `spellings` that has it."""
    usual = row.epsilon if row.table else request.family.find(dataset).epsilon
    found: Figures = {}
    for spelling in spellings:
        for stage, figure in request.published.get((dataset.casefold(), spelling.casefold()), {}).items():
            if row.epsilon == (usual if figure.epsilon is None else figure.epsilon):
                found.setdefault(stage, figure)
    return found


def _by_iteration(figures: Figures) -> dict[int, dict[str, float]]:
    stages: dict[int, dict[str, float]] = defaultdict(dict)
    for stage, figure in figures.items():
        match stage:
            case (iteration, measure) if figure.mean is not None and iteration.isdecimal() and measure in MEASURES:
                stages[int(iteration)][measure] = figure.mean
    return stages


def _tolerance(request: Request, dataset: str, column: str) -> Tolerance | None:
    check = request.experiment.check.get(column)
    if check is None:
        return None
    usual = Tolerance(below=check.tolerance, above=check.tolerance)
    for exception in check.exceptions:
        if dataset in exception.datasets:
            return usual.model_copy(update=exception.model_dump(exclude={"datasets"}, exclude_none=True))
    return usual
