"""Scoring a network under attack: in float32, as a whole, and with every adversarial image checked again."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from robustcli.attacks import ATTACKS, GRADIENT_ATTACKS, GradientAttack
from robustcli.errors import InputError
from robustcli.nets import losses
from robustcli.nets.auto import auto_attack
from robustcli.nets.devices import convolutions, find_device, own_randomness
from robustcli.nets.pgd import climb, random_start
from robustcli.nets.recipe import attacks_named, check_epsilon
from robustcli.nets.twin import Twin

BATCH = 250
_PROBES = 16
_ROUNDING = 1e-6  # of x ± ε in float32
Flags = NDArray[np.bool_]
Progress = Callable[[str, float], None]  # what is being done, and the share of it that is


@dataclass(frozen=True)
class Evaluation:
    """`survivors` flags the images classified correctly: `clean`, under each attack, and at `worst`.

    An image that is wrong as it stands survives nothing. A gradient attack is judged at its last point, as in the
    paper. `worst` counts an error at any point of any attack, on the images that all of them ran on.
    """

    survivors: dict[str, Flags]

    @property
    def accuracies(self) -> dict[str, float]:
        return {name: float(flags.mean()) for name, flags in self.survivors.items()}


def evaluate(
    model: nn.Module,
    images: Tensor,
    labels: Tensor,
    *,
    epsilon: float,
    attacks: Sequence[str] = ATTACKS,
    autoattack_images: int | None = None,
    device: str | torch.device = "auto",
    seed: int = 0,
    on_progress: Progress = lambda stage, share: None,
) -> Evaluation:
    """Attack `images` (n, channels, height, width) in [0, 1]. The model, its mode and its buffers stay as they are."""
    chosen = attacks_named(attacks)
    with Judge(model, epsilon, find_device(device)) as judge:
        judge.check(images, labels)
        clean = judge.each_batch(judge.clean, images, labels)[0]
        survivors, worst = {"clean": clean}, clean
        for name in chosen:
            torch.manual_seed(seed)
            if name == "autoattack":
                count, attack = autoattack_images, partial(judge.auto, seed)
            else:
                count, attack = None, partial(judge.gradient, GRADIENT_ATTACKS[name])
            survivors[name], throughout = judge.each_batch(
                attack, images[:count], labels[:count], clean[:count], partial(on_progress, name)
            )
            worst = worst[: len(throughout)] & throughout[: len(worst)]
    return Evaluation(survivors | ({"worst": worst} if chosen else {}))


class Judge:
    """Attacks a fast twin of a model, and takes each verdict from the model itself. Use it as a context."""

    def __init__(self, model: nn.Module, epsilon: float, device: torch.device) -> None:
        check_epsilon(epsilon)
        self._model = deepcopy(model).eval().to(device, torch.float32)
        self._twin, self._epsilon, self._device = Twin(self._model), epsilon, device
        self._contexts = ExitStack()

    def __enter__(self) -> Self:
        for context in (
            torch.no_grad(),
            torch.autocast(self._device.type, enabled=False),
            convolutions(exact=True),
            own_randomness(self._device),
        ):
            self._contexts.enter_context(context)
        return self

    def __exit__(self, *failure: object) -> None:
        self._contexts.close()

    def check(self, images: Tensor, labels: Tensor) -> None:
        if images.ndim != 4 or not len(images) or labels.shape != images.shape[:1] or labels.is_floating_point():
            raise InputError("Give images of shape (n, channels, height, width), and n class indices.")
        if not (images.is_floating_point() and images.min() >= 0 and images.max() <= 1):
            raise InputError("Images must be floats in [0, 1]. Divide by 255, and normalise inside the network.")
        with torch.enable_grad():
            probe = images[:_PROBES].detach().to(self._device, torch.float32).contiguous().requires_grad_()
            logits = self._model(probe)
        if logits.ndim != 2 or logits.shape[1] < 2 or not 0 <= labels.min() <= labels.max() < logits.shape[1]:
            raise InputError(f"The model gives logits of shape {tuple(logits.shape)}. It needs one for each class.")
        if logits.min() >= 0 and (logits.sum(dim=1) - 1).abs().max() < 1e-4:
            raise InputError("The model gives probabilities, which blunt the attacks. Remove its last softmax.")
        slope = None
        if logits.requires_grad:
            (slope,) = torch.autograd.grad(logits, probe, logits.detach(), allow_unused=True)
        if (slope is None or not slope.any()) and (logits != logits[0]).any():
            raise InputError(
                "No gradient reaches the images, so the attacks would find nothing. "
                "Remove any rounding, `detach` or `no_grad` from the model, or give it a straight-through gradient."
            )

    def each_batch(
        self,
        attack: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
        images: Tensor,
        labels: Tensor,
        standing: Flags | None = None,
        on_progress: Callable[[float], None] = lambda share: None,
    ) -> tuple[Flags, Flags]:
        """Attack the images still `standing`. Flag those that are right at the attack's last point, and at all."""
        places = np.arange(len(images)) if standing is None else np.flatnonzero(standing)
        at_last, throughout = np.zeros((2, len(images)), np.bool_)
        for first in range(0, len(places), BATCH):
            on_progress(first / len(places))
            batch = places[first : first + BATCH]
            x, y = images[batch].to(self._device, torch.float32), labels[batch].to(self._device, torch.long)
            at_last[batch], throughout[batch] = (flags.cpu().numpy() for flags in attack(x, y))
        return at_last, throughout

    def clean(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        right = self._is_right(images, images, labels)
        return right, right

    def gradient(self, attack: GradientAttack, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        epsilon, first_error, steepest = self._epsilon, images.clone(), images.new_zeros(len(images))
        start = random_start(images, "half", epsilon * attack.random)
        loss, step = partial(getattr(losses, attack.loss), y=labels), attack.step * epsilon
        unbroken = torch.ones_like(labels, dtype=torch.bool)
        for move in climb(self._twin, loss, images, start, epsilon=epsilon, step=step, steps=attack.steps):
            breaks = unbroken & ~_names(move.logits, labels)
            first_error = torch.where(breaks[:, None, None, None], move.origin, first_error)
            unbroken &= ~breaks
            steepest = torch.maximum(steepest, move.slope.abs().amax(dim=(1, 2, 3)))
        # With a slope of NaN, or none at all, the attack stood still. That is no evidence of robustness.
        at_last = self._is_right(move.point, images, labels) & (steepest > 0)
        return at_last, at_last & self._is_right(first_error, images, labels)

    def auto(self, seed: int, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        points, predicted = auto_attack(self._twin, images.contiguous(), labels, self._epsilon, seed)
        # It leaves an image alone once the twin errs, so a rounding in the model's favour must not revive that image.
        right = self._is_right(points, images, labels) & (predicted == labels)
        return right, right

    def _is_right(self, points: Tensor, images: Tensor, labels: Tensor) -> Tensor:
        if not (((points - images).abs() <= self._epsilon + _ROUNDING) & (points >= 0) & (points <= 1)).all():
            raise ArithmeticError("An attack left its box or gave NaN, so no accuracy can be reported.")
        return _names(self._model(points.contiguous()), labels)


def _names(logits: Tensor, labels: Tensor) -> Tensor:
    """Do the logits name the label? Any that is not finite is an error."""
    return (logits.argmax(dim=1) == labels) & logits.isfinite().all(dim=1)
