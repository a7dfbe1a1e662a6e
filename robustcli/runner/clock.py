"""A job's CPU time."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import process_time

from numba.core.event import Event, Listener, install_listener


class Clock(Listener):
    """CPU time, which a busy machine does not stretch.

    It stands still while numba compiles or loads kernels: a warm-up might not reach them all.
    """

    def __init__(self) -> None:
        self._origin = self._paused_at = process_time()
        self._depth = 0

    def seconds(self) -> float:
        return (self._paused_at if self._depth else process_time()) - self._origin

    def on_start(self, event: Event) -> None:
        if not self._depth:
            self._paused_at = process_time()
        self._depth += 1

    def on_end(self, event: Event) -> None:
        if self._depth == 1:
            self._origin += process_time() - self._paused_at
        self._depth -= 1


@contextmanager
def running_clock() -> Iterator[Clock]:
    clock = Clock()
    with install_listener("numba:compiler_lock", clock):
        yield clock
