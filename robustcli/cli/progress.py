"""Showing how far a run, and each of its long jobs, has come."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from math import ceil
from threading import Lock
from typing import TYPE_CHECKING

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from robustcli.cli.common import stderr

if TYPE_CHECKING:
    from robustcli.records.record import Record
    from robustcli.runner.run import Work

_LOG_SECONDS = 30


def bars(*, disable: bool = False) -> Progress:
    """Bars whose tasks have a `count` field."""
    texts = TextColumn("{task.description}", markup=False), BarColumn(), "{task.fields[count]}"
    columns = *texts, TimeElapsedColumn(), TimeRemainingColumn(), "left"
    # Rich estimates the speed from the last 30 s by default, which is less than one slow job.
    return Progress(*columns, console=stderr, speed_estimate_period=3600, disable=disable)


def show_stage(progress: Progress, bar: TaskID, stage: str, share: float) -> bool:
    """Move a bar that starts again with each stage. Return whether it did so now."""
    is_new = stage != next(task for task in progress.tasks if task.id == bar).description
    if is_new:
        progress.reset(bar, description=stage, count="")
    progress.update(bar, completed=share, count=f"{share:.0%}")
    return is_new


class JobProgress:
    """A terminal gets bars, a log a line at times. Long jobs go first, so each counts by its estimated time."""

    def __init__(self, progress: Progress, work: "Work", due: Collection[str]) -> None:
        self._progress, self._open, self._lock = progress, dict(work.jobs), Lock()  # news arrives in another thread
        self._sizes = {one.job.key: one.estimate for one in work.assignments()}
        self._n_ended, self._n_due = 0, len(due)
        progress.add_task("starting", total=self._size(due), count=f"0/{len(due)}")
        self._whole, self._last_logged = progress.tasks[0], 0.0
        self._bars: dict[str, TaskID] = {}
        self._causes: set[str] = set()

    def news(self, key: str, stage: str, share: float) -> None:
        with self._lock:
            if key not in self._open:
                return
            if key not in self._bars:
                self._bars[key] = self._progress.add_task("", total=1, count="")
            show_stage(self._progress, self._bars[key], f"{self._open[key].method}: {stage}", share)
            self._log(f"{self._open[key]}: {stage}, {share:.0%}")

    def ended(self, record: "Record", due: Collection[str]) -> None:
        with self._lock:
            whole = self._whole
            self._open.pop(record.job.key, None)
            if record.job.key in self._bars:
                self._progress.remove_task(self._bars.pop(record.job.key))
            total = None if len(due) == self._n_due else self._size(due)
            self._n_ended, self._n_due = self._n_ended + 1, len(due)
            count, size = f"{self._n_ended}/{len(due)}", self._size([record.job.key])
            self._progress.update(whole.id, advance=size, total=total, description=record.job.dataset, count=count)
            if record.status == "timeout":
                stderr.print(f"Timed out: {record.job}: {record.error}.")
            elif record.status == "error" and record.error not in self._causes:
                self._causes.add(record.error)
                stderr.print(f"Failed: {record.job}: {record.error}")
            if whole.time_remaining:
                self._log(f"{count} jobs, about {timedelta(seconds=whole.time_remaining)} left")

    def _size(self, keys: Collection[str]) -> int:
        """In whole milliseconds, so that the parts add up to the total."""
        return sum(ceil(1000 * self._sizes[key]) for key in keys)

    def _log(self, line: str) -> None:
        if not stderr.is_terminal and (self._whole.elapsed or 0) > self._last_logged + _LOG_SECONDS:
            self._last_logged = self._whole.elapsed or 0
            stderr.print(line)


@contextmanager
def job_progress(work: "Work") -> Iterator[JobProgress]:
    with bars(disable=not (due := work.due)) as progress:
        yield JobProgress(progress, work, due)
