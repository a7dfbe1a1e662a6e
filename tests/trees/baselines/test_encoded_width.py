import numpy as np
import pytest

import robustcli


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, {}) for name in ("GROOT", "RIGDT", "TREANT")),
        *((name, {"n_estimators": 1}) for name in ("RGBDT", "AdvBoost")),
        ("GROOTForest", {"n_estimators": 1, "max_features": None}),
    ],
)
@pytest.mark.parametrize("seed", range(4))
def test_columns_with_missing_cells_hide_no_other_from_a_node(name, parameters, seed):
    """Each such column becomes two, so a node has more features to try than the table has."""
    rng, y = np.random.default_rng(seed), np.arange(100) % 2
    X = np.column_stack([np.where(rng.random((100, 8)) < 0.1, np.nan, rng.random((100, 8))), y])
    model = getattr(robustcli, f"{name}Classifier")([0.1] * 8 + [0], max_depth=1, random_state=seed, **parameters)
    assert model.fit(X, y).score(X, y) == 1
