"""Recount FPRDT's robust accuracy over all 25 folds without the verifier, also with boxes that are too wide."""

import numpy as np
from harness import options, print_header, print_row
from sklearn.model_selection import StratifiedKFold

from robustcli import FPRDTClassifier, verify
from robustcli.data.catalogue import find_task
from robustcli.data.store import Store
from robustcli.data.tasks import load_task


def recount(model: FPRDTClassifier, X: np.ndarray, y: np.ndarray, radius: float) -> float:
    robust, stack = np.ones(len(y), bool), [(0, np.arange(len(y)))]
    while stack:
        at, rows = stack.pop()
        node = model.ensemble_.nodes[at]
        if node["feature"] < 0:
            robust[rows] &= y[rows] == model.ensemble_.values[at].argmax()
        else:
            values = X[rows, node["feature"]]
            stack.append((node["left"], rows[values - radius <= node["threshold"]]))
            stack.append((node["right"], rows[values + radius > node["threshold"]]))
    return robust.mean()


if __name__ == "__main__":
    arguments = options(__doc__, ["cifar10:0v5", "cifar10:0v6", "cifar10:4v8"]).parse_args()
    print_header("Task", "`verify`", "Recount", "At ε + 0.0001", "At ε + 1/255", "Repeated rows")
    for task in map(find_task, arguments.tasks):
        data, scores = load_task(task, Store(arguments.data_dir)), []
        for repeat in range(5):
            for train, test in StratifiedKFold(5, shuffle=True, random_state=repeat).split(data.X, data.y):
                model = FPRDTClassifier(task.epsilon, random_state=0).fit(data.X[train], data.y[train])
                X, y = data.X[test], data.y[test]
                counts = [recount(model, X, y, task.epsilon + extra) for extra in (0, 1e-4, 1 / 255)]
                scores.append([verify(model, X, y, task.epsilon).robust_accuracy, *counts])
        repeated = len(data.X) - len({row.tobytes() for row in data.X})
        print_row(task.name, *(f"{mean:.4f}" for mean in np.mean(scores, axis=0)), repeated)
