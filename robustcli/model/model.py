"""A fitted model, whoever trained it: its trees, and what is needed to apply them to a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import Ensemble
from robustcli.model.threat import Threat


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
    threshold: float | None = None  # the second of two classes is predicted when its probability is at least this
    threat: Threat | None = None  # the one that it was trained against
    ranges: Floats | None = None  # (n_features, 2): the least and the greatest training value
    target: str | None = None
    origin: str = ""  # the method or library that made it
    # The library's own class index for coded rows, at `threshold`. It confirms imports and attacks.
    oracle: Callable[[Floats], Ints] | None = None
