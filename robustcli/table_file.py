"""A user's table as an experiment names it. Nothing heavy is imported, since every job may carry one."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar


@dataclass(frozen=True, kw_only=True)
class TableFile:
    """Where the table is, and how to read it. The options are those of `fit`."""

    name: str
    path: Path  # absolute
    target: str
    drop: tuple[str, ...] = ()
    category: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    na: tuple[str, ...] = ()
    sheet: str | None = None
    decimal: str | None = None

    # Unlike a task of the catalogue, it has no usual radius and nothing to fetch.
    epsilon: ClassVar[None] = None
    source: ClassVar[None] = None
