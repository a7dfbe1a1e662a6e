"""Parquet files, whose columns come with their types."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from robustcli.data.tables.numbers import Notation
from robustcli.data.tables.rows import check_width, column_names, no_rows
from robustcli.data.tables.table import Table


def read_parquet(path: Path, decimal: str | None) -> Table:
    """Read every column. `decimal` is for numbers that were stored as text."""
    with pyarrow.parquet.ParquetFile(path) as file:
        check_width(path, len(file.schema_arrow))
        names = column_names(path, file.schema_arrow.names)
        cells = file.read()
    if not cells.num_rows:
        raise no_rows(path)
    columns = {name: _plain(column) for name, column in zip(names, cells.columns, strict=True)}
    return Table(path=path, columns=columns, lines=np.arange(1, cells.num_rows + 1), notation=Notation(decimal))


def _plain(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(cells.type):
        return cells.cast(cells.type.value_type)
    if pa.types.is_decimal(cells.type):  # the direct cast does not round correctly
        return cells.cast(pa.string()).cast(pa.float64() if cells.type.scale else pa.string())
    return cells
