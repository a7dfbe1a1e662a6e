"""The part that times a small network's training and attacks. networks.py has the large cases."""

import numpy as np
from harness import case, figure, mb, ms, print_header, times
from inputs import Suite
from stopwatch import measure


def networks(suite: Suite) -> None:
    """Adversarial training and each attack of a small CNN, beside plain PyTorch loops."""
    import torch
    from networks import CASES, EPSILON, METHODS, plain_attack, race, trained

    from robustcli.nets import Recipe, evaluate
    from robustcli.nets.batches import as_images
    from robustcli.nets.evaluation import GRADIENT_ATTACKS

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
    x = as_images(pixels[: suite.sized(100, 4)])
    y = model(x).argmax(1)  # ours would skip an image that is already wrong
    caption = "Ours includes its checks. The plain AutoAttack is that package on the network itself."
    print_header("Attack", "Images", "Plain, ms", "Ours, ms", "Speed-up", "Peak MB", caption=caption)
    for name in (*GRADIENT_ATTACKS, "autoattack"):
        with case(name) as row:
            if attack := GRADIENT_ATTACKS.get(name):
                count, plain = len(x), measure(plain_attack, model, x, y, device, attack.steps, attack.step)
            else:
                count = 20 if suite.full else 1
                plain = measure(_plain_autoattack, model, x[:count], y[:count], EPSILON)
            ours = measure(evaluate, model, x[:count], y[:count], epsilon=EPSILON, attacks=[name], device=device)
            row(count, ms(plain.seconds), ms(ours.seconds), times(plain.seconds, ours.seconds), mb(ours.megabytes))


def _plain_autoattack(model, x, y, epsilon: float):
    from pyautoattack import AutoAttack

    attack = AutoAttack(model, eps=epsilon, norm="Linf", version="standard", seed=0, device=x.device)
    return attack.run_standard_evaluation(x.contiguous(), y, batch_size=len(x))
