"""Figures of one model: its robust accuracy against the radius, and its regions on two features."""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from robustcli.audit.threats import column_titles, unit_of
from robustcli.errors import InputError, printable
from robustcli.model.arrays import Floats, as_table
from robustcli.model.predictor import evaluate
from robustcli.model.threat import Epsilon
from robustcli.report.figures.style import COLOURS, GREY, house_style, put_legend
from robustcli.verification.duel import corners
from robustcli.verification.radius import Radii
from robustcli.verification.result import Verification
from robustcli.verification.verify import verify

_MOST_BOXES, _MOST_CELLS, _MOST_CURVES = 500, 600, 4
_VERDICT_MARKERS = {"robust": "o", "broken": "x", "undecided": "^"}


def plot_radii(result: Verification) -> Figure:
    """Draw the proved robust accuracy against the radius, and each class's robust recall if there are few."""
    radii, unit, classes = result.radii, unit_of(result.threat, result.model), result.model.classes
    finite = radii.upper[np.isfinite(radii.upper) & (radii.upper > 0)]
    multiples = np.linspace(0, max(2.0, np.quantile(finite, 0.9) if len(finite) else 0), 500)
    with house_style():
        figure = Figure(figsize=(7, 3.8), layout="constrained")
        axes, x = figure.add_subplot(), multiples * unit.size
        proved, unbroken = radii.robust_accuracy(multiples), (radii.upper > multiples[:, None]).mean(axis=1)
        legend: dict[str, Any] = {"All rows": axes.plot(x, proved, color="black", linewidth=2)[0]}
        if (unbroken > proved).any():
            legend["Undecided"] = axes.fill_between(x, proved, unbroken, color="#cccccc", linewidth=0)
        for label in np.unique(result.labels[result.labels >= 0]) if len(classes) <= _MOST_CURVES else ():
            recall = Radii(*(part[result.labels == label] for part in radii)).robust_accuracy(multiples)
            legend[f"Class {printable(classes[label])}"] = axes.plot(x, recall, color=COLOURS[label])[0]
        legend["The stated threat"] = axes.axvline(unit.size, color=GREY, linestyle=":")
        axes.set(xlabel=f"Radius ε ({unit.name})", ylabel="Share proved robust", xlim=(0, x[-1]), ylim=(0, 1.02))
        axes.grid()
        put_legend(figure, legend.items())
    return figure


def plot_regions(model: Any, X: ArrayLike, y: ArrayLike, epsilon: "Epsilon | None" = None) -> Figure:
    """Draw where a model of two features gives which class, and up to 500 rows with their threat boxes."""
    return draw_regions(verify(model, X, y, epsilon))


def draw_regions(result: Verification) -> Figure:
    model = result.model
    if model.n_features != 2 or model.categories:
        raise InputError(f"Only a model of two number columns can be drawn, and this one has {model.n_features}.")
    rows = np.flatnonzero(~np.isnan(result.X).any(axis=1) & (result.labels >= 0))
    if not len(rows):
        raise InputError("No row has both cells filled, so there is nothing to draw.")
    rows = rows[:: -(-len(rows) // _MOST_BOXES)]
    X, labels = as_table(result.X[rows]), result.labels[rows]
    span = np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1.0)
    low, high = (np.where(result.threat.movers[labels, None], corner, X) for corner in corners(X, result.threat))
    low, high = np.maximum(low, X.min(axis=0) - span / 2), np.minimum(high, X.max(axis=0) + span / 2)
    across, upward = (
        _edges(result, f, low[:, f].min() - span[f] / 20, high[:, f].max() + span[f] / 20) for f in (0, 1)
    )
    centres = np.stack(np.meshgrid((across[1:] + across[:-1]) / 2, (upward[1:] + upward[:-1]) / 2), axis=-1)
    regions = evaluate(model.trees, as_table(centres.reshape(-1, 2)))[1].reshape(centres.shape[:2])
    colours = np.resize(COLOURS, len(model.classes))
    with house_style():
        figure = Figure(figsize=(7, 5), layout="constrained")
        axes, palette = figure.add_subplot(), ListedColormap(colours.tolist())
        axes.pcolormesh(
            across, upward, regions, cmap=palette, vmin=-0.5, vmax=len(colours) - 0.5, alpha=0.18, rasterized=True
        )
        outlines = np.stack([low, np.c_[high[:, 0], low[:, 1]], high, np.c_[low[:, 0], high[:, 1]]], axis=1)
        axes.add_collection(
            PolyCollection(list(outlines), facecolors="none", edgecolors=colours[labels], linewidths=0.4)
        )
        legend: list[tuple[str, Any]] = [(printable(c), Patch(color=colours[k])) for k, c in enumerate(model.classes)]
        for verdict, marker in _VERDICT_MARKERS.items():
            if (shown := getattr(result, verdict)[rows]).any():
                axes.scatter(X[shown, 0], X[shown, 1], c=colours[labels[shown]], marker=marker, s=14)
                legend.append((verdict, Line2D([], [], color=GREY, marker=marker, linestyle="")))
        xlabel, ylabel = map(printable, column_titles(model))
        axes.set(xlabel=xlabel, ylabel=ylabel, xlim=across[[0, -1]], ylim=upward[[0, -1]])
        put_legend(figure, legend)
    return figure


def _edges(result: Verification, feature: int, start: float, stop: float) -> Floats:
    """The model's own thresholds, so that the regions are exact, unless they are finer than a picture."""
    nodes = result.model.trees.nodes
    cuts = np.unique(nodes["threshold"][nodes["feature"] == feature])
    cuts = cuts[(start < cuts) & (cuts < stop)]
    return np.r_[start, cuts, stop] if len(cuts) < _MOST_CELLS else np.linspace(start, stop, _MOST_CELLS)
