"""An image set in memory, from the store or through torchvision."""

from collections.abc import Iterator
from hashlib import file_digest, sha256
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustcli.data.catalogue import Source
from robustcli.data.image_sets import ImageSet
from robustcli.data.rows import Rows
from robustcli.data.store import Store
from robustcli.errors import InputError

_PARTS = ("train", "test")


class Images(NamedTuple):
    pixels: NDArray[np.uint8]  # (n, height, width, channels)
    labels: NDArray[np.int64]
    classes: list[str]


def load_images(images: ImageSet, store: Store, *, train: bool) -> Images:
    """Load the training or the test part."""
    if images.source:
        return _cut(images, images.source, store.read(images.source), train=train)
    from robustcli.nets import vision

    if images.folder:
        return Images(*vision.read_folder(images.folder / _PARTS[not train], images.shape[1]))
    return Images(*vision.read_download(images.name, _downloads(images, store), train=train))


def load_whole(images: ImageSet, store: Store) -> tuple[str, Images, Images]:
    """The fingerprint, the training part and the test part. A source of the store is read only once."""
    if source := images.source:
        rows = store.read(source)
        return _digest(rows), _cut(images, source, rows, train=True), _cut(images, source, rows, train=False)
    return fingerprint(images, store), load_images(images, store, train=True), load_images(images, store, train=False)


def _cut(images: ImageSet, source: Source, rows: Rows, *, train: bool) -> Images:
    n_test = source.parts[-1].n_rows
    part, classes = slice(-n_test) if train else slice(-n_test, None), images.pair or source.class_counts
    matches = rows.labels[part, None] == np.array(list(classes))
    kept = matches.any(axis=1)
    pixels = rows.values[part][kept].reshape(-1, *images.shape[1:], images.shape[0])
    return Images(pixels, matches[kept].argmax(axis=1), [images.names.split()[int(label)] for label in classes])


def is_here(images: ImageSet, store: Store) -> bool:
    if images.source:
        return store.has(images.source)
    if images.folder:
        return True  # there is nothing to fetch; reading says what is wrong
    return all((_downloads(images, store) / file).is_file() for file in images.downloads)


def download(images: ImageSet, store: Store) -> None:
    """Get a set that torchvision serves, or replace a damaged copy. Do nothing for any other."""
    if not (images.source or images.folder):
        from robustcli.nets.vision import read_download

        for train in (True, False):
            read_download(images.name, _downloads(images, store), train=train, download=True)


def fingerprint(images: ImageSet, store: Store) -> str:
    if images.source:
        return _digest(store.read(images.source))
    digest = sha256()
    if images.folder:  # without decoding
        for files, classes in _listings(images.folder):
            for file, label in files:
                with Path(file).open("rb") as content:
                    digest.update(f"{label} {classes[label]!a} {file_digest(content, 'sha256').hexdigest()}".encode())
    return digest.hexdigest()[:16]  # torchvision checks its own files against fixed digests


def _digest(rows: Rows) -> str:
    digest = sha256(rows.values.data)
    digest.update(rows.labels.astype(np.uint8).data)
    return digest.hexdigest()[:16]


def files(images: ImageSet, store: Store) -> list[Path]:
    """All that `load_images` reads."""
    if images.source:
        return source_files(images.source, store)
    if images.folder:
        return [Path(file) for listing, _ in _listings(images.folder) for file, _ in listing]
    return [path for path in _downloads(images, store).rglob("*") if path.is_file() and path.suffix != ".gz"]


def source_files(source: Source, store: Store) -> list[Path]:
    return [(store.locate(source) or store.folder) / file for file in source.files]


def n_values(images: ImageSet) -> int:
    return sizes(images)[0] * prod(images.shape)


def sizes(images: ImageSet) -> tuple[int, int, int]:
    """The numbers of training images, test images and classes."""
    if images.folder is None:
        return images.sizes
    (train, classes), (test, _) = _listings(images.folder)
    return len(train), len(test), len(classes)


def _listings(folder: Path) -> Iterator[tuple[list[tuple[str, int]], list[str]]]:
    from robustcli.nets.vision import list_folder

    train, test = (list_folder(folder / part) for part in _PARTS)
    if odd := set(train[1]) ^ set(test[1]):
        raise InputError(f"In {folder}, train and test need the same classes. Only one has: {', '.join(sorted(odd))}.")
    if len(train[1]) < 2:
        raise InputError(f"{folder} has one class. Give each of two or more its own subfolder of train and test.")
    yield from (train, test)


def _downloads(images: ImageSet, store: Store) -> Path:
    return store.folder / "torchvision" / images.name
