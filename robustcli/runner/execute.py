"""Running one job in this process."""

import platform
from collections.abc import Callable
from importlib import import_module
from time import monotonic
from typing import Any

from llvmlite.binding import get_host_cpu_name

from robustcli.errors import InputError
from robustcli.records.record import Job, Record
from robustcli.runner.clock import OnChange, running_clock
from robustcli.runner.own import method_named
from robustcli.runner.site import Site
from robustcli.runner.versions import recorded_versions

Notify = Callable[[str, str, float], None]  # a job's key, what it is doing, and the share of that which is done
_MODULES = {"trees": "robustcli.runner.tree_job", "networks": "robustcli.runner.network_job"}  # slow to import
_SECONDS_BETWEEN_NEWS = 1.0


def execute(
    job: Job,
    site: Site,
    time_limit: float | None = None,
    notify: Notify = lambda *news: None,
    on_clock: OnChange = lambda origin: None,
) -> Record:
    """Train and score. A failure or a timeout is returned as a record, so that the other jobs go on.

    Stopping a job that does not end is for its `Supervisor`, which follows `on_clock`.
    """
    try:
        if method_named(job.method).version_with(job.parameters) != job.method_version:
            raise InputError(f"The code of {job.method} has changed since the run began, or differs on this worker.")
        work = import_module(_MODULES[job.kind]).prepare(job, site)
        with running_clock(on_clock) as clock:
            outcome = work(clock.seconds, _sparing(job, notify))
        if time_limit is not None and clock.seconds() > time_limit:
            return timeout(job, time_limit)
        return _record(job, status="ok", **outcome)
    except Exception as error:
        return failure(job, f"{type(error).__name__}: {error}")


def timeout(job: Job, time_limit: float | None) -> Record:
    return _record(job, status="timeout", error=f"over the limit of {time_limit:g} CPU s", time_limit=time_limit)


def failure(job: Job, cause: str) -> Record:
    return _record(job, status="error", error=" ".join(cause.split())[:500])


def _sparing(job: Job, notify: Notify) -> Callable[[str, float], None]:
    last_stage, due = "", 0.0

    def on_progress(stage: str, share: float) -> None:
        nonlocal last_stage, due
        if stage != last_stage or monotonic() > due:
            last_stage, due = stage, monotonic() + _SECONDS_BETWEEN_NEWS
            notify(job.key, stage, share)

    return on_progress


def _record(job: Job, device: str = "", **outcome: Any) -> Record:
    hardware = ", ".join(filter(None, [f"{platform.system()} {platform.machine()} {get_host_cpu_name()}", device]))
    return Record(
        job=job, random_state=job.random_state, versions=recorded_versions(job.kind), hardware=hardware, **outcome
    )
