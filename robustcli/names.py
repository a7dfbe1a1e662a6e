"""Matching a name as a person typed it."""

from collections.abc import Iterable
from typing import TypeVar

from robustcli.errors import InputError, unknown_name

Name = TypeVar("Name")


def plain(name: object) -> str:
    """Drop what differs between spellings of one name: letter case, outer spaces, and underscores for spaces."""
    return " ".join(str(name).replace("_", " ").casefold().split())


def find_name(kind: str, typed: object, names: Iterable[Name]) -> Name:
    """Return the one of `names` that is meant. An exact match comes first."""
    known = list(names)
    found = [name for name in known if name == typed] or [name for name in known if plain(name) == plain(typed)]
    if not found:
        raise unknown_name(kind, str(typed), map(str, known))
    if len(found) > 1:
        raise InputError(f"The {kind} {typed!r} could be {found[0]!r} or {found[1]!r}. Spell it exactly.")
    return found[0]
