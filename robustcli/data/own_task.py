"""Make a task of a user's table, scaled like the paper's."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from robustcli.data.tasks import Dataset, digest, min_max_scaled
from robustcli.errors import InputError
from robustcli.table_file import TableFile

_OPTION = re.compile(r"(?<!\S)--(drop|category|number|na|sheet|decimal)\b")


class Outline(NamedTuple):
    """What planning needs of a table, so that it need not keep the rows."""

    fingerprint: str
    n_values: int
    class_sizes: dict[str, int]
    has_missing: bool
    frozen: list[str]  # the columns of categories
    left_out: dict[str, str]  # by column, the reason


def load_own_task(file: TableFile) -> Dataset:
    """Numbers are min-max scaled, categories are codes, and a missing cell is NaN."""
    return _load(file)[0]


def outline(file: TableFile) -> Outline:
    """Read the table, unless it was read before and has not changed."""
    status = file.path.stat() if file.path.is_file() else None
    return _outline(file, status and (status.st_mtime_ns, status.st_size))


@cache
def _outline(file: TableFile, _stamp: object) -> Outline:
    return _load(file)[1]


def _load(file: TableFile) -> tuple[Dataset, Outline]:
    from robustcli.data.tables import choose_features, read_table  # slow to import

    try:
        table = read_table(file.path, sheet=file.sheet, decimal=file.decimal, missing=file.na)
        y, classes = pd.factorize(table.labels(file.target), sort=True)
        features = choose_features(
            table, exclude=[file.target], drop=file.drop, categories=file.category, numbers=file.number
        )
    except InputError as error:
        raise InputError(_in_keys(str(error))) from None
    numbers = table.missing_numbers
    del table
    frame, y = features.frame, y.astype(np.int64)
    categorical = tuple(feature for feature, dtype in enumerate(frame.dtypes) if dtype == "category")
    values = np.empty(frame.shape)
    for feature, (_, cells) in enumerate(frame.items()):
        values[:, feature] = cells.cat.codes.where(cells.notna()) if feature in categorical else cells
    missing = np.isnan(values)
    values[missing] = np.nan  # one bit pattern, for the digest
    X = min_max_scaled(values)
    X[:, categorical] = values[:, categorical]
    markers = None
    if len(numbers):
        markers = min_max_scaled(values, numbers[:, None])
        markers[:, categorical] = np.nan
    fingerprint = digest(values, np.r_[y, np.array(categorical, np.int64), numbers.view(np.int64)])
    return Dataset(X, y, fingerprint, categorical, markers), Outline(
        fingerprint,
        X.size,
        class_sizes=dict(zip(map(str, classes), np.bincount(y).tolist(), strict=True)),
        has_missing=bool(missing.any()),
        frozen=[frame.columns[feature] for feature in categorical],
        left_out={name: _in_keys(reason) for name, reason in features.left_out.items()},
    )


def _in_keys(advice: str) -> str:
    """The reader advises options of `fit`, which here are keys of the dataset's entry."""
    return _OPTION.sub(r"`\1:`", advice)
