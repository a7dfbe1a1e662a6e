"""Running many jobs: in this process, or on a local dask cluster."""

import logging
from collections.abc import Generator, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from robustcli.data.store import Store
from robustcli.records.record import Job, Record
from robustcli.runner.execute import execute, failure

if TYPE_CHECKING:
    from distributed import Client


def dispatch(jobs: Sequence[Job], store: Store, workers: int | None) -> Generator[Record, None, None]:
    """Start `jobs` in order, one thread each, and yield their records as they finish.

    `workers` defaults to the cores that this process may use.
    """
    workers = min(workers or CPU_COUNT, len(jobs))
    if workers > 1:
        yield from _on_local_cluster(jobs, store, workers)
    else:
        with threadpool_limits(1):
            yield from (execute(job, store) for job in jobs)


def _on_local_cluster(jobs: Sequence[Job], store: Store, workers: int) -> Generator[Record, None, None]:
    from distributed import Client, LocalCluster  # slow to import, and a run in process does without

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,  # by default a worker is paused, for ever, near an equal share of the memory
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "worker_ttl": "1 day"},  # a long kernel may hold the GIL
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        # Dask also blames the jobs that were waiting on a worker that died, so each suspect gets a turn alone.
        suspects = yield from _stream(client, jobs, store, in_flight=2 * workers)
        for job in (yield from _stream(client, suspects, store, in_flight=1)):
            yield failure(job, "Its worker process died. If memory ran out, try fewer --jobs.")


def _stream(client: "Client", jobs: Iterable[Job], store: Store, in_flight: int) -> Generator[Record, None, list[Job]]:
    """Yield records, and return the jobs whose workers died.

    Submitting only a few at a time keeps the order, so a worker loads each task once.
    """
    from distributed import KilledWorker, as_completed

    waiting, submitted, killed = iter(jobs), {}, []
    running = as_completed()

    def submit(count: int) -> None:
        for job in islice(waiting, count):
            future = client.submit(execute, job, store, pure=False)
            submitted[future] = job
            running.add(future)

    submit(in_flight)
    for future in running:
        job = submitted.pop(future)
        submit(1)
        try:
            yield future.result()
        except KilledWorker:
            killed.append(job)
    return killed
