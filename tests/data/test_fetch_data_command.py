import os
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from robustcli.cli.fetch_data import fetch_data, fetch_missing
from robustcli.data.catalogue import SOURCES
from robustcli.errors import InputError
from tests.data.openml_server import as_openml

BANK = SOURCES["banknote-authentication"]


def robust_boost(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    command = [sys.executable, "-c", "from robustcli.cli import main; main()", *map(str, arguments)]
    return subprocess.run(command, env=inherited | variables, capture_output=True, text=True, timeout=120)


def test_the_command_fetches_quietly_and_leaves_no_litter(server, store, tmp_path):
    server.offer(BANK, as_openml(store.read(BANK), BANK), "pq")
    home = tmp_path / "home"
    home.mkdir()
    arguments = ["BANK", "--server", f"{server.url}/api/v1/xml", "--data-dir", store.folder]
    result = robust_boost("fetch-data", *arguments, HOME=str(home), TMPDIR=str(home))
    assert (result.returncode, result.stdout) == (0, "")
    assert result.stderr.splitlines() == [
        f"{BANK.name}: downloading",
        f"{BANK.name}: fetched",
        f"The data is in {store.folder}",
    ]
    assert [path.name for path in store.folder.iterdir()] == BANK.files
    assert list(home.iterdir()) == []


def test_a_mistyped_name_is_bad_input(store):
    result = robust_boost("fetch-data", "bank", "diabetis", "--data-dir", store.folder)
    assert result.returncode == 2
    assert "Did you mean 'diabetes'" in result.stderr
    assert not store.folder.exists()


def test_no_name_asks_for_every_source_and_failures_give_status_1(server, store):
    server.offer(BANK, as_openml(store.read(BANK), BANK))
    app = typer.Typer()
    app.command()(fetch_data)
    result = CliRunner().invoke(app, ["--data-dir", str(store.folder), "--retries", "0"])
    assert result.exit_code == 1
    assert f"Not fetched: {', '.join(name for name in SOURCES if name != BANK.name)}." in result.stderr
    assert store.locate(BANK) == store.folder


def test_fetch_missing_downloads_only_what_is_lacking(server, store, miniature):
    source, rows = miniature("colour")
    server.offer(source, as_openml(rows, source))
    fetch_missing([BANK, source, source], store)
    assert store.has(source)
    assert server.requests == {"description": 1, "arff": 1}


def test_fetch_missing_offline_stops_at_once_with_the_command_to_run(store, capsys):
    with pytest.raises(InputError, match=r"refused.*robust-boost fetch-data har mnist --data-dir"):
        fetch_missing([SOURCES["har"], BANK, SOURCES["mnist"]], store)
    assert "mnist" not in capsys.readouterr().err
