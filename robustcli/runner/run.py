"""Bringing an output folder up to date with a request."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product

from robustcli.data.store import Store
from robustcli.records.folder import Folder, Results
from robustcli.records.record import Job, Record
from robustcli.runner.dispatch import dispatch
from robustcli.runner.plan import plan
from robustcli.runner.request import Request


@dataclass(frozen=True)
class Work:
    """What `folder` already holds for a request, and the `jobs` still to run, task by task."""

    folder: Folder
    results: Results
    jobs: list[Job]
    n_done: int

    def __str__(self) -> str:
        total = self.n_done + len(self.jobs)
        return f"{total} jobs: {self.n_done} already done, {len(self.jobs)} to run, in {self.folder.path}."


def prepare(request: Request, store: Store, folder: Folder) -> Work:
    """Find what is left to do, failed jobs included. Nothing is written."""
    results = folder.read(plan(request, store, folder.read_manifest()))
    cells = product(request.datasets, request.methods)
    jobs = {key: job for cell in cells for key, job in results.manifest.jobs[cell].items()}
    done = {key for key, record in results.records.items() if record.status == "ok" and key in jobs}
    return Work(folder, results, [job for key, job in jobs.items() if key not in done], len(done))


def run_jobs(
    work: Work,
    store: Store,
    *,
    workers: int | None,
    on_record: Callable[[Record], None],
    publish: Callable[[Results], None],
) -> Results:
    """Run the jobs, saving each record as it arrives. The caller holds the folder's lock.

    results.csv is written, and `publish` called, at the start as well as at the end, so that not even a killed run
    leaves the figures of other settings in the folder.
    """
    folder, results = work.folder, replace(work.results, records=dict(work.results.records))
    folder.write_manifest(results.manifest)
    folder.write_results(results)
    publish(results)
    if not work.jobs:
        return results
    try:
        with folder.appender() as save, closing(dispatch(work.jobs, store, workers)) as records:
            for record in records:
                save(record)
                results.records[record.job.key] = record
                on_record(record)
    finally:
        folder.write_results(results)
        publish(results)
    return results
