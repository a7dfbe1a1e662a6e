"""The paper's stratified, shuffled folds."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from robustcli.data.catalogue import find_task
from robustcli.data.store import Store
from robustcli.data.tasks import load_task


def fold_rows(y: NDArray[np.int64], *, folds: int, fold: int, shuffle: int) -> tuple[NDArray, NDArray]:
    """The training and test rows of one fold. `shuffle` seeds their order."""
    return list(StratifiedKFold(folds, shuffle=True, random_state=shuffle).split(y, y))[fold]


def first_fold(name: str, folder: Path | None = None) -> tuple[NDArray, NDArray, NDArray, NDArray, float]:
    """X_train, y_train, X_test, y_test and epsilon of a task, as in an experiment's first job. `folder` is a store."""
    task = find_task(name)
    data = load_task(task, Store(folder))
    train, test = fold_rows(data.y, folds=5, fold=0, shuffle=0)
    return data.X[train], data.y[train], data.X[test], data.y[test], task.epsilon
