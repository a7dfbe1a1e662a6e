"""The `robust-boost` command. Each module here parses, calls and prints, and imports heavy things only when run."""

import sys
from typing import Annotated

import typer

from robustcli.cli.common import stderr
from robustcli.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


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
    try:
        app(prog_name="robust-boost")
    except (InputError, OSError) as error:
        stderr.print(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
