"""The `robust-boost` command. Each module here parses, calls and prints, and imports heavy things only when run."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from robustcli.cli.attack import attack
from robustcli.cli.common import stderr
from robustcli.cli.fetch_data import fetch_data
from robustcli.cli.fit import fit
from robustcli.cli.listing import listing
from robustcli.cli.predict import predict
from robustcli.cli.report import report
from robustcli.cli.run import run
from robustcli.cli.show import show
from robustcli.cli.table import table
from robustcli.cli.verify import verify
from robustcli.errors import InputError, printable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("list")(listing)
app.command("fetch-data")(fetch_data)
app.command("run")(run)
app.command("table")(table)
app.command("report")(report)
app.command("fit")(fit)
app.command("predict")(predict)
app.command("verify")(verify)
app.command("show")(show)
app.command("attack")(attack)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"robust-boost {version('robust-boost')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Train, prove and compare classifiers that withstand adversarial inputs."""


def main() -> None:
    """Run the command line. Exit status: 0 success, 1 a job or a check failed, 2 bad input, 130 Ctrl-C."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # a pipe's default may lack • and ○
    # Searching the imported libraries for garbage, as they load and at exit, would slow every short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="robust-boost")
    except (InputError, OSError) as error:
        stderr.print(*map(printable, f"Error: {error}".split("\n")), sep="\n")
        sys.exit(2 if isinstance(error, InputError) else 1)
