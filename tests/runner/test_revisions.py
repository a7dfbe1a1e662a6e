"""Saved records are reused while a method's revision stands, so the revision must rise when its models change."""

from hashlib import sha256

import pytest

from robustcli.model.importers import to_ensemble
from robustcli.runner.methods import METHODS
from tests.folds import first_fold

# If a digest changes, raise the method's revision in the registry, and then enter both here.
DIGESTS = {
    ("fprdt", 1): "eb26956df24b",
    ("pradaboost", 1): "ebace1f4b1b6",
}


@pytest.mark.parametrize("method", [m for m in METHODS.values() if m.library is None], ids=lambda m: m.name)
def test_a_revision_always_fits_the_same_model(method):
    X, y, *_, epsilon = first_fold("diabet")
    few = {"n_estimators": 3} if "n_estimators" in method.defaults else {}
    nodes = to_ensemble(method.build(few, epsilon=epsilon, random_state=0).fit(X, y)).nodes
    digest = sha256(nodes["feature"].tobytes() + nodes["threshold"].round(9).tobytes()).hexdigest()[:12]
    assert digest == DIGESTS.get((method.name, method.revision)), digest
