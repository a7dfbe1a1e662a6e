"""Networks: learning curves, and accuracy per boosting iteration."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from robustcli.records.manifest import Cell
from robustcli.records.stage import MEASURES
from robustcli.report.figures.style import Picture, add_legend, look
from robustcli.report.networks.sheet import Sheet

_CURVES = {"loss": "Training loss", "clean": "Held-out clean accuracy (%)", "robust": "Held-out PGD accuracy (%)"}


def network_pictures(sheet: Sheet) -> Iterator[Picture]:
    if cells := [cell for cell in sheet.results.manifest.cells if sheet.stages(cell)]:
        if max(map(sheet.rounds, cells)) > 1:
            yield _iterations(sheet, cells)
        yield _learning_curves(sheet, cells)


def _iterations(sheet: Sheet, cells: Sequence[Cell]) -> Picture:
    labels = {name: f"{MEASURES[name]} test accuracy (%)" for name in ("clean", "pgd20")}
    figure, panels = _panels(sheet, cells, labels, "Boosting iteration")
    for cell, measure in product(cells, labels):
        steps, style = range(1, sheet.rounds(cell) + 1), look(sheet.results.manifest, cell.column)
        accuracies = [100 * entry.mean for step in steps if (entry := sheet.entry(cell, measure, step))]
        panels[cell.row, measure].plot(steps, accuracies, **style)
        if len(steps) == 1:
            panels[cell.row, measure].axhline(accuracies[0], color=style["color"], linestyle=":")
    caption = "Means over seeds. A dotted line is a single model. The tables give the sampling error."
    return Picture("boosting-iterations", "Accuracy per boosting iteration", caption, figure)


def _learning_curves(sheet: Sheet, cells: Sequence[Cell]) -> Picture:
    figure, panels = _panels(sheet, cells, _CURVES, "Epoch")
    for cell, name in product(cells, _CURVES):
        for iteration in range(1, sheet.rounds(cell) + 1):
            stages = sheet.stages(cell, iteration).values()
            curve = np.mean([[getattr(epoch, name) for epoch in stage.history] for stage in stages], axis=0)
            epochs = (iteration - 1) * len(curve) + np.arange(1, len(curve) + 1)
            style = look(sheet.results.manifest, cell.column)
            panels[cell.row, name].plot(epochs, curve * (1 if name == "loss" else 100), markevery=[-1], **style)
    caption = (
        "Means over seeds; a marker ends each member's training. Accuracies are the whole ensemble's, on training "
        "images that were held out. The methods' losses are different functions, and cannot be compared."
    )
    return Picture("learning-curves", "Learning curves", caption, figure)


def _panels(
    sheet: Sheet, cells: Sequence[Cell], labels: dict[str, str], across: str
) -> tuple[Figure, dict[tuple[str, str], Axes]]:
    """A line of panels for each dataset."""
    manifest, rows = sheet.results.manifest, list(dict.fromkeys(cell.row for cell in cells))
    figure = Figure(figsize=(3.3 * len(labels) + 2, 3 * len(rows)), layout="constrained")
    panels = dict(zip(product(rows, labels), figure.subplots(len(rows), len(labels)).flat, strict=True))
    for (row, name), axes in panels.items():
        axes.set(title=manifest.rows[row].title[-40:], xlabel=across, ylabel=labels[name])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid()
    add_legend(figure, manifest, (cell.column for cell in cells), {})
    return figure, panels
