"""The paper's layout as a grid of plain strings, which the text, Markdown and LaTeX formats dress."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from robustcli.report.comparison import Comparison
from robustcli.report.notes import caption, notes, win_tie_loss

_MARKS = {"win": "•", "loss": "○"}


@dataclass(frozen=True)
class Grid:
    """Each column is its heading, an entry per dataset, and then the summary entries."""

    caption: str
    stub: list[str]  # the first column
    groups: list[list[list[str]]]  # per method, the columns that must stay side by side
    n_datasets: int
    notes: list[str]

    @property
    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(self.stub, *(column for group in self.groups for column in group), strict=True))


def lay_out(comparison: Comparison) -> Grid:
    manifest = comparison.manifest
    stub = ["Dataset", *(row.title for row in manifest.rows.values()), "Average", "Win/Tie/Loss"]
    if len(manifest.columns) == 1:
        stub.pop()
    makers = (_ours, _published, _differences) if comparison.paper else (_ours,)
    groups = [[make(comparison, column)[: len(stub)] for make in makers] for column in manifest.columns]
    if ceilings := comparison.ceilings:
        average = fmean(ceilings.values()) if len(ceilings) == len(manifest.rows) else None
        bounds = ["-" if bound is None else _number(bound) for bound in (*map(ceilings.get, manifest.rows), average)]
        groups.append([["Ceiling", *bounds, ""][: len(stub)]])
    return Grid(caption(comparison), stub, groups, len(manifest.rows), notes(comparison))


def _ours(comparison: Comparison, column: str) -> list[str]:
    return [
        comparison.manifest.columns[column].title,
        *(_cell(comparison, row, column) for row in comparison.manifest.rows),
        _average(comparison, column),
        "" if column == comparison.reference else win_tie_loss(comparison.tally(column)),
    ]


def _cell(comparison: Comparison, row: str, column: str) -> str:
    scores = comparison.scores.get((row, column))
    if scores is None or scores.mean is None or scores.upper is None:
        return "N/A" if scores and scores.not_available else "-"
    text = _interval(scores.mean, scores.upper)
    if scores.std is not None:
        text += f"±{_number(scores.std)}"
    if comparison.is_short(row, column):
        text += "†"
    verdict = comparison.verdicts.get((row, column))
    if verdict and verdict.unsettled:
        return f"{text} ?"
    return marked(text, verdict.outcome if verdict and not verdict.forfeit else None)


def _average(comparison: Comparison, column: str) -> str:
    low, high = comparison.average(column)
    if low is None or high is None:
        return "-"
    return _interval(low, high) + "†" * any(comparison.is_short(row, column) for row in comparison.manifest.rows)


def _published(comparison: Comparison, column: str) -> list[str]:
    entries, tally = [], Counter[str]()
    for row in comparison.manifest.rows:
        cell, outcome = comparison.published(row, column), comparison.published_outcome(row, column)
        entries.append("" if cell is None else "N/A" if cell.mean is None else marked(_number(cell.mean), outcome))
        if outcome:
            tally[outcome] += 1
    average = comparison.published_average(column)
    return ["paper", *entries, "" if average is None else _number(average), win_tie_loss(tally) if tally else ""]


def _differences(comparison: Comparison, column: str) -> list[str]:
    pairs = [
        (comparison.scores[row, column].mean, cell.mean)
        if (cell := comparison.published(row, column))
        else (None, None)
        for row in comparison.manifest.rows
    ]
    pairs.append((comparison.average(column)[0], comparison.published_average(column)))
    return ["diff", *("" if a is None or b is None else _number(a - b, "+") for a, b in pairs), ""]


def marked(text: str, outcome: str | None) -> str:
    return f"{text} {_MARKS[outcome]}" if outcome in _MARKS else text


def _interval(low: float, high: float) -> str:
    """Round an interval outwards, so that a single undecided row still shows."""
    if low == high:
        return _number(low)
    first, last = math.floor(round(low * 1e4, 6)), math.ceil(round(high * 1e4, 6))
    return f"{_number(first / 1e4)}–{_number(last / 1e4)}"


def _number(value: float, sign: str = "") -> str:
    """Four decimals without the leading zero, as in the paper."""
    text = f"{value:{sign}z.4f}"
    return text.replace("0.", ".", 1) if text.lstrip("+-").startswith("0.") else text
