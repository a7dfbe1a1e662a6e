"""One way of timing, for our code and, in their own environment, for the peers.

As a script it times a command. A child's peak memory starts at its parent's, so the parent must be this small.
"""

import ctypes
import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import median
from time import perf_counter, process_time
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController

PATIENCE = 0.3  # seconds within which a call is repeated


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # that the first run added to the process at its peak; NaN outside Linux
    result: Any


def measure(call, *arguments, clock=process_time, patience=PATIENCE, **keywords) -> Timing:
    """Time a call with libraries held to one thread: the median of the runs that start in time, at most 25.

    A run that compiles or loads a kernel does not count, unless the next does too.
    """
    from numba.core.event import install_recorder

    def run() -> float:
        nonlocal result
        start = clock()
        result = call(*arguments, **keywords)
        return clock() - start

    with _thread_pools(len(sys.modules)).limit(limits=1):
        for _ in range(2):
            result, before = None, _reset_peak()
            with install_recorder("numba:compiler_lock") as compiling:
                times, added = [run()], _peak() - before
            if not compiling.buffer:
                break
        while sum(times) < patience and len(times) < 25:
            times.append(run())
    return Timing(median(times), added, result)


def cpu_seconds(call, *arguments) -> float:
    return measure(call, *arguments, patience=2).seconds


@cache
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """Finding the pools is slow, and only an import adds one."""
    return ThreadpoolController()


def _reset_peak() -> float:
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")
        return _peak()
    return float("nan")


def _peak() -> float:
    with suppress(OSError, TypeError):
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
    return float("nan")


if __name__ == "__main__":
    began = perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
    print(perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
    sys.exit(bool(status))
