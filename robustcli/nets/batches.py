"""Images that stay on the device as bytes, and are shuffled and augmented by the batch."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from robustcli.nets.recipe import Recipe

Pixels = NDArray[np.uint8]  # (n, height, width, channels)


def as_images(pixels: Pixels | Tensor) -> Tensor:
    """Return float32 images in [0, 1], channels first. In memory the channels stay last."""
    return torch.as_tensor(pixels).permute(0, 3, 1, 2) / 255


def as_examples(pixels: Pixels, labels: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
    """Images and labels, as `evaluate` takes them."""
    return as_images(pixels), torch.as_tensor(labels)


def hold_out(n_images: int, recipe: Recipe) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return which images to train on, and which choose the epoch: up to a fifth, the same for every seed."""
    order = np.random.default_rng(0).permutation(n_images)
    n_held = max(1, min(recipe.validation_images, n_images // 5))
    return order[n_held:][: recipe.train_images], order[:n_held]


class Batches:
    """Each pass is one epoch. The last short batch is kept, unless it is a single image: BatchNorm needs two."""

    def __init__(self, pixels: Pixels, labels: NDArray, recipe: Recipe, device: torch.device) -> None:
        self._recipe, self._sides = recipe, pixels.shape[1:3]
        self._padded = torch.nn.functional.pad(torch.as_tensor(pixels).to(device), (0, 0, *[recipe.crop_padding] * 4))
        self._labels = torch.as_tensor(labels).to(device).long()

    def __len__(self) -> int:
        return -(-(len(self._labels) - 1) // self._recipe.batch_size)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        # All is drawn before the first attack, so that methods with one seed see the very same batches.
        recipe, n_images, device = self._recipe, len(self._labels), self._labels.device
        order = torch.randperm(n_images, device=device)
        corners = torch.randint(2 * recipe.crop_padding + 1, (2, n_images, 1), device=device)
        lines, columns = (
            corner + torch.arange(side, device=device) for corner, side in zip(corners, self._sides, strict=True)
        )
        if recipe.flip:
            columns = torch.where(torch.rand(n_images, 1, device=device) < 0.5, columns.flip(1), columns)
        for index in range(len(self)):
            span = slice(index * recipe.batch_size, (index + 1) * recipe.batch_size)
            pixels = self._padded[order[span, None, None], lines[span, :, None], columns[span, None, :]]
            yield as_images(pixels), self._labels[order[span]]
