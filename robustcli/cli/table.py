"""`robust-boost table`."""

from pathlib import Path
from typing import Annotated

import typer

from robustcli.cli.common import stderr
from robustcli.report.options import Format, Significance


def table(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The output folder of a run.")],
    form: Annotated[Format, typer.Option("--format", help="How to write the table.")] = Format.TEXT,
    test: Annotated[
        Significance, typer.Option(help="The paper's paired t-test, or Nadeau and Bengio's corrected one.")
    ] = Significance.PAIRED,
    reference: Annotated[
        str | None, typer.Option(metavar="METHOD", help="Test the others against this one, not the first.")
    ] = None,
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
