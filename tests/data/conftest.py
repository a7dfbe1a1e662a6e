import numpy as np
import pytest

from robustcli.data.catalogue import Part, Source
from robustcli.data.profiles import expected_profiles, profile
from robustcli.data.rows import Rows
from robustcli.data.store import Store
from tests.data.openml_server import OpenMLServer

# Small sources shaped like those that are too large or too restricted to bundle.
MINIATURES = {
    "colour": {"image_shape": (2, 2, 3), "parts": tuple(Part(f"colour-{i}.npz", 20) for i in range(3))},
    "grey": {"image_shape": (3, 4), "parts": (Part("grey.npz", 45, "_train"), Part("grey.npz", 15, "_test"))},
    "table": {"target": "speaker", "target_first": True, "dropped_classes": ("7",)},
}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def server(monkeypatch):
    with OpenMLServer() as running:
        monkeypatch.setenv("ROBUST_BOOST_OPENML_SERVER", running.url)
        monkeypatch.setattr("robustcli.data.fetch._FIRST_PAUSE", 0)
        yield running


@pytest.fixture
def miniature(monkeypatch):
    """Make a (source, rows) pair of one of the kinds in `MINIATURES`, which the content check accepts."""

    def make(kind):
        source = Source(
            name=kind, openml_id=1, n_features=12, class_counts=dict.fromkeys("012", 20), **MINIATURES[kind]
        )
        rng = np.random.default_rng(0)
        labels = rng.permutation(np.repeat(list("012"), 20))
        if source.parts:
            rows = Rows(rng.integers(256, size=(60, 12), dtype=np.uint8), labels)
        else:
            rows = Rows(rng.normal(size=(60, 12)), labels, tuple("abcdefghijkl"))
        monkeypatch.setitem(expected_profiles(), kind, profile(rows, source))
        return source, rows

    return make
