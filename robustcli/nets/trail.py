"""Following a gradient attack to its end, and noting what its verdict needs."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from robustcli.attacks import GradientAttack
from robustcli.nets import losses
from robustcli.nets.pgd import Function, climb

_LEG = 4  # steps between looks for a cycle; nearly all are of two steps or four
_WORTH_DROPPING = 0.1  # of the images, as dropping some copies all the others


class Trail(NamedTuple):
    """How far an attack has come. Each field has a row per image."""

    places: Tensor  # among the images as they were given
    images: Tensor
    labels: Tensor
    point: Tensor
    unbroken: Tensor  # right at every point before that one
    first_error: Tensor  # or the image, while it is unbroken
    steepest: Tensor  # the largest slope so far

    def only(self, flags: Tensor) -> "Trail":
        return Trail(*(field[flags] for field in self))


def follow(
    network: Function,
    attack: GradientAttack,
    images: Tensor,
    labels: Tensor,
    start: Tensor,
    *,
    epsilon: float,
    skip_cycles: bool,
) -> Trail:
    """Attack from the points `start`. The rows come back in any order.

    `skip_cycles` needs a network that draws no random numbers. An image that ends a leg exactly where it began then
    repeats that leg for ever. Only whole legs remain, so it has met all its points and stands on its last.
    """
    advance = partial(_advance, network, attack, epsilon)
    places, unbroken = torch.arange(len(images), device=images.device), torch.ones_like(labels, dtype=torch.bool)
    trail = Trail(places, images, labels, start, unbroken, images, images.new_zeros(len(images)))
    n_legs = (attack.steps - 1) // _LEG if skip_cycles else 0
    trail, finished = advance(trail, attack.steps - n_legs * _LEG), []
    for _ in range(n_legs):
        began, trail = trail.point, advance(trail, _LEG)
        cycling = _largest(trail.point - began) == 0
        if cycling.all():
            break
        if cycling.sum() >= _WORTH_DROPPING * len(cycling):
            finished.append(trail.only(cycling))
            trail = trail.only(~cycling)
    return Trail(*map(torch.cat, zip(*finished, trail, strict=True))) if finished else trail


def is_named(logits: Tensor, labels: Tensor) -> Tensor:
    """Do the logits name the label? Any that is not finite is an error."""
    return (logits.argmax(dim=1) == labels) & logits.isfinite().all(dim=1)


def _advance(network: Function, attack: GradientAttack, epsilon: float, trail: Trail, steps: int) -> Trail:
    places, images, labels, start, unbroken, first_error, steepest = trail
    loss = partial(getattr(losses, attack.loss), y=labels)
    for move in climb(network, loss, images, start, epsilon=epsilon, step=attack.step * epsilon, steps=steps):
        breaks = unbroken & ~is_named(move.logits, labels)
        if not breaks.is_cpu or breaks.any():  # asking a GPU would make the host wait for it
            first_error = torch.where(breaks[:, None, None, None], move.origin, first_error)
            unbroken = unbroken & ~breaks
        steepest = torch.maximum(steepest, _largest(move.slope))
    return Trail(places, images, labels, move.point, unbroken, first_error, steepest)


def _largest(values: Tensor) -> Tensor:
    return values.abs().amax(dim=(1, 2, 3))
