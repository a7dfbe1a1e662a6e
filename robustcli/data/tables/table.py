"""A table as read from a file, and its columns as text, numbers, words or labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from robustcli.data.tables.numbers import AmbiguousNumberError, Notation, matches, parse_numbers, plain_numbers
from robustcli.errors import InputError
from robustcli.names import PADDING, Names, listed, shown
from robustcli.words import (
    BOOLEANS,
    marker_numbers,
    marker_words,
    respell,
    spell_as,
    spell_number,
    unify,
    without_markers,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    """Named columns. Each holds text as typed, or the numbers or dates that its file gave."""

    path: Path
    columns: dict[str, pa.ChunkedArray] = field(repr=False)
    lines: np.ndarray  # each row's line in a text file, or its row in a sheet or a Parquet file, from 1
    line_word: str = "row"
    notation: Notation = field(default_factory=Notation)
    dayfirst: bool | None = None
    missing: tuple[str, ...] = ()  # the user's own markers of missing cells
    # Fetches the text of a column that was parsed while reading, since keeping it would triple the memory.
    reread: Callable[[str], pa.ChunkedArray] | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    def find(self, name: str) -> str:
        """The column that `name` means, whatever its letter case, spaces and underscores."""
        found = [self.names[position] for position in self._known.meant_by(name)]
        if not found:
            hint = self._known.suggest(name)
            raise InputError(f"{self.path} has no column {shown(name)}.{hint} Its columns are {listed(self.names)}.")
        if len(found) > 1:
            raise InputError(f"{self.path}: {shown(name)} could be any of {listed(found)}. Spell it exactly.")
        return found[0]

    def error(self, name: str, row: int, problem: str) -> InputError:
        """Build the error for one cell. `problem` continues the sentence after the cell's value."""
        cell = self._as_text(name, self.columns[name][row : row + 1])[0].as_py()
        value = shown(cell) if cell else "an empty cell"
        return InputError(f"{self.path}, {self.line_word} {self.lines[row]}, column {shown(name)}: {value} {problem}")

    def texts(self, name: str) -> list[str]:
        """The cells as typed."""
        name = self.find(name)
        cells = self.columns[name]
        if self.reread and pa.types.is_floating(cells.type):
            cells = self.reread(name)
        return self._as_text(name, cells).fill_null("").to_pylist()

    def distinct(self, name: str) -> tuple[pa.Array, np.ndarray]:
        """The different cells, in order of appearance, and each row's index among them.

        They are trimmed text, with null for those that are empty or marked as missing by the user.
        """
        if name not in self._last_distinct:
            cells = self.columns[name]
            texts, codes = _encode(cells if cells.type == pa.float64() else self._as_text(name, cells))
            trimmed = self._trim(self._as_text(name, typed := pa.chunked_array([texts])))
            if not trimmed.equals(typed):
                texts, merged = _encode(trimmed)
                codes = merged.take(codes)
            self._last_distinct.clear()
            self._last_distinct[name] = texts, codes
        return self._last_distinct[name]

    def numbers(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The cells as float64, and a flag on those that are words. Words and missing cells give NaN."""
        cells, is_word = self.columns[name], np.zeros(len(self), bool)
        if pa.types.is_floating(cells.type):
            values = cells.to_numpy()
        elif pa.types.is_integer(cells.type):
            values = cells.cast(pa.float64(), safe=False).to_numpy()
        elif (values := self._plain_numbers(name)) is None:
            texts, codes = self.distinct(name)
            try:
                values, is_word = parse_numbers(texts, self.notation, codes)
            except AmbiguousNumberError as doubt:
                remedy = "Name the decimal mark with --decimal . or --decimal ,"
                raise self.error(name, doubt.row, f"may have decimals or thousands. {remedy}") from None
        return without_markers(values, self.missing_numbers), is_word

    def spellings(self, name: str) -> pd.Categorical:
        """The trimmed cells as categories. Fractions get one spelling, so that 1,50 and 1.5 are the same."""
        texts, codes = self.distinct(name)
        typed = texts.to_pylist()
        if matches(texts, r"\d[.,]\d").any():
            values, is_word = self.numbers(name)
            if not is_word.any():
                by_code = np.empty(len(typed))
                by_code[codes] = values
                typed = [None if np.isnan(value) else spell_number(value) for value in by_code]
        return respell(codes, typed)

    def words(self, name: str) -> pd.Categorical:
        """The cells as categories, with one spelling for each."""
        return unify(self.spellings(name))

    def labels(self, name: str, classes: Iterable[Any] | None = None) -> np.ndarray:
        """Class labels: whole numbers, booleans or text. Those among a model's `classes` are spelled as there."""
        name = self.find(name)
        if "0" in self.missing:  # it marks empty cells among features, and is also the usual first class
            return replace(self, missing=tuple(word for word in self.missing if word != "0")).labels(name, classes)
        words = self.words(name) if classes is None else spell_as(self.spellings(name), classes := list(classes))
        if words.isna().any():
            raise self.error(name, words.isna().argmax(), "is no class label. Fill it in or delete the row.")
        typed = words.categories.tolist()
        if classes is None:
            return _typed_labels(typed)[words.codes]
        by_spelling = {str(label): label.item() if isinstance(label, np.generic) else label for label in classes}
        dtype = None if set(typed) <= set(by_spelling) else object  # or NumPy would turn known numbers into text
        unknown = [word for word in typed if word not in by_spelling]
        by_spelling.update(zip(unknown, _typed_labels(unknown).tolist(), strict=True))
        return np.array([by_spelling[word] for word in typed], dtype)[words.codes]

    @cached_property
    def markers(self) -> tuple[str, ...]:
        """The user's markers of missing cells. Numbers are spelled as programs do, whatever this file's notation."""
        if not self.missing:
            return ()
        point, comma = (parse_numbers(pa.array(self.missing), Notation(mark))[0] for mark in ".,")
        first, second = (comma, point) if self.notation.stated == "," else (point, comma)
        numbers = np.where(np.isnan(first), second, first)  # a model may have got one from a file with the other mark
        return tuple(
            word if np.isnan(number) or number in marker_numbers([word]) else spell_number(number)
            for word, number in zip(self.missing, numbers, strict=True)
        )

    @cached_property
    def missing_numbers(self) -> np.ndarray:
        return marker_numbers(self.markers)

    def _plain_numbers(self, name: str) -> np.ndarray | None:
        """Cast the cells if that reads them all, which spares listing the different ones."""
        cells = self._as_text(name, self.columns[name])
        values = None if self.missing else plain_numbers(cells, self.notation)
        if values is None and plain_numbers(self._trim(cells[:100]), self.notation) is not None:
            return plain_numbers(self._trim(cells), self.notation)
        return values

    def _trim(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        cells = pc.utf8_trim(cells, PADDING)
        markers = pa.array(["", *marker_words(self.missing)])
        return pc.if_else(pc.is_in(pc.utf8_lower(cells) if self.missing else cells, markers), None, cells)

    def _as_text(self, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_floating(cells.type):  # Arrow would write long whole numbers with an exponent
            texts = [None if np.isnan(value) else spell_number(value) for value in cells.to_numpy()]
            return pa.chunked_array([texts], pa.large_string())
        try:
            return cells.cast(pa.large_string())
        except pa.ArrowException:
            raise InputError(
                f"{self.path}: column {shown(name)} holds {shown(str(cells.type))}, not numbers or text. "
                "Leave it out with --drop."
            ) from None

    @cached_property
    def _last_distinct(self) -> dict[str, tuple[pa.Array, np.ndarray]]:
        """Typing a column asks several times. Keeping every column's answer would double the memory."""
        return {}

    @cached_property
    def _known(self) -> Names:
        return Names(self.columns)


def _encode(cells: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    encoded = cells.combine_chunks().dictionary_encode(null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy().astype(np.intp)  # NumPy would convert them at every use


def _typed_labels(words: list[str]) -> np.ndarray:
    if set(words) <= set(BOOLEANS):
        return np.array([word == "true" for word in words])
    if matches(pa.array(words), r"^[+-]?\d{1,18}$").all():
        return np.array([int(word) for word in words])
    return np.array(words, object)  # as fixed-width text, one long label would set the size of all
