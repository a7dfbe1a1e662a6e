import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from robustcli.files import BUNDLED


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "robustcli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert all(name in result.stdout for name in ("list", "fetch-data", "run", "table", "report"))
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "numba", "sklearn", "pydantic", "dask", "openml", "matplotlib"}


def test_version(cli):
    assert cli("--version").out.startswith("robust-boost 0.")


def test_list(cli):
    lines = {line.split()[0]: line.split() for line in cli("list").out.splitlines() if line.strip()}
    assert {"quickstart", "fprdt-trees", "pradaboost"} <= lines.keys()
    assert (lines["ionos"][-1], lines["mnist2v6"][-1]) == ("here", "missing")


def test_list_notices_truncated_files(cli):
    np.savez("mnist.npz", x_train=np.zeros(1000))
    np.savez("fashion-mnist.npz", x_train=np.zeros(1000))
    Path("mnist.npz").write_bytes(Path("mnist.npz").read_bytes()[:4000])
    Path("diabetes.parquet").write_bytes((BUNDLED / "data/diabetes.parquet").read_bytes()[:4000])
    states = {line.split()[0]: line.split()[-1] for line in cli("list --data-dir .").out.splitlines() if line.strip()}
    assert [states[name] for name in ("diabet", "mnist2v6", "mnist")] == ["damaged"] * 3
    assert [states[name] for name in ("ionos", "fashion-mnist")] == ["here"] * 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run quikstart", "Did you mean 'quickstart'?"),
        ("run mine.yaml", "There is no experiment file mine.yaml"),
        ("run quickstart --dataset [/b]", "Unknown dataset '[/b]'"),
        ("run quickstart --set max_depth=-1", "Bad parameter"),
        ("run quickstart --jobs 0", "Invalid value"),
        ("table nowhere", "Name the output folder"),
        ("report nowhere", "Name the output folder"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, line, message):
    result = cli(line)
    assert (result.status, result.out) == (2, "")
    assert message in result.said
    assert not list(Path().iterdir())


def test_dry_run_neither_fetches_nor_writes(cli):
    result = cli("run fprdt-trees --method fprdt --dry-run --data-dir store")
    assert result.status == 0
    assert "450 jobs: 0 already done, 450 to run" in result.out
    assert "To fetch first: japanesevowels" in result.out
    assert not list(Path().iterdir())


def test_run_says_how_to_get_data_that_it_cannot_fetch(cli):
    result = cli("run quickstart --dataset har1v2 --data-dir store")  # the suite's OpenML server refuses connections
    assert result.status == 2
    assert "robust-boost fetch-data har" in result.said
