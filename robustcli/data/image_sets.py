"""The datasets of networks, as rows of data: whole images, with their own training and test parts."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from robustcli.data.catalogue import SOURCES, Source, find_task
from robustcli.errors import InputError, unknown_name

_FOLDER = re.compile(r"folder([0-9]{0,9}):(.+)", re.IGNORECASE)
_SIDES = range(8, 513)


@dataclass(frozen=True, kw_only=True)
class ImageSet:
    """Images from the store's `source`, from a user's `folder`, or else from torchvision's download of that name."""

    name: str
    epsilon: float = 8 / 255
    mirrored: bool = True  # a mirror image has the same class
    source: Source | None = None
    pair: tuple[str, ...] = ()  # only these two of the source's classes
    names: str = "0 1 2 3 4 5 6 7 8 9"  # of the source's classes, so that a checkpoint fits one dataset only
    folder: Path | None = None
    downloads: tuple[str, ...] = ()  # the files that torchvision leaves for the two parts
    shape: tuple[int, int, int] = (3, 32, 32)
    sizes: tuple[int, int, int] = (50_000, 10_000, 10)  # training images, test images, classes; not for a folder


def _grey(name: str, epsilon: float, *, mirrored: bool) -> ImageSet:
    sizes = (60_000, 10_000, 10)
    return ImageSet(name=name, epsilon=epsilon, mirrored=mirrored, source=SOURCES[name], shape=(1, 28, 28), sizes=sizes)


IMAGE_SETS = {
    images.name: images
    for images in (
        ImageSet(
            name="cifar10",
            source=SOURCES["cifar-10"],
            names="airplane automobile bird cat deer dog frog horse ship truck",
        ),
        _grey("mnist", 0.3, mirrored=False),
        replace(
            _grey("fashion-mnist", 0.1, mirrored=True),
            names="top trouser pullover dress coat sandal shirt sneaker bag boot",
        ),
        ImageSet(
            name="cifar100", sizes=(50_000, 10_000, 100), downloads=("cifar-100-python/train", "cifar-100-python/test")
        ),
        ImageSet(
            name="svhn", mirrored=False, sizes=(73_257, 26_032, 10), downloads=("train_32x32.mat", "test_32x32.mat")
        ),
    )
}
_ALIASES = {"cifar-10": "cifar10", "cifar-100": "cifar100", "f-mnist": "fashion-mnist", "fashionmnist": "fashion-mnist"}


def find_image_set(name: str, beside: Path = Path()) -> ImageSet:
    """Look up a set, a pair of its classes such as `mnist4v9`, or `folder:PATH`, which is relative to `beside`."""
    if known := IMAGE_SETS.get(_ALIASES.get(name.casefold(), name.casefold())):
        return known
    if match := _FOLDER.fullmatch(name):
        side, folder = int(match[1] or 32), (beside / Path(match[2]).expanduser()).resolve()
        if side not in _SIDES:
            raise InputError(f"{name}: images may be scaled to between {_SIDES[0]} and {_SIDES[-1]} pixels a side.")
        return ImageSet(name=f"folder{side if side != 32 else ''}:{folder}", folder=folder, shape=(3, side, side))
    try:
        task = find_task(name)
    except InputError:
        raise unknown_name("dataset", name, [*IMAGE_SETS, "folder:PATH"]) from None
    for whole in IMAGE_SETS.values():
        if whole.source == task.source:
            sizes = (whole.sizes[0] // 5, whole.sizes[1] // 5, 2)
            return replace(whole, name=task.name, pair=task.negative + task.positive, sizes=sizes)
    raise InputError(f"{task.name} is a table, and networks need images. Choose from: {', '.join(IMAGE_SETS)}.")
