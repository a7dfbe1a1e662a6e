"""Turn a file from OpenML into rows as the store keeps them.

Files are read in blocks: the `openml` package's own reader makes a Python float of every pixel in an ARFF file.
"""

from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path

import arff
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyarrow import csv, parquet

from robustcli.data.catalogue import Source
from robustcli.data.download import DownloadError
from robustcli.data.rows import ContentError, Rows

_BLOCK_ROWS = 4096


def parse(path: Path, source: Source) -> Rows:
    """Read an ARFF or Parquet file. The target is the column that `source` names, or else the last."""
    blocks = [_convert(frame, source) for frame in _frames(path)]
    if not blocks:
        raise ContentError("no rows")
    values = np.concatenate([block.values for block in blocks])
    return Rows(values, np.concatenate([block.labels for block in blocks]), blocks[0].columns)


def _frames(path: Path) -> Iterator[pd.DataFrame]:
    try:
        yield from _arff_frames(path) if path.suffix == ".arff" else _parquet_frames(path)
    except (arff.ArffException, OSError, ValueError) as error:
        raise DownloadError(f"the file arrived damaged ({error})") from error


def _parquet_frames(path: Path) -> Iterator[pd.DataFrame]:
    with parquet.ParquetFile(path) as file:
        for batch in file.iter_batches(_BLOCK_ROWS):
            yield batch.to_pandas()


def _arff_frames(path: Path) -> Iterator[pd.DataFrame]:
    with path.open(encoding="utf-8") as file:
        header = arff.load(file, return_type=arff.DENSE_GEN)  # stops reading after the `@data` line
        options = {
            "read_options": csv.ReadOptions(column_names=[name for name, _ in header["attributes"]], block_size=2**26),
            "parse_options": csv.ParseOptions(quote_char="'"),
            "convert_options": csv.ConvertOptions(null_values=["?"]),
        }
        lines = (line for line in map(str.strip, file) if line and not line.startswith("%"))
        while block := "\n".join(islice(lines, _BLOCK_ROWS)):
            yield csv.read_csv(BytesIO(f"{block}\n".encode()), **options).to_pandas()


def _convert(frame: pd.DataFrame, source: Source) -> Rows:
    target = frame.pop(source.target if source.target in frame else frame.columns[-1])
    if frame.shape[1] != source.n_features:
        raise ContentError(f"{frame.shape[1]} features, not {source.n_features}")
    # A class may arrive as 6, 6.0 or "6".
    labels = target.astype(str).str.strip("\"' ").str.removesuffix(".0").to_numpy(str)
    try:
        values = frame.to_numpy(np.float64)
    except (TypeError, ValueError) as error:
        raise ContentError(f"a feature is not numeric ({error})") from error
    if source.image_shape:
        values = _pixels(values, source)
    keep = ~np.isin(labels, source.dropped_classes)
    return Rows(values[keep], labels[keep], tuple(frame.columns))


def _pixels(values: NDArray[np.float64], source: Source) -> NDArray[np.uint8]:
    """Convert OpenML's rows, which hold one colour plane after another, to bytes with the channel last."""
    with np.errstate(invalid="ignore"):
        pixels = values.astype(np.uint8)
    if (pixels != values).any():
        raise ContentError("pixels that are not whole numbers from 0 to 255")
    planes = pixels.reshape(len(pixels), -1, *source.image_shape[:2])
    return np.moveaxis(planes, 1, -1).reshape(len(pixels), -1)
