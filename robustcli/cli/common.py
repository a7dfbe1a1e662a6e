"""Options and the message console that the commands share."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

DataDir = Annotated[
    Path | None,
    typer.Option("--data-dir", envvar="ROBUST_BOOST_DATA", metavar="DIR", help="The data store."),
]

# Messages quote users' names and paths, which must not be read as markup or broken across lines.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
