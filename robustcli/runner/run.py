"""Bringing an output folder up to date with a request."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import product
from math import inf

from robustcli.data.store import Store
from robustcli.records.folder import Folder, Results
from robustcli.records.manifest import Cell
from robustcli.records.record import Job, Record
from robustcli.runner.child import Hung
from robustcli.runner.dispatch import Crew, dispatch
from robustcli.runner.estimates import estimate_cells, seconds_of
from robustcli.runner.execute import Notify
from robustcli.runner.own import is_own
from robustcli.runner.plan import plan
from robustcli.runner.request import Request
from robustcli.runner.site import Site
from robustcli.runner.supervise import Assignment

# Without a time limit, a busy job is hung after a day. A user's method, which no budget bounds, is also hung at many
# times the slowest fold that has finished. All in CPU seconds.
_LONGEST_JOB, _LEAST_FOR_AN_OUTLIER, _OUTLIER_RATIO = 86_400.0, 300.0, 100


@dataclass(frozen=True)
class Work:
    """What `folder` already holds for a request, and the jobs that are still open, task by task."""

    folder: Folder
    results: Results
    jobs: dict[str, Job]  # by key
    cells: dict[str, list[Cell]]  # of each of those jobs: two columns with the same settings share theirs
    n_done: int

    @property
    def due(self) -> set[str]:
        """The keys of the jobs to run."""
        return _Standing(self).due

    def assignments(self) -> list[Assignment]:
        """Long jobs first, but each task's together, so that a worker loads it once."""
        estimates = estimate_cells(self.results, {job.dataset for job in self.jobs.values()})
        assignments, longest = [], defaultdict[str, float](float)
        for key, job in self.jobs.items():
            limit, cell = max(cell.time_limit or inf for cell in self.cells[key]), self.cells[key][0]
            estimate = estimates[cell.row, cell.column]
            assignments.append(Assignment(job, None if limit == inf else limit, estimate))
            longest[job.dataset] = max(longest[job.dataset], estimate)
        return sorted(assignments, key=lambda one: (-longest[one.job.dataset], one.job.dataset, -one.estimate))

    def __str__(self) -> str:
        n_due = len(self.due)
        skipped = f", {len(self.jobs) - n_due} skipped after a timeout" if n_due < len(self.jobs) else ""
        total = self.n_done + len(self.jobs)
        return f"{total} jobs: {self.n_done} already done, {n_due} to run{skipped}, in {self.folder.path}."


class _Standing:
    """What the records so far say of the open jobs. Each cell changes at most twice, so keeping it costs little."""

    def __init__(self, work: Work) -> None:
        self.due = set(work.jobs)  # all but the untried folds of cells given up
        self._work = work
        self._tried = {key for key, record in work.results.records.items() if record.status == "error"}
        self._given_up: set[tuple[str, str]] = set()
        self._slowest: dict[tuple[str, str], float] = {}  # of the folds that have finished
        for cell in work.results.manifest.cells:
            for record in work.results.of(cell):
                self._learn(record, [cell])

    def add(self, record: Record) -> None:
        self._tried.add(record.job.key)
        self.due.add(record.job.key)
        self._learn(record, self._work.cells[record.job.key])

    def check(self, assignment: Assignment, cpu_seconds: float) -> None:
        """Raise `Hung` for a job that is busy for longer than is plausible."""
        job, most = assignment.job, _LONGEST_JOB
        cell = self._work.cells[job.key][0]
        slowest = self._slowest.get((cell.row, cell.column))
        if is_own(job.method) and slowest is not None and job.curve_steps is None:  # no record has a curve's time
            most = max(_LEAST_FOR_AN_OUTLIER, _OUTLIER_RATIO * slowest)
        if assignment.time_limit is None and cpu_seconds > most:
            raise Hung(f"Hung: still busy after {most:,.0f} CPU s. If it needs that long, give it a time_limit.")

    def _learn(self, record: Record, cells: Iterable[Cell]) -> None:
        for cell in cells:
            pair = cell.row, cell.column
            was_given_up = pair in self._given_up
            if record.status == "ok":  # a late finisher revives its cell
                self._slowest[pair] = max(self._slowest.get(pair, 0), seconds_of(record))
                self._given_up.discard(pair)
            elif record.status == "timeout" and pair not in self._slowest:
                self._given_up.add(pair)
            if was_given_up != (pair in self._given_up):
                for key in self._work.results.manifest.jobs[pair]:
                    if key in self._work.jobs and key not in self._tried:
                        is_due = any((one.row, one.column) not in self._given_up for one in self._work.cells[key])
                        (self.due.add if is_due else self.due.discard)(key)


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
    crew: Crew,
    *,
    notify: Notify,
    on_record: Callable[[Record, Collection[str]], None],
    publish: Callable[[Results], None],
) -> Results:
    """Run the jobs, saving each record as it arrives. The caller holds the folder's lock.

    `on_record` gets each record and the keys of all the run's jobs, less those skipped after a timeout.
    results.csv is written, and `publish` called, at the start as well as at the end, so that not even a killed run
    leaves the figures of other settings in the folder.
    """
    folder, results = work.folder, replace(work.results, records=dict(work.results.records), damaged=0)
    folder.tidy(has_damage=work.results.damaged > 0)
    folder.write_manifest(results.manifest)
    folder.write_results(results)
    publish(results)
    standing = _Standing(work)
    if not standing.due:
        return results
    records = dispatch(work.assignments(), site, crew, lambda job: job.key in standing.due, notify, standing.check)
    try:
        with folder.appender() as save, closing(records):
            for record in records:
                save(record)
                results.records[record.job.key] = record
                standing.add(record)
                on_record(record, standing.due)
    finally:
        folder.write_results(results)
        publish(results)
    return results
