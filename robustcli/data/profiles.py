"""Column statistics that recognise a source whatever its row order, and despite rounding.

`profiles.npz` holds them for every source. After a change to the catalogue, rebuild it from a trusted store with
`python -m robustcli.data.profiles DIR`.
"""

import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robustcli.data.catalogue import SOURCES, Source
from robustcli.data.rows import ContentError, Rows, check_structure
from robustcli.data.store import Store
from robustcli.files import atomic

_FILE = Path(__file__).with_suffix(".npz")
_TOLERANCE = 0.01  # of a column's range for its extremes, and of its standard deviation for the other statistics
_STORED_PRECISION = float(np.finfo(np.float16).eps)
_BLOCK_COLUMNS = 64  # bounds the float copy of an image set


def profile(rows: Rows, source: Source) -> NDArray[np.float64]:
    """Each column's minimum, maximum, standard deviation and mean in each class: (3 + n_classes, n_features).

    The extremes decide a task's scaling; the class means tie the labels to their rows.
    """
    classes = [rows.labels == label for label in source.class_counts]
    blocks = []
    for start in range(0, source.n_features, _BLOCK_COLUMNS):
        block = rows.values[:, start : start + _BLOCK_COLUMNS].astype(np.float64)
        overall = [statistic(block, axis=0) for statistic in (np.nanmin, np.nanmax, np.nanstd)]
        blocks.append(np.array(overall + [np.nanmean(block[members], axis=0) for members in classes]))
    return np.hstack(blocks)


@cache
def expected_profiles() -> dict[str, NDArray[np.float64]]:
    """The profile of each source in the catalogue, by name."""
    with np.load(_FILE, allow_pickle=False) as archive:
        return {name: archive[name].astype(np.float64) for name in archive}


def check_content(rows: Rows, source: Source) -> None:
    """Raise `ContentError` unless `rows` have the structure and the column statistics of `source`."""
    check_structure(rows, source)
    if source.name not in expected_profiles():  # a new row of the catalogue must be fetched before it can have one
        return
    found, expected = profile(rows, source), expected_profiles()[source.name]
    low, high, deviation = expected[:3]
    scale = np.array([high - low] * 2 + [deviation] * (len(expected) - 2))
    close = np.isclose(found, expected, rtol=_STORED_PRECISION, atol=_TOLERANCE * scale)
    if not close.all():
        statistic, column = np.argwhere(~close)[0]
        names = ["minimum", "maximum", "standard deviation", *(f"mean in class {c}" for c in source.class_counts)]
        raise ContentError(
            f"the {names[statistic]} of feature {column + 1} is {found[statistic, column]:.4g}, "
            f"not {expected[statistic, column]:.4g}"
        )


if __name__ == "__main__":
    trusted = Store(Path(sys.argv[1]))
    profiles: dict[str, Any] = {
        name: profile(trusted.read(source), source).astype(np.float16) for name, source in SOURCES.items()
    }
    with atomic(_FILE) as scratch:
        np.savez_compressed(scratch, **profiles)
