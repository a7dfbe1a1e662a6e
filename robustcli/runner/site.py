"""What a job is given, and what it gives back."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from robustcli.data.store import Store

Prepared = Callable[[Callable[[], float], Callable[[str, float], None]], dict[str, Any]]
"""A prepared job. Given a clock and a way to tell its progress, it returns its record's fields."""


class Site(NamedTuple):
    """What a job needs that has no say in its key. Only networks read more than `store`."""

    store: Store
    folder: Path = Path()  # the output folder
    device: str = "cpu"
    threads: int = 1
