import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import robustcli
from robustcli.runner import own
from tests.cli.conftest import cli  # noqa: F401

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*"]


@pytest.fixture
def supervised(cli, monkeypatch):  # noqa: F811
    """`cli`, with jobs in child processes as they are for users."""
    monkeypatch.delenv("ROBUST_BOOST_IN_PROCESS")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield cli
    own._load.cache_clear()
    for module in ("faulty", "my_net"):
        sys.modules.pop(module, None)


@pytest.fixture
def start(supervised, tmp_path):
    """Start `python -m ...`, with its output in the file `process.log`. What is left of it is killed afterwards."""
    processes = []

    def start(line, cwd=tmp_path, env=None, **options):
        log = tmp_path / f"process-{len(processes)}.log"
        Path(cwd).mkdir(exist_ok=True)
        env = os.environ | {"PYTHONPATH": str(Path(robustcli.__file__).parents[1])} | (env or {})
        with log.open("w") as file:
            options = {"stdout": file, "stderr": subprocess.STDOUT} | options
            process = psutil.Popen([sys.executable, "-m", *line.split()], cwd=cwd, env=env, **options)
        process.log = log
        processes.append(process)
        return process

    yield start
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            for member in (process, *process.children(recursive=True)):
                member.kill()
        process.wait()
