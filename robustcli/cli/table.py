"""`robust-boost table`."""

from pathlib import Path
from typing import Annotated

import typer

from robustcli.cli.common import Reference, Test, stderr
from robustcli.report.options import Format, Significance

OutputFolders = Annotated[
    list[Path], typer.Argument(metavar="DIR...", help="The output folder of a run, or several to merge.")
]


def table(
    folders: OutputFolders,
    form: Annotated[Format, typer.Option("--format", help="How to write the table.")] = Format.TEXT,
    test: Test = Significance.PAIRED,
    reference: Reference = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For trees: robust_accuracy (the default), accuracy, undecided, "
            "fit_seconds or verify_seconds. For networks: one measure, such as pgd20.",
        ),
    ] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Set the published values beside ours.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if a cell is missing or outside its tolerance.")
    ] = False,
) -> None:
    """Print the win/tie/loss table of a finished or unfinished run."""
    from robustcli.records.merge import read_together
    from robustcli.report.render import tabulate

    results = read_together(folders)
    tables = tabulate(results, metric=metric, test=test, reference=reference, paper=paper)
    for warning in results.warnings():
        stderr.print(warning)
    print(tables.render(form), end="", flush=True)
    if check:
        outcome = tables.check()
        stderr.print(*outcome.messages, sep="\n")
        raise typer.Exit(0 if outcome.passed else 1)
