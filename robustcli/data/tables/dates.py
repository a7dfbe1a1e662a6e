"""Recognising dates, and putting them in order."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from robustcli.data.tables.numbers import matches
from robustcli.data.tables.table import Table

_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?)\.?"
)
_DAY = r"\d\d?(st|nd|rd|th)?"
_CLOCK = r"\d\d?:\d\d"
_DATE = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)",
        r"(19|20)\d\d[-/](0[1-9]|1[0-2])",
        r"\d{8}T\d{4,6}Z?",
        rf"{_DAY}[-/. ]*{_MONTH}[-/, ]*(\d{{4}}|\d\d)",
        rf"{_MONTH}[-/ ]*({_DAY},?[-/ ])?\d{{4}}",
        rf"{_MONTH}[-/ ]{_DAY},?[-/ ]\d\d",
        rf"{_MONTH} +{_DAY} {_CLOCK}.* \d{{4}}",
    ]
)
_ORDERABLE = rf"(?i)^((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_DATE})([T_:, ]+{_CLOCK}.*)?$"
# These also count as dates, but lack the year or the day that would put them in order.
_PARTIAL = rf"(?i)^({_CLOCK}(:[\d.]+)? ?([ap]m)?|{_MONTH}[- ]\d\d|\d\d?/(19|20)\d\d|\d{{4}}年\d\d?月.*)$"
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)(.*)")
_DATE_WORDS = {"date", "datetime", "timestamp", "dob", "birthdate", "birthday", "datum"}
_TIME_WORDS = {"time", "ts", "dt", "epoch", "unix", "day", "month", "period", "created", "updated", "at", "on"}


def is_date_text(cells: pa.ChunkedArray) -> bool:
    """Whether most of the cells, none of which is missing, are dates or times of day."""
    return bool((matches(cells, _ORDERABLE) | matches(cells, _PARTIAL)).mean() > 0.5)


def is_date_number(name_words: list[str], values: np.ndarray) -> bool:
    """Whether numbers are 20240131s or, under a name that suggests it, Unix times or a spreadsheet's days."""
    values = values[:: max(1, len(values) // 10_000)]
    values = values[values != 0]  # a common stand-in for no date
    if not len(values) or name_words[-2:] == ["to", "date"]:  # a running total
        return False
    says_date = any(word in _DATE_WORDS or word.endswith("date") for word in name_words)
    if not says_date and not any(word in _TIME_WORDS or word.endswith("time") for word in name_words):
        if len(values) < 10 or values[0] < 19000101:  # nearly every column ends here
            return False
        return bool((_starts_with_month(values, 2) & np.isin(values % 100, range(1, 32))).all())
    forms = [(values >= 3e8 * unit) & (values < 4.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
    forms += [_starts_with_month(values, digits) for digits in (0, 2, 4, 6, 8)]
    if says_date:
        forms.append((values >= 10_000) & (values < 80_000))
    return any(form.mean() >= 0.9 for form in forms)


def _starts_with_month(values: np.ndarray, digits_after: int) -> np.ndarray:
    year, month = np.divmod(values // 10**digits_after, 100)
    return (year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12)


def instants(table: Table, name: str) -> np.ndarray:
    """Numbers that order a column of dates or numbers. Dates without a time zone count as UTC."""
    cells = table.columns[name]
    if pa.types.is_timestamp(cells.type):
        values = cells.cast(pa.int64()).to_numpy()
    else:
        values, is_word = table.numbers(name)
        if is_word.sum() > np.isfinite(values).sum():
            values = _parse_dates(table, name)
    if not (known := np.isfinite(values)).all():
        remedy = "Every row needs one for --time: write it like 2024-01-31 14:30, or delete the row."
        raise table.error(name, int(known.argmin()), f"is no date or number. {remedy}")
    return values


def _parse_dates(table: Table, name: str) -> np.ndarray:
    cells, codes = table.distinct(name)
    texts = np.where(matches(cells, _ORDERABLE), cells.to_numpy(zero_copy_only=False), "")
    year_last = {code: found for code, text in enumerate(texts) if (found := _YEAR_LAST.fullmatch(text))}
    if year_last:
        dayfirst = _evident_dayfirst(list(year_last.values())) if table.dayfirst is None else table.dayfirst
        if dayfirst is None:
            row = int((codes == next(iter(year_last))).argmax())
            raise table.error(name, row, "may have the day or the month first. Add --dayfirst or --monthfirst.")
        for code, found in year_last.items():
            day, month = (found[1], found[3]) if dayfirst else (found[3], found[1])
            century = "" if len(found[4]) == 4 else "19" if found[4] >= "69" else "20"
            texts[code] = f"{century}{found[4]}-{month:0>2}-{day:0>2}{found[5]}"
    seconds = _seconds(texts, "ISO8601")
    others = np.isnan(seconds)
    seconds[others] = _seconds(texts[others], "mixed")  # much slower
    return seconds[codes]


def _evident_dayfirst(dates: list[re.Match[str]]) -> bool | None:
    if any(date[2] == "-" and len(date[4]) == 2 for date in dates):
        return None  # 24-01-31 may well begin with its year
    day_first, month_first = (any(int(date[part]) > 12 for date in dates) for part in (1, 3))
    return day_first if day_first != month_first else None


def _seconds(texts: np.ndarray, spelling: str) -> np.ndarray:
    times = pd.to_datetime(texts, format=spelling, utc=True, errors="coerce")
    return np.array((times - pd.Timestamp(0, unit="s", tz="UTC")).total_seconds(), float)
