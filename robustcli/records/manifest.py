"""What was asked of an output folder: the table's rows, columns and cells, and the jobs behind them."""

from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from robustcli.records.record import FORMAT, Job, Kind, Parameters
from robustcli.records.saved import Saved
from robustcli.table_file import TableFile


class Row(Saved):
    """A dataset. All of a row's cells share its data, epsilon and folds."""

    title: str
    fingerprint: str
    epsilon: float
    listed: bool  # by the experiment file, rather than by --dataset alone
    table: TableFile | None = Field(default=None, exclude=True)  # a user's; known only while `run` plans and works


class Column(Saved):
    """A method. All of a column's cells share its version and parameters."""

    title: str
    method: str
    method_version: str
    parameters: Parameters
    changed: Parameters  # those that differ from the method's defaults
    overrides: Parameters  # those that came from --set
    verifier_version: int
    budget: int
    curve_steps: int | None = None
    ceiling: bool = False
    listed: bool  # by the experiment file, rather than by --method alone


class Published(Saved):
    """A paper's cell. `mean` is None for its N/A; `verdict` is that of the method titled `reference` against it."""

    mean: float | None = Field(ge=0, le=1)
    std: float | None = None
    verdict: Literal["win", "tie", "loss", "n/a"] | None = None
    reference: str | None = None
    epsilon: float | None = None  # None: the dataset's usual one


class Tolerance(Saved):
    """How far under and over the published mean a cell may be. An exception has a `reason`."""

    below: float
    above: float
    reason: str = ""


class Cell(Saved):
    """One column on one row."""

    row: str
    column: str
    repeats: int = Field(ge=1)
    time_limit: float | None = None  # CPU seconds per job
    published: Published | None = None
    published_stages: dict[int, dict[str, float]] = {}  # a network's accuracies, by iteration and measure
    tolerance: Tolerance | None = None


class Manifest(Saved):
    """Rows and columns are in the table's order. A pair that was never asked for has no cell."""

    format: int = FORMAT
    kind: Kind = "trees"
    experiment: str
    folds: int = Field(ge=1)
    seed: int
    cells_with_tolerance: int = 0  # in the whole experiment, asked for or not
    also: list[str] = []  # metrics that get a table of their own, under that of robust accuracy
    rows: dict[str, Row]
    columns: dict[str, Column]
    cells: list[Cell] = Field(min_length=1)

    @model_validator(mode="after")
    def _cells_are_in_the_table(self) -> Self:
        if not all(cell.row in self.rows and cell.column in self.columns for cell in self.cells):
            raise ValueError("a cell names no row or column")
        if (self.folds == 1) != (self.kind == "networks"):
            raise ValueError("networks have one fold, and trees more")
        return self

    @cached_property
    def jobs(self) -> dict[tuple[str, str], dict[str, Job]]:
        """The jobs of each (row, column), by key, in order of repeat and fold."""
        return {(cell.row, cell.column): {job.key: job for job in self._jobs_of(cell)} for cell in self.cells}

    def _jobs_of(self, cell: Cell) -> list[Job]:
        row, column = self.rows[cell.row], self.columns[cell.column]
        return [
            Job(
                kind=self.kind,
                dataset=cell.row,
                fingerprint=row.fingerprint,
                table=row.table,
                epsilon=row.epsilon,
                method=column.method,
                method_version=column.method_version,
                parameters=column.parameters,
                folds=self.folds,
                repeat=repeat,
                fold=fold,
                seed=self.seed,
                verifier_version=column.verifier_version,
                budget=column.budget,
                curve_steps=column.curve_steps if repeat == fold == 0 else None,
                ceiling=column.ceiling,
            )
            for repeat in range(cell.repeats)
            for fold in range(self.folds)
        ]
