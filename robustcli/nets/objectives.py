"""What each training method's attack maximises and its update minimises, per image."""

from typing import NamedTuple

import torch
from torch import Tensor

from robustcli.nets.losses import kl, mce_all, mce_pair, without_label
from robustcli.nets.recipe import Recipe


class Targets(NamedTuple):
    """What a loss knows beside the attacked logits."""

    labels: Tensor
    rivals: Tensor  # read by the samplers other than All
    clean: Tensor | None = None  # the logits without attack, for TRADES and MART


def attack_loss(recipe: Recipe, logits: Tensor, targets: Targets) -> Tensor:
    if recipe.objective == "trades":
        return _divergence(recipe, targets.clean, logits)
    if recipe.sampler == "rnd":
        return mce_pair(logits, targets.labels, targets.rivals, recipe.omega)
    if recipe.sampler == "max":
        return mce_pair(logits, targets.labels, best_rivals(logits, targets.labels), recipe.omega)
    return _base(recipe, logits, targets.labels)


def update_loss(recipe: Recipe, logits: Tensor, targets: Targets) -> Tensor:
    labels, rivals, clean = targets
    if recipe.sampler != "all":
        return mce_pair(logits, labels, rivals, recipe.omega)
    if clean is None:
        return _base(recipe, logits, labels)
    if recipe.objective == "trades":
        return _base(recipe, clean, labels) + recipe.beta * _divergence(recipe, clean, logits)
    boost = -torch.log(1.0001 - without_label(logits.softmax(dim=1), labels).amax(dim=1))
    doubt = 1 - clean.softmax(dim=1).gather(1, labels[:, None])[:, 0]
    return _base(recipe, logits, labels) + boost + recipe.beta * doubt * kl(clean, logits)


def gair_weights(recipe: Recipe, survived: Tensor) -> Tensor:
    """Weigh each image by how few of the attack's points it `survived`. The mean is 1."""
    exponent = 2 * (recipe.gair_lambda + 5 * (1 - 2 * survived / recipe.attack_steps))
    return len(survived) * torch.nn.functional.logsigmoid(exponent).softmax(dim=0)  # (1 + tanh x) / 2 = σ(2x)


def best_rivals(logits: Tensor, labels: Tensor) -> Tensor:
    return without_label(logits.detach(), labels).argmax(dim=1)


def draw_from_pool(recipe: Recipe, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Sampler.Exp: draw n of (iterate, image, rival) in proportion to exp(η MCE), from logits (iterates, n, K)."""
    n_iterates, n_images, n_classes = logits.shape
    flat, repeated = logits.flatten(end_dim=1), labels.repeat(n_iterates)
    losses = -flat.log_softmax(dim=1).gather(1, repeated[:, None]) - recipe.omega * (-flat).log_softmax(dim=1)
    chances = without_label(recipe.eta * losses, repeated).flatten().softmax(dim=0)
    drawn = torch.multinomial(chances, n_images, replacement=True)
    return drawn // (n_images * n_classes), drawn // n_classes % n_images, drawn % n_classes


def _base(recipe: Recipe, logits: Tensor, labels: Tensor) -> Tensor:
    return mce_all(logits, labels, recipe.omega if recipe.mce else 0.0)


def _divergence(recipe: Recipe, clean: Tensor | None, logits: Tensor) -> Tensor:
    assert clean is not None
    return kl(clean, logits) + kl(-clean, -logits) if recipe.mirrored else kl(clean, logits)
