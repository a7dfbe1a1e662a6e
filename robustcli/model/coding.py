"""Convert between a user's table and the float64 rows that trees read."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from robustcli.errors import InputError
from robustcli.model.arrays import Floats, as_table
from robustcli.names import PADDING, find_columns, find_name, fold

if TYPE_CHECKING:
    import pandas as pd  # slow to import, and arrays of numbers do without

Categories = Mapping[int, tuple[Any, ...]]
UNSEEN = "(any other)"


def class_weights(by_label: Mapping[Any, Any], classes: Sequence[Any]) -> Floats:
    """Return each class's weight. It is 1 for those that are not named."""
    weights = np.ones(len(classes))
    for label, weight in by_label.items():
        if not (isinstance(weight, Real) and 0 < float(weight) < np.inf):
            raise InputError(f"The class weight of {label!r} must be a positive number; got {weight!r}.")
        weights[classes.index(find_name("class", label, classes))] = weight
    return weights


def find_categories(X: Any) -> dict[int, tuple[Any, ...]]:
    """List the categories in a DataFrame's categorical and text columns, by feature."""
    found = {}
    for feature, dtype in enumerate(X.dtypes if hasattr(X, "iloc") and X.ndim == 2 else ()):
        if dtype.kind in "biufc":
            continue
        name, cells = X.columns[feature], X.iloc[:, feature].dropna().unique().tolist()
        if dtype.kind in "mM" or (cells and hasattr(cells[0], "isoformat")):
            raise InputError(f"Column {name!r} holds dates. Drop it, or turn it into a number such as an age.")
        words = [cell for cell in cells if _number(cell) is None or isinstance(cell, bool)]
        if dtype.name == "category" or len(words) > len(cells) / 2:
            found[feature] = tuple(sorted(cells, key=str))
        elif words:
            raise InputError(
                f"Column {name!r} holds {words[0]!r:.40} among numbers. Correct it, or use astype('category')."
            )
    return found


def encode(
    X: Any,
    n_features: int,
    columns: Sequence[str] | None,
    categories: Categories,
    allows_missing: bool,
    by_dtype: bool = False,
    markers: Sequence[str] | None = None,
) -> Floats:
    """Return X as `as_table` does, with NaN for a missing cell, a code for a category, and -1 for an unseen one.

    `by_dtype` says that the model's library would code every categorical column, whatever the model makes of it.
    Given `markers` of missing cells, even none, cells mean what they would in a file: see docs/table-files.md.
    """
    X = _as_rows(X)
    names = list(getattr(X, "columns", ()))
    if columns and names != list(columns) and any(isinstance(name, str) for name in names):
        X = X.iloc[:, find_columns(columns, names)]
    if X.shape[1] != n_features:
        raise InputError(f"X has {X.shape[1]} features, but the model was fitted on {n_features}. Give it those.")
    titles = columns or names or range(n_features)
    dtypes = X.dtypes if names else [X.dtype]
    for at, dtype in enumerate(dtypes if by_dtype else ()):
        if dtype.name == "category" and at not in categories:
            raise InputError(
                f"Column {titles[at]!r} is categorical, but the model reads it as numbers. If it was fitted as "
                "numbers, use astype(float). If not, fit again with categorical_feature='auto'."
            )
    if not (categories or markers) and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        table = as_table(X)
    else:
        table = as_table(_by_column(X, titles, categories, markers))
    unusable = np.isinf(table) if allows_missing else ~np.isfinite(table)
    if unusable.any():
        row, feature = np.unravel_index(unusable.argmax(), table.shape)
        cause = "an infinite value" if np.isinf(table[row, feature]) else "a missing value (NaN)"
        raise InputError(
            f"Column {titles[int(feature)]!r} has {cause} in row {row + 1}, which this model cannot take. "
            "Replace it or drop the row."
        )
    return table


def decode(table: Floats, columns: Sequence[str] | None, categories: Categories) -> "pd.DataFrame":
    """Return coded rows as a DataFrame with the model's column names and categories."""
    import pandas as pd

    frame = pd.DataFrame(table, copy=True)
    for feature, known in categories.items():
        frame[feature] = pd.Series(categories_of(table[:, feature], known), dtype=object)
    return frame.set_axis(list(columns), axis=1) if columns else frame


def categories_of(codes: Floats, known: tuple[Any, ...]) -> np.ndarray:
    """Return the category that each code stands for."""
    picks = np.select([np.isnan(codes), (codes >= 0) & (codes < len(known))], [-1, codes], -2)
    return np.fromiter([*known, UNSEEN, np.nan], object)[picks.astype(np.int64)]


