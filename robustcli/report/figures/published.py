"""Our cells against the published ones."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from robustcli.report.comparison import Comparison
from robustcli.report.figures.style import GREY, Picture, add_legend, look, task_axis, task_axis_inches

_SQUARE_INCHES = 3.6


def against_published(comparison: Comparison) -> Iterator[Picture]:
    manifest = comparison.manifest
    points = {
        pair: (cell.mean, scores.mean, scores.upper)
        for pair, scores in comparison.scores.items()
        if (cell := scores.cell.published) and cell.mean is not None
        if scores.mean is not None and scores.upper is not None
    }
    if not points:
        return
    widths = [_SQUARE_INCHES, task_axis_inches(list(points))]
    figure = Figure(figsize=(sum(widths) + 2.8, _SQUARE_INCHES + 0.9), layout="constrained")
    scatter, gaps = figure.subplots(1, 2, width_ratios=widths)
    places = task_axis(gaps, manifest, points)
    for pair, (published, mean, upper) in points.items():
        style = look(manifest, pair[1]) | {"markevery": [0]}
        scatter.plot([published] * 2, [mean, upper], alpha=0.8, **style)
        gaps.plot([places[pair]] * 2, [mean - published, upper - published], **style)
    span = (min(map(min, points.values())) - 0.03, max(map(max, points.values())) + 0.03)
    scatter.plot(span, span, color=GREY, linewidth=0.8, zorder=1)
    scatter.set(xlim=span, ylim=span, xlabel="Published robust accuracy", ylabel="Our robust accuracy")
    scatter.grid()
    gaps.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    gaps.set_ylabel("Ours less published")
    add_legend(figure, manifest, (column for _, column in points), {})
    caption = "One marker per cell with a published value. Above the grey line, ours is the higher."
    if any(mean != upper for _, mean, upper in points.values()):
        caption += " A marker counts only rows proved robust, and its stalk adds the undecided ones."
    yield Picture("published", "Ours against published", caption, figure)
