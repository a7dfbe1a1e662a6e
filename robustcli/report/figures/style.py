"""What all figures share: their look, each method's colour and marker, and an axis of tasks."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from math import ceil
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from robustcli.records.manifest import Manifest

GREY = "#555555"
# Okabe and Ito's colours, with a darker yellow. There is one marker more, so that no pair recurs soon.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C7A00")
_PANELS_ACROSS = 3
_MARKERS = "osDvPX<>*"
_SETTINGS = {
    "text.parse_math": False,  # labels are users' text
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#dddddd",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "savefig.dpi": 150,
    "savefig.bbox": "tight",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


class Picture(NamedTuple):
    """A figure, with the stem of its files and the words that go with it."""

    name: str
    title: str
    caption: str
    figure: Figure

    def saved_as(self, suffix: str) -> bytes:
        file = BytesIO()
        # Without a date, the same records give the same file.
        self.figure.savefig(file, format=suffix, metadata={"CreationDate": None} if suffix == "pdf" else None)
        return file.getvalue()


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save inside this block, so that no matplotlibrc has a say."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def look(manifest: Manifest, column: str) -> dict[str, Any]:
    """A method's colour and marker, the same in every figure of a folder."""
    index = list(manifest.columns).index(column)
    return {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def add_legend(figure: Figure, manifest: Manifest, columns: Iterable[str], extra: Mapping[str, Any]) -> None:
    """Name the methods, and the `extra` handles, to the right of the panels."""
    shown = set(columns)
    names = [name for name in manifest.columns if name in shown]
    methods = [(manifest.columns[name].title, Line2D([], [], linestyle="", **look(manifest, name))) for name in names]
    put_legend(figure, [*methods, *extra.items()])


def put_legend(figure: Figure, entries: Iterable[tuple[str, Any]]) -> None:
    """Label each handle, to the right of the panels."""
    labels, handles = zip(*entries, strict=True)
    legend = figure.legend(handles, ["-"] * len(handles), loc="outside right center", frameon=False)
    # Set afterwards, as matplotlib may drop a label that starts with an underscore.
    for text, label in zip(legend.texts, labels, strict=True):
        text.set_text(label)


def task_panels(manifest: Manifest, tasks: Iterable[str], xlabel: str, ylabel: str) -> tuple[Figure, dict[str, Axes]]:
    """Return a figure with a panel for each distinct task."""
    rows = list(dict.fromkeys(tasks))
    down = ceil(len(rows) / _PANELS_ACROSS)
    across = ceil(len(rows) / down)
    figure = Figure(figsize=(3.1 * across + 2, 2.7 * down + 0.2), layout="constrained")
    panels = {row: figure.add_subplot(down, across, index + 1) for index, row in enumerate(rows)}
    for index, (row, axes) in enumerate(panels.items()):
        axes.set(title=manifest.rows[row].title, xlabel=xlabel, ylabel="" if index % across else ylabel)
        axes.grid()
    return figure, panels


def task_axis(axes: Axes, manifest: Manifest, cells: Iterable[tuple[str, str]]) -> dict[tuple[str, str], float]:
    """Give each task a band of the x axis, and return the place of each (row, column) in it."""
    pairs = set(cells)
    rows = [row for row in manifest.rows if any(row == pair[0] for pair in pairs)]
    columns = [column for column in manifest.columns if any(column == pair[1] for pair in pairs)]
    titles = [manifest.rows[row].title for row in rows]
    axes.set_xticks(range(len(rows)), titles, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(rows) - 0.5)
    axes.grid(axis="y")
    for index in range(1, len(rows), 2):
        axes.axvspan(index - 0.5, index + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
    return {
        (row, column): rows.index(row) + 0.8 * ((columns.index(column) + 0.5) / len(columns) - 0.5)
        for row, column in pairs
    }


def task_axis_inches(cells: Sequence[tuple[str, str]]) -> float:
    n_rows, n_columns = (len(set(names)) for names in zip(*cells, strict=True))
    return max(3.0, n_rows * max(0.35, 0.075 * n_columns))