def _as_rows(X: Any) -> Any:
    """Return a DataFrame or a 2-D array."""
    if hasattr(type(X), "tocsr"):  # scipy.sparse is slow to import
        raise InputError("X is sparse, and libraries differ on whether an absent cell is 0 or missing. Make it dense.")
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, np.ndarray) and not hasattr(X, "iloc"):
        with suppress(ValueError):  # rows of unequal length
            array = np.asarray(X)
            X = np.asarray(X, object) if array.dtype.kind in "US" else array  # keep numbers beside text as numbers
    if getattr(X, "ndim", None) != 2 or not len(X):
        raise InputError("X must be a table with at least one row: a DataFrame, or an array (n_rows, n_features).")
    return X


def _by_column(X: Any, titles: Sequence[Any], categories: Categories, markers: Sequence[str] | None) -> Floats:
    import pandas as pd

    from robustcli.words import BOOLEANS, marker_numbers, refuse_marked_booleans, without_markers

    frame, table, empty = pd.DataFrame(X), np.empty(X.shape), marker_numbers(markers or ())
    for feature, title in enumerate(titles):
        cells, known = frame.iloc[:, feature], categories.get(feature)
        if known is None and cells.dtype.kind in "biuf":
            if cells.dtype.kind == "b":
                refuse_marked_booleans(title, empty)
            width = cells.dtype.itemsize if cells.dtype.kind == "f" else 8
            table[:, feature] = without_markers(cells.to_numpy(f"f{width}", na_value=np.nan), empty)
            continue
        try:
            which, found = pd.factorize(cells)  # a missing cell gets -1, and so the NaN at the end
        except TypeError:
            raise InputError(f"Column {title!r} holds lists or the like. Give each cell one number or word.") from None
        if known is None and len(empty) and any(fold(str(cell)) in BOOLEANS for cell in found):
            refuse_marked_booleans(title, empty)
        distinct = found.tolist() if markers is None else _as_in_a_file(found.tolist(), known, markers)
        values, filled = np.full(len(distinct) + 1, np.nan), [cell for cell in distinct if cell is not None]
        coded = without_markers(_numbers(filled, title), empty) if known is None else _codes(filled, known, title)
        values[[at for at, cell in enumerate(distinct) if cell is not None]] = coded
        table[:, feature] = values[which]
    return table


def _as_in_a_file(cells: list[Any], known: tuple[Any, ...] | None, markers: Sequence[str]) -> list[Any]:
    """Give cells the spelling of the `known` categories, and make None of those that a file's reader empties."""
    from robustcli.words import BOOLEANS, MISSING_AMONG_NUMBERS, marker_numbers, marker_words, spell_number, speller

    empty, numbers, spell = marker_words(markers), set(marker_numbers(markers).tolist()), speller(known or ())

    def read(cell: Any) -> Any:
        word = spell_number(cell) if isinstance(cell, float) else str(cell).strip(PADDING)
        if word.lower() in empty or (isinstance(cell, float) and cell in numbers):
            return None
        if known is None:
            key = fold(word)
            return None if key in MISSING_AMONG_NUMBERS else BOOLEANS.index(key) if key in BOOLEANS else cell
        return spelled if (spelled := spell(word)) != word or isinstance(cell, str) else cell

    return list(map(read, cells))


def _numbers(cells: list[Any], title: Any) -> Floats:
    numbers = list(map(_number, cells))
    if None in numbers:
        raise _not_for(title, cells[numbers.index(None)], "numbers")
    return np.array(numbers, float)


def _codes(cells: list[Any], known: tuple[Any, ...], title: Any) -> list[int]:
    """Match by value, or else across types, because a file does not say whether 5 is a number or a name."""
    by_value = {category: code for code, category in enumerate(known)}
    by_text = {str(category): code for code, category in enumerate(known)}
    by_number = {number: code for code, category in enumerate(known) if (number := _number(category)) is not None}
    only_numbers = bool(known) and not any(isinstance(category, str) for category in known)
    only_whole = only_numbers and all(number.is_integer() for number in by_number)

    def code_of(cell: Any) -> int:
        if cell in by_value or str(cell) in by_text:
            return by_value[cell] if cell in by_value else by_text[str(cell)]
        if isinstance(cell, str) and (cell == UNSEEN or not only_numbers):
            return -1
        number = _number(cell)
        # Calling these unseen would hide a column that is coded in another way than it was for fitting.
        if number is None or (known and not by_number) or (only_whole and not number.is_integer()):
            raise _not_for(title, cell, f"categories such as {known[:3]!r:.60}")
        return by_number.get(number, -1)

    return [code_of(cell) for cell in cells]


def _number(cell: Any) -> float | None:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return None


def _not_for(title: Any, cell: Any, expected: str) -> InputError:
    return InputError(f"Column {title!r} holds {cell!r:.40}, but the model expects {expected}. Code it as for fitting.")
