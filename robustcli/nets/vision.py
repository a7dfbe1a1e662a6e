"""Images that torchvision reads: CIFAR-100, SVHN, and a folder with a subfolder per class."""

import socket
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torchvision import datasets

from robustcli.errors import InputError
from robustcli.nets.batches import Pixels

_TIMEOUT_SECONDS = 60
Split = tuple[Pixels, NDArray[np.int64], list[str]]  # and the names of the classes


def read_download(name: str, root: Path, *, train: bool, download: bool = False) -> Split:
    """Read `cifar100` or `svhn`. torchvision checks each file's digest before it opens it."""
    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_TIMEOUT_SECONDS)  # torchvision sets none
    try:
        with redirect_stdout(sys.stderr):
            if name == "cifar100":
                found = datasets.CIFAR100(root, train=train, download=download)
                return np.ascontiguousarray(found.data), np.array(found.targets), found.classes
            found = datasets.SVHN(root, split="train" if train else "test", download=download)
            return np.ascontiguousarray(found.data.transpose(0, 2, 3, 1)), found.labels, list("0123456789")
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot get {name}: {error}. Try again, or put torchvision's files for it in {root}."
        ) from None
    finally:
        socket.setdefaulttimeout(usual)


def list_folder(folder: Path) -> tuple[list[tuple[str, int]], list[str]]:
    """Return (file, class index) pairs in a fixed shuffle, so that the first few are of every class; and the names."""
    try:
        found = _Folder(folder, is_valid_file=_is_image)
    except OSError as error:
        raise InputError(
            f"Cannot read images from {folder}: {error} The layout is train/CLASS/IMAGE and test/CLASS/IMAGE."
        ) from None
    return [found.samples[index] for index in np.random.default_rng(0).permutation(len(found))], found.classes


def read_folder(folder: Path, side: int) -> Split:
    """Turn each image upright, cut out its middle square, and scale that to `side` pixels in RGB."""
    files, classes = list_folder(folder)
    pixels = np.empty((len(files), side, side, 3), np.uint8)
    for index, (file, _) in enumerate(files):
        try:
            with Image.open(file) as image:
                pixels[index] = np.asarray(ImageOps.fit(_as_rgb(ImageOps.exif_transpose(image)), (side, side)))
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(f"Cannot read the image {file}: {error}. Replace or remove it.") from None
    return pixels, np.array([label for _, label in files]), classes


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


def _is_image(file: str) -> bool:
    return datasets.folder.is_image_file(file) and not Path(file).name.startswith(".")


class _Folder(datasets.ImageFolder):
    def find_classes(self, directory: str | Path) -> tuple[list[str], dict[str, int]]:
        """Hidden folders, such as .ipynb_checkpoints, are no classes."""
        names = [name for name in super().find_classes(directory)[0] if not name.startswith(".")]
        return names, {name: index for index, name in enumerate(names)}
