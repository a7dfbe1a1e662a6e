"""How long a recipe will take here: its passes through the network, times the measured cost of one."""

from functools import cache
from time import perf_counter

import torch

from robustcli.attacks import GRADIENT_ATTACKS
from robustcli.nets.architectures import Blueprint, Shape, build
from robustcli.nets.batches import hold_out
from robustcli.nets.devices import convolutions, own_randomness, training_dtype
from robustcli.nets.pgd import climb
from robustcli.nets.recipe import Recipe, Scoring
from robustcli.nets.twin import Twin

# A pass is one image forwards and its gradient backwards.
_UPDATE_PASSES = 2.0  # also the weights' gradients, and BatchNorm's statistics
_CORRECT = 0.7  # the share of images that are right without attack; only those are attacked
_AUTOATTACK_PASSES = 2200  # per image, if about 45% survive all of its parts
_ENOUGH_SECONDS = 0.05


def estimate_seconds(
    recipe: Recipe, scoring: Scoring, shape: Shape, n_classes: int, n_train: int, n_test: int, device: torch.device
) -> float:
    """Estimate one whole job, to within a factor of about two."""
    blueprint = Blueprint(recipe.architecture, 1, False, shape, n_classes)
    fitted, held = map(len, hold_out(n_train, recipe))
    n_test = min(n_test, scoring.test_images or n_test)
    members = recipe.rounds * (recipe.rounds + 1) / 2  # summed over the rounds
    update = _UPDATE_PASSES * (1 + (recipe.objective in ("trades", "mart"))) * (1 + (recipe.awp_gamma > 0))
    training = recipe.epochs * fitted * (recipe.attack_steps * members + update * recipe.rounds)
    final = sum(GRADIENT_ATTACKS[name].steps for name in scoring.attacks if name in GRADIENT_ATTACKS) * n_test
    attacked = (recipe.epochs * held * recipe.validation_steps + 20 * n_test) * members + final * recipe.rounds
    auto = ("autoattack" in scoring.attacks) * min(n_test, scoring.autoattack_images or n_test) * recipe.rounds
    return recipe.copies * (
        training * _pass_seconds(blueprint, training_dtype(recipe.precision, device), device)
        + (_CORRECT * attacked + _AUTOATTACK_PASSES * auto) * _pass_seconds(blueprint, torch.float32, device)
    )


@cache
def _pass_seconds(blueprint: Blueprint, dtype: torch.dtype, device: torch.device) -> float:
    """Time ever larger batches, until one is a real batch or takes long enough to tell."""
    with own_randomness(device), convolutions(exact=dtype == torch.float32):
        twin = Twin(build(blueprint).to(device), dtype)
        for size in (2, 16, 128):
            images, times = torch.rand(size, *blueprint.shape, device=device), []
            for move in climb(twin, torch.square, images, images, epsilon=0.1, step=0.01, steps=2):
                move.point.sum().item()  # waits for the device
                times.append(perf_counter())
            if device.type == "cpu" and times[1] - times[0] > _ENOUGH_SECONDS:
                break
    return (times[1] - times[0]) / size
