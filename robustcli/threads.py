"""Sharing work out among threads. Kernels and numpy's sorts let go of the interpreter's lock."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event, local
from typing import TypeVar

Result = TypeVar("Result")
_own = local()


@contextmanager
def _pool(n_threads: int) -> Iterator[ThreadPoolExecutor]:
    """After Ctrl-C or an error, the threads stop at their next kernel, and not at the end of their share."""
    abandoned = Event()
    with ThreadPoolExecutor(n_threads, initializer=setattr, initargs=(_own, "abandoned", abandoned)) as pool:
        try:
            yield pool
        finally:
            abandoned.set()


def stop_if_abandoned() -> None:
    """End this thread's work if nobody waits for it any more."""
    if hasattr(_own, "abandoned") and _own.abandoned.is_set():
        raise CancelledError


def count_threads(n_jobs: int | None) -> int:
    """`n_jobs` counts as in scikit-learn: None is one, -1 all cores."""
    if n_jobs in (None, 1):
        return 1
    from joblib import effective_n_jobs  # slow to import

    return effective_n_jobs(n_jobs)


def in_threads(work: Callable[[int, int], Result], n_jobs: int | None) -> list[Result]:
    """Call `work(k, n)` in the k-th of n threads."""
    n_threads = count_threads(n_jobs)
    if n_threads == 1:
        return [work(0, 1)]
    with _pool(n_threads) as pool:
        return list(pool.map(work, range(n_threads), [n_threads] * n_threads))


def in_pieces(work: Callable[[slice], None], n_items: int, n_jobs: int | None, least: int = 1) -> None:
    """Call `work` on slices of at least `least` items. Items differ in cost, so a free thread takes the next slice."""
    n_threads = 1 if n_items < 2 * least else count_threads(n_jobs)
    if n_threads == 1:
        return work(slice(0, n_items))
    pieces, start = [], 0
    while start < n_items:  # they shrink, so that few are needed and the threads still finish together
        pieces.append(slice(start, start := start + max(least, (n_items - start) // (3 * n_threads))))
    with _pool(n_threads) as pool:
        list(pool.map(work, pieces))
    return None
