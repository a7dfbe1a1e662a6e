"""What a job is given, and what it gives back."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from robustcli.data.store import Store

Prepared = Callable[[Callable[[], float], Callable[[str, float], None]], dict[str, Any]]
"""A prepared job. Given a clock and a way to tell its progress, it returns its record's fields."""


class Site(NamedTuple):
    """What a job needs that has no say in its key. Trees read only `store` and `moved`."""

    store: Store
    folder: Path = Path()  # the output folder
    device: str = "cpu"
    threads: int = 1
    moved: tuple[str, str] | None = None  # a path of the user's data, and where its files are on this machine

    def name_here(self, dataset: str) -> str:
        return dataset.replace(*self.moved, 1) if self.moved else dataset
