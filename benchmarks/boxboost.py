"""BoxBoost: what each ingredient is worth, its time beside a random forest, and ten-class images.

python benchmarks/boxboost.py ingredients|speed|ten-class [TASK...] --data-dir DIR
"""

import argparse
import os
import warnings
from pathlib import Path
from time import process_time

import numpy as np
from harness import print_header, print_row
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import minmax_scale

from robustcli import BoxBoostClassifier, PRAdaBoostClassifier, verify
from robustcli.data.catalogue import find_source, find_task
from robustcli.data.folds import first_fold
from robustcli.data.store import Store
from robustcli.data.tasks import load_task
from robustcli.trees.boxboost.boosting import Recipe

FAST = 200  # rounds
# The development tasks, with their radii. None is one of the paper's.
IMAGES = [
    *(("mnist4v9", 0.4), ("mnist5v8", 0.4), ("F-mnist0v6", 0.2), ("F-mnist5v7", 0.2)),
    *(("cifar10:1v7", 0.1), ("cifar10:3v8", 0.1)),
]
TABLES = [
    *(("Japan1v2", 0.1), ("Japan5v6", 0.15), ("Japan7v8", 0.1), ("GesSvH", 0.01), ("GesDvR", 0.02), ("spam", 0.02)),
    *(("wine", 0.025), ("har1v2", 0.15), ("bank", 0.06), ("bank", 0.14), ("diabet", 0.025), ("diabet", 0.08)),
    *(("ionos", 0.1), ("ionos", 0.3), ("breast", 0.2), ("breast", 0.4), ("breast_cancer", 0.1)),
]
VARIANTS = {
    "Defaults": {},
    "No warm-up of the loss": {"warm_up": 0},
    "No pruning": {"least_gain": -1.0},
    "No revisiting": {"revisited": 0.0},
    "No refitting": {"refit_every": 0},
    "No favoured features": {"favoured": 0.0},
    "None of the five": {"warm_up": 0, "least_gain": -1.0, "revisited": 0.0, "refit_every": 0, "favoured": 0.0},
    f"{FAST} rounds": {"n_estimators": FAST},
    "PRAdaBoost": None,
}


def trial(model, X, y, X_test, y_test):
    """Return the result of verifying, and the CPU seconds of fitting and of verifying."""
    began = process_time()
    model.fit(X, y)
    fitted = process_time()
    return verify(model, X_test, y_test), fitted - began, process_time() - fitted


def build(settings, epsilon, seed):
    if settings is None:
        return PRAdaBoostClassifier(epsilon, random_state=seed)
    given = {name: value for name, value in settings.items() if name not in Recipe._fields}
    model = BoxBoostClassifier(epsilon, random_state=seed, **given)
    model._recipe = Recipe(**{name: value for name, value in settings.items() if name in Recipe._fields})
    return model


def scores(name, epsilon, n_folds, store):
    """Each variant's mean robust accuracy and fitting time on one task."""
    if name == "breast_cancer":
        X, y = datasets.load_breast_cancer(return_X_y=True)
        X = minmax_scale(X)
    else:
        data = load_task(find_task(name), store)
        X, y = data.X, data.y
    found = []
    for seed, (train, test) in enumerate(
        list(StratifiedKFold(5, shuffle=True, random_state=900).split(X, y))[:n_folds]
    ):
        trials = [trial(build(one, epsilon, seed), X[train], y[train], X[test], y[test]) for one in VARIANTS.values()]
        found.append([(result.robust_accuracy, seconds) for result, seconds, _ in trials])
    return np.mean(found, axis=0)


def ingredients(_, store):
    images, tables = (
        np.mean([scores(*task, n_folds, store) for task in tasks], axis=0)
        for tasks, n_folds in ((IMAGES, 2), (TABLES, 5))
    )
    print_header("Variant", "Images", "Fit, s", "Tables", "Fit, s")
    for title, *cells in zip(VARIANTS, images, tables, strict=True):
        print_row(title, *(text for robust, seconds in cells for text in (f"{robust:.4f}", f"{seconds:.2f}")))


def speed(tasks, store):
    print_header(
        "Task", "Random forest, s", "BoxBoost, s", "Robust", f"{FAST} rounds, s", "Robust", "PRAdaBoost, robust"
    )
    for task in tasks or ["mnist0v5", "mnist2v7", "F-mnist2v4", "F-mnist1v8", "cifar10:2v9"]:
        X, y, X_test, y_test, epsilon = first_fold(task, store.folder)
        began = process_time()
        RandomForestClassifier(100, random_state=0).fit(X, y)
        cells = [f"{process_time() - began:.2f}"]
        for settings in ({}, {"n_estimators": FAST}, None):
            result, seconds, _ = trial(build(settings, epsilon, 0), X, y, X_test, y_test)
            cells += [*[f"{seconds:.2f}"] * (settings is not None), f"{result.robust_accuracy:.4f}"]
        print_row(task, *cells)


def ten_class(names, store):
    """The dataset's own 60,000 training and 10,000 test images."""
    print_header("Data", "ε", "Method", "Accuracy", "Robust", "Undecided rows", "Fit, s", "Verify, s")
    for name in names or ["mnist"]:
        rows, epsilon = store.read(find_source(name)), 0.3 if name == "mnist" else 0.1
        X, y = rows.values / 255, rows.labels.astype(int)
        for title in ("Defaults", f"{FAST} rounds", "PRAdaBoost"):
            result, *seconds = trial(build(VARIANTS[title], epsilon, 0), X[:60_000], y[:60_000], X[60_000:], y[60_000:])
            shares = (f"{share:.4f}" for share in (result.accuracy, result.robust_accuracy))
            print_row(name, epsilon, title, *shares, result.undecided.sum(), *(f"{part:.1f}" for part in seconds))


if __name__ == "__main__":
    parts = {"ingredients": ingredients, "speed": speed, "ten-class": ten_class}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("ROBUST_BOOST_DATA"))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The model is a constant")
    trial(BoxBoostClassifier(0.1, n_estimators=5), *first_fold("bank", None)[:4])  # compile
    parts[options.part](options.tasks, Store(options.data_dir))
