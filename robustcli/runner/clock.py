"""A job's CPU time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import process_time

from numba.core.event import Event, Listener, install_listener

OnChange = Callable[[float | None], None]  # the process time at which the clock read 0, or None while it stands


class Clock(Listener):
    """CPU time, which a busy machine does not stretch.

    It stands still while numba compiles or loads kernels: a warm-up might not reach them all.
    """

    def __init__(self, on_change: OnChange) -> None:
        self._origin = self._paused_at = process_time()
        self._depth, self._on_change = 0, on_change
        on_change(self._origin)

    def seconds(self) -> float:
        return (self._paused_at if self._depth else process_time()) - self._origin

    def on_start(self, event: Event) -> None:
        if not self._depth:
            self._paused_at = process_time()
            self._on_change(None)
        self._depth += 1

    def on_end(self, event: Event) -> None:
        if self._depth == 1:
            self._origin += process_time() - self._paused_at
            self._on_change(self._origin)
        self._depth -= 1


@contextmanager
def running_clock(on_change: OnChange = lambda origin: None) -> Iterator[Clock]:
    clock = Clock(on_change)
    with install_listener("numba:compiler_lock", clock):
        yield clock
