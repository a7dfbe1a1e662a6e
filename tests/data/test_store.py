import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from robustcli.data.catalogue import SOURCES
from robustcli.data.rows import Rows
from robustcli.data.store import Store
from robustcli.errors import InputError
from robustcli.files import BUNDLED

BANK = SOURCES["banknote-authentication"]


def test_default_folder_follows_xdg_and_is_not_created(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    store = Store(None)
    store.read(BANK)
    assert store.folder == tmp_path / "robust-boost"
    assert not store.folder.exists()
    monkeypatch.setenv("XDG_DATA_HOME", "")
    assert Store(None).folder == Path.home() / ".local/share/robust-boost"


def test_a_pickled_store_names_the_same_folder_from_anywhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert pickle.loads(pickle.dumps(Store(Path("here")))).folder == tmp_path / "here"


def test_an_empty_store_has_the_six_bundled_tables(store):
    present = [name for name, source in SOURCES.items() if store.has(source)]
    assert present == ["ionosphere", "breast-w", "diabetes", "banknote-authentication", "spambase", "wine_quality"]
    with pytest.raises(InputError, match="robust-boost fetch-data mnist --data-dir"):
        store.read(SOURCES["mnist"])


@pytest.mark.parametrize("kind", ["colour", "grey", "table"])
def test_what_is_written_is_read_back(store, miniature, kind):
    source, rows = miniature(kind)
    store.write(source, rows)
    assert sorted(path.name for path in store.folder.iterdir()) == source.files
    assert_array_equal(store.read(source).values, rows.values, strict=True)
    assert_array_equal(store.read(source).labels, rows.labels)


@pytest.mark.parametrize("kind", ["colour", "table"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"<html>Sign in</html>",
        lambda data: data[:4] + bytes(200) + data[204:],
    ],
    ids=["empty", "cut", "html", "zeroed"],
)
def test_a_damaged_file_is_named_with_the_remedy(store, miniature, kind, damage):
    source, rows = miniature(kind)
    store.write(source, rows)
    path = store.folder / source.files[-1]
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError) as caught:
        store.read(source)
    assert str(path) in str(caught.value)
    assert f"fetch-data {kind}" in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame[:-1], "1371 rows x 4 features, not 1372 x 4"),
        (lambda frame: frame.drop(columns="Class"), "no column 'Class'"),
        (lambda frame: frame.assign(Class="1"), "1372 rows of class 1, not 762"),
        (lambda frame: frame.assign(V1=np.inf), "infinite"),
        (lambda frame: frame.assign(V1=np.nan), "1372 missing cells"),
        (lambda frame: frame.assign(V1="word"), "word"),
    ],
)
def test_a_wrong_table_is_refused_although_a_bundled_one_exists(tmp_path, change, cause):
    change(pd.read_parquet(BUNDLED / "data" / BANK.files[0])).to_parquet(tmp_path / BANK.files[0])
    with pytest.raises(InputError, match=cause):
        Store(tmp_path).read(BANK)


@pytest.mark.parametrize(("dtype", "cause"), [(object, "allow_pickle=False"), (np.float32, "x is float32")])
def test_images_must_be_plain_bytes(store, miniature, dtype, cause):
    source, rows = miniature("colour")
    store.write(source, rows)
    np.savez(store.folder / "colour-1.npz", x=np.zeros((20, 2, 2, 3), dtype), y=np.zeros(20, np.uint8))
    with pytest.raises(InputError, match=cause):
        store.read(source)


@pytest.mark.parametrize("n_renamed", range(3))
def test_an_interrupted_replacement_never_mixes_old_and_new_files(store, miniature, monkeypatch, n_renamed):
    source, rows = miniature("colour")
    store.write(source, rows)
    replace, outcomes = Path.replace, iter([False] * n_renamed + [True])

    def interrupted(self, target):
        if next(outcomes):
            raise KeyboardInterrupt
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        store.write(source, Rows(rows.values[::-1], rows.labels[::-1]))
    assert not store.has(source)
    assert not list(store.folder.glob(".*"))
