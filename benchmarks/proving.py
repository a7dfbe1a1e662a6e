"""The parts that time the verifier, beside Veritas on the same trees and rows."""

from dataclasses import replace
from statistics import geometric_mean

import numpy as np
from harness import case, figure, mb, ms, print_header, times
from inputs import Data, Suite
from peers import ask_peer
from stopwatch import measure

from robustcli import verify
from robustcli.model.importers import to_model

VERDICTS = [
    *((kind, task) for task in ("breast", "spam") for kind in ("groot-forest", "random-forest", "xgboost", "lightgbm")),
    *(("pradaboost", "spam"), ("boxboost", "small"), ("random-forest", "medium"), ("random-forest", "wide")),
    *(("xgboost", "medium"), ("xgboost", "few-valued"), ("xgboost", "tiny ε"), ("xgboost", "huge ε")),
    *(("lightgbm", "medium"), ("lightgbm", "imbalanced"), ("lightgbm", "10 classes"), ("groot-forest", "F-mnist3v4")),
]
MORE_VERDICTS = [(kind, task) for task in ("wine", "F-mnist3v4") for kind in ("random-forest", "xgboost", "lightgbm")]
RADII = [
    *(("groot-forest", "breast"), ("random-forest", "breast"), ("pradaboost", "spam")),
    *(("boxboost", "small"), ("xgboost", "spam"), ("lightgbm", "small"), ("xgboost", "few-valued")),
]


def _seconds_a_search(suite: Suite) -> float:
    return 1.0 if suite.full else 0.05


def _ask_veritas(suite: Suite, question: str, model, data: Data) -> dict:
    trees = {name: getattr(to_model(model).trees, name) for name in ("nodes", "values", "roots", "base")}
    rows = {"X": data.X_test, "y": data.y_test, "epsilon": data.epsilon}
    return ask_peer(suite.peer_python, question, seconds=_seconds_a_search(suite), **rows, **trees)


def verdicts(suite: Suite) -> None:
    """`verify` beside Veritas."""
    caption = (
        f"Veritas has {_seconds_a_search(suite)} s a search, so where it leaves rows undecided the speed-up errs low. "
        "Veritas's time leaves out copying our arrays into its trees, which 'Its import' shows. "
        "Ours includes the import, except under 'Once imported', and always "
        "includes asking the model's library about each row and attack. "
        "Growth is from a tenth of the rows."
    )
    names = "Rows", "Veritas, ms", "Ours, ms", "Speed-up", "Once imported", "Peak MB", "Growth", "Undecided: Veritas"
    print_header("Model", "Input", *names, "Ours", "Disagreements", "Its import, ms", caption=caption)
    ratios = {"Speed-ups": [], "Once imported": []}
    for kind, name in VERDICTS + MORE_VERDICTS * suite.full:
        with case(kind, name) as row:
            model, data = suite.model(kind, name), suite.data(name)
            _, _, X, y, epsilon = data
            tenth = measure(verify, model, X[::10], y[::10], epsilon)
            ours, bare = (measure(verify, form, X, y, epsilon) for form in (model, to_model(model)))
            peer = _ask_veritas(suite, "verdict", model, data)
            found, answers = ours.result, np.array(peer.get("answers", [""] * len(y)))
            differ = ((answers == "robust") & found.broken) | ((answers == "broken") & found.robust)
            for column, timing in zip(ratios.values(), (ours, bare), strict=True):
                column.append(peer["seconds"] / timing.seconds)
            speed = ms(peer["seconds"]), ms(ours.seconds), *(times(peer["seconds"], t.seconds) for t in (ours, bare))
            counts = (answers == "undecided").sum(), found.undecided.sum(), differ.sum()
            copying = ms(peer.get("copying", np.nan))
            row(len(y), *speed, mb(ours.megabytes), times(ours.seconds, tenth.seconds), *counts, copying)
    for title, column in ratios.items() if suite.peer_python else ():
        print(f"\n{title}: least {figure(min(column))}x, geometric mean {figure(geometric_mean(column))}x.")


def radii(suite: Suite) -> None:
    """Smallest radii beside a bisection of Veritas, and shortening the attacks."""
    caption = (
        f"Veritas halves ten times, with {_seconds_a_search(suite)} s a search, and stops at an undecided one. "
        "Ours goes on to nine digits. A radius is open if its bounds are over 1% of it, and of ε, apart."
    )
    names = "Rows", "Veritas, ms", "Ours, ms", "Speed-up", "Peak MB", "Open: Veritas", "Ours", "Disagreements"
    print_header("Model", "Input", *names, "`changes`, ms", caption=caption)
    for kind, name in RADII:
        with case(kind, name) as row:
            model, data = suite.model(kind, name), suite.data(name, test_rows=300 if suite.full else 50)
            first = measure(verify, model, data.X_test, data.y_test, data.epsilon)
            ours, changes = (measure(_afresh, first.result, question) for question in ("radii", "changes"))
            peer, seconds = _ask_veritas(suite, "radius", model, data), first.seconds + ours.seconds
            (lower, upper, _), (low, high) = ours.result, np.transpose(peer.get("answers", [[np.nan] * 2]))
            differ = (low > upper * (1 + 1e-6)) | (high < lower * (1 - 1e-6))
            speed = ms(peer["seconds"]), ms(seconds), times(peer["seconds"], seconds), mb(ours.megabytes)
            row(len(lower), *speed, _n_open(low, high), _n_open(lower, upper), differ.sum(), ms(changes.seconds))


def _afresh(result, question: str):
    return getattr(replace(result), question)  # a copy has no cached answers


def _n_open(low: np.ndarray, high: np.ndarray) -> int:
    return int((high > low + 0.01 * np.maximum(low, 1)).sum())
