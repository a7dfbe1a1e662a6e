"""Running time per method and task."""

from collections.abc import Iterator
from math import ceil, floor, log10
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from robustcli.records.folder import Results
from robustcli.report.figures.style import GREY, Picture, add_legend, look, task_axis, task_axis_inches
from robustcli.report.scores import collect

_PANELS = {"fit_seconds": "Training, CPU seconds", "verify_seconds": "Verifying, CPU seconds"}
_SHORTEST = 1e-4  # a coarse clock may read 0, which a log scale cannot show
_TIMED_OUT: dict[str, Any] = {"marker": "^", "markerfacecolor": "none", "linestyle": "", "markersize": 7}


def running_times(results: Results) -> Iterator[Picture]:
    manifest = results.manifest
    scores = {name: {(c.row, c.column): collect(results, c, name) for c in manifest.cells} for name in _PANELS}
    cells = [pair for pair, cell in scores["fit_seconds"].items() if cell.low or cell.timed_out]
    if not cells:
        return
    figure, extra = Figure(figsize=(task_axis_inches(cells) + 2.4, 6), layout="constrained"), {}
    for axes, (metric, label) in zip(figure.subplots(2, sharex=True), _PANELS.items(), strict=True):
        places, heights = task_axis(axes, manifest, cells), []
        for pair in cells:
            cell, style = scores[metric][pair], look(manifest, pair[1])
            if cell.mean is not None:
                heights.append(max(cell.mean, _SHORTEST))
                axes.plot(places[pair], heights[-1], **style)
            elif metric == "fit_seconds":
                heights.append(max(cell.timed_out[0].time_limit or 0, _SHORTEST))
                axes.plot(places[pair], heights[-1], **style | _TIMED_OUT)
                extra["timed out at this limit"] = Line2D([], [], color=GREY, **_TIMED_OUT)
        lowest, highest = log10(min(heights, default=1)), log10(max(heights, default=1))
        axes.set_ylim(10 ** floor(lowest) / 1.3, 10 ** ceil(highest) * 1.3)  # whole decades, so that ticks show
        axes.set(yscale="log", ylabel=label)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.label_outer()
    add_legend(figure, manifest, (column for _, column in cells), extra)
    caption = "Mean CPU time of a finished fold, on one thread and a log scale."
    if extra:
        caption += " An open triangle is a cell that ran into its limit, which covers training and verifying together."
    yield Picture("running-time", "Running time", caption, figure)
