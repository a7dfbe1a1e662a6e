"""The part that times a small network's training and attacks. networks.py has the large cases."""

from pathlib import Path

import numpy as np
from harness import case, figure, mb, ms, print_header, times
from inputs import Suite
from stopwatch import measure

from robustcli.attacks import GRADIENT_ATTACKS

_CHECKPOINTS = Path(__file__).parents[1] / "results/reference/mce-small/checkpoints"
_PATIENCE = 1.0  # the first call also makes oneDNN compile its kernels


def networks(suite: Suite) -> None:
    """Adversarial training and each attack of a small CNN, beside plain PyTorch loops."""
    import torch
    from networks import CASES, METHODS, race, trained

    from robustcli.nets import Recipe, load_model
    from robustcli.nets.architectures import Blueprint, build
    from robustcli.nets.batches import as_images

    torch.set_num_threads(1)
    with np.load(suite.data_dir / "cifar-10-train-1.npz") as part:
        pixels, labels, device = part["x"], part["y"], torch.device("cpu")
    print_header("Training", "Plain, images/s", "Ours", "Speed-up", caption="On CIFAR-10, against PGD-10.")
    for name, (n_earlier, mce) in CASES.items():
        with case(name) as row:
            recipe = Recipe(network="small-cnn", mce=mce, batch_size=64, schedule="one-cycle")
            (plain, _), (ours, _) = race(recipe, n_earlier, pixels, labels, device, suite.sized(20), 1)
            row(figure(plain), figure(ours), times(ours, plain))

    brief = {"network": "small-cnn", "epochs": 1, "train_images": suite.sized(2000, 128), "validation_images": 50}
    model = trained(METHODS["at"], brief | {"learning_rate": 0.02}, pixels, labels, device)[-1][0].eval()
    x, y = as_images(pixels[: suite.sized(1000, 4)]), torch.as_tensor(labels[: suite.sized(1000, 4)]).long()
    reference = load_model(next(_CHECKPOINTS.glob("at-seed0-*/iteration-1.pt")))
    caption = (
        "Ours includes its checks, and skips images that are already wrong. With own labels none is. "
        "The plain AutoAttack is that package on the network itself."
    )
    columns = "Plain, ms", "Ours, ms", "Speed-up", "Peak MB", "Plain accuracy", "Ours"
    print_header("Network", "Labels", "Attack", "Images", *columns, caption=caption)
    _attacks("reference AT", reference, x, y, dict.fromkeys(GRADIENT_ATTACKS, len(x)))
    _attacks("reference AT", reference, x, None, dict.fromkeys(GRADIENT_ATTACKS, suite.sized(250, 4)))
    _attacks("barely trained", model, x, None, dict.fromkeys(GRADIENT_ATTACKS, suite.sized(100, 4)) | {"autoattack": 1})
    if suite.full:
        _attacks("reference AT", reference, x, y, {"autoattack": suite.sized(50)})
        resnet = build(Blueprint("resnet18", 1, False, (3, 32, 32), 10)).eval()
        _attacks("untrained ResNet-18", resnet, x, None, {"fgsm": suite.sized(250), "pgd20": suite.sized(64)})


def _attacks(title: str, model, images, labels, counts: dict[str, int]) -> None:
    """Print a row for each attack, on so many images. Without `labels`, the model's own answers serve."""
    import torch
    from networks import EPSILON, plain_attack

    from robustcli.nets import evaluate

    for name, count in counts.items():
        with case(title, "own" if labels is None else "true", name, count) as row:
            x = images[:count]
            with torch.no_grad():
                y = model(x).argmax(1) if labels is None else labels[:count]
            if attack := GRADIENT_ATTACKS.get(name):
                plain = measure(plain_attack, model, x, y, x.device, attack, patience=_PATIENCE)
            else:
                plain = measure(_plain_autoattack, model, x, y, EPSILON, patience=_PATIENCE)
            ours = measure(evaluate, model, x, y, epsilon=EPSILON, attacks=[name], device=x.device, patience=_PATIENCE)
            speeds = ms(plain.seconds), ms(ours.seconds), times(plain.seconds, ours.seconds)
            row(*speeds, mb(ours.megabytes), f"{plain.result.mean():.1%}", f"{ours.result.accuracies[name]:.1%}")


def _plain_autoattack(model, x, y, epsilon: float):
    from pyautoattack import AutoAttack

    attack = AutoAttack(model, eps=epsilon, norm="Linf", version="standard", seed=0, device=x.device)
    return (attack.run_standard_evaluation(x.contiguous(), y, batch_size=len(x))[1] == y).numpy()
