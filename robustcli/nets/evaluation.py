"""Scoring a network under attack: in float32, as a whole, and with every adversarial image checked again."""

from collections.abc import Callable, Iterator, Sequence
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
from robustcli.nets.architectures import is_ours
from robustcli.nets.auto import auto_attack
from robustcli.nets.devices import convolutions, find_device, own_randomness
from robustcli.nets.pgd import random_start
from robustcli.nets.recipe import attacks_named, check_epsilon
from robustcli.nets.trail import Trail, follow, is_named
from robustcli.nets.twin import Twin

BATCH = 250
_MANY_PARAMETERS = 1_000_000
_PIECE = 32  # images per CPU thread for such a network, as a whole batch would take fresh memory at every layer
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
        on_cpu, is_large = device.type == "cpu", sum(map(torch.numel, self._model.parameters())) > _MANY_PARAMETERS
        self._layout = self._twin.layout if on_cpu else torch.contiguous_format
        self._piece = _PIECE * torch.get_num_threads() if on_cpu and is_large else BATCH
        self._skip_cycles = on_cpu and is_ours(self._model)  # a user's own code may draw random numbers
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
        if not (images.is_floating_point() and _is_image(images)):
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
        right = torch.cat([self._verdict(*piece) for piece in self._pieces(images, labels)])
        return right, right

    def gradient(self, attack: GradientAttack, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Attack images that are right as they stand."""
        starts = images + random_start(images, "half", self._epsilon) if attack.random else images
        attack_piece = partial(follow, self._twin, attack, epsilon=self._epsilon, skip_cycles=self._skip_cycles)
        found = [self._survivors(attack_piece(*piece)) for piece in self._pieces(images, labels, starts)]
        at_last, throughout = map(torch.cat, zip(*found, strict=True))
        return at_last, throughout

    def auto(self, seed: int, images: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        points, predicted = auto_attack(self._twin, images.contiguous(), labels, self._epsilon, seed)
        # It leaves an image alone once the twin errs, so a rounding in the model's favour must not revive that image.
        right = self._is_right(points, images, labels) & (predicted == labels)
        return right, right

    def _survivors(self, trail: Trail) -> tuple[Tensor, Tensor]:
        # With a slope of NaN, or none at all, the attack stood still. That is no evidence of robustness.
        at_last = self._is_right(trail.point, trail.images, trail.labels) & (trail.steepest > 0)
        throughout, order = at_last, trail.places.argsort()
        if (at_last & ~trail.unbroken).any():
            throughout = at_last & self._is_right(trail.first_error, trail.images, trail.labels)
        return at_last[order], throughout[order]

    def _pieces(self, *batch: Tensor) -> Iterator[tuple[Tensor, ...]]:
        """Even pieces: a lone image left over would break a network that calls `squeeze`."""
        count = -(-len(batch[0]) // self._piece)
        return zip(*(tensor.tensor_split(count) for tensor in batch), strict=True)

    def _is_right(self, points: Tensor, images: Tensor, labels: Tensor) -> Tensor:
        if not ((points - images).abs_().amax() <= self._epsilon + _ROUNDING and _is_image(points)):
            raise ArithmeticError("An attack left its box or gave NaN, so no accuracy can be reported.")
        return self._verdict(points, labels)

    def _verdict(self, points: Tensor, labels: Tensor) -> Tensor:
        return is_named(self._model(points.contiguous(memory_format=self._layout)), labels)


def _is_image(values: Tensor) -> bool:
    """Is all of it in [0, 1]? NaN is not. Unlike `min`, `amin` does not first copy a batch with the channels last."""
    return bool(values.amin() >= 0 and values.amax() <= 1)
