"""Showing how far a run has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from robustcli.cli.common import stderr

if TYPE_CHECKING:
    from robustcli.records.record import Record

_LOG_SECONDS = 30


@contextmanager
def job_progress(total: int) -> Iterator[Callable[["Record", int], None]]:
    """Yield a function to call with each record and the new total. A terminal gets a bar, a log a line at times."""
    columns = (
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        "left",
    )
    # Rich estimates the speed from the last 30 s by default, which is less than one slow job.
    with Progress(*columns, console=stderr, speed_estimate_period=3600, disable=not total) as progress:
        bar = progress.add_task("starting", total=total)
        task, causes, last_logged = progress.tasks[0], set(), 0.0

        def show(record: "Record", total: int) -> None:
            nonlocal last_logged
            progress.update(bar, advance=1, total=total, description=record.job.dataset)
            if record.status == "timeout":
                stderr.print(f"Timed out: {record.job}: {record.error}.")
            elif record.status == "error" and record.error not in causes:
                causes.add(record.error)
                stderr.print(f"Failed: {record.job}: {record.error}")
            if not stderr.is_terminal and task.time_remaining and (task.elapsed or 0) > last_logged + _LOG_SECONDS:
                last_logged = task.elapsed or 0
                stderr.print(f"{task.completed}/{total} jobs, about {timedelta(seconds=task.time_remaining)} left")

        yield show
