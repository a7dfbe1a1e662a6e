"""MRBoost's smallest margin against its guarantee."""

from collections.abc import Iterator

from matplotlib.lines import Line2D

from robustcli.records.folder import Results
from robustcli.report.figures.style import GREY, Picture, add_legend, look, task_panels


def smallest_margins(results: Results) -> Iterator[Picture]:
    manifest = results.manifest
    curves = {(c.row, c.column): record.margins for c in manifest.cells for record in results.of(c) if record.margins}
    if not curves:
        return
    figure, panels = task_panels(manifest, (row for row, _ in curves), "Rounds", "Smallest margin")
    for (row, column), margins in curves.items():
        style = look(manifest, column)
        panels[row].plot(margins.rounds, margins.smallest, markevery=[-1], **style)
        panels[row].plot(margins.rounds, margins.guaranteed, color=style["color"], linestyle="--")
    for axes in panels.values():
        axes.set_ylim(-1.05, max(axes.dataLim.y1, 0) + 0.1)  # a guarantee under -1 says nothing
        axes.axhline(0, color=GREY, linewidth=0.8)
    add_legend(figure, manifest, (c for _, c in curves), {"guarantee": Line2D([], [], color=GREY, linestyle="--")})
    caption = (
        "The least lead in vote share of a row's own class, over the first fold's training rows and their boxes. "
        "Above 0, all of them are robust; where boxes of two classes meet, no model gets there. "
        "The guarantee is mean(γ) − A/(ηT) − η/2."
    )
    yield Picture("smallest-margin", "Smallest margin and its guarantee", caption, figure)
