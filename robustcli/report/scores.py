"""One cell's scores, fold by fold."""

from dataclasses import dataclass
from statistics import fmean, stdev

from robustcli.records.folder import Results
from robustcli.records.manifest import Cell
from robustcli.records.record import Record

ROBUST = "robust_accuracy"


@dataclass(frozen=True)
class Scores:
    """`low` and `high` map (repeat, fold) to the metric. They differ only by rows that the verifier left undecided."""

    cell: Cell
    low: dict[tuple[int, int], float]
    high: dict[tuple[int, int], float]
    failed: list[Record]
    timed_out: list[Record]
    skipped: int  # jobs that are not started, as the cell was given up
    pending: int  # jobs that are yet to run

    @property
    def mean(self) -> float | None:
        return fmean(self.low.values()) if self.low else None

    @property
    def upper(self) -> float | None:
        """The mean if every undecided row were robust."""
        return fmean(self.high.values()) if self.high else None

    @property
    def std(self) -> float | None:
        return stdev(self.low.values()) if len(self.low) > 1 else None

    @property
    def expected(self) -> int:
        return len(self.low) + len(self.failed) + len(self.timed_out) + self.skipped + self.pending

    @property
    def not_available(self) -> bool:
        """No job finished, and none is to come. A cell that is merely waiting is not N/A."""
        return not self.low and not self.pending

    @property
    def shortfall(self) -> str:
        """Why folds are missing; empty if none is."""
        causes = [f"{self.pending} of {self.expected} jobs not run yet"] if self.pending else []
        if self.failed:
            causes.append(f"{len(self.failed)} of {self.expected} jobs failed ({self.failed[0].error})")
        if self.timed_out:
            count = f"{len(self.timed_out)} of {self.expected} jobs " if self.low else ""
            causes.append(f"{count}timed out ({self.timed_out[0].error})")
        return ", ".join(causes)


def collect(results: Results, cell: Cell, metric: str = ROBUST) -> Scores:
    records = results.of(cell)
    finished = {(record.job.repeat, record.job.fold): record.metrics for record in records if record.status == "ok"}
    low = {fold: metrics[metric] for fold, metrics in finished.items()}
    untried = len(results.manifest.jobs[cell.row, cell.column]) - len(records)
    skipped = untried if results.given_up(cell) else 0
    return Scores(
        cell=cell,
        low=low,
        high={fold: low[fold] + finished[fold]["undecided"] for fold in low} if metric == ROBUST else low,
        failed=[record for record in records if record.status == "error"],
        timed_out=[record for record in records if record.status == "timeout"],
        skipped=skipped,
        pending=untried - skipped,
    )
