"""Stopping a job that has had its share of CPU time.

Signals reach the main thread only, and dask runs jobs in another. An asynchronous exception would reach it, but
crashes the process if it lands while numba hands back a kernel's result. So a watchdog thread waits for the limit,
and then gives the job's thread a profiling hook, which raises where that is safe. Until then the job pays nothing.
"""

import ctypes
import sys
import threading
from collections.abc import Callable
from traceback import walk_stack
from types import FrameType
from typing import Any, TypeVar

Result = TypeVar("Result")
Hook = Callable[[FrameType, str, Any], None]
_POLL_SECONDS = 0.1
# Called back by kernels, or sure to spoil later jobs if cut short.
_FRAGILE_MODULES = ("numba.", "namedtuple_", "importlib.")


class OutOfTime(BaseException):
    """Not an `Exception`, so that a model's own error handling does not swallow it."""


def within(limit: float | None, seconds: Callable[[], float], work: Callable[[], Result]) -> Result:
    """Return `work()`, or raise `OutOfTime` if `seconds()` passes `limit` first.

    Compiled code is stopped once it has returned to Python.
    """
    if limit is None:
        return work()
    outermost, working, ended = sys._getframe(), False, threading.Event()
    hooked, set_hook = threading.Event(), _hook_setter()

    def stop(frame: FrameType, event: str, argument: Any) -> None:
        if working and _may_stop(frame, outermost):
            raise OutOfTime

    def watch() -> None:
        while not ended.wait(_POLL_SECONDS):
            if seconds() > limit:
                hooked.set()
                set_hook(stop)  # again and again: Python drops a hook that raises

    watchdog = threading.Thread(target=watch, daemon=True)
    watchdog.start()
    try:
        working = True
        result = work()
    finally:
        working = False
        ended.set()
        watchdog.join()
        if hooked.is_set():
            set_hook(None)
    if seconds() > limit:
        raise OutOfTime
    return result


def _may_stop(innermost: FrameType, outermost: FrameType) -> bool:
    for frame, _ in walk_stack(innermost):
        if frame is outermost:
            return True
        if frame.f_globals.get("__name__", "").startswith(_FRAGILE_MODULES):
            break
    return False  # fragile, or another thread


if sys.version_info >= (3, 12):

    def _hook_setter() -> Callable[[Hook | None], None]:
        return threading.setprofile_all_threads

else:

    @ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    def _hand_over(hook: Hook | None, *event: Any) -> int:
        sys.setprofile(hook)  # a ctypes callback cannot raise, but it does run in the job's thread
        return 0

    def _hook_setter() -> Callable[[Hook | None], None]:
        """Return a function with which any thread can set this one's hook. Python 3.11 has that in C only."""
        thread = ctypes.c_void_p(ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))())
        return lambda hook: ctypes.pythonapi._PyEval_SetProfile(thread, _hand_over, ctypes.py_object(hook))
