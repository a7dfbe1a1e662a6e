"""`robust-boost table`."""

from typing import Annotated

import typer

from robustcli.cli.common import OutputFolder, Reference, Test, stderr
from robustcli.report.options import Format, Significance


def table(
    folder: OutputFolder,
    form: Annotated[Format, typer.Option("--format", help="How to write the table.")] = Format.TEXT,
    test: Test = Significance.PAIRED,
    reference: Reference = None,
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="Or accuracy, undecided, fit_seconds, verify_seconds.")
    ] = "robust_accuracy",
    paper: Annotated[bool, typer.Option("--paper", help="Set the published values beside ours.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if a cell is missing or outside its tolerance.")
    ] = False,
) -> None:
    """Print the win/tie/loss table of a finished or unfinished run."""
    from robustcli.records.folder import Folder
    from robustcli.report.check import check as check_results
    from robustcli.report.comparison import compare
    from robustcli.report.render import render

    results = Folder(folder).read()
    comparison = compare(results, metric=metric, test=test, reference=reference, paper=paper)
    for warning in results.warnings():
        stderr.print(warning)
    print(render(comparison, form), end="", flush=True)
    if check:
        outcome = check_results(results)
        stderr.print(*outcome.messages, sep="\n")
        raise typer.Exit(0 if outcome.passed else 1)
