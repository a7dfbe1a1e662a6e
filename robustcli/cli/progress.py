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
def job_progress(total: int) -> Iterator[Callable[["Record"], None]]:
    """Yield a function to call with each record. A terminal gets a bar; a log gets a line now and then."""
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

        def show(record: "Record") -> None:
            nonlocal last_logged
            progress.update(bar, advance=1, description=record.job.dataset)
            if record.status != "ok" and record.error not in causes:
                causes.add(record.error)
                stderr.print(f"Failed: {record.job}: {record.error}")
            if not stderr.is_terminal and task.time_remaining and (task.elapsed or 0) > last_logged + _LOG_SECONDS:
                last_logged = task.elapsed or 0
                stderr.print(f"{task.completed}/{total} jobs, about {timedelta(seconds=task.time_remaining)} left")

        yield show
