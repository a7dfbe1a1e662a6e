"""Demšar's diagram of mean ranks."""

from collections.abc import Iterator
from itertools import pairwise
from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robustcli.records.manifest import Manifest
from robustcli.report.comparison import Comparison
from robustcli.report.figures.style import GREY, Picture, look
from robustcli.report.ranks import Ranking, rank, signed_ranks
from robustcli.report.significance import LEVEL

_LINE_INCHES = 0.24  # the unit of the y axis, which runs downwards
_GROUP_GAP = 0.45


def critical_difference(comparison: Comparison) -> Iterator[Picture]:
    ranking = rank(comparison)
    if ranking is None:
        return
    manifest, k = comparison.manifest, len(ranking.ranks)
    first_label = 1 + _GROUP_GAP * len(ranking.groups)
    depth = first_label + ceil(k / 2)
    figure = Figure(figsize=(max(4, 0.4 * k), _LINE_INCHES * depth))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(1, k), ylim=(depth, 0), xticks=range(1, k + 1), yticks=[])
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.set_title(f"Mean rank on {len(ranking.rows)} tasks (1 is best)", pad=46)
    _draw_ruler(axes, ranking)
    _draw_methods(axes, manifest, ranking, first_label)
    for index, span in enumerate(ranking.groups, start=1):
        heights = [_GROUP_GAP * index + 0.1] * 2
        axes.plot(span, heights, color=GREY, linewidth=3.5, solid_capstyle="projecting", clip_on=False)
    axes.text((1 + k) / 2, depth, "\n".join(_tests(comparison, ranking)), ha="center", va="top", color=GREY, size=8)
    yield Picture("critical-difference", "Ranks across tasks", _caption(comparison, ranking), figure)


def _draw_ruler(axes: Axes, ranking: Ranking) -> None:
    """With few tasks the critical difference is longer than the axis, and only its value is shown."""
    length, fits = ranking.critical_difference, ranking.critical_difference <= len(ranking.ranks) - 1
    if fits:
        axes.plot([1, 1 + length], [-1.5] * 2, color="black", marker="|", linewidth=1, clip_on=False)
    axes.text(1, -1.8, f"Critical difference {length:.2f}" + ("" if fits else ", longer than the axis"), size=8)


def _draw_methods(axes: Axes, manifest: Manifest, ranking: Ranking, first_label: float) -> None:
    """The better half is named on the left and the rest on the right, in an order in which no lines cross."""
    k = len(ranking.ranks)
    for index, (column, mean_rank) in enumerate(ranking.ranks.items()):
        left = index < k / 2
        height = first_label + (index if left else k - 1 - index)
        edge = 1 - 0.04 * (k - 1) if left else k + 0.04 * (k - 1)
        corners = ([mean_rank, mean_rank, edge], [0, height, height])
        axes.plot(*corners, markevery=[0], linewidth=1.1, clip_on=False, zorder=3, **look(manifest, column))
        axes.annotate(
            f"{manifest.columns[column].title} ({mean_rank:.2f})",
            (edge, height),
            xytext=(-4 if left else 4, 0),
            textcoords="offset points",
            ha="right" if left else "left",
            va="center",
            annotation_clip=False,
        )


def _tests(comparison: Comparison, ranking: Ranking) -> Iterator[str]:
    columns = comparison.manifest.columns
    if ranking.friedman is not None:
        yield f"Friedman test: p = {ranking.friedman:.2g}"
    if tests := [f"{columns[test.column].title}: {test.holm:.2g}" for test in signed_ranks(comparison)]:
        yield f"Wilcoxon test against {columns[comparison.reference].title}, Holm-adjusted p:"
        yield from (";   ".join(tests[start : start + 4]) for start in range(0, len(tests), 4))


def _caption(comparison: Comparison, ranking: Ranking) -> str:
    manifest = comparison.manifest
    sentences = [
        "Methods ranked by mean proved robust accuracy. A bar joins those that Nemenyi's test does not tell apart "
        f"at the {LEVEL:.0%} level, or all of them if Friedman's test finds no difference."
    ]
    if rows := [row.title for name, row in manifest.rows.items() if name not in ranking.rows]:
        sentences.append(f"Tasks left out, as a method has no result there: {', '.join(rows)}.")
    if columns := [column.title for name, column in manifest.columns.items() if name not in ranking.ranks]:
        sentences.append(f"Methods left out, as they have no result: {', '.join(columns)}.")
    if open_rows := [manifest.rows[row].title for row in ranking.rows if _may_reorder(comparison, ranking, row)]:
        sentences.append(f"Undecided rows could change the order on: {', '.join(open_rows)}.")
    return " ".join(sentences)


def _may_reorder(comparison: Comparison, ranking: Ranking, row: str) -> bool:
    cells = [comparison.scores[row, column] for column in ranking.ranks]
    spans = sorted((cell.mean or 0.0, cell.upper or 0.0) for cell in cells)
    return any(below[0] < above[1] and above[0] <= below[1] for below, above in pairwise(spans))
