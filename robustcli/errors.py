"""Errors that are the user's to fix. The command line prints them without a traceback and exits with 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """Build the error for a mistyped `kind` (dataset, method, key), with the nearest valid name."""
    spellings = {choice.casefold(): choice for choice in valid}
    nearest = get_close_matches(name.casefold(), spellings, n=1, cutoff=0.5)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(spellings.values())}.")
