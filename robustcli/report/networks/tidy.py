"""A sheet as CSV, with one line per method, iteration and measure. Accuracies are fractions."""

from collections.abc import Iterator

from robustcli.records.manifest import Cell
from robustcli.records.spreadsheet import to_csv
from robustcli.report.networks.sheet import Sheet

_OURS = ("dataset", "method", "iteration", "metric", "mean", "std", "seeds", "test_images", "verdict", "p_value")
_CONTEXT = ("epsilon", "reference", "paper_scale")


def to_tidy_csv(sheet: Sheet) -> str:
    header = (*_OURS, *(("paper_mean", "difference") if sheet.paper else ()), *_CONTEXT)
    lines = (line for cell in sheet.results.manifest.cells for line in _lines(sheet, cell))
    return to_csv(header, ({name: line.get(name) for name in header} for line in lines))


def _lines(sheet: Sheet, cell: Cell) -> Iterator[dict[str, object]]:
    manifest, full_scale = sheet.results.manifest, sheet.is_full_scale(cell)
    for iteration in range(1, sheet.rounds(cell) + 1):
        for measure in sheet.measures:
            if (entry := sheet.entry(cell, measure, iteration)) is None:
                continue
            verdict = sheet.verdict(cell, measure) if iteration == sheet.rounds(cell) else None
            published = cell.published_stages.get(iteration, {}).get(measure)
            yield {
                "dataset": cell.row,
                "method": sheet.title(cell),
                "iteration": iteration,
                "metric": measure,
                "mean": entry.mean,
                "std": entry.std,
                "seeds": len(entry.scores),
                "test_images": entry.images,
                "verdict": verdict and verdict.outcome,
                "p_value": verdict and verdict.p_value,
                "paper_mean": published,
                "difference": entry.mean - published if published is not None and full_scale else None,
                "epsilon": manifest.rows[cell.row].epsilon,
                "reference": manifest.columns[sheet.reference].title,
                "paper_scale": full_scale,
            }
