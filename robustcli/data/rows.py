"""A source's raw content in memory, and the check of its shape and classes against the catalogue."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from robustcli.data.catalogue import Source


class ContentError(ValueError):
    """The data can be read, but is not what the catalogue describes."""


@dataclass(frozen=True, eq=False)
class Rows:
    """Unscaled `values` (n_rows, n_features) and their `labels`, as text.

    A table is float64, with NaN for a missing cell and its feature names in `columns`.
    Images are uint8, flattened from the source's `image_shape`.
    """

    values: NDArray
    labels: NDArray[np.str_]
    columns: tuple[str, ...] = ()


def check_structure(rows: Rows, source: Source) -> None:
    """Raise `ContentError` unless the shape, class counts and number of missing cells are those of `source`."""
    n_rows, n_features = rows.values.shape
    if (n_rows, n_features) != (source.n_rows, source.n_features):
        raise ContentError(f"{n_rows} rows x {n_features} features, not {source.n_rows} x {source.n_features}")
    counts = Counter(rows.labels.tolist())
    for label, expected in source.class_counts.items():
        if counts[label] != expected:
            raise ContentError(f"{counts[label]} rows of class {label}, not {expected}")
    if source.target:
        if np.isinf(rows.values).any():
            raise ContentError("infinite values")
        if (n_missing := np.isnan(rows.values).sum()) != source.n_missing:
            raise ContentError(f"{n_missing} missing cells, not {source.n_missing}")
