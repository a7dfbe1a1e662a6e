"""Threads that work together inside kernels, on steps too short to go back to Python for.

The leader calls a step, does its own part, and then does each part that no helper has begun. So a busy machine, or a
helper that is still compiling, costs time but changes nothing. The signals are CPython's own locks, which any thread
may release and which need no interpreter.
"""

import ctypes
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numba import types

from robustcli.compiled import inner
from robustcli.model.arrays import Ints

DISMISSED = -1
_CALLED, _DONE = 0, 1
_TRIES = 5000  # about 0.1 ms. Waking a thread takes longer than most steps, so it sleeps only after these.

_try_lock: Any = types.ExternalFunction("PyThread_acquire_lock", types.intc(types.intp, types.intc))
_unlock: Any = types.ExternalFunction("PyThread_release_lock", types.void(types.intp))
_allocate = ctypes.PYFUNCTYPE(ctypes.c_ssize_t)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_ssize_t, ctypes.c_int)(("PyThread_acquire_lock", ctypes.pythonapi))
_release = ctypes.PYFUNCTYPE(None, ctypes.c_ssize_t)(("PyThread_release_lock", ctypes.pythonapi))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_ssize_t)(("PyThread_free_lock", ctypes.pythonapi))


class Team(NamedTuple):
    """Part 0 of a step is the leader's, and each other part has its helper."""

    locks: Ints  # (n_parts, 2): a signal is given by releasing one
    step: Ints  # (1,)


ALONE = Team(np.zeros((1, 2), np.intp), np.zeros(1, np.int64))


@contextmanager
def assemble(n_parts: int, assist: Callable[[Team, int], None]) -> Iterator[Team]:
    """Run `assist(team, part)` for each part but the first, until the block ends."""
    if n_parts == 1:
        yield ALONE
        return
    team = Team(np.array([(_allocate(), _allocate()) for _ in range(n_parts)], np.intp), np.zeros(1, np.int64))
    for lock in team.locks.ravel().tolist():
        _acquire(lock, 0)
    with ThreadPoolExecutor(n_parts - 1) as pool:
        try:
            helpers = [pool.submit(assist, team, part) for part in range(1, n_parts)]
            yield team
        finally:
            team.step[0] = DISMISSED
            for lock in team.locks[:, _CALLED].tolist():
                _release(lock)
    for lock in team.locks.ravel().tolist():
        _free(lock)
    for helper in helpers:
        helper.result()


@inner
def call(team: Team, step: int) -> None:
    """Offer the helpers their parts. The leader must then ask `falls_to_leader` about each part in turn."""
    for part in range(1, len(team.locks)):
        if part == 1:
            team.step[0] = step
        _unlock(team.locks[part, _CALLED])


@inner
def falls_to_leader(team: Team, part: int) -> bool:
    """Take a part that nobody has begun, or else wait until it is done."""
    if part == 0 or _try_lock(team.locks[part, _CALLED], np.intc(0)):
        return True
    _wait(team.locks[part, _DONE])
    return False


@inner
def next_step(team: Team, part: int) -> int:
    """Wait, as a helper, for a step or to be DISMISSED."""
    _wait(team.locks[part, _CALLED])
    return team.step[0]


@inner
def report(team: Team, part: int) -> None:
    """Tell the leader that a part is done."""
    _unlock(team.locks[part, _DONE])


@inner
def _wait(lock: int) -> None:
    tries = 0
    while not _try_lock(lock, np.intc(tries >= _TRIES)):
        tries += 1
