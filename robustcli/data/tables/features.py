"""Which columns of a table are numbers, which are categories, and which are no features at all."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from robustcli.data.tables.dates import is_date_number, is_date_text
from robustcli.data.tables.identifiers import identifier_number, identifier_text, name_words, says_identifier
from robustcli.data.tables.numbers import is_number, matches
from robustcli.data.tables.table import Table
from robustcli.errors import InputError
from robustcli.names import find_columns, listed, shown
from robustcli.words import BOOLEANS, refuse_marked_booleans, spell_as

# $5, 5%, 2.5 kg and (5.00) are quantities; 4G, 3rd and 36 months may well be categories.
_QUANTITY = r"^[-+(]?\p{Sc} ?-?\d[\d., ]*\)?$|^-?\d[\d., ]*[%\p{Sc}-]$|^\([\d.,]+\)$|^([A-Z]{3} )-?[\d.,]+[.,]\d+$"
_NUMBER_AND_UNIT = r"^-?\d[\d.,]* ?[\pL°][\pL/²³.]{0,9}$"
_START_OF_A_QUANTITY = r"^([^A-Za-z]|[A-Z]{3} |(?i:inf))"
_MOST_CATEGORIES_WITH_UNITS = 12
_USE_AS_CATEGORIES = "--category uses it as categories"


@dataclass(frozen=True, eq=False)
class Features:
    frame: pd.DataFrame  # float64 with NaN for a missing cell, and categoricals of str
    left_out: dict[str, str]  # by column, why it was left out without being asked, and how to keep it


def choose_features(
    table: Table,
    *,
    exclude: Iterable[str],
    drop: Iterable[str] = (),
    categories: Iterable[str] = (),
    numbers: Iterable[str] = (),
) -> Features:
    """Type each column outside `exclude` (the target, group and time) and `drop`, in file order."""
    skipped, as_categories, as_numbers = (
        {table.find(name) for name in names} for names in ([*exclude, *drop], categories, numbers)
    )
    if both := sorted(as_categories & as_numbers):
        raise InputError(f"Both --category and --number name {listed(both)}. Choose one.")
    columns, left_out = {}, {}
    for name in table.names:
        if name in skipped:
            continue
        if name in as_categories:
            column = table.words(name)
        elif name in as_numbers:
            column = _required_numbers(table, name)
        else:
            column = _infer(table, name)
        if isinstance(column, str):
            left_out[name] = column
        else:
            columns[name] = column
    if not columns:
        why = "".join(f" {shown(name)} is left out: {reason}." for name, reason in list(left_out.items())[:3])
        raise InputError(f"{table.path} has no column left to learn from.{why or ' Add one, or drop fewer.'}")
    return Features(pd.DataFrame(columns, copy=False), left_out)


def match_features(table: Table, columns: Sequence[str], categories: Mapping[str, Iterable[Any]]) -> pd.DataFrame:
    """A fitted model's `columns`, under its names. A cell that means a known category is spelled `str(category)`."""
    names = table.names
    found = {column: names[at] for column, at in zip(columns, find_columns(columns, names, table.path), strict=True)}
    matched = {
        column: spell_as(table.spellings(name), list(categories[column]))
        if column in categories
        else _required_numbers(table, name)
        for column, name in found.items()
    }
    return pd.DataFrame(matched, copy=False)


def _required_numbers(table: Table, name: str) -> np.ndarray:
    values, is_word = table.numbers(name)
    if is_word.any() and np.isnan(values).all():
        words = table.words(name)
        if set(words.categories) <= set(BOOLEANS):
            refuse_marked_booleans(name, table.missing_numbers)
            return np.array([*map(BOOLEANS.index, words.categories), np.nan])[words.codes]
    _check_numbers(table, name, values, is_word, "Correct it, or mark it as missing with --na.")
    return values


def _check_numbers(table: Table, name: str, values: np.ndarray, is_word: np.ndarray, remedy: str) -> None:
    if is_word.any():
        row = int(is_word.argmax())
        texts, codes = table.distinct(name)
        if is_number(texts.take(codes[row : row + 1]))[0]:
            raise table.error(name, row, "has the other decimal mark. Use one throughout, and name it with --decimal.")
        raise table.error(name, row, f"is not a number. {remedy}")
    if (infinite := np.isinf(values)).any():
        raise table.error(name, int(infinite.argmax()), "is infinite. Give it a finite value, or empty the cell.")


def _infer(table: Table, name: str) -> np.ndarray | pd.Categorical | str:
    """A column's numbers or its categories, or the reason to leave it out."""
    words = name_words(name)
    values, is_word = table.numbers(name)
    is_known = ~np.isnan(values)
    known = values if is_known.all() else values[is_known]
    if is_word.any():
        texts, codes = table.distinct(name)
        distinct = _occurring(texts, codes[is_word])
        in_other_notation = all(is_number(part).all() for part in (distinct[:100], distinct))
        if not in_other_notation and len(known) < is_word.sum() and len(np.unique(known)) < len(distinct):
            return _infer_text(table, name, texts, codes[is_word | is_known])
        if says_identifier(words):
            return f"its name says that it is an identifier; {_USE_AS_CATEGORIES}"
    elif not len(known):
        return "it is empty"
    remedy = "Correct it, mark it as missing with --na, or name the column in --category or --drop."
    _check_numbers(table, name, values, is_word, remedy)
    if is_date_number(words, known):
        return "it holds dates; --number uses it as a number"
    if reason := identifier_number(words, known):
        return f"{reason}; --number or --category uses it"
    return values


def _infer_text(table: Table, name: str, texts: pa.Array, codes: np.ndarray) -> pd.Categorical | str:
    """As `_infer`, for a column whose filled cells are `texts[codes]`."""
    words, distinct = name_words(name), _occurring(texts, codes)
    if is_date_text(texts.take(codes[:: max(1, len(codes) // 1000)])):
        return f"it holds dates or times; {_USE_AS_CATEGORIES}"
    many = len(distinct) > _MOST_CATEGORIES_WITH_UNITS
    if not says_identifier(words) and _are_quantities(distinct, many):
        row = int(table.numbers(name)[1].argmax())
        remedy = "Remove the units and signs from the column, or name it in --category or --drop."
        raise table.error(name, row, f"is not a plain number. {remedy}")
    if reason := identifier_text(words, len(distinct), len(codes)):
        return f"{reason}; {_USE_AS_CATEGORIES}"
    return table.words(name)


def _are_quantities(distinct: pa.Array, many: bool) -> bool:
    if matches(distinct, _START_OF_A_QUANTITY).mean() <= 0.5:  # the full patterns take milliseconds to compile
        return False
    with_unit = f"{_QUANTITY}|{_NUMBER_AND_UNIT}" if many else _QUANTITY
    return bool((matches(distinct, with_unit) | (many & is_number(distinct))).mean() > 0.5)


def _occurring(texts: pa.Array, codes: np.ndarray) -> pa.Array:
    return texts.filter(np.bincount(codes, minlength=len(texts)) > 0)
