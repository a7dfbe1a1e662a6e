"""Running many jobs: in this process, or on a local dask cluster."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from threadpoolctl import threadpool_limits

from robustcli.records.record import Job, Record
from robustcli.runner.execute import Notify, execute, failure
from robustcli.runner.site import Site

if TYPE_CHECKING:
    from distributed import Client


class Assignment(NamedTuple):
    """A job, and the CPU seconds that it may take."""

    job: Job
    time_limit: float | None = None


Wanted = Callable[[Job], bool]
_TOPIC = "robust-boost-progress"
_LEAVE_CTRL_C_TO_THE_DRIVER = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


def dispatch(
    jobs: Sequence[Assignment],
    site: Site,
    workers: int,
    wanted: Wanted = lambda job: True,
    notify: Notify = lambda *news: None,
) -> Generator[Record, None, None]:
    """Start `jobs` in order, and yield their records as they finish.

    A job is passed over for as long as it is not `wanted`, which may depend on the records yielded so far.
    """
    if workers > 1:
        yield from _on_local_cluster(jobs, site, workers, wanted, notify)
    else:
        with threadpool_limits(site.threads):
            yield from (execute(job, site, limit, notify) for job, limit in _take(list(jobs), wanted))


def _take(waiting: list[Assignment], wanted: Wanted) -> Iterator[Assignment]:
    """Remove and yield the first wanted job, until there is none."""
    while (index := next((i for i, (job, _) in enumerate(waiting) if wanted(job)), None)) is not None:
        yield waiting.pop(index)


def _on_local_cluster(
    jobs: Sequence[Assignment], site: Site, workers: int, wanted: Wanted, notify: Notify
) -> Generator[Record, None, None]:
    from distributed import Client, LocalCluster  # slow to import, and a run in process does without

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,  # by default a worker is paused, for ever, near an equal share of the memory
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "worker_ttl": "1 day"},  # a long kernel may hold the GIL
            preload=[_LEAVE_CTRL_C_TO_THE_DRIVER],
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        client.subscribe_topic(_TOPIC, lambda event: notify(*event[1]))
        # A job queued on a worker cannot be called off when another fold of its cell times out.
        in_flight = workers if any(limit for _, limit in jobs) else 2 * workers
        # Dask also blames the jobs that were waiting on a worker that died, so each suspect gets a turn alone.
        suspects = yield from _stream(client, jobs, site, wanted, in_flight)
        for job, _ in (yield from _stream(client, suspects, site, wanted, in_flight=1)):
            yield failure(job, "Its worker process died. If memory ran out, try fewer --jobs.")


def _tell_the_driver(*news: object) -> None:
    from distributed import get_worker

    get_worker().log_event(_TOPIC, news)


def _stream(
    client: "Client", jobs: Sequence[Assignment], site: Site, wanted: Wanted, in_flight: int
) -> Generator[Record, None, list[Assignment]]:
    """Yield records, and return the jobs whose workers died.

    Submitting only a few at a time keeps the order, so a worker loads each task once.
    """
    from distributed import KilledWorker, as_completed

    waiting, killed = list(jobs), []
    submitted: dict[object, Assignment] = {}
    running = as_completed()

    def fill() -> None:
        for assignment in islice(_take(waiting, wanted), in_flight - len(submitted)):
            future = client.submit(execute, assignment.job, site, assignment.time_limit, _tell_the_driver, pure=False)
            submitted[future] = assignment
            running.add(future)

    fill()
    for future in running:
        assignment = submitted.pop(future)
        try:
            yield future.result()
        except KilledWorker:
            killed.append(assignment)
        fill()
    return killed
