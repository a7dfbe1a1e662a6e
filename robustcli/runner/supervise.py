"""Running jobs in child processes, and naming the cause when one crashes, hangs or runs out of memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import inf

from robustcli.records.record import Job, Record
from robustcli.runner.child import Child, Died, Hung, tell
from robustcli.runner.execute import Notify, execute, failure, timeout
from robustcli.runner.site import Site

_GRACE_SECONDS = 1.0  # past its limit, in which a job can end by itself and spare its process
_SLEEP_SECONDS = 10.0  # past its limit, for which it may sleep


@dataclass(frozen=True)
class Assignment:
    """A job, the CPU seconds that it may take, and a guess at those that it will."""

    job: Job
    time_limit: float | None = None
    estimate: float = 0.0


@dataclass(frozen=True)
class Lost:
    """A try that ended with its process. If that was `killed`, the jobs beside it may be to blame."""

    cause: str
    killed: bool


class _PastTheLimit(Exception):
    pass


class Supervisor:
    """Keeps a child for each thread that calls `run`. Together they may hold `memory` bytes."""

    def __init__(self, memory: int, first: Child | None = None) -> None:
        self.path: list[str] = []  # further folders for the children to import from
        self._memory, self._lock, self._closed = memory, threading.Lock(), False
        self._idle = [first] if first else []
        self._busy: set[Child] = set()

    def run(
        self, assignment: Assignment, site: Site, card: str | None, notify: Notify, on_tick: Callable[[float], None]
    ) -> Record | Lost:
        """`on_tick` gets the CPU seconds since the job last showed progress, and may end it by raising."""
        job, limit = assignment.job, assignment.time_limit
        origin: float | None = None  # the child's CPU time at which the job's clock read 0; None while that stands
        spent = at_last_news = 0.0

        def on_message(topic: str, *content: float) -> None:
            nonlocal origin, at_last_news
            if topic == "clock":
                (origin,) = content
            else:
                at_last_news = spent
                notify(*content)  # type: ignore[arg-type]

        def watch(cpu_seconds: float) -> None:
            nonlocal spent
            spent = spent if origin is None else cpu_seconds - origin
            if limit is not None and spent > limit + _GRACE_SECONDS:
                raise _PastTheLimit
            self._check_memory(child)
            on_tick(spent - at_last_news)

        def patience() -> float:
            """A low limit says nothing of the time that the data may take to come from a slow disk."""
            return inf if limit is None or origin is None else limit + _SLEEP_SECONDS

        try:
            with self.child(card) as child:
                child.start(_execute, job, site, limit, path=self.path)
                record = child.result(on_message, watch, patience)
                if record.status == "error" and site.device == "cuda":
                    child.close()  # after one CUDA error, every later call may fail
                return record
        except Died as death:
            return Lost(str(death), death.killed)
        except _PastTheLimit:
            return timeout(job, limit)
        except (Hung, MemoryError) as error:
            return failure(job, str(error))

    @contextmanager
    def child(self, card: str | None) -> Iterator[Child]:
        """Lend a child. One that is interrupted in a call is not used again."""
        with self._lock:
            if self._closed:
                raise Died("The run has ended.")
            child = next((idle for idle in reversed(self._idle) if idle.card == card), None)
            if child:
                self._idle.remove(child)
                if not child.is_alive:
                    child.close()
            child = child if child and child.is_alive else Child(card)
            self._busy.add(child)
        try:
            yield child
        except BaseException:
            child.close()
            raise
        finally:
            with self._lock:
                self._busy.remove(child)
                self._idle.append(child)

    def stop_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for child in (*self._busy, *self._idle):
                child.close()

    def _check_memory(self, child: Child) -> None:
        """Act before the system swaps or picks a victim: idle children go first, then the largest."""
        cause = f"Out of memory: it took {child.memory / 1e9:.1f} GB of the {self._memory / 1e9:.1f} GB for jobs."
        if child.memory > self._memory:
            raise MemoryError(cause)
        with self._lock:
            busy, idle = [other.memory for other in self._busy], [other.memory for other in self._idle]
        if sum(busy) + sum(idle) > self._memory:
            self.stop_idle()
        if sum(busy) > self._memory and child.memory == max(busy):
            raise Died(cause, killed=True)


def _execute(job: Job, site: Site, time_limit: float | None) -> Record:
    return execute(job, site, time_limit, partial(tell, "news"), partial(tell, "clock"))
