"""A fitted model, whoever trained it: its trees, and what is needed to apply them to a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from robustcli.errors import InputError
from robustcli.model import coding
from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import Ensemble
from robustcli.model.link import SHARES, Link, cut_at
from robustcli.model.predictor import evaluate
from robustcli.model.threat import Threat

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """`trees` read float64 rows in the user's own units, with NaN for a missing cell and a code for a category."""

    trees: Ensemble
    classes: np.ndarray
    n_features: int
    columns: tuple[str, ...] | None = None
    # By feature, the category that each code stands for. Any other category gets the code -1.
    categories: Mapping[int, tuple[Any, ...]] = field(default_factory=dict)
    allows_missing: bool = True
    link: Link = SHARES
    threshold: float | None = None  # the second of two classes is predicted when its probability is at least this
    threat: Threat | None = None  # the one that it was trained against
    ranges: Floats | None = None  # (n_features, 2): the least and the greatest training value
    target: str | None = None
    missing_markers: tuple[str, ...] = ()  # words and numbers that stand for an empty cell
    # (n_markers, n_features): where the markers' numbers lie in columns that were scaled, or NaN. It is not saved.
    scaled_markers: Floats | None = None
    origin: str = ""  # the method or library that made it
    # The library's own class index for coded rows, at `threshold`. It confirms imports and attacks.
    oracle: Callable[[Floats], Ints] | None = None
    oracle_proba: Callable[[Floats], Floats] | None = None  # and its own probabilities, (n_rows, n_classes)

    @property
    def reads_as_files_do(self) -> bool:
        """Whether cells and labels mean what they would in a table file. Only those have a target and markers."""
        return bool(self.target or self.missing_markers)

    def at_threshold(self, threshold: float) -> "Model":
        """Return the model that predicts the second of two classes when its probability is at least `threshold`."""
        if not (isinstance(threshold, Real) and 0 < float(threshold) < 1):
            raise InputError(f"The threshold must be a probability above 0 and below 1; got {threshold!r:.40}.")
        if len(self.classes) != 2:
            raise InputError(f"A threshold needs two classes, and this model has {len(self.classes)}. Leave it out.")
        threshold = float(threshold)
        trees, link = cut_at(self.trees, self.link, threshold)
        oracle = partial(_reaches, self.oracle_proba, threshold) if self.oracle_proba else None
        return replace(self, trees=trees, link=link, threshold=threshold, oracle=oracle)

    def encode(self, X: Any) -> Floats:
        """Convert an array or a DataFrame to the table that `trees` read. Columns go by name if both have names."""
        by_dtype = self.origin.startswith("LightGBM")
        markers = self.missing_markers if self.reads_as_files_do else None
        return coding.encode(X, self.n_features, self.columns, self.categories, self.allows_missing, by_dtype, markers)

    def decode(self, table: Floats) -> "pd.DataFrame":
        """Undo `encode`. A category that the model never saw becomes `coding.UNSEEN`."""
        return coding.decode(table, self.columns, self.categories)

    def cells(self, features: Ints, values: Floats) -> np.ndarray:
        """Decode single cells, each of its own feature."""
        cells = values.astype(object) if self.categories else values
        for feature, known in self.categories.items():
            cells[features == feature] = coding.categories_of(values[features == feature], known)
        return cells

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's class."""
        return self.classes[evaluate(self.trees, self.encode(X))[1]]

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability, (n_rows, n_classes)."""
        return self.link.probabilities(evaluate(self.trees, self.encode(X))[0])


def _reaches(probabilities: Callable[[Floats], Floats], threshold: float, table: Floats) -> Ints:
    return (probabilities(table)[:, 1] >= threshold).astype(np.int64)
