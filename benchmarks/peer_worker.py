"""Time the peers: for each line from peers.py, print a result as JSON. Needs peer-requirements.txt."""

import json
import sys
from itertools import permutations
from time import process_time

import numpy as np
import veritas
from stopwatch import measure

HALVINGS = 10  # as in Veritas's own search for a radius


def time_fit(job: str, arrays: dict) -> dict:
    from groot.model import GrootRandomForestClassifier, GrootTreeClassifier
    from groot.provably_robust_boosting.wrapper import fit_provably_robust_boosting

    X, y, epsilon = arrays["X"], arrays["y"], float(arrays["epsilon"])
    sizes = {"min_samples_split": 10, "min_samples_leaf": 5}
    shared = {"attack_model": epsilon, "max_depth": None, "random_state": 0, **sizes}
    fit = {
        "groot": GrootTreeClassifier(**shared).fit,
        "groot-forest": GrootRandomForestClassifier(100, n_jobs=1, **shared).fit,
        "prb-tree": lambda X, y: fit_provably_robust_boosting(X, y, n_trees=1, epsilon=epsilon, max_depth=4, **sizes),
    }[job]
    return {"seconds": measure(fit, X, y).seconds}


def rival_leads(arrays: dict, own: int, rival: int) -> veritas.AddTree:
    """Copy the model as the rival's lead over `own`, less the trees that score neither. Veritas sends `x < t` left."""
    nodes, leads = arrays["nodes"], arrays["values"][:, rival] - arrays["values"][:, own]
    model = veritas.AddTree(1, veritas.AddTreeType.REGR)
    model.set_base_score(0, arrays["base"][rival] - arrays["base"][own])
    features, lefts, rights = (nodes[name].tolist() for name in ("feature", "left", "right"))
    cuts = np.nextafter(nodes["threshold"], np.inf)
    for root in arrays["roots"][np.logical_or.reduceat(leads != 0, arrays["roots"])]:
        tree = model.add_tree()
        pairs = [(root, tree.root())]
        for ours, theirs in pairs:
            if features[ours] < 0:
                tree.set_leaf_value(theirs, 0, leads[ours])
            else:
                tree.split(theirs, features[ours], cuts[ours])
                pairs += [(lefts[ours], tree.left(theirs)), (rights[ours], tree.right(theirs))]
    return model


def duel(model: veritas.AddTree, row: np.ndarray, epsilon: float, seconds: float) -> str:
    config = veritas.Config(veritas.HeuristicType.MAX_OUTPUT)
    config.ignore_state_when_worse_than, config.stop_when_num_solutions_exceeds = 0.0, 1
    config.focal_eps, config.max_focal_size, config.max_memory = 0.2, 1000, 2**30  # its own robustness search's
    box = list(map(veritas.Interval, row - epsilon, np.nextafter(row + epsilon, np.inf)))
    search = config.get_search(model.prune(box), box)
    exhausted = search.step_for(seconds, 100) == veritas.StopReason.NO_MORE_OPEN
    if search.num_solutions():
        return "broken"
    return "robust" if exhausted or search.current_bounds().best < 0 else "undecided"


def is_wrong(rivals: list, row: np.ndarray) -> bool:
    return any(model.eval(row[None])[0, 0] > 0 for model in rivals)


def verdict(rivals: list, row: np.ndarray, epsilon: float, seconds: float) -> str:
    if is_wrong(rivals, row):
        return "broken"
    found = "robust"
    for model in rivals:
        if (outcome := duel(model, row, epsilon, seconds)) == "broken":
            return outcome
        found = found if outcome == "robust" else outcome
    return found


def radius(rivals: list, row: np.ndarray, epsilon: float, seconds: float) -> tuple[float, float]:
    """Bracket the smallest multiple of epsilon: double, then halve. An undecided step ends the search."""
    if is_wrong(rivals, row):
        return 0.0, 0.0
    low, high, halvings = 0.0, np.inf, 0
    while halvings < HALVINGS and low < 2**20:
        trial, halvings = (max(2 * low, 1), 0) if high == np.inf else ((low + high) / 2, halvings + 1)
        if (found := verdict(rivals, row, trial * epsilon, seconds)) == "undecided":
            break
        low, high = (trial, high) if found == "robust" else (low, trial)
    return low, high


def time_rows(question, arrays: dict) -> dict:
    rivals, began = [[] for _ in arrays["base"]], process_time()
    for own, rival in permutations(range(len(rivals)), 2):
        rivals[own].append(rival_leads(arrays, own, rival))
    limits, start = (float(arrays["epsilon"]), float(arrays["seconds"])), process_time()
    answers = [question(rivals[own], row, *limits) for row, own in zip(arrays["X"], arrays["y"], strict=True)]
    return {"seconds": process_time() - start, "copying": start - began, "answers": answers}


if __name__ == "__main__":
    for job, path in map(json.loads, sys.stdin):
        question, arrays = {"verdict": verdict, "radius": radius}.get(job), dict(np.load(path))
        print("\n" + json.dumps(time_rows(question, arrays) if question else time_fit(job, arrays)), flush=True)
