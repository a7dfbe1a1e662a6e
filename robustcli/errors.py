"""Errors that are the user's to fix. The command line prints them without a traceback and exits with 2."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any

_MOST_CHOICES = 60


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """Build the error for a mistyped `kind` (dataset, method, key), with the nearest valid name."""
    spellings = {choice.casefold(): choice for choice in valid}
    nearest = get_close_matches(name.casefold(), spellings, n=1, cutoff=0.5)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    choices = [*map(printable, list(spellings.values())[:_MOST_CHOICES]), *["..."] * (len(spellings) > _MOST_CHOICES)]
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def printable(text: object) -> str:
    """Spell out control characters, with which text from a file could steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def describe(problem: Mapping[str, Any]) -> str:
    """Put one of pydantic's errors in a sentence that says where it is."""
    where = " > ".join(f"item {step + 1}" if isinstance(step, int) else step for step in problem["loc"])
    if problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        cause = "This key is required."
    else:
        cause = f"{problem['msg']} (got {problem['input']!r:.60})."
    return f"{where}: {cause}" if where else cause
