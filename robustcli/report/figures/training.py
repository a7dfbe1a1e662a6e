"""Adversarial training error against splits, and against rounds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, SymmetricalLogLocator

from robustcli.records.folder import Results
from robustcli.records.manifest import Manifest
from robustcli.records.record import Curve
from robustcli.report.figures.style import GREY, Picture, add_legend, look, task_panels

_BAND_OPACITY = 0.25


def training_errors(results: Results) -> Iterator[Picture]:
    for unit in ("splits", "rounds"):
        curves = {
            (cell.row, cell.column): record.curve
            for cell in results.manifest.cells
            for record in results.of(cell)
            if record.curve and record.curve.unit == unit
        }
        if curves:
            yield _picture(results.manifest, curves, unit)


def _picture(manifest: Manifest, curves: dict[tuple[str, str], Curve], unit: str) -> Picture:
    figure, panels = task_panels(manifest, (row for row, _ in curves), unit.capitalize(), "Adversarial training error")
    for (row, column), curve in curves.items():
        on_top = 2 + 1 / (1 + list(manifest.columns).index(column))  # where curves coincide, the first method shows
        _draw(panels[row], curve, look(manifest, column) | {"zorder": on_top})
    for axes in panels.values():
        axes.set_ylim(bottom=0)
        # One model may stop at 3 steps and another at 300. The scale is linear below 1, to show 0 splits.
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.xaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=1, subs=(1, 3)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlim(axes.dataLim.x0, max(axes.dataLim.x1, 3) * 1.15)

    caption = "The share of the first fold's training rows that have an attack. A marker ends each curve."
    extra: dict[str, Any] = {}
    for column in dict.fromkeys(column for (_, column), curve in curves.items() if curve.bounds):
        dashes = Line2D([], [], color=look(manifest, column)["color"], linestyle="--")
        extra[f"{manifest.columns[column].title}'s bound"] = dashes
    if extra:
        caption += " A dashed line is the bound on that error which the method's training proves."
    if any(any(curve.undecided) for curve in curves.values()):
        extra["undecided rows"] = Patch(color=GREY, alpha=_BAND_OPACITY, linewidth=0)
        caption += " A band adds the rows that the verifier left undecided: the exact error lies within it."
    add_legend(figure, manifest, (column for _, column in curves), extra)
    return Picture(f"training-error-{unit}", f"Training error against {unit}", caption, figure)


def _draw(axes: Axes, curve: Curve, style: dict[str, Any]) -> None:
    axes.plot(curve.steps, curve.errors, markevery=[-1], clip_on=False, **style)
    if any(curve.undecided):
        highest = np.add(curve.errors, curve.undecided)
        axes.fill_between(curve.steps, curve.errors, highest, color=style["color"], alpha=_BAND_OPACITY, linewidth=0)
    if curve.bounds:
        style["marker"] = "_" if len(curve.steps) == 1 else ""  # one point makes no line
        axes.plot(curve.steps, curve.bounds, linestyle="--", clip_on=False, **style)
