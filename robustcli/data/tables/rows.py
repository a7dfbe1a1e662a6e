"""From the rows of a text file or a sheet to named columns: the title, the header, blank and ragged rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise, zip_longest
from pathlib import Path
from statistics import median_high

import numpy as np
import pyarrow as pa

from robustcli.data.tables.limits import MAX_COLUMNS
from robustcli.data.tables.numbers import Notation, is_number, parse_numbers
from robustcli.errors import InputError
from robustcli.names import PADDING, listed, shown

Row = tuple[int, list[str]]  # its line and its cells
SAMPLE_ROWS = 200
_CELLS_PER_BATCH = 1_000_000


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    """Skip the blank rows."""
    return (row for row in rows if any(cell.strip(PADDING) for cell in row[1]))


def find_header(path: Path, sample: Sequence[Row]) -> tuple[int, list[str]]:
    """Find the header among the first filled rows, below any title. Give its index and its column names."""
    if not sample:
        raise InputError(f"{path} is empty. Export the table again.")
    rows = _trimmed([cells for _, cells in sample])
    usual = median_high(len(cells) - cells.count("") for cells in rows[len(rows) // 2 :])
    index = next(index for index, cells in enumerate(rows) if not _is_title(cells, usual))
    header, below = rows[index].copy(), rows[index + 1 :]
    while not header[-1]:
        header.pop()
    check_width(path, len(header))
    if _is_data(header, below):
        raise InputError(
            f"{path} has no header: its first row holds values ({listed(header, 3)}). Add a row of column names."
        )
    if not below:
        raise no_rows(path)
    return index, column_names(path, header)


def no_rows(path: Path) -> InputError:
    return InputError(f"{path} has no rows below its header. Export the table again.")


def check_width(path: Path, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Save fewer of them.")


def column_names(path: Path, header: Sequence[str]) -> list[str]:
    """Trim the names, and refuse repeats. An unnamed column is called as pandas calls it."""
    names = [name.strip(PADDING) or f"Unnamed: {index}" for index, name in enumerate(header)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns named {shown(name)}. Give each its own name.")
    return names


def gather(path: Path, rows: Iterable[Row], width: int, line_word: str) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Turn data rows into `width` columns of text, and give each row's line."""
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines: list[int] = []
    rows = filled(rows)
    while batch := list(islice(rows, _CELLS_PER_BATCH // width)):
        for line, cells in batch:
            if len(cells) < width:
                raise InputError(
                    f"{path}, {line_word} {line} has {len(cells)} of the header's {width} cells. "
                    "Complete the row or, if the file was cut short, export it again."
                )
            if extra := [cell for cell in cells[width:] if cell.strip(PADDING)]:
                raise InputError(
                    f"{path}, {line_word} {line} has more cells than the header's {width}, such as {shown(extra[0])}. "
                    "Name every column, and put quotes around a value that holds the separator."
                )
            lines.append(line)
        for chunk, texts in zip(chunks, zip(*(cells for _, cells in batch), strict=False), strict=False):
            chunk.append(pa.array(texts, pa.string()))
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks], np.array(lines)


def _trimmed(rows: list[list[str]]) -> list[list[str]]:
    text = "".join(map("".join, rows))
    padding = "".join(letter for letter in PADDING if letter in text)  # most tables of numbers have none
    return [[cell.strip(padding) for cell in cells] for cells in rows] if padding else rows


def _is_title(cells: list[str], usual: int) -> bool:
    count = sum(map(bool, cells))
    lacks_only_index_name = not cells[0] and count == usual - 1
    return count < usual and count <= max(2, usual / 2) and not lacks_only_index_name


def _is_data(header: list[str], below: list[list[str]]) -> bool:
    """Whether the supposed names look like the cells below them: numbers above numbers, or words that come again."""
    cells = pa.array(header, pa.string())
    numeric = is_number(cells)
    below = [row for row in below if row[: len(header)] != header]  # joined files repeat their header
    columns = zip(header, numeric, zip_longest(*below), strict=False)
    repeated = sum(column.count(name) > 1 for name, is_numeric, column in columns if name and not is_numeric)
    values = parse_numbers(cells, Notation("."))[0][numeric]
    rising = all(left < right for left, right in pairwise(values))
    if not repeated and rising and (len(values) >= 8 or (values == np.floor(values)).all()):
        return False  # positions, years or wavelengths as names
    numeric_below = is_number(pa.array([*below[0], *[""] * len(header)][: len(header)])) if below else numeric
    return 2 * (numeric.sum() + repeated) >= len(header) or bool(numeric_below.any() and numeric[numeric_below].all())
