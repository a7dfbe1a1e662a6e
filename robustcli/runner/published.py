"""Published cells: a CSV with the columns dataset, method, mean and, optionally, std, verdict and epsilon.

That of networks also has the columns iteration and measure.
"""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from robustcli.errors import InputError, describe
from robustcli.records.manifest import Published
from robustcli.runner.experiment import EXPERIMENTS
from robustcli.strict_yaml import read_small_file

Figures = dict[tuple[str, ...], Published]  # by (iteration, measure); a tree method has one, at ()
PublishedCells = dict[tuple[str, str], Figures]  # by (dataset, method)


def read_published(names: Iterable[str], folder: Path) -> PublishedCells:
    """Read bundled tables, or files relative to `folder`. The keys are the naming columns, case-folded."""
    bundled = {path.stem: path for path in sorted((EXPERIMENTS / "published").glob("*.csv"))}
    cells: PublishedCells = {}
    for name in names:
        path = bundled.get(name, folder / name)
        if not path.is_file():
            raise InputError(f"`published` names {path}, which is no file. Give a CSV or one of: {', '.join(bundled)}.")
        for pair, figures in _read_table(path).items():
            cells.setdefault(pair, {}).update(figures)
    return cells


def _read_table(path: Path) -> PublishedCells:
    try:
        reader = csv.DictReader(io.StringIO(read_small_file(path).decode("utf-8-sig"), newline=""), restval="")
        lines = [(reader.line_num, line) for line in reader]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not CSV in UTF-8: {error}.") from None
    if not {"dataset", "method", "mean"} <= set(reader.fieldnames or ()):
        raise InputError(f"{path} needs a first line with the comma-separated columns dataset, method and mean.")

    cells: PublishedCells = {}
    first_method: dict[str, str] = {}  # a paper's verdicts are those of its first column
    for number, line in lines:
        dataset, method = line["dataset"].strip().casefold(), line["method"].strip().casefold()
        figures = cells.setdefault((dataset, method), {})
        stage = tuple(line[name].strip().casefold() for name in ("iteration", "measure") if name in line)
        if None in line or stage in figures:
            raise InputError(f"{path}, line {number}: too many fields, or a second value for the same cell.")
        values = {name: line.get(name, "").strip() or None for name in ("mean", "std", "verdict", "epsilon")}
        values["reference"] = first_method.setdefault(dataset, method)
        try:
            figures[stage] = Published.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{path}, line {number}: {describe(error.errors()[0])}") from None
    return cells
