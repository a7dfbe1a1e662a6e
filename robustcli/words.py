"""When two cells are the same word, and which words stand for a missing cell."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from robustcli.errors import InputError
from robustcli.names import fold

BOOLEANS = ("false", "true")
MISSING = frozenset({"", "?", "nan", "null", "n/a", "#n/a", "<na>", "nat", "\\n"})
# Among words these may be meant: NA is Namibia, None an answer, and - a sign.
MISSING_AMONG_NUMBERS = MISSING | {"na", "n.a.", "none", "-", "--", "–", "—", "."}


def spell_number(number: float) -> str:
    """The shortest text that reads back as `number`."""
    return repr(float(number) + 0.0).removesuffix(".0")  # adding zero turns -0 into 0


def marker_words(markers: Iterable[str]) -> set[str]:
    """The user's markers of missing cells, to compare with a trimmed cell in lower case."""
    return {word.strip().lower() for word in markers}


def marker_numbers(markers: Iterable[str]) -> np.ndarray:
    """The numbers among those markers, if they are spelled as programs do."""
    numbers = []
    for word in markers:
        with suppress(ValueError):
            numbers.append(float(word))
    return np.unique([number for number in numbers if not np.isnan(number)])


def without_markers(values: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Return float64, with NaN for each of `numbers`. A column of narrower floats holds them rounded."""
    if not len(numbers):
        return values.astype(np.float64, copy=False)
    with np.errstate(over="ignore"):
        rounded = numbers.astype(values.dtype) if values.dtype.kind == "f" else numbers
    return np.where(np.isin(values, rounded), np.nan, values.astype(np.float64))


def refuse_marked_booleans(column: object, numbers: np.ndarray) -> None:
    """Call it for booleans that are read as numbers. A model may have been fitted with `false` empty, or not."""
    if np.isin(numbers, (0, 1)).any():
        raise InputError(
            f"Column {column!r:.60} holds booleans where numbers are expected, and --na names 0 or 1. If that means "
            "an empty cell here too, write the column as 0 and 1. If not, empty the others' cells and leave --na out."
        )


def respell(codes: np.ndarray, spellings: Sequence[str | None]) -> pd.Categorical:
    """The words `spellings[codes]`. Those with one spelling merge. None, and the code -1, are missing."""
    categories = sorted({spelling for spelling in spellings if spelling is not None})
    code_of = {category: code for code, category in enumerate(categories)}
    new_codes = [-1 if spelling is None else code_of[spelling] for spelling in [*spellings, None]]
    narrow = np.array(new_codes, np.min_scalar_type(-len(new_codes)))
    return pd.Categorical.from_codes(narrow.take(codes), pd.Index(categories, dtype=str), validate=False)


def markers_among(words: Iterable[str]) -> frozenset[str]:
    """The folded words that mark a missing cell in a column of these categories."""
    meant = (word for word in words if fold(word) not in MISSING_AMONG_NUMBERS)
    are_numbers = (_value(word) is not None for word in meant)
    return MISSING_AMONG_NUMBERS if next(are_numbers, False) and all(are_numbers) else MISSING


def unify(words: pd.Categorical) -> pd.Categorical:
    """Give each word its commonest spelling, and turn the markers of missing cells into missing cells."""
    typed = words.categories.tolist()
    keys = [fold(word) for word in typed]
    markers = markers_among(keys)
    if markers is MISSING_AMONG_NUMBERS:  # numbers and booleans get one spelling in every file
        return respell(words.codes, [None if key in markers else key for key in keys])
    commonest: dict[str, str | None] = dict.fromkeys(markers)
    for code in np.argsort(-np.bincount(words.codes + 1, minlength=len(typed) + 1)[1:], kind="stable"):
        commonest.setdefault(keys[code], unicodedata.normalize("NFC", typed[code]))
    return respell(words.codes, [commonest[key] for key in keys])


def spell_as(words: pd.Categorical, known: Sequence[Any]) -> pd.Categorical:
    """Spell each word as `speller` does. A word's fate does not depend on other rows."""
    return respell(words.codes, list(map(speller(known), words.categories)))


def speller(known: Sequence[Any]) -> Callable[[str], str | None]:
    """Build a function that spells a word that means one of `known` as `str` spells that. A missing one is None."""
    look_up, markers = matcher(known), markers_among(map(str, known))

    def spelling(word: str) -> str | None:
        if (meant := look_up(word)) is not None:
            return str(meant)
        return None if fold(word) in markers else word

    return spelling


def matcher(known: Iterable[Any]) -> Callable[[str], Any]:
    """Build a look-up of the one value in `known` that a cell means. It gives None if there is no such one."""
    readings: list[Callable[[str], Any]] = [str, fold, _value]  # from strict to loose
    meanings = defaultdict(list)
    for value in known:
        for reading in readings:
            meanings[reading, reading(str(value))].append(value)

    def look_up(word: str) -> Any:
        for reading in readings:
            key = reading(word)
            if key is not None and len(found := meanings.get((reading, key), [])) == 1:
                return found[0]
        return None

    return look_up


def _value(word: str) -> float | None:
    """The number that a word stands for, with false and true as 0 and 1. Long codes keep all their digits."""
    word = fold(word)
    if word in BOOLEANS:
        return BOOLEANS.index(word)
    if re.fullmatch(r"[+-]?\d{1,40}", word):
        return int(word)
    return float(word.replace(",", ".")) if re.fullmatch(r"[+-]?\d*[.,]\d+", word) else None
