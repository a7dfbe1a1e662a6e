from types import SimpleNamespace

import pytest

from robustcli.cli import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run a command line in this process, in an empty folder. `said` is standard error on one line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ROBUST_BOOST_IN_PROCESS", "1")  # quicker, and jobs see what a test has patched

    def cli(line):
        monkeypatch.setattr("sys.argv", ["robust-boost", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, said=" ".join(err.split()))

    return cli
