"""Running one job in this process."""

import platform
from functools import cache
from importlib import import_module
from importlib.metadata import version
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name
from sklearn.model_selection import StratifiedKFold

import robustcli
from robustcli.data.catalogue import find_task
from robustcli.data.store import Store
from robustcli.data.tasks import Dataset, load_task
from robustcli.errors import InputError
from robustcli.records.record import Curve, Job, Record
from robustcli.runner.clock import Clock, running_clock
from robustcli.runner.own import method_named
from robustcli.runner.schema import MAX_REPEATS
from robustcli.runner.watchdog import OutOfTime, within

_loaded: dict[str, Dataset] = {}  # at most one task, by fingerprint


def execute(job: Job, store: Store, time_limit: float | None = None) -> Record:
    """Fit and verify. A failure or a timeout is returned as a record, so that the other jobs go on."""
    try:
        dataset = _dataset(job, store)
        model = _model(job)
        import_module("robustcli.verification.curves")  # with the verifier: slow, and no part of the job's time
        with running_clock() as clock:
            metrics, curve = within(time_limit, clock.seconds, lambda: _measure(job, model, dataset, clock))
        return _record(job, status="ok", metrics=metrics, curve=curve)
    except OutOfTime:
        return _record(job, status="timeout", error=f"over the limit of {time_limit:g} CPU s", time_limit=time_limit)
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


def _model(job: Job) -> Any:
    method = method_named(job.method)
    if method.version != job.method_version:
        raise InputError(f"The code of {job.method} changed after the run began.")
    return method.build(job.parameters, epsilon=job.epsilon, random_state=_random_state(job))


def _measure(job: Job, model: Any, dataset: Dataset, clock: Clock) -> tuple[dict[str, float], Curve | None]:
    train, test = split(job, dataset.y)
    X_train, y_train, X_test, y_test = dataset.X[train], dataset.y[train], dataset.X[test], dataset.y[test]
    start = clock.seconds()
    model.fit(X_train, y_train)
    fitted = clock.seconds()
    result = robustcli.verify(model, X_test, y_test, epsilon=job.epsilon, budget=job.budget)
    metrics = {
        "fit_seconds": round(fitted - start, 6),
        "verify_seconds": round(clock.seconds() - fitted, 6),
        "accuracy": float(result.accuracy),
        "robust_accuracy": float(result.robust_accuracy),
        "undecided": float(result.undecided.mean()),
        "test_rows": len(test),
    }
    if hasattr(model, "estimators_"):
        metrics["rounds"] = len(model.estimators_)
    return metrics, _curve(job, model, X_train, y_train)


def _curve(job: Job, model: Any, X: np.ndarray, y: np.ndarray) -> Curve | None:
    from robustcli.verification.curves import error_curve

    if job.curve_steps is None:
        return None
    curve = error_curve(model, X, y, job.epsilon, max_steps=job.curve_steps, budget=job.budget)
    return Curve(**{name: np.asarray(part).tolist() for name, part in curve._asdict().items()})


def _record(job: Job, **outcome: Any) -> Record:
    return Record(job=job, random_state=_random_state(job), **_environment(), **outcome)


@cache
def _environment() -> dict[str, Any]:
    packages = {name: version(name) for name in ("robust-boost", "numpy", "numba", "scikit-learn")}
    return {
        "versions": {"python": platform.python_version(), **packages},
        "hardware": f"{platform.system()} {platform.machine()} {get_host_cpu_name()}",
    }
