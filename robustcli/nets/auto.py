"""AutoAttack (Croce and Hein, 2020), from `pyautoattack`, for any number of classes."""

import logging

from pyautoattack import AutoAttack
from torch import Tensor, nn

from robustcli.attacks import FEWEST_CLASSES_FOR_DLR

logging.getLogger("auto-attack").addFilter(lambda entry: "DLR loss" not in entry.getMessage())  # see below


def auto_attack(network: nn.Module, images: Tensor, labels: Tensor, epsilon: float, seed: int) -> tuple[Tensor, Tensor]:
    """Return the attacked images and their predicted classes.

    With under four classes the targeted DLR loss does not exist, and the plain margin takes its place.
    """
    attack = AutoAttack(network, eps=epsilon, norm="Linf", version="standard", seed=seed, device=images.device)
    n_classes, targeted = network(images[:1]).shape[1], attack.apgd_targeted
    targeted.n_target_classes = attack.fab.n_target_classes = min(9, n_classes - 1)
    if n_classes < FEWEST_CLASSES_FOR_DLR:
        targeted.dlr_loss_targeted = lambda z, y: (z.gather(1, targeted.y_target[:, None]) - z.gather(1, y[:, None]))[
            :, 0
        ]
    return attack.run_standard_evaluation(images, labels, batch_size=len(images))
