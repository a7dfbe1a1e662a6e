"""Sharing work out among threads. Kernels and numpy's sorts let go of the interpreter's lock."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib import effective_n_jobs

Result = TypeVar("Result")


def in_threads(work: Callable[[int, int], Result], n_jobs: int | None) -> list[Result]:
    """Call `work(k, n)` in the k-th of n threads. `n_jobs` counts as in scikit-learn: None is one, -1 all cores."""
    n_threads = 1 if n_jobs in (None, 1) else effective_n_jobs(n_jobs)
    if n_threads == 1:
        return [work(0, 1)]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, range(n_threads), [n_threads] * n_threads))
