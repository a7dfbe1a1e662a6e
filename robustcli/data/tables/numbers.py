"""Text to numbers, with either decimal mark and with thousands separators."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from robustcli.names import PADDING
from robustcli.words import MISSING_AMONG_NUMBERS

_FIRST_CELLS = 4000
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
    typed = pa.array(list(chain.from_iterable(row[:width] for row in rows)), pa.string())
    cells = pc.utf8_trim(typed, PADDING)
    places = np.arange(len(cells)).reshape(len(rows), width)

    def fitting(mark: str) -> np.ndarray:
        fits = np.ones(width, bool)
        for block in np.split(places, [_FIRST_CELLS // width + 1]):  # the first rows rule most wrong columns out
            if (tried := block[:, fits]).size:
                some = cells.take(tried.ravel())
                passes = matches(some, _SPELLING[mark]).copy()
                passes[~passes] = _is_marker(some.filter(~passes))
                fits[fits] = passes.reshape(tried.shape).all(axis=0)
        return fits

    return [None if point == comma else "." if point else "," for point, comma in zip(*map(fitting, ".,"), strict=True)]


def plain_numbers(cells: pa.ChunkedArray, notation: Notation) -> np.ndarray | None:
    """The cells as correctly rounded float64 if all are spelled as programs spell numbers, and otherwise None."""
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.float64())  # a cast that fails is slow, so fail on few cells
        if notation.presumed == "." or not pc.any(pc.match_substring(cells, ".")).as_py():
            return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def parse_numbers(
    texts: pa.Array, notation: Notation, codes: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """Read the trimmed cells `texts[codes]` as float64. Also flag the words, which like missing cells give NaN."""
    if (plain := plain_numbers(texts, notation)) is not None:
        return (values := plain[codes]), np.zeros(len(values), bool)
    texts = pc.if_else(_is_marker(texts), None, texts)
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    point, comma = (_read(texts, mark)[codes] for mark in ".,")
    values = comma if (notation.stated or _choose_mark(point, comma, notation)) == "," else point
    return values, np.isnan(values) & texts.is_valid().to_numpy(zero_copy_only=False)[codes]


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


def _is_marker(cells: pa.Array) -> np.ndarray:
    return pc.is_in(pc.utf8_lower(cells), pa.array(MISSING_AMONG_NUMBERS)).to_numpy(zero_copy_only=False)


def _read(cells: pa.Array, mark: str) -> np.ndarray:
    numbers = pc.if_else(matches(cells, _SPELLING[mark]), cells, None)
    plain = pc.replace_substring_regex(numbers, rf"[^\w{mark}+-]|^\+", "")
    return pc.replace_substring(plain, mark, ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
