"""The sentences that go over and under the tables of networks."""

import json
from collections.abc import Iterable, Iterator
from math import sqrt

from robustcli.attacks import FEWEST_CLASSES_FOR_DLR, NOT_STANDARD
from robustcli.records.manifest import Cell
from robustcli.records.stage import MEASURES
from robustcli.report.networks.sheet import Sheet
from robustcli.report.significance import LEVEL


def caption(sheet: Sheet, row: str, subject: str) -> str:
    manifest, cells = sheet.results.manifest, sheet.cells(row)
    seeds = max(cell.repeats for cell in cells)
    text = f"{manifest.experiment} on {row}, ε = {manifest.rows[row].epsilon * 255:.4g}/255: {subject}, {seeds} seed(s)"
    if all(map(sheet.is_full_scale, cells)):
        return text
    return f"{text}. Not at the paper's scale or settings, so not a reproduction of its figures."


def under(sheet: Sheet, row: str, tested: bool) -> Iterator[str]:
    cells, columns = sheet.cells(row), sheet.results.manifest.columns
    yield from _sample_sizes(sheet, cells)
    yield (
        "Each model is from its best epoch on held-out training images. Last epoch: Clean / PGD-20 without that choice."
    )
    if "worst" in sheet.measures:
        yield "Worst counts an error at any step of any attack run. Rank by it; a stronger attack may still find more."
        if any(sheet.stages(cell) and not sheet.met_every_attack(cell) for cell in cells):
            yield "A method that met fewer attacks than another has no Worst."
    records = [record for cell in cells for record in sheet.results.of(cell) if record.stages]
    if "autoattack" in sheet.measures and any(record.metrics["classes"] < FEWEST_CLASSES_FOR_DLR for record in records):
        yield NOT_STANDARD
    if tested:
        reference = columns[sheet.reference].title
        yield (
            f"Mean ± std over seeds. • {reference} is significantly better, ○ significantly worse (paired t-test, "
            f"{LEVEL:.0%} level). Win/Tie/Loss counts the measures, for {reference}."
        )
    if sheet.paper and not any(cell.published_stages for cell in cells):
        yield "The experiment names no published values for this dataset and ε."
    yield from _settings(sheet, cells)
    yield from gaps(sheet, cells)


def gaps(sheet: Sheet, cells: Iterable[Cell]) -> Iterator[str]:
    """Name what is missing."""
    for cell in cells:
        records = sheet.results.of(cell)
        causes = [f"seed {record.random_state}: {record.error}" for record in records if record.status != "ok"]
        if untried := cell.repeats - len(records):
            causes.append(f"{untried} of {cell.repeats} seed(s) not finished")
        if causes:
            yield f"{sheet.title(cell)} on {cell.row} is incomplete ({'; '.join(causes)})."


def _sample_sizes(sheet: Sheet, cells: list[Cell]) -> Iterator[str]:
    measures: dict[int, dict[str, None]] = {}
    for name in sheet.measures:
        for entry in filter(None, (sheet.entry(cell, name) for cell in cells)):
            measures.setdefault(entry.images, {})[MEASURES[name]] = None
    for images, titles in measures.items():
        error = f"one standard error is up to {50 / sqrt(images):.1f} points"
        yield f"{', '.join(titles)}: the first {images:,} test images; {error}."


def _settings(sheet: Sheet, cells: list[Cell]) -> Iterator[str]:
    changes = {sheet.title(cell): sheet.results.manifest.columns[cell.column].changed for cell in cells}
    first = next(iter(changes.values()))
    shared = {name: value for name, value in first.items() if all((name, value) in c.items() for c in changes.values())}
    own = {title: {name: c[name] for name in c if name not in shared} for title, c in changes.items()}
    for subject, changed in (("All methods differ", shared), *((f"{title} differs", c) for title, c in own.items())):
        if changed:
            listed = ", ".join(f"{name}={json.dumps(value)}" for name, value in changed.items())
            yield f"{subject} from the paper's settings by {listed}."
