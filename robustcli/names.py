"""Matching a name as a person typed it, and quoting it back. Columns and classes all go by the one rule of `Names`."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar

from robustcli.errors import InputError, unknown_name

Name = TypeVar("Name")

PADDING = " \t\r\n\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")


def fold(text: str) -> str:
    """Remove what does not tell words apart: letter case, spacing, Unicode form, and the `.0` of `1.0`."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    whole = _WHOLE_WITH_POINT.fullmatch(folded)
    return whole[1] if whole else folded


def plain(name: object) -> str:
    """Drop what differs between spellings of one name: as `fold`, and also underscores for spaces."""
    return fold(str(name).strip(PADDING).replace("_", " "))


def _exact(name: Any) -> Hashable:
    return name if isinstance(name, Hashable) else str(name)


def _trimmed(name: object) -> str:
    return str(name).strip(PADDING)


def _underscored(name: object) -> str:
    return _trimmed(name).replace(" ", "_")  # as LightGBM stores a name


class Names:
    """Names to look up. The strictest comparison that finds any settles it, so a name always means itself."""

    def __init__(self, names: Iterable[Any]) -> None:
        self._names = list(names)
        self._indexes: dict[Callable[[Any], Hashable], dict[Any, list[int]]] = {}

    def meant_by(self, typed: object) -> list[int]:
        """The positions of the names that `typed` may mean. The caller must not choose among several."""
        for key in (_exact, _trimmed, _underscored, plain):
            if found := self._index(key).get(key(typed)):
                return found
        return []

    def suggest(self, typed: object) -> str:
        """A sentence that offers the nearest name, if one is near."""
        nearest = get_close_matches(plain(typed), index := self._index(plain), n=1)
        return f" Did you mean {shown(str(self._names[index[nearest[0]][0]]))}?" if nearest else ""

    def _index(self, key: Callable[[Any], Hashable]) -> dict[Any, list[int]]:
        if key not in self._indexes:
            index = defaultdict(list)
            for position, name in enumerate(self._names):
                index[key(name)].append(position)
            self._indexes[key] = index
        return self._indexes[key]


def find_name(kind: str, typed: object, names: Iterable[Name]) -> Name:
    """Return the one of `names` that is meant."""
    known = list(names)
    found = [known[position] for position in Names(known).meant_by(typed)]
    if not found:
        raise unknown_name(kind, str(typed), map(str, known))
    if len(found) > 1:
        raise InputError(f"The {kind} {typed!r} could be {found[0]!r} or {found[1]!r}. Spell it exactly.")
    return found[0]


def find_columns(columns: Sequence[str], names: Sequence[Any], source: object = "The data") -> list[int]:
    """Return where each of a model's `columns` is among the `names` of a table. No two may be in one place."""
    known = Names(names)
    found = [known.meant_by(column) for column in columns]
    if absent := [column for column, positions in zip(columns, found, strict=True) if not positions]:
        hint = known.suggest(absent[0]) if len(absent) == 1 else ""
        raise InputError(
            f"{source} lacks columns that the model needs: {listed(absent, 100)}.{hint} Add or rename to match."
        )
    claimed: dict[int, str] = {}
    for column, positions in zip(columns, found, strict=True):
        if len(positions) > 1:
            raise InputError(
                f"{source} has {len(positions)} columns named {shown(column)}, or nearly so: "
                f"{listed([str(names[position]) for position in positions])}. Keep one, or spell one exactly."
            )
        if (first := claimed.setdefault(positions[0], column)) != column:
            raise InputError(f"{source} has one column for {listed([first, column])}. Add the other.")
    return [positions[0] for positions in found]


def shown(text: str) -> str:
    """Quote a user's text for a message: short, and with control characters escaped."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[str], most: int = 12) -> str:
    """Quote the first few of `texts`."""
    return ", ".join(map(shown, texts[:most])) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")
