"""A fitted model's verdicts beside those of ordinary boosting and of the majority class, on the same rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from robustcli.audit import summary
from robustcli.audit.cut_off import cut_off_of, describe_cut_off
from robustcli.audit.fitting import Training
from robustcli.audit.threats import describe_threat
from robustcli.errors import printable
from robustcli.model.arrays import Flags
from robustcli.model.ensemble import is_constant
from robustcli.trees.base import CONSTANT, ClassWeight
from robustcli.verification.result import Verification
from robustcli.verification.verify import verify_table

_ORDINARY_BUDGET = 10**6  # it is only there to compare with
_CELLS_FOR_OPENMP = 10**7  # on fewer its threads save little, and waiting for a busy core makes it many times slower


class Rivals(NamedTuple):
    result: Verification
    ordinary: Verification
    majority: Flags  # the rows of the commonest training class

    def caveats(self) -> Iterator[str]:
        return summary.caveats(self.result, CONSTANT if is_constant(self.result.model.trees) else None)

    def as_json(self) -> dict[str, Any]:
        cut_off = cut_off_of(self.result.model)
        return summary.as_json(self.result, cut_off) | {
            "ordinary": summary.as_json(self.ordinary, cut_off),
            "majority_accuracy": float(self.majority.mean()),
            "ceiling": self.result.ceiling,
        }

    def describe(self, which_rows: str) -> Iterator[str]:
        result, ordinary, model = self.result, self.ordinary, self.result.model
        columns = {
            model.origin: (result.correct, result.robust),
            "Ordinary boosting": (ordinary.correct, ordinary.robust),
            "Majority class": (self.majority, self.majority),
        }
        yield from (*describe_threat(result.threat, model), *describe_cut_off(cut_off_of(model)))
        yield printable(f"Scores on {len(result.labels):,} rows {which_rows}. Robust means proved.")
        yield from ("", *summary.scores(result, columns), "")
        if result.ceiling is not None:
            most = summary.share(result.ceiling, np.ceil)
            yield f"Ceiling: on these rows no model can have a robust accuracy above {most}."
        elif len(model.classes) == 2:
            yield "There are too many held-out rows to compute the ceiling."
        if n_open := ordinary.undecided.sum():
            yield f"Ordinary boosting has {n_open:,} undecided row(s), which do not count as robust."
        yield from self.caveats()


def beside_rivals(
    result: Verification, training: Training, class_weight: ClassWeight, seed: int, n_jobs: int | None
) -> Rivals:
    """Fit gradient boosting that knows of no attacker, and verify it as `result` was. `n_jobs` None is all cores."""
    sizes = np.bincount(training.labels)
    booster = HistGradientBoostingClassifier(
        l2_regularization=float(len(sizes) > 2),  # without it the steps diverge on many classes
        early_stopping=len(training.X) > 10_000 and sizes.min() >= 100,  # it holds rows out by class
        random_state=seed,
    )
    with threadpool_limits(n_jobs if training.X.size >= _CELLS_FOR_OPENMP else 1, "openmp"):
        model = training.fit(booster, class_weight, result.model.threshold)
        model = replace(model, missing_markers=result.model.missing_markers)
        ordinary = verify_table(model, result.X, result.labels, result.threat, _ORDINARY_BUDGET, result.n_jobs)
    return Rivals(result, ordinary, result.labels == sizes.argmax())
