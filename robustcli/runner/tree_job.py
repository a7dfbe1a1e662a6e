"""Fitting and verifying one tree method on one fold."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from robustcli.data.catalogue import find_task
from robustcli.data.folds import fold_rows
from robustcli.data.own_task import load_own_task
from robustcli.data.tasks import Dataset, load_task
from robustcli.errors import InputError
from robustcli.model.importers import to_model
from robustcli.records.record import Curve, Job, Margins
from robustcli.runner.own import is_own, method_named
from robustcli.runner.schema import MAX_REPEATS
from robustcli.runner.site import Prepared, Site
from robustcli.trees.base import TreeClassifier
from robustcli.verification.curves import error_curve, spread
from robustcli.verification.verify import verify

_loaded: dict[str, Dataset] = {}  # at most one task, by fingerprint


def prepare(job: Job, site: Site) -> Prepared:
    """Load the data and build the model."""
    dataset = _dataset(job, site)
    model = method_named(job.method).build(job.parameters, epsilon=_radii(job, dataset), random_state=job.random_state)
    return partial(_measure, job, model, dataset)


def split(job: Job, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The job's training and test rows. Seed 0 gives the paper's folds; other seeds share no shuffle with it."""
    return fold_rows(y, folds=job.folds, fold=job.fold, shuffle=(job.seed * MAX_REPEATS + job.repeat) % 2**32)


def _dataset(job: Job, site: Site) -> Dataset:
    if job.fingerprint not in _loaded:
        _loaded.clear()  # first, so that two image tasks are never in memory together
        if job.table:
            place = Path(site.name_here(str(job.table.path)))
            dataset = load_own_task(replace(job.table, path=place))
        else:
            place, dataset = site.store.folder, load_task(find_task(job.dataset), site.store)
        if dataset.fingerprint != job.fingerprint:
            raise InputError(f"The data of {job.dataset} in {place} changed after the run began.")
        _loaded[job.fingerprint] = dataset
    return _loaded[job.fingerprint]


def _radii(job: Job, dataset: Dataset) -> Any:
    """Epsilon, or a radius per feature if there are categories to freeze."""
    if not dataset.categorical:
        return job.epsilon
    return np.where(np.isin(np.arange(dataset.X.shape[1]), dataset.categorical), 0.0, job.epsilon)


def _rows(job: Job, model: Any, dataset: Dataset, rows: np.ndarray) -> Any:
    """Our own methods are told which features are categories. Any other splits their codes."""
    if dataset.categorical and isinstance(model, TreeClassifier) and not is_own(job.method):
        return pd.DataFrame(dataset.X[rows]).astype(dict.fromkeys(dataset.categorical, "category"))
    return dataset.X[rows]


def _measure(job: Job, model: Any, dataset: Dataset, seconds: Callable[[], float], _: object) -> dict[str, Any]:
    train, test = split(job, dataset.y)
    X_train, X_test = (_rows(job, model, dataset, rows) for rows in (train, test))
    y_train, y_test, epsilon = dataset.y[train], dataset.y[test], _radii(job, dataset)
    start = seconds()
    model.fit(X_train, y_train)
    fitted = seconds()
    audited = model if dataset.markers is None else replace(to_model(model), scaled_markers=dataset.markers)
    result = verify(audited, X_test, y_test, epsilon=epsilon, budget=job.budget)
    metrics = {
        "fit_seconds": round(fitted - start, 6),
        "verify_seconds": round(seconds() - fitted, 6),
        "accuracy": float(result.accuracy),
        "robust_accuracy": float(result.robust_accuracy),
        "undecided": float(result.undecided.mean()),
        "test_rows": len(test),
    }
    if (members := getattr(model, "estimators_", None)) is not None:
        metrics["rounds"] = len(members)
    if job.ceiling and result.ceiling is not None:
        metrics["ceiling"] = result.ceiling
    if job.curve_steps is None:
        return {"metrics": metrics}
    curve = error_curve(model, X_train, y_train, epsilon, max_steps=job.curve_steps, budget=job.budget)
    return {
        "metrics": metrics,
        "curve": Curve(**{name: np.asarray(part).tolist() for name, part in curve._asdict().items()}),
        "margins": _margins(model, job.curve_steps),
    }


def _margins(model: Any, most: int) -> Margins | None:
    if not hasattr(model, "guarantees_"):
        return None
    rounds = spread(1, len(model.guarantees_), most)
    smallest, guaranteed = model.margins_[rounds - 1], model.guarantees_[rounds - 1]
    return Margins(rounds=rounds.tolist(), smallest=smallest.tolist(), guaranteed=guaranteed.tolist())
