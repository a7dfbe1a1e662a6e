"""Cut a binary task from its source and scale it as the paper does."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from robustcli.data.catalogue import Task
from robustcli.data.store import Store


@dataclass(frozen=True, eq=False)
class Dataset:
    """`X` (n_rows, n_features) in [0, 1] and C order, classes `y` from 0 on, and a digest of both."""

    X: NDArray[np.float64]
    y: NDArray[np.int64]
    fingerprint: str
    categorical: tuple[int, ...] = ()  # features that hold codes of categories instead, in a user's table
    markers: NDArray[np.float64] | None = None  # (n_markers, n_features): its `na` numbers, scaled as each column is


def load_task(task: Task, store: Store) -> Dataset:
    """Load the task's complete rows in their original order, min-max scaled as a whole."""
    values, y = _select(task, store)
    return Dataset(min_max_scaled(values), y, digest(values, y))


def min_max_scaled(values: NDArray, others: NDArray | None = None) -> NDArray[np.float64]:
    """Scale `values`, or `others` by their ranges. Constant columns become 0, and NaN stays."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    X = np.subtract(values if others is None else others, low, dtype=np.float64, order="C")
    X /= np.where(high > low, high - low, 1)  # multiplying by the reciprocal could miss 1 by a rounding
    return X


def fingerprint(task: Task, store: Store) -> str:
    """`load_task(task, store).fingerprint`, without building the scaled array."""
    return digest(*_select(task, store))


def _select(task: Task, store: Store) -> tuple[NDArray, NDArray[np.int64]]:
    rows = store.read(task.source)
    keep = np.isin(rows.labels, task.negative + task.positive)
    if task.source.n_missing:
        keep &= ~np.isnan(rows.values).any(axis=1)
    return np.ascontiguousarray(rows.values[keep]), np.isin(rows.labels[keep], task.positive).astype(np.int64)


def digest(values: NDArray, y: NDArray[np.int64]) -> str:
    state = sha256(f"{values.dtype}{values.shape}".encode())
    state.update(values.data)
    state.update(y.data)
    return state.hexdigest()[:16]
