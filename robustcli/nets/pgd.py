"""Projected gradient ascent in an ℓ∞ box: the one loop behind training, FGSM, PGD and CW."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

Function = Callable[[Tensor], Tensor]


class Move(NamedTuple):
    """One step. The `logits` and the `slope` are those at `origin`."""

    origin: Tensor
    logits: Tensor
    slope: Tensor
    point: Tensor


def random_start(images: Tensor, kind: str, epsilon: float) -> Tensor:
    """Return offsets that are uniform over the `full` box or `half` of it, or tiny and `normal`."""
    if kind == "normal":
        return 0.001 * torch.randn_like(images)
    radius = epsilon if kind == "full" else epsilon / 2
    return torch.empty_like(images).uniform_(-radius, radius)


def climb(
    network: Function, loss: Function, images: Tensor, start: Tensor, *, epsilon: float, step: float, steps: int
) -> Iterator[Move]:
    """Raise `loss(network(point))` from the points `start`, within `epsilon` of the float32 `images` and [0, 1]."""
    low, high = (images - epsilon).clamp_(min=0), (images + epsilon).clamp_(max=1)
    point = start.clamp(low, high)
    for _ in range(steps):
        origin = point.detach().requires_grad_()
        with torch.enable_grad():
            logits = network(origin)
            (slope,) = torch.autograd.grad(loss(logits).sum(), origin)
        point = point.add(slope.sign(), alpha=step).clamp_(low, high)
        yield Move(origin.detach(), logits.detach(), slope, point)
