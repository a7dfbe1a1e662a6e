"""Running one job in this process."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from time import perf_counter, process_time
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name
from numba.core.event import install_timer
from sklearn.model_selection import StratifiedKFold

import robustcli
from robustcli.data.catalogue import find_task
from robustcli.data.store import Store
from robustcli.data.tasks import Dataset, load_task
from robustcli.errors import InputError
from robustcli.records.record import Job, Record
from robustcli.runner.methods import METHODS
from robustcli.runner.schema import MAX_REPEATS

_loaded: dict[str, Dataset] = {}  # at most one task, by fingerprint


def execute(job: Job, store: Store) -> Record:
    """Fit and verify. A failure is returned as a record, so that the other jobs go on."""
    try:
        return _record(job, status="ok", metrics=_measure(job, _dataset(job, store)))
    except Exception as error:
        return failure(job, f"{type(error).__name__}: {error}")


def failure(job: Job, cause: str) -> Record:
    return _record(job, status="error", error=" ".join(cause.split())[:500])


def split(job: Job, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The job's training and test rows. Seed 0 gives the paper's folds; other seeds share no shuffle with it."""
    folds = StratifiedKFold(job.folds, shuffle=True, random_state=(job.seed * MAX_REPEATS + job.repeat) % 2**32)
    return list(folds.split(y, y))[job.fold]


def _random_state(job: Job) -> int:
    return int(np.random.SeedSequence([job.seed, job.repeat, job.fold]).generate_state(1)[0])


def _dataset(job: Job, store: Store) -> Dataset:
    if job.fingerprint not in _loaded:
        _loaded.clear()  # first, so that two image tasks are never in memory together
        dataset = load_task(find_task(job.dataset), store)
        if dataset.fingerprint != job.fingerprint:
            raise InputError(f"The data of {job.dataset} in {store.folder} changed after the run began.")
        _loaded[job.fingerprint] = dataset
    return _loaded[job.fingerprint]


def _measure(job: Job, dataset: Dataset) -> dict[str, float]:
    train, test = split(job, dataset.y)
    X_train, y_train, X_test, y_test = dataset.X[train], dataset.y[train], dataset.X[test], dataset.y[test]
    model = METHODS[job.method].build(job.parameters, epsilon=job.epsilon, random_state=_random_state(job))
    verify = robustcli.verify  # imported on first use, which must not be timed
    metrics: dict[str, float] = {}
    with _timed(metrics, "fit_seconds"):
        model.fit(X_train, y_train)
    with _timed(metrics, "verify_seconds"):
        result = verify(model, X_test, y_test, epsilon=job.epsilon, budget=job.budget)
    metrics.update(
        accuracy=float(result.accuracy),
        robust_accuracy=float(result.robust_accuracy),
        undecided=float(result.undecided.mean()),
        test_rows=len(test),
    )
    if hasattr(model, "estimators_"):
        metrics["rounds"] = len(model.estimators_)
    return metrics


@contextmanager
def _timed(metrics: dict[str, float], name: str) -> Iterator[None]:
    """Measure the block's CPU time, which a busy machine does not stretch.

    The share that numba spent compiling or loading kernels is left out: a warm-up might not reach them all.
    """
    compiling: list[float] = []
    with install_timer("numba:compiler_lock", compiling.append):
        start, cpu_start = perf_counter(), process_time()
        yield
        elapsed, cpu = perf_counter() - start, process_time() - cpu_start
    metrics[name] = round(cpu * (1 - sum(compiling) / elapsed), 6)


def _record(job: Job, **outcome: Any) -> Record:
    return Record(job=job, random_state=_random_state(job), **_environment(), **outcome)


@cache
def _environment() -> dict[str, Any]:
    packages = {name: version(name) for name in ("robust-boost", "numpy", "numba", "scikit-learn")}
    return {
        "versions": {"python": platform.python_version(), **packages},
        "hardware": f"{platform.system()} {platform.machine()} {get_host_cpu_name()}",
    }
