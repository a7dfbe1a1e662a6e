"""Time our baselines beside groot-trees, and our verifier beside Veritas on the same models and rows. One core."""

import json
import os
import subprocess
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import numpy as np
from harness import first_fold, options, print_header, print_row
from stopwatch import cpu_seconds

from robustcli import verify
from robustcli.model.importers import to_ensemble
from robustcli.runner.methods import METHODS

FITS = {"GROOT": "groot", "GROOT forest": "groot-forest", "PRB tree": "prb-tree"}
FORESTS = {"GROOT forest": "groot-forest", "scikit-learn forest": "random-forest"}
MOST_CELLS_FOR_PRB = 300_000  # the peer's time grows with the square of the rows
ROWS = 300


def ask_peer(python: str, job: str, **arrays) -> dict:
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    with TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "arrays.npz"), **arrays)
        command = [python, Path(__file__).with_name("peer_worker.py"), job, path]
        return json.loads(subprocess.check_output(command, env=os.environ | one_thread).splitlines()[-1])


def compare_fits(python: str, folds: dict) -> None:
    print_header("Task", "Method", "groot-trees, ms", "Ours, ms", "Speed-up")
    for task, (X, y, _, _, epsilon) in folds.items():
        for title, name in FITS.items():
            if title != "PRB tree" or X.size <= MOST_CELLS_FOR_PRB:
                model = METHODS[name].build({}, epsilon=epsilon, random_state=0).fit(X, y)
                ours, theirs = (
                    cpu_seconds(model.fit, X, y),
                    ask_peer(python, title, X=X, y=y, epsilon=epsilon)["seconds"],
                )
                print_row(task, title, f"{1000 * theirs:.1f}", f"{1000 * ours:.1f}", f"{theirs / ours:.1f}x")


def compare_verifiers(python: str, folds: dict) -> None:
    print_header(
        "Task", "Model", "Veritas, ms a row", "Ours", "Speed-up", "Undecided: Veritas", "Ours", "Disagreements"
    )
    ratios = []
    for task, (X, y, X_test, y_test, epsilon) in folds.items():
        rows = np.random.default_rng(0).permutation(len(y_test))[:ROWS]
        X_test, y_test = X_test[rows], y_test[rows]
        for title, name in FORESTS.items():
            model = METHODS[name].build({}, epsilon=epsilon, random_state=0).fit(X, y)
            result, trees = verify(model, X_test, y_test, epsilon), to_ensemble(model)
            ours = cpu_seconds(verify, model, X_test, y_test, epsilon)
            flat = {"nodes": trees.nodes, "values": trees.values, "roots": trees.roots}
            peer = ask_peer(python, "Veritas", X=X_test, y=y_test, epsilon=epsilon, **flat)
            verdicts = np.array(peer["verdicts"])
            differ = ((verdicts == "robust") & result.broken) | ((verdicts == "broken") & result.robust)
            ratios.append(peer["seconds"] / ours)
            times = (f"{1000 * seconds / len(rows):.3f}" for seconds in (peer["seconds"], ours))
            counts = (verdicts == "undecided").sum(), result.undecided.sum(), differ.sum()
            print_row(task, title, *times, f"{ratios[-1]:.1f}x", *counts)
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    parser = options(__doc__, ["breast", "spam", "wine", "F-mnist3v4"])
    parser.add_argument("--peer-python", required=True, help="a Python that has peer-requirements.txt")
    parser.add_argument("--only", choices=["fit", "verify"])
    arguments = parser.parse_args()
    folds = {task: first_fold(task, arguments.data_dir) for task in arguments.tasks}
    for name, compare in (("fit", compare_fits), ("verify", compare_verifiers)):
        if arguments.only in (None, name):
            compare(arguments.peer_python, folds)
