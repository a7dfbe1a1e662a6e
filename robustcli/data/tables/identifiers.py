"""Recognising columns that name a row or a customer instead of describing it."""

import re

import numpy as np

_THING = (
    "account|acct|application|card|case|cc|claim|client|cust|customer|device|employee|invoice|item|loan|member"
    "|merchant|message|order|passenger|patient|phone|policy|product|record|row|sample|serial|session|ticket"
    "|trans|transaction|txn|user"
)
# Both are matched against a name's words, joined by spaces.
_SAYS_IDENTIFIER = re.compile(
    rf"(.* )?(id|uid|uuid|guid|identifier|ssn|iban|zip|zipcode|postcode|(zip|post|postal) code)|id [a-z].*"
    rf"|(.* )?({_THING}) ?(id|key|no|nr|num|number)|unnamed \d+( \d+)?|index level \d+"
)
_MAY_BE_IDENTIFIER = re.compile(rf"(.* )?(index|idx|key|no|nr|number|code|ref|reference|{_THING})")
_QUANTITIES = {"amount", "amt", "balance", "bytes", "cost", "count", "income", "paid", "price", "revenue", "salary"}
_QUANTITIES |= {"age", "days", "duration", "population", "size", "total", "value", "volume"}
_ENOUGH_ROWS = 10  # with fewer, any column may be unique by chance


def name_words(name: str) -> list[str]:
    """Split `customer_id`, `CustomerID` or `customer id 2` into lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def says_identifier(words: list[str]) -> bool:
    return bool(_SAYS_IDENTIFIER.fullmatch(" ".join(words)))


def identifier_number(words: list[str], values: np.ndarray) -> str | None:
    """Why numbers, none of them missing, look like identifiers; None if they do not."""
    if any((part != np.floor(part)).any() for part in (values[:100], values)):
        return None
    low, high, rows = values.min(), values.max(), len(values)
    if says_identifier(words):
        return None if low >= 0 and high <= 1 else "its name says that it is an identifier"  # has_id is a flag
    named = _MAY_BE_IDENTIFIER.fullmatch(" ".join(words))
    if rows < _ENOUGH_ROWS or low < 0 or _QUANTITIES.intersection(words):
        return None
    if not named and low < 1e7 and high - low < rows - 1:  # no rule can hold, so spare the sort
        return None
    distinct = len(np.unique(values))
    steps = np.diff(values)
    if distinct == rows and (high - low == rows - 1 or ((steps > 0).all() and np.median(steps) == 1)):
        return "it counts the rows"
    if named and distinct >= 0.95 * rows and (low >= 1000 or (steps > 0).all()):
        return "its name and its unique whole numbers look like an identifier"
    same_length = len(f"{low:.0f}") == len(f"{high:.0f}")
    if low >= 1e14 or (low >= 1e7 and same_length and distinct >= 0.95 * rows):
        return "its long whole numbers look like identifiers"
    return None


def identifier_text(words: list[str], distinct: int, rows: int) -> str | None:
    """Why text with `distinct` values in `rows` filled cells looks like identifiers; None if it does not."""
    if (rows >= _ENOUGH_ROWS and distinct >= 0.9 * rows) or distinct > max(50, rows / 2):
        return "most of its cells differ, as identifiers and free text do"
    if says_identifier(words) and distinct > min(50, rows / 2):
        return "its name says that it is an identifier"
    return None
