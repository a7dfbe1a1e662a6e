"""The sentences that go over and under a table."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from robustcli.report.comparison import LOWER_IS_BETTER, Comparison
from robustcli.report.significance import LEVEL, TEST_NAMES

_MOST_NAMED = 6


def caption(comparison: Comparison) -> str:
    manifest, metric = comparison.manifest, comparison.metric
    measure = metric.replace("_", " ") + (" (lower is better)" if metric in LOWER_IS_BETTER else "")
    repeats = comparison.most_folds // manifest.folds
    return f"{manifest.experiment}: {measure}, mean ± std over {repeats} × {manifest.folds} folds"


def notes(comparison: Comparison) -> list[str]:
    parts = (_significance, _undecided, _gaps, _paper, _ceiling, _settings)
    return [note for part in parts for note in part(comparison)]


def win_tie_loss(tally: Counter[str]) -> str:
    return f"{tally['win']}/{tally['tie']}/{tally['loss']}"


def _significance(comparison: Comparison) -> Iterator[str]:
    if len(comparison.manifest.columns) > 1:
        reference = comparison.manifest.columns[comparison.reference].title
        yield (
            f"• {reference} is significantly better, ○ significantly worse "
            f"({TEST_NAMES[comparison.test]}, {LEVEL:.0%} level). Win/Tie/Loss counts for {reference}."
        )


def _undecided(comparison: Comparison) -> Iterator[str]:
    open_cells = sum(scores.low != scores.high for scores in comparison.scores.values())
    if open_cells:
        yield (
            f"a–b: the verifier left rows undecided in {open_cells} cell(s). a counts only rows proved robust, and b "
            "adds the undecided ones. A mark must hold at both ends. A larger budget narrows the interval."
        )
    if any(verdict.unsettled for verdict in comparison.verdicts.values()):
        yield "?: the verdict depends on the undecided rows, and counts as a tie."


def _gaps(comparison: Comparison) -> Iterator[str]:
    manifest, cells = comparison.manifest, comparison.scores.values()
    if any(scores.low and comparison.is_short(*pair) for pair, scores in comparison.scores.items()):
        yield f"†: fewer than {comparison.most_folds} folds. A test uses the folds that its two cells share."
    if absent := [scores for scores in cells if scores.not_available]:
        note = "N/A: no fold finished, so there is no average."
        if any(scores.timed_out for scores in absent):
            note += " As in the paper, a method out of time loses that row."
        if not all(scores.timed_out for scores in absent):
            note += " A cell whose jobs all failed is in no count."
        yield note
    for name, column in manifest.columns.items():
        if comparison.tally(name) != (without := comparison.tally(name, forfeits=False)):
            yield f"Win/Tie/Loss against {column.title} without N/A cells: {win_tie_loss(without)}."
    if len(cells) < len(manifest.rows) * len(manifest.columns) or any(s.pending and not s.low for s in cells):
        yield "-: not run. The cell is in no count, and its column has no average."
    if any(
        scores.low and column != comparison.reference and (row, column) not in comparison.verdicts
        for (row, column), scores in comparison.scores.items()
    ):
        yield "A cell that shares fewer than two folds with the reference is neither tested nor counted."
    if pending := sum(scores.pending for scores in cells):
        yield f"Incomplete: {pending} of {sum(scores.expected for scores in cells)} jobs have not run yet."

    rows_by_gap = defaultdict(list)
    for (row, name), scores in comparison.scores.items():
        if comparison.is_short(row, name):
            rows_by_gap[name, scores.shortfall or f"{len(scores.low)} folds"].append(row)
    for (name, gap), rows in rows_by_gap.items():
        more = f" and {len(rows) - _MOST_NAMED} more" if len(rows) > _MOST_NAMED else ""
        yield f"{manifest.columns[name].title} on {', '.join(rows[:_MOST_NAMED])}{more}: {gap}."


def _paper(comparison: Comparison) -> Iterator[str]:
    if not comparison.paper:
        return
    published = [scores.cell.published for scores in comparison.scores.values()]
    yield "paper: the published mean, with its own marks where its reference is ours. diff: ours minus the paper's."
    if any(cell and cell.mean is None for cell in published):
        yield "The paper's N/A is a method that did not finish, which it counts as a win."
    if not all(published):
        yield "paper is blank where the experiment names no published cell for that method, dataset and ε."


def _ceiling(comparison: Comparison) -> Iterator[str]:
    if comparison.ceilings:
        yield "Ceiling: the matching bound. No classifier can do better on these test rows, even one that knows them."


def _settings(comparison: Comparison) -> Iterator[str]:
    for column in comparison.manifest.columns.values():
        if column.changed:
            changes = ", ".join(f"{name}={json.dumps(value)}" for name, value in column.changed.items())
            yield f"{column.title} is {column.method} with {changes}."
