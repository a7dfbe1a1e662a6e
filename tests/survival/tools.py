"""Real processes, and waiting for what they do."""

import csv
import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil

DEADLINE = 180


def until(condition):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return value


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def saved_lines(folder="out"):
    path = Path(folder, "records.jsonl")
    return path.read_bytes().split(b"\n")[:-1] if path.exists() else []


def rows(folder="out"):
    """results.csv without its timings."""
    with Path(folder, "results.csv").open(encoding="utf-8") as file:
        return [{name: row[name] for name in row if "seconds" not in name} for row in csv.DictReader(file)]


def write_faulty(*faults, more="folds: 3\nrepeats: 1"):
    """Write faulty.yaml, with a column for each fault, and switch them on."""
    shutil.copy(Path(__file__).with_name("faulty.py"), ".")
    switch = Path("switch").absolute()
    switch.touch()
    methods = [
        f"{{name: 'faulty:Faulty', label: '{fault}', parameters: {{fault: {fault}, switch: '{switch}'}}}}"
        for fault in faults
    ]
    Path("faulty.yaml").write_text(f"datasets: [ionos]\nmethods: [{', '.join(methods)}]\n{more}")
    return switch


def misbehaving(switch):
    """The process that has reached its fault."""
    return psutil.Process(int(until(switch.read_text)))
