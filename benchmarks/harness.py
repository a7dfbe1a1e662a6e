"""What the benchmarks share: their options, one fold of a task and a Markdown table."""

import argparse
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from llvmlite.binding import get_host_cpu_name

FAILURES: list[str] = []


def options(description: str, tasks: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tasks", nargs="*", default=tasks)
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("ROBUST_BOOST_DATA"))
    return parser


def print_header(*names: str, caption: str | None = None) -> None:
    print(f"\n{caption or f'CPU: {get_host_cpu_name()}'}\n")
    print_row(*names)
    print("|---|" + "---:|" * (len(names) - 1))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


@contextmanager
def case(*names: object) -> Iterator:
    """Yield a function that prints the row of these names. A failure prints a row too, and the run goes on."""
    try:
        yield lambda *cells: print_row(*names, *cells)
    except Exception as error:
        traceback.print_exc()
        FAILURES.append(", ".join(map(str, names)))
        print_row(*names, f"failed: {str(error)!r:.100}")


def figure(value: float) -> str:
    """Three digits, or all those before the point."""
    return "–" if value != value else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def ms(seconds: float) -> str:
    return figure(1000 * seconds)


def mb(megabytes: float) -> str:
    return "–" if megabytes != megabytes else f"{max(megabytes, 0):,.0f}"


def times(slow: float, fast: float) -> str:
    return "–" if slow != slow else f"{figure(slow / fast)}x"
