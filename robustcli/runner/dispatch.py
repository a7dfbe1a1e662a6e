"""Running many jobs: one after another, on a dask cluster of our own, or on the user's."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING
from uuid import uuid4

from threadpoolctl import threadpool_limits

from robustcli.records.record import Record
from robustcli.runner.backlog import Backlog, Wanted
from robustcli.runner.child import IN_PROCESS, Child
from robustcli.runner.estimates import seconds_of
from robustcli.runner.execute import Notify, execute
from robustcli.runner.machine import memory_for_jobs
from robustcli.runner.site import Site
from robustcli.runner.supervise import Assignment, Supervisor
from robustcli.runner.versions import shared_versions

if TYPE_CHECKING:
    from robustcli.runner.cluster import Cluster

WORTH_A_CLUSTER = 8.0  # CPU seconds of work; for less, more processes cost about as much as they save
_DASK_SECONDS = 0.005  # what dask adds to a job; only work beyond that counts
Check = Callable[[Assignment, float], None]


@dataclass(frozen=True)
class Crew:
    """Who runs the jobs: a `cluster` of the user's, or else up to `size` children of this process."""

    size: int = 1
    cards: Sequence[str] = ()  # the GPUs that those share out
    first: Child | None = None  # one that has already been started
    cluster: "Cluster | None" = None


def dispatch(
    jobs: Sequence[Assignment],
    site: Site,
    crew: Crew,
    wanted: Wanted = lambda job: True,
    notify: Notify = lambda *news: None,
    check: Check = lambda assignment, cpu_seconds: None,
) -> Generator[Record, None, None]:
    """Start `jobs` in order, and yield their records as they finish.

    A job is passed over for as long as it is not `wanted`, which may depend on the records yielded so far.
    `check` is given a running job's CPU seconds from time to time, and may end it by raising `Hung`.
    """
    backlog, run = Backlog(jobs, wanted), f"robust-boost-{uuid4().hex}"
    if crew.cluster:
        from robustcli.runner.stream import stream
        from robustcli.runner.worker import Terms

        site = site._replace(device=crew.cluster.await_workers(site.device))
        yield from stream(crew.cluster, backlog, Terms(run, site, shared_versions(crew.cluster.kind)), notify, check)
        return
    with closing(Supervisor(memory_for_jobs(), crew.first)) as supervisor:
        if crew.size == 1 or sum(_gain(one.estimate) for one in jobs if wanted(one.job)) < WORTH_A_CLUSTER:
            spent = 0.0
            for n_ended, record in enumerate(_one_by_one(backlog, site, supervisor, notify, check), start=1):
                yield record
                spent += _gain(seconds_of(record))
                if crew.size > 1 and spent > WORTH_A_CLUSTER and len(jobs) > n_ended + 1:  # the estimates were low
                    break
            else:
                return
        from robustcli.runner.cluster import local_cluster  # slow to import, and a small run does without
        from robustcli.runner.stream import stream
        from robustcli.runner.worker import Terms, open_station

        cards = {f"gpu-{index}": card for index, card in zip(range(crew.size), cycle(crew.cards))}
        if cards:
            supervisor.stop_idle()  # it sees every card
        open_station(run, supervisor, cards)
        with local_cluster(jobs[0].job.kind, crew.size, list(cards)) as cluster:
            cluster.await_workers(site.device)
            yield from stream(cluster, backlog, Terms(run, site), notify, check)


def _gain(seconds: float) -> float:
    return max(0.0, seconds - _DASK_SECONDS)


def _one_by_one(
    backlog: Backlog, site: Site, supervisor: Supervisor, notify: Notify, check: Check
) -> Generator[Record, None, None]:
    if os.environ.get(IN_PROCESS):
        with threadpool_limits(site.threads):
            while assignment := backlog.take():
                record = execute(assignment.job, site, assignment.time_limit, notify)
                yield backlog.settle(assignment.job.key, record) or record
    while assignment := backlog.take():
        outcome = supervisor.run(assignment, site, None, notify, partial(check, assignment))
        if settled := backlog.settle(assignment.job.key, outcome):
            yield settled
