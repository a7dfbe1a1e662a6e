import numpy as np
import pytest


@pytest.fixture(params=range(12))
def problem(request):
    """X, y and a radius on a binary grid, so that sums are exact. One feature is few-valued, one has many zeros."""
    rng = np.random.default_rng(request.param)
    n_rows = [60, 150, 400][request.param % 3]
    X = rng.integers(1025, size=(n_rows, 5)) / 1024
    X[:, 1], X[:, 2] = np.round(X[:, 1] * 8) / 8, X[:, 2] * (X[:, 2] > 0.4)
    y = X[:, :4] @ rng.normal(size=4) + rng.normal(0, 0.25, n_rows)
    return X, (y > np.quantile(y, 0.4)).astype(int), [0, 1 / 32, 1 / 8, 1 / 16][request.param % 4]


@pytest.fixture
def example_node():
    """Counts of (class 0, class 1): surely left, left when unmoved, able to get left, and all."""
    return (6.0, 1.0), (8.0, 2.0), (9.0, 4.0), (10.0, 10.0)
