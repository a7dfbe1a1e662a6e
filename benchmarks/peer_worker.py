"""Time one peer on the arrays that peers.py saved, and print the result as JSON. Needs peer-requirements.txt."""

import json
import sys
from time import process_time

import numpy as np
import veritas
from groot.model import GrootRandomForestClassifier, GrootTreeClassifier
from groot.provably_robust_boosting.wrapper import fit_provably_robust_boosting
from stopwatch import cpu_seconds

SECONDS_PER_ROW = 1.0


def time_fit(job: str, X: np.ndarray, y: np.ndarray, epsilon: float) -> dict:
    sizes = {"min_samples_split": 10, "min_samples_leaf": 5}
    shared = {"attack_model": epsilon, "max_depth": None, "random_state": 0, **sizes}
    fit = {
        "GROOT": GrootTreeClassifier(**shared).fit,
        "GROOT forest": GrootRandomForestClassifier(100, n_jobs=1, **shared).fit,
        "PRB tree": lambda X, y: fit_provably_robust_boosting(X, y, n_trees=1, epsilon=epsilon, max_depth=4, **sizes),
    }[job]
    fit(X[:: len(X) // 60], y[:: len(X) // 60])  # compile
    return {"seconds": cpu_seconds(fit, X, y)}


def rival_leads(arrays: dict, own: int) -> veritas.AddTree:
    """Copy the model as the other class's lead over `own`. Veritas sends `x < t` left."""
    nodes, leads = arrays["nodes"], arrays["values"][:, 1 - own] - arrays["values"][:, own]
    model = veritas.AddTree(1, veritas.AddTreeType.REGR)
    for root in arrays["roots"]:
        tree = model.add_tree()
        pairs = [(root, tree.root())]
        for ours, theirs in pairs:
            if nodes["feature"][ours] < 0:
                tree.set_leaf_value(theirs, 0, leads[ours])
            else:
                tree.split(theirs, int(nodes["feature"][ours]), np.nextafter(nodes["threshold"][ours], np.inf))
                pairs += [(nodes["left"][ours], tree.left(theirs)), (nodes["right"][ours], tree.right(theirs))]
    return model


def verdict(model: veritas.AddTree, row: np.ndarray, epsilon: float) -> str:
    if model.eval(row[None])[0, 0] > 0:
        return "broken"
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than, config.stop_when_num_solutions_exceeds = 0.0, 1
    config.focal_eps, config.max_focal_size, config.max_memory = 0.2, 1000, 2**30  # its own robustness search's
    box = list(map(veritas.Interval, row - epsilon, np.nextafter(row + epsilon, np.inf)))
    search = config.get_search(model.prune(box), box)
    exhausted = search.step_for(SECONDS_PER_ROW, 100) == veritas.StopReason.NO_MORE_OPEN
    if search.num_solutions():
        return "broken"
    return "robust" if exhausted or search.current_bounds().best < 0 else "undecided"


def time_verification(arrays: dict, epsilon: float) -> dict:
    models = [rival_leads(arrays, own) for own in (0, 1)]
    start = process_time()
    verdicts = [verdict(models[own], row, epsilon) for row, own in zip(arrays["X"], arrays["y"], strict=True)]
    return {"seconds": process_time() - start, "verdicts": verdicts}


if __name__ == "__main__":
    job, arrays = sys.argv[1], dict(np.load(sys.argv[2]))
    radius = float(arrays["epsilon"])
    result = time_verification(arrays, radius) if job == "Veritas" else time_fit(job, arrays["X"], arrays["y"], radius)
    print(json.dumps(result))
