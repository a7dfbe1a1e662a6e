"""Saved records are reused while the versions in their key stand, so a version must rise when its results change."""

from hashlib import sha256

import numpy as np
import pytest

from robustcli import GROOTForestClassifier, verification, verify
from robustcli.data.folds import first_fold
from robustcli.runner.methods import METHODS

# If a digest changes, raise the method's revision or the verifier's version, and then enter both here.
DIGESTS = {
    ("fprdt", 1): "49878b1c1911",
    ("rigdt-h", 1): "9dfde55cfff6",
    ("groot", 1): "420a4ef5790c",
    ("treant", 1): "04768ff60f3d",
    ("roct", 1): "2ce6686c03e9",
    ("prb-tree", 1): "e92df8dbde66",
    ("pradaboost", 1): "158656ff8355",
    ("adaboost", 2): "26808d8ea8cf",
    ("rgbdt", 1): "d957bc2b6493",
    ("rigdt-forest", 1): "007255b06e05",
    ("groot-forest", 1): "2605703a6ab8",
    ("prboosting", 1): "c116ea42a617",
    ("advboost", 1): "d537063c0a0f",
    ("mrboost", 1): "3b216a614335",
    ("boxboost", 1): "d9d0df7a3212",
    ("verifier", 1): "e079b8608e4d",
}
QUICKER = {"n_estimators": 12, "solver_budget": 0, "n_restarts": 3}


def digest(arrays):
    return sha256(b"".join((np.round(array, 7) + 0.0).tobytes() for array in arrays)).hexdigest()[:12]


@pytest.mark.parametrize(
    "method", [m for m in METHODS.values() if m.kind == "trees" and m.library != "scikit-learn"], ids=lambda m: m.name
)
def test_a_revision_always_fits_the_same_models(method):
    parameters, parts = {name: value for name, value in QUICKER.items() if name in method.defaults}, []
    for task in ("ionos", "diabet", "bank"):
        X, y, *_, epsilon = first_fold(task)
        trees = method.build(parameters, epsilon=epsilon, random_state=0).fit(X, y).ensemble_
        parts += [trees.nodes["feature"], trees.nodes["threshold"], trees.values]
    assert digest(parts) == DIGESTS.get((method.name, method.revision)), digest(parts)


def test_a_version_of_the_verifier_always_gives_the_same_verdicts():
    X, y, X_test, y_test, _ = first_fold("diabet")
    model = GROOTForestClassifier(0.01, n_estimators=40, random_state=0).fit(X, y)
    results = [verify(model, X_test, y_test, 0.08, budget=budget) for budget in (0, 1, 10**5, 10**9)]
    found = digest([result.robust + 2.0 * result.undecided for result in results])
    assert found == DIGESTS.get(("verifier", verification.VERSION)), found
