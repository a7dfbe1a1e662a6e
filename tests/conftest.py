"""Fixtures for the whole suite."""

import os
import socket
from pathlib import Path

import pytest

from robustcli.data.catalogue import SOURCES
from robustcli.data.store import Store

# Read on import, before `isolated_data` hides the variable.
FULL_STORE = Store(Path(os.environ.get("ROBUST_BOOST_DATA") or Path(__file__).parents[2] / "shared" / "datasets"))


@pytest.fixture(scope="session")
def full_store():
    """The path of a data folder that holds every source. Tests must not write to it."""
    if not all(FULL_STORE.has(source) for source in SOURCES.values()):
        pytest.skip("needs every dataset: run `robust-boost fetch-data --data-dir DIR` and set ROBUST_BOOST_DATA=DIR")
    return FULL_STORE.folder


@pytest.fixture(scope="session", autouse=True)
def isolated_data(tmp_path_factory):
    """Keep tests and their subprocesses off the user's data folder and off the real OpenML server."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))  # ours, and never listening
        patch.setenv("ROBUST_BOOST_OPENML_SERVER", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("user-data")))
        patch.delenv("ROBUST_BOOST_DATA", raising=False)
        yield
