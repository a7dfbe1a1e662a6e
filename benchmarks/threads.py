"""The part that times two threads against one."""

from time import perf_counter

import numpy as np
from harness import case, figure, print_header, times
from inputs import Suite, build
from stopwatch import measure

from robustcli import verify


def threads(suite: Suite) -> None:
    """`n_jobs=2` against 1, for large fits and verifications."""
    print_header("Work", "Input", "One thread, s", "Two", "Speed-up", "Same result", caption="Wall times.")

    def compare(row, work) -> None:
        one, two = (measure(work, n_jobs, clock=perf_counter, patience=1) for n_jobs in (1, 2))
        same = all(np.array_equal(a, b, equal_nan=True) for a, b in zip(one.result, two.result, strict=True))
        row(figure(one.seconds), figure(two.seconds), times(one.seconds, two.seconds), "yes" if same else "NO")

    def fit(kind: str, name: str, share: float):
        X, y, _, _, epsilon = suite.data(name, share)

        def work(n_jobs: int) -> tuple:
            trees = build(kind, epsilon).set_params(n_jobs=n_jobs).fit(X, y).ensemble_
            return trees.nodes["feature"], trees.nodes["threshold"], trees.values

        return work

    def prove(kind: str, name: str, rows: int, radii: bool):
        model, (_, _, X, y, epsilon) = suite.model(kind, name), suite.data(name, test_rows=rows)

        def work(n_jobs: int) -> tuple:
            result = verify(model, X, y, epsilon, n_jobs=n_jobs)
            return result.radii if radii else (result.robust, result.undecided, result.adversarial)

        return work

    for kind, name, share in (
        *(("fprdt", "cifar10:2v9", 1), ("fprdt", "wide", 5), ("fprdt", "tall", 5)),
        *(("pradaboost", "cifar10:2v9", 1), ("pradaboost", "F-mnist2v4", 1), ("pradaboost", "wide", 1)),
        *(
            ("pradaboost", "tall", 1),
            ("boxboost", "mnist2v7", 1),
            ("boxboost", "tall", 1),
            ("groot-forest", "medium", 2),
        ),
    ):
        with case(f"fit {kind}", name + f", {share} times its rows" * (share > 1)) as row:
            compare(row, fit(kind, name, share))
    for kind, name, rows, radii in (
        ("random-forest", "medium", 30_000, False),
        ("xgboost", "medium", 100_000, False),
        ("pradaboost", "medium", 500_000, False),
        ("lightgbm", "small", 5000, True),
    ):
        with case(f"{'radii of' if radii else 'verify'} {kind}", f"{name}, {suite.sized(rows, 20):,} rows") as row:
            compare(row, prove(kind, name, rows, radii))
