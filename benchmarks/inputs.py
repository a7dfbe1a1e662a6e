"""The benchmarks' inputs: the paper's tasks, and made-up tables of shapes that nothing was tuned to."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustcli.data.folds import first_fold
from robustcli.runner.methods import METHODS


class Shape(NamedTuple):
    """Cells are uniform in [0, 1]. The class is a noisy function of the first ten columns."""

    rows: int
    columns: int
    epsilon: float = 0.02
    levels: int = 0  # of a column; 0 is continuous
    shares: tuple[float, ...] = (0.5, 0.5)  # of the classes


SHAPES = {
    "small": Shape(500, 10),
    "medium": Shape(5000, 20),
    "tall": Shape(100_000, 12),
    "wide": Shape(1000, 2000),
    "few-valued": Shape(30_000, 40, epsilon=0.2, levels=4),
    "imbalanced": Shape(30_000, 20, shares=(0.98, 0.02)),
    "10 classes": Shape(10_000, 20, shares=(0.1,) * 10),
    "tiny ε": Shape(20_000, 20, epsilon=1e-6),
    "huge ε": Shape(20_000, 20, epsilon=0.3),
}


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    epsilon: float


class Suite(NamedTuple):
    """What every part is given."""

    scale: float
    full: bool
    data_dir: Path | None
    peer_python: str | None

    def sized(self, count: float, least: int = 1) -> int:
        return max(int(count * self.scale), least)

    def data(self, name: str, share: float = 1, test_rows: int = 300) -> Data:
        """Return this share of a shape or a task. A task may have fewer test rows than asked."""
        test_rows = self.sized(test_rows, 20)
        if shape := SHAPES.get(name):
            rows = self.sized(share * shape.rows, 50)
            return Data(*_draw(shape, rows, seed=1), *_draw(shape, test_rows, seed=2), shape.epsilon)
        X, y, X_test, y_test, epsilon = first_fold(name, self.data_dir)
        rng = np.random.default_rng(0)
        train = np.sort(rng.permutation(len(y))[: self.sized(share * len(y), 50)])
        test = rng.permutation(len(y_test))[:test_rows]
        return Data(X[train], y[train], X_test[test], y_test[test], epsilon)

    @cache  # noqa: B019  # one suite lasts as long as the process
    def model(self, kind: str, name: str):
        """Fit once, for all the parts that only use a model."""
        X, y, _, _, epsilon = self.data(name)
        return build(kind, epsilon).fit(X, y)


def build(kind: str, epsilon: float):
    """Return a method of the registry, or another library's booster, with its defaults."""
    if kind == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_jobs=1, random_state=0)
    if kind == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=1, random_state=0, verbose=-1)
    return METHODS[kind].build({}, epsilon=epsilon, random_state=0)


def _draw(shape: Shape, rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.random((rows, shape.columns))
    if shape.levels:
        X = np.floor(X * shape.levels) / (shape.levels - 1)
    score = X[:, :8] @ 0.7 ** np.arange(8) + X[:, 8] * X[:, 9] + rng.normal(0, 0.1, rows)
    return X, np.searchsorted(np.quantile(score, np.cumsum(shape.shares)[:-1]), score)
