"""CSV and its kin. Arrow reads a regular file; the csv module reads the others, and knows the line of each fault."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from robustcli.data.tables.limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS
from robustcli.data.tables.numbers import Notation, evident_marks
from robustcli.data.tables.rows import SAMPLE_ROWS, Row, filled, find_header, gather
from robustcli.data.tables.table import Table
from robustcli.errors import InputError
from robustcli.names import PADDING

_SEPARATORS = "\t;,|"  # a tie goes to the earlier, since commas may be decimal
_SAMPLE_CHARACTERS = 4_000_000
_COMMON_MARKERS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "?"]


class _QuoteError(InputError):
    """Quotes that do not pair up."""


@dataclass(frozen=True)
class _TextFile:
    path: Path
    compression: str | None
    separator: str = ","
    quoted: bool = True

    def open(self) -> pa.NativeFile:
        return pa.input_stream(self.path, compression=self.compression)

    def lines(self) -> Generator[str, None, None]:
        with io.TextIOWrapper(self.open(), encoding="utf-8-sig", newline="") as text:
            while line := text.readline(MAX_LINE_CHARACTERS):
                if len(line) == MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{self.path} has a line of over {MAX_LINE_CHARACTERS:,} characters. Save one row to a line."
                    )
                yield line

    def rows(self, lines: Iterable[str], *, strict: bool) -> Iterator[Row]:
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=self.separator, quoting=quoting, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            if "limit" in str(error):
                raise InputError(
                    f"{self.path}, line {line} has a cell of over {MAX_CELL_CHARACTERS:,} characters. "
                    "Shorten it, or close its quote."
                ) from None
            raise _QuoteError(
                f"{self.path}, line {line} has a quote that does not close at the end of its cell. "
                "Mend it or, if the file was cut short, export it again."
            ) from None


def read_delimited(path: Path, compression: str | None, decimal: str | None) -> Table:
    """Read UTF-8 text whose cells are separated by commas, semicolons, tabs or bars."""
    file = _TextFile(path, compression)
    former_limit = csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        start = _first_lines(file)
        if declared := re.fullmatch(r'"?sep=([^\w"\r\n])"?\W*', "".join(start[:1]), re.IGNORECASE):
            file, start[0] = replace(file, separator=declared[1]), "\n"
        text, sample = "".join(start), cache(partial(_sample, start=start))
        if not declared:
            file = max((replace(file, separator=each) for each in _SEPARATORS), key=partial(_agreement, text, sample))
        try:
            return _read(file, start, sample(file), decimal)
        except _QuoteError:
            if file.separator != "\t":
                raise
            file = replace(file, quoted=False)  # in many TSV files a quote is just a letter
            return _read(file, start, sample(file), decimal)
    finally:
        csv.field_size_limit(former_limit)


def _first_lines(file: _TextFile) -> list[str]:
    lines, size = [], 0
    for line in islice(file.lines(), 10 * SAMPLE_ROWS):
        lines.append(line)
        size += len(line)
        if size > _SAMPLE_CHARACTERS and len(lines) >= 10:
            break
    if lines and re.search(r"[\0-\x08]", lines[0]):
        raise UnicodeError
    if re.match(r'\s*(\{\s*["}]|\[\s*[\[{\]]|<[?!]|<html|<table)', "".join(lines[:5]), re.IGNORECASE):
        raise InputError(f"{file.path} holds JSON, XML or HTML, not a table. Give a CSV, TSV, Parquet or xlsx file.")
    return lines


def _sample(file: _TextFile, start: list[str]) -> list[Row]:
    return list(islice(filled(file.rows(start, strict=False)), SAMPLE_ROWS))


def _agreement(text: str, sample: Callable[[_TextFile], list[Row]], file: _TextFile) -> tuple[int, bool]:
    """How well a separator fits: the most rows that it cuts into the same number of cells."""
    widths: Counter[int] = Counter()
    with suppress(InputError):  # with the wrong separator, a whole line is one long cell
        if file.separator in text:
            widths.update(len(cells) for _, cells in sample(file))
    agreeing = max((count for width, count in widths.items() if width > 1), default=0)
    return agreeing, not agreeing and file.separator == ","


def _read(file: _TextFile, start: list[str], sample: list[Row], decimal: str | None) -> Table:
    index, names = find_header(file.path, sample)
    body = [cells for _, cells in sample[index + 1 :]]
    first_line = sample[index + 1][0]

    marks = dict(zip(names, evident_marks(body), strict=False))
    seen = frozenset(filter(None, marks.values()))
    notation = Notation(decimal, seen, point_is_usual=file.separator == ",")

    # Arrow cannot skip a space before a quote.
    if not any(f'{file.separator} "' in line for line in start if '"' in line) and len(body[0]) >= len(names):
        mark = notation.presumed or "."
        # The first column stays text, so that a row of missing markers can be told from a blank one.
        fractions = {name for name in names[1:] if marks.get(name) == mark}
        arrow = _ArrowReader(file, names, len(body[0]), first_line, max(map(len, start)), mark)
        for parsed in [fractions, set()] if fractions else [set()]:
            with suppress(pa.ArrowInvalid):
                return arrow.table(parsed, notation)

    with closing(file.lines()) as lines:
        rows = (row for row in file.rows(lines, strict=True) if row[0] >= first_line)
        texts, row_lines = gather(file.path, rows, len(names), "line")
    named = dict(zip(names, texts, strict=True))
    return Table(path=file.path, columns=named, lines=row_lines, line_word="line", notation=notation)


@dataclass(frozen=True)
class _ArrowReader:
    """Reads a file that has one row of `width` cells to a line, and raises ArrowInvalid on any other."""

    file: _TextFile
    names: list[str]
    width: int  # with the cells after trailing separators
    first_line: int
    line_length: int
    mark: str

    def table(self, parsed: set[str], notation: Notation) -> Table:
        """Read the columns in `parsed` as float64 and the others as text."""
        types = [pa.float64() if name in parsed else pa.string() for name in self.names]
        cells = self._columns(dict(enumerate(types + [pa.string()] * (self.width - len(types)))))
        texts = [column for column in cells if column.type == pa.string()]
        if any(map(_is_irregular, texts)) or not all(_is_blank(extra).all() for extra in cells[len(types) :]):
            raise pa.ArrowInvalid("Not one row to a line.")
        blank = _blank_rows(cells)
        has_blanks = blank.any()

        def kept(column: pa.ChunkedArray) -> pa.ChunkedArray:
            return column.filter(~blank) if has_blanks else column

        return Table(
            path=self.file.path,
            columns={name: kept(cells.pop(0)) for name in self.names},  # popping frees each column once filtered
            lines=self.first_line + np.flatnonzero(~blank),
            line_word="line",
            notation=notation,
            reread=lambda name: kept(self._columns({self.names.index(name): pa.string()})[0]),
        )

    def _columns(self, types: dict[int, pa.DataType]) -> list[pa.ChunkedArray]:
        reading = pyarrow.csv.ReadOptions(
            skip_rows=self.first_line - 1,
            column_names=[str(index) for index in range(self.width)],
            block_size=int(np.clip(1000 * self.line_length, 2**20, 2**26)),  # each block costs a step per column
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.file.separator, quote_char='"' if self.file.quoted else False, ignore_empty_lines=False
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types={str(index): kind for index, kind in types.items()},
            include_columns=[str(index) for index in types],
            null_values=_COMMON_MARKERS,
            decimal_point=self.mark,
        )
        with self.file.open() as stream:
            return pyarrow.csv.read_csv(stream, reading, parsing, converting).columns


def _is_irregular(cells: pa.ChunkedArray) -> bool:
    """Whether a cell is too long or holds a line break. Searching all their bytes at once is many times quicker."""
    too_long = pc.max(pc.binary_length(cells)).as_py() > MAX_CELL_CHARACTERS
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks)
    return too_long or any(b"\n" in text or b"\r" in text for text in texts)


def _blank_rows(columns: list[pa.ChunkedArray]) -> np.ndarray:
    blank = np.ones(len(columns[0]), bool)
    for column in sorted(columns, key=lambda column: column.type == pa.string()):  # numbers are quicker to test
        if not (blank := blank & _is_blank(column)).any():
            break
    return blank


def _is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    return (pc.equal(pc.utf8_trim(cells, PADDING), "") if cells.type == pa.string() else cells.is_null()).to_numpy()
