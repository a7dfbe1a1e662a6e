"""The parts that time whole commands, as a user waits for them."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import case, figure, mb, print_header
from inputs import Suite
from reading import write_table


def _header(caption: str) -> None:
    print_header("Command", "Seconds", "CPU seconds", "Peak MB", caption=f"{caption} Memory is the largest process's.")


def _run(suite: Suite, folder: str, line: str, **variables: str) -> list[float]:
    """Return the wall seconds, the CPU seconds and the peak megabytes."""
    command = [sys.executable, Path(__file__).with_name("stopwatch.py"), sys.executable, "-m", "robustcli"]
    variables |= {"ROBUST_BOOST_DATA": str(suite.data_dir)} if suite.data_dir else {}
    done = subprocess.run(
        [*command, *line.split()], cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr.strip()[-300:])
    return list(map(float, done.stdout.split()))


def _time(suite: Suite, folder: str, line: str, note: str = "", **variables: str) -> None:
    with case(f"`{line}`{note}") as row:
        wall, cpu, megabytes = _run(suite, folder, line, **variables)
        row(figure(wall), figure(cpu), mb(megabytes))


def quickstart(suite: Suite) -> None:
    """The very first `quickstart`, with no compiled kernels, and the second."""
    _header("On all cores.")
    with TemporaryDirectory() as folder:
        for out, note in (("first", ", compiling"), ("second", "")):
            _time(suite, folder, f"run quickstart --out {out}", note, NUMBA_CACHE_DIR=f"{folder}/kernels")


def commands(suite: Suite) -> None:
    """Every command, once its kernels are compiled."""
    _header("On all cores, unless stated. The tables are the shapes of those names.")
    with TemporaryDirectory() as folder:
        lines = ["--help", "list"]
        for name in ("small", "tall", *["wide", "imbalanced"] * suite.full):
            write_table(suite, name, Path(folder, f"{name}.csv"))
            lines += [
                f"fit {name}.csv --target label --epsilon 0.02 --out {name}.json",
                f"predict {name}.json {name}.csv --out predictions.csv",
                f"verify {name}.json {name}.csv",
            ]
        write_table(suite, "tall", Path(folder, "tenth.csv"), 0.1)
        suite.model("xgboost", "tall").save_model(Path(folder, "xgboost.json"))
        task = "spam" if not suite.data_dir else "cifar10:0v5" if suite.full else "mnist2v6"
        lines += [
            "verify small.json small.csv --out radii.csv",
            "verify xgboost.json tenth.csv --target label --classes class0,class1 --epsilon 0.02",
            "show small.json",
            f"run quickstart --dataset {task} --method fprdt --method pradaboost --repeats 1 --jobs 1 --out trees",
            "table trees",
            "report trees",
        ]
        _run(suite, folder, "fit small.csv --target label --epsilon 0.02 --out small.json")  # compiles
        for line in lines:
            _time(suite, folder, line)
        if not suite.data_dir:  # or the images would be fetched
            return
        small = (
            "--set network=small-cnn --set epochs=1 --set train_images=500 --set test_images=100 --set attacks=[fgsm]"
        )
        _time(suite, folder, f"run mce-small --method at {small} --jobs 1 --out network")
        for checkpoint in sorted(Path(folder).rglob("*.pt"))[:1]:
            _time(
                suite, folder, f"attack {checkpoint.relative_to(folder)} --dataset cifar10 --attack pgd20 --images 100"
            )
