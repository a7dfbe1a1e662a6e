"""Options and the message console that the commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from robustcli.report.options import Significance


class DeviceName(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


Device = Annotated[DeviceName, typer.Option(help="Where networks run; auto takes a GPU if there is one.")]
DataDir = Annotated[
    Path | None,
    typer.Option("--data-dir", envvar="ROBUST_BOOST_DATA", metavar="DIR", help="The data store."),
]
Test = Annotated[Significance, typer.Option(help="The paper's paired t-test, or Nadeau and Bengio's corrected one.")]
Reference = Annotated[
    str | None, typer.Option(metavar="METHOD", help="Test the others against this one, not the first.")
]

# Messages quote users' names and paths, which must not be read as markup or broken across lines.
stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
