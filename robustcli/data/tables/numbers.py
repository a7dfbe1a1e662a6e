"""Text to numbers, with either decimal mark and with thousands separators."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustcli.data.tables.words import MISSING_AMONG_NUMBERS, PADDING

_SPELLING = {
    mark: rf"(?i)^[+-]?(((\d+|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+|[1-9]\d?([{other}]\d\d)+[{other}]\d{{3}})"
    rf"([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|inf|infinity)$"
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Notation:
    """What is known of a file's decimal mark."""

    stated: str | None = None  # by the user; it holds for every cell
    seen: frozenset[str] = frozenset()  # in the first rows; one alone settles both 1,234 and 1.234
    point_is_usual: bool = False  # as where commas separate cells; it settles only 1.234

    @property
    def presumed(self) -> str | None:
        """The mark of a column that has points and no commas, unless its own cells tell otherwise."""
        if self.stated or len(self.seen) == 1:
            return self.stated or min(self.seen)
        return "." if self.point_is_usual else None


class AmbiguousNumberError(Exception):
    """The cell in `row` is one number with a decimal point and another with a decimal comma."""

    def __init__(self, row: int) -> None:
        self.row = row


def matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Flag the cells in which a regular expression is found."""
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def is_number(cells: pa.ChunkedArray) -> np.ndarray:
    """Flag the cells that are numbers with one decimal mark or the other."""
    return matches(cells, _SPELLING["."]) | matches(cells, _SPELLING[","])


def evident_marks(rows: Sequence[Sequence[str]]) -> list[str | None]:
    """For each column that all rows have, the decimal mark if its cells are all numbers with it and not the other."""
    width = min(map(len, rows))
    cells = _without_markers(
        pc.utf8_trim(pa.array(chain.from_iterable(row[:width] for row in rows), pa.string()), PADDING)
    )
    missing = cells.is_null().to_numpy(zero_copy_only=False)
    point, comma = ((matches(cells, _SPELLING[mark]) | missing).reshape(len(rows), width).all(axis=0) for mark in ".,")
    return [None if fits == fits_comma else "." if fits else "," for fits, fits_comma in zip(point, comma, strict=True)]


def parse_numbers(cells: pa.ChunkedArray, notation: Notation) -> tuple[np.ndarray, np.ndarray]:
    """Read trimmed text as correctly rounded float64. Also flag the words, which like missing cells give NaN."""
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.float64())  # a cast that fails is slow, so fail on few cells
        if notation.presumed == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
            return cells.cast(pa.float64()).to_numpy(), np.zeros(len(cells), bool)

    encoded = cells.combine_chunks().dictionary_encode(null_encoding="encode")
    distinct, codes = _without_markers(encoded.dictionary), encoded.indices.to_numpy()
    if not pc.all(pc.string_is_ascii(distinct)).as_py():
        distinct = pc.replace_substring(pc.utf8_normalize(distinct, "NFKC"), "−", "-")
    point, comma = (_read(distinct, mark)[codes] for mark in ".,")
    values = comma if (notation.stated or _choose_mark(point, comma, notation)) == "," else point
    return values, np.isnan(values) & distinct.is_valid().to_numpy(zero_copy_only=False)[codes]


def _choose_mark(point: np.ndarray, comma: np.ndarray, notation: Notation) -> str:
    """Choose between a column's two readings: the one that reads more cells, or else the file's."""
    lead = np.isnan(comma).sum() - np.isnan(point).sum()
    own = set() if lead == 0 else {"." if lead > 0 else ","}
    marks = notation.seen | own
    if len(marks) == 1:
        return min(marks)
    doubtful = np.abs(point) > np.abs(comma)  # 1,234
    if own == {","} or not notation.point_is_usual:
        doubtful |= np.abs(point) < np.abs(comma)  # 1.234
    if doubtful.any():
        raise AmbiguousNumberError(int(doubtful.argmax()))
    return min(own, default=".")


def _without_markers(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING_AMONG_NUMBERS)), None, cells)


def _read(cells: pa.Array, mark: str) -> np.ndarray:
    numbers = pc.if_else(matches(cells, _SPELLING[mark]), cells, None)
    plain = pc.replace_substring_regex(numbers, rf"[^\w{mark}+-]|^\+", "")
    return pc.replace_substring(plain, mark, ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
