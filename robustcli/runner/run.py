"""Bringing an output folder up to date with a request."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from math import inf

from robustcli.data.store import Store
from robustcli.records.folder import Folder, Results
from robustcli.records.manifest import Cell
from robustcli.records.record import Job, Record
from robustcli.runner.dispatch import Assignment, dispatch
from robustcli.runner.execute import Notify
from robustcli.runner.plan import plan
from robustcli.runner.request import Request
from robustcli.runner.site import Site


@dataclass(frozen=True)
class Work:
    """What `folder` already holds for a request, and the jobs that are still open, task by task."""

    folder: Folder
    results: Results
    jobs: dict[str, Job]  # by key
    cells: dict[str, list[Cell]]  # of each of those jobs: two columns with the same settings share theirs
    n_done: int

    def due(self, results: Results) -> set[str]:
        """The keys of the jobs that are to run, given `results`: all but the untried folds of cells given up."""
        given_up = {(cell.row, cell.column) for cell in results.manifest.cells if results.given_up(cell)}
        failed = {key for key, record in self.results.records.items() if record.status == "error"}
        return {
            key
            for key, cells in self.cells.items()
            if key in failed or any((cell.row, cell.column) not in given_up for cell in cells)
        }

    def assignments(self) -> list[Assignment]:
        limits = {key: max(cell.time_limit or inf for cell in cells) for key, cells in self.cells.items()}
        return [Assignment(job, None if limits[key] == inf else limits[key]) for key, job in self.jobs.items()]

    def __str__(self) -> str:
        n_due = len(self.due(self.results))
        skipped = f", {len(self.jobs) - n_due} skipped after a timeout" if n_due < len(self.jobs) else ""
        total = self.n_done + len(self.jobs)
        return f"{total} jobs: {self.n_done} already done, {n_due} to run{skipped}, in {self.folder.path}."


def prepare(request: Request, store: Store, folder: Folder) -> Work:
    """Find what is left to do: jobs that are missing, failed, or timed out under a lower limit. Nothing is written."""
    results = folder.read(plan(request, store, folder.read_manifest()))
    by_pair = {(cell.row, cell.column): cell for cell in results.manifest.cells}
    asked: dict[str, Job] = {}
    cells = defaultdict(list)
    for pair in product(request.datasets, request.methods):
        asked |= results.manifest.jobs[pair]
        done = {record.job.key for record in results.of(by_pair[pair]) if record.status != "error"}
        for key in results.manifest.jobs[pair]:
            if key not in done:
                cells[key].append(by_pair[pair])
    return Work(folder, results, {key: asked[key] for key in cells}, dict(cells), len(asked) - len(cells))


def run_jobs(
    work: Work,
    site: Site,
    *,
    workers: int,
    notify: Notify,
    on_record: Callable[[Record, int], None],
    publish: Callable[[Results], None],
) -> Results:
    """Run the jobs, saving each record as it arrives. The caller holds the folder's lock.

    `on_record` gets each record and the number of jobs in the whole run, which timeouts lower.
    results.csv is written, and `publish` called, at the start as well as at the end, so that not even a killed run
    leaves the figures of other settings in the folder.
    """
    folder, results = work.folder, replace(work.results, records=dict(work.results.records))
    folder.write_manifest(results.manifest)
    folder.write_results(results)
    publish(results)
    due, ended = work.due(results), set()
    if not due:
        return results
    records = dispatch(work.assignments(), site, workers, lambda job: job.key in due, notify)
    try:
        with folder.appender() as save, closing(records):
            for record in records:
                save(record)
                results.records[record.job.key] = record
                ended.add(record.job.key)
                if record.status == "timeout" or len(due) < len(work.jobs):  # a late finisher may revive its cell
                    due = work.due(results)
                on_record(record, len(due | ended))
    finally:
        folder.write_results(results)
        publish(results)
    return results
