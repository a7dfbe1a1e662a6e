"""Feeding a backlog to a dask cluster, a few jobs at a time.

That keeps their order, so that a worker loads each task once, and lets a timeout call off the rest of its cell.
"""

import asyncio
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any
from uuid import uuid4

from distributed import Future, KilledWorker

from robustcli.records.record import Record
from robustcli.runner.backlog import Backlog
from robustcli.runner.child import TICK_SECONDS, Hung
from robustcli.runner.cluster import Cluster, lost_scheduler
from robustcli.runner.courier import Courier
from robustcli.runner.execute import Notify, failure
from robustcli.runner.supervise import Assignment, Lost
from robustcli.runner.worker import Terms, close_station, work

_QUICK_SECONDS = 0.1  # a round trip through dask is a good part of this
_QUICK_PER_SLOT = 8


def stream(
    cluster: Cluster, backlog: Backlog, terms: Terms, notify: Notify, check: Callable[[Assignment, float], None]
) -> Generator[Record, None, None]:
    """Yield records as they arrive. `check` gets a running job's CPU seconds, and may call it `Hung`."""
    client, loop, order = cluster.client, cluster.client.loop, count()
    assert loop
    events: SimpleQueue[Any] = SimpleQueue()
    futures: dict[str, Future] = {}
    courier = Courier(client, terms.site, on_fatal=lambda error: events.put(("fatal", None, error)))

    async def await_outcome(key: str, future: Future) -> None:
        """Not in the main thread: fetching a result blocks if its worker has just died."""
        try:
            outcome = await client.gather(future, asynchronous=True)
        except (Exception, asyncio.CancelledError) as error:
            outcome = error
        events.put(("ended", key, outcome))

    def fill() -> None:
        while _has_room(backlog, max(1, cluster.look())) and (assignment := backlog.take()):
            key, name = assignment.job.key, f"job-{uuid4().hex}"
            futures[key] = client.submit(work, terms, assignment, key=name, priority=-next(order), **cluster.placement)
            loop.add_callback(await_outcome, key, futures[key])

    def handle(topic: str, key: str, *content: Any) -> Record | Lost | None:
        if topic == "fatal":
            raise content[0]
        if key not in futures:  # it was called off
            return None
        if topic == "news":
            notify(key, *content)
        elif topic == "ask":
            courier.serve(backlog.out[key].job, *content)
        elif topic == "spent":
            try:
                check(backlog.out[key], *content)
            except Hung as hung:
                futures[key].cancel()
                return failure(backlog.out[key].job, str(hung))
        else:
            outcome = _explained(cluster, *content)
            return courier.checked(outcome) if isinstance(outcome, Record) else outcome
        return None

    client.subscribe_topic(terms.run, lambda event: events.put(event[1]))
    try:
        fill()
        while futures:
            with suppress(Empty):
                topic, key, *content = events.get(timeout=TICK_SECONDS)
                if outcome := handle(topic, key, *content):
                    futures.pop(key).release()
                    if record := backlog.settle(key, outcome):
                        yield record
            fill()
    finally:
        with suppress(Exception):  # the cluster may be what went wrong
            cluster.run_on(None, close_station, terms.run, timeout=3)


def _has_room(backlog: Backlog, slots: int) -> bool:
    """Only quick jobs queue, as a queued job can be stuck behind a long one, or start after its cell is given up."""
    if len(backlog.out) < slots:
        return True
    return len(backlog.out) < _QUICK_PER_SLOT * slots and all(
        backlog.expected_seconds(one) < _QUICK_SECONDS and one.time_limit is None for one in backlog.out.values()
    )


def _explained(cluster: Cluster, outcome: Record | Lost | BaseException) -> Record | Lost:
    if isinstance(outcome, KilledWorker):
        return Lost("Its workers died, perhaps out of memory.", killed=True)
    if isinstance(outcome, BaseException):
        cluster.look(now=True)  # a newcomer without our package is the likeliest cause
        if isinstance(outcome, CancelledError | asyncio.CancelledError):
            raise lost_scheduler()
        raise outcome
    return outcome
