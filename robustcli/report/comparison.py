"""Every method against a reference method: the numbers of a table, before any formatting."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from statistics import fmean
from typing import Literal

from robustcli.errors import InputError, unknown_name
from robustcli.records.folder import Results
from robustcli.records.manifest import Manifest, Published
from robustcli.records.record import METRICS
from robustcli.report.options import Significance
from robustcli.report.scores import ROBUST, Scores, collect
from robustcli.report.significance import LEVEL, p_value

LOWER_IS_BETTER = ("undecided", "fit_seconds", "verify_seconds")
Outcome = Literal["win", "tie", "loss"]


@dataclass(frozen=True)
class Verdict:
    """How the reference fares against one cell."""

    outcome: Outcome
    p_value: float | None = None  # with undecided rows, the largest over the intervals' ends
    unsettled: bool = False  # the undecided rows could change the outcome, so it counts as a tie
    forfeit: bool = False  # one side is N/A for lack of time


@dataclass(frozen=True)
class Comparison:
    """`scores` and `verdicts` are by (row, column). A cell that cannot be compared has no verdict."""

    manifest: Manifest
    metric: str
    test: Significance
    reference: str
    paper: bool
    scores: dict[tuple[str, str], Scores]
    verdicts: dict[tuple[str, str], Verdict]
    ceilings: dict[str, float]  # by row, the mean matching bound of its test folds, once all of them have one

    @cached_property
    def most_folds(self) -> int:
        return max(scores.expected for scores in self.scores.values())

    def is_short(self, row: str, column: str) -> bool:
        return len(self.scores[row, column].low) < self.most_folds

    def average(self, column: str) -> tuple[float, float] | tuple[None, None]:
        """The lower and upper mean over all rows. A column with a gap has none: it would not be comparable."""
        cells = [self.scores.get((row, column)) for row in self.manifest.rows]
        means = [(cell.mean, cell.upper) for cell in cells if cell and cell.mean is not None and cell.upper is not None]
        if len(means) < len(cells):
            return None, None
        return fmean(low for low, _ in means), fmean(high for _, high in means)

    def tally(self, column: str, *, forfeits: bool = True) -> Counter[str]:
        return Counter(
            verdict.outcome
            for (_, name), verdict in self.verdicts.items()
            if name == column and (forfeits or not verdict.forfeit)
        )

    def published(self, row: str, column: str) -> Published | None:
        return self.scores[row, column].cell.published if (row, column) in self.scores else None

    def published_average(self, column: str) -> float | None:
        """Over the same rows as ours."""
        cells = [self.published(row, column) for row in self.manifest.rows]
        means = [cell.mean for cell in cells if cell and cell.mean is not None]
        return fmean(means) if len(means) == len(cells) else None

    def published_outcome(self, row: str, column: str) -> str | None:
        """The paper's verdict, if its reference method is ours. It counts N/A as a win."""
        cell = self.published(row, column)
        spellings = (self.reference.casefold(), self.manifest.columns[self.reference].title.casefold())
        if cell is None or cell.reference not in spellings:
            return None
        return "win" if cell.verdict == "n/a" else cell.verdict


def compare(
    results: Results,
    *,
    metric: str = ROBUST,
    test: Significance = Significance.PAIRED,
    reference: str | None = None,
    paper: bool = False,
) -> Comparison:
    """Compare every column with `reference`, by default the first. `paper` asks for the published cells too."""
    manifest = results.manifest
    if metric not in METRICS:
        raise unknown_name("metric", metric, METRICS)
    if paper and metric != ROBUST:
        raise InputError(f"The published cells are {ROBUST}, not {metric}. Leave out --paper or --metric.")
    reference = find_column(reference, manifest)
    scores = {(cell.row, cell.column): collect(results, cell, metric) for cell in manifest.cells}
    sign = -1 if metric in LOWER_IS_BETTER else 1
    verdicts = {
        (row, column): verdict
        for (row, column), other in scores.items()
        if column != reference
        and (row, reference) in scores
        and (verdict := _judge(scores[row, reference], other, sign, test, manifest.folds))
    }
    return Comparison(
        manifest, metric, test, reference, paper, scores, verdicts, _ceilings(results) if metric == ROBUST else {}
    )


def _ceilings(results: Results) -> dict[str, float]:
    found = {}
    for cell in (cell for cell in results.manifest.cells if results.manifest.columns[cell.column].ceiling):
        bounds = [record.metrics["ceiling"] for record in results.of(cell) if "ceiling" in record.metrics]
        if len(bounds) == cell.repeats * results.manifest.folds:
            found[cell.row] = fmean(bounds)
    return found


def find_column(name: str | None, manifest: Manifest) -> str:
    """The column of that name or title; without one, the first."""
    for key, column in manifest.columns.items():
        if name is None or name.casefold() in (key.casefold(), column.title.casefold()):
            return key
    raise unknown_name("reference method", str(name), manifest.columns)


def _judge(reference: Scores, other: Scores, sign: int, test: Significance, folds: int) -> Verdict | None:
    if other.not_available and other.timed_out and reference.low:
        return Verdict("win", forfeit=True)
    if reference.not_available and reference.timed_out and other.low:
        return Verdict("loss", forfeit=True)
    shared = [fold for fold in reference.low if fold in other.low]
    if len(shared) < 2:
        return None
    verdicts = [
        judge_pairs([sign * (ours[fold] - theirs[fold]) for fold in shared], test, folds)
        for ours, theirs in product((reference.low, reference.high), (other.low, other.high))
    ]
    if len({verdict.outcome for verdict in verdicts}) > 1:
        return Verdict("tie", unsettled=True)
    return max(verdicts, key=lambda verdict: verdict.p_value or 0)


def judge_pairs(differences: Sequence[float], test: Significance, folds: int) -> Verdict:
    """`differences` are the reference's leads."""
    p = p_value(differences, test, folds)
    return Verdict("tie" if p >= LEVEL else "win" if sum(differences) > 0 else "loss", p)
