"""Array types, and the one form in which kernels take a table."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]
Records = NDArray[Any]


def as_table(X: ArrayLike) -> Floats:
    """View `X` as read-only float64 rows: any other type, layout or flag would compile each kernel again."""
    table = np.ascontiguousarray(X, dtype=np.float64).view()
    table.flags.writeable = False
    return table
