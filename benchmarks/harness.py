"""What the benchmarks share: their options, one fold of a task and a Markdown table."""

import argparse
import os
from pathlib import Path

from llvmlite.binding import get_host_cpu_name
from sklearn.model_selection import StratifiedKFold

from robustcli.data.catalogue import find_task
from robustcli.data.store import Store
from robustcli.data.tasks import load_task


def options(description: str, tasks: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tasks", nargs="*", default=tasks)
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("ROBUST_BOOST_DATA"))
    return parser


def first_fold(name: str, folder: Path | None) -> tuple:
    """Return X_train, y_train, X_test, y_test and epsilon."""
    task = find_task(name)
    data = load_task(task, Store(folder))
    train, test = next(StratifiedKFold(5, shuffle=True, random_state=0).split(data.X, data.y))
    return data.X[train], data.y[train], data.X[test], data.y[test], task.epsilon


def print_header(*names: str) -> None:
    print(f"\nCPU: {get_host_cpu_name()}\n")
    print_row(*names)
    print("|---|" + "---:|" * (len(names) - 1))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
