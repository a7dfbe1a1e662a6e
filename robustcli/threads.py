"""Sharing work out among threads. Kernels and numpy's sorts let go of the interpreter's lock."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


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
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, range(n_threads), [n_threads] * n_threads))


def in_pieces(work: Callable[[slice], None], n_items: int, n_jobs: int | None, least: int = 1) -> None:
    """Call `work` on slices of at least `least` items. Items differ in cost, so a free thread takes the next slice."""
    n_threads = 1 if n_items < 2 * least else count_threads(n_jobs)
    if n_threads == 1:
        return work(slice(0, n_items))
    pieces, start = [], 0
    while start < n_items:  # they shrink, so that few are needed and the threads still finish together
        pieces.append(slice(start, start := start + max(least, (n_items - start) // (3 * n_threads))))
    with ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(work, pieces))
    return None
