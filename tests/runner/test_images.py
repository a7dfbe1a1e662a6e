import hashlib
import pickle
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from robustcli.data.image_sets import find_image_set
from robustcli.data.store import Store
from robustcli.errors import InputError
from robustcli.runner.images import download, fingerprint, is_here, load_images, load_whole

PIXELS = np.random.default_rng(0).integers(256, size=(6, 32, 32, 3), dtype=np.uint8)


@pytest.mark.parametrize(("name", "file", "suffix"), [("CIFAR-10", "cifar-10-test", ""), ("mnist", "mnist", "_test")])
def test_the_stores_images_keep_their_own_test_set_in_order(full_store, name, file, suffix):
    images, store = find_image_set(name), Store(full_store)
    pixels, labels, _ = load_images(images, store, train=False)
    with np.load(full_store / f"{file}.npz") as stored:
        assert_array_equal(pixels.squeeze(), stored[f"x{suffix}"])
        assert_array_equal(labels, stored[f"y{suffix}"])
    assert len(load_images(images, store, train=True).labels) == images.sizes[0]


def test_a_pair_of_classes_is_numbered_from_zero(full_store):
    whole, pair = (load_images(find_image_set(name), Store(full_store), train=False) for name in ("mnist", "mnist9v4"))
    assert_array_equal(pair.pixels[pair.labels == 0], whole.pixels[whole.labels == 9])
    assert pair.classes == ["9", "4"]


def test_a_job_reads_its_images_once(full_store, monkeypatch):
    images, store, reads = find_image_set("mnist4v9"), Store(full_store), []
    rows = store.read(images.source)
    monkeypatch.setattr(store, "read", lambda source: reads.append(source) or rows)
    digest, train, test = load_whole(images, store)
    assert len(reads) == 1
    assert digest == fingerprint(images, store) == "c2069063c1105f2b"  # it is in the keys of saved jobs
    assert (len(train.labels), len(test.labels)) == (11_791, 1991)


@pytest.fixture
def served(tmp_path):
    """A folder, and the loopback address that serves it."""
    (folder := tmp_path / "served").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def stand_in_for_cifar100(datasets, folder, address, patch):
    (inner := folder / "cifar-100-python").mkdir()
    for part in ("train", "test"):
        batch = {"data": PIXELS.transpose(0, 3, 1, 2).reshape(6, -1), "fine_labels": [0, 1, 2] * 2}
        (inner / part).write_bytes(pickle.dumps(batch))
        patch(datasets.CIFAR100, f"{part}_list", [[part, md5(inner / part)]])
    (inner / "meta").write_bytes(pickle.dumps({"fine_label_names": list("abc")}))
    with tarfile.open(folder / "all.tar.gz", "w:gz") as archive:
        archive.add(inner, inner.name)
    patch(datasets.CIFAR100, "meta", datasets.CIFAR100.meta | {"md5": md5(inner / "meta")})
    patch(datasets.CIFAR100, "tgz_md5", md5(folder / "all.tar.gz"))
    patch(datasets.CIFAR100, "url", f"{address}/all.tar.gz")


def stand_in_for_svhn(datasets, folder, address, patch):
    savemat(folder / "all.mat", {"X": PIXELS.transpose(1, 2, 3, 0), "y": np.array([[10, 1, 2] * 2]).T})
    parts = {part: [f"{address}/all.mat", f"{part}_32x32.mat", md5(folder / "all.mat")] for part in ("train", "test")}
    patch(datasets.SVHN, "split_list", parts)


@pytest.mark.parametrize(("name", "stand_in"), [("cifar100", stand_in_for_cifar100), ("svhn", stand_in_for_svhn)])
def test_torchvisions_sets_are_downloaded_once(name, stand_in, served, tmp_path, monkeypatch):
    stand_in(pytest.importorskip("torchvision").datasets, *served, monkeypatch.setattr)
    images, store = find_image_set(name), Store(tmp_path / "store")
    assert not is_here(images, store)
    download(images, store)
    next(served[0].glob("all.*")).unlink()
    download(images, store)
    assert is_here(images, store)
    pixels, labels, _ = load_images(images, store, train=False)
    assert_array_equal(pixels, PIXELS)
    assert labels.tolist() == [0, 1, 2] * 2
    with pytest.raises(InputError, match="put torchvision's files"):
        download(images, Store(tmp_path / "other"))
