"""`robust-boost report`."""

from pathlib import Path
from typing import Annotated

import typer

from robustcli.cli.common import Reference, Test, stderr
from robustcli.cli.table import OutputFolders
from robustcli.report.options import Significance


def report(
    folders: OutputFolders,
    test: Test = Significance.PAIRED,
    reference: Reference = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to write.", show_default="the first folder")
    ] = None,
) -> None:
    """Write the figures of a finished or unfinished run, and one HTML page with them and its tables."""
    from robustcli.records.merge import read_together
    from robustcli.report.write import write_report

    results = read_together(folders)
    for warning in results.warnings():
        stderr.print(warning)
    print(*write_report(results, out or folders[0], test=test, reference=reference), sep="\n")
