"""Adversarial training beside a plain PyTorch loop of the same recipe: images per second, and learning curves.

python benchmarks/networks.py [--device cuda] [--steps N] [--every-method] --data-dir DIR

It reads cifar-10-train-1.npz alone.
"""

import argparse
import os
import tempfile
from copy import deepcopy
from itertools import chain, islice, repeat
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from harness import print_header, print_row
from PIL import Image
from torch.nn.functional import cross_entropy, log_softmax, one_hot
from torchvision import transforms

from robustcli.nets import Recipe, evaluate, load_model, train
from robustcli.nets.architectures import Blueprint, build
from robustcli.nets.batches import Batches, as_images
from robustcli.nets.devices import convolutions, describe, find_device
from robustcli.nets.learner import Learner
from robustcli.runner.network_methods import NETWORK_ROWS

EPSILON = 8 / 255
CASES = {"AT": (0, False), "MRBoost.NN, round 3": (2, True)}  # earlier members, and MCE


class PerImage(torch.utils.data.Dataset):
    def __init__(self, pixels, labels):
        self.pixels, self.labels = pixels, labels
        steps = [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
        self.transform = transforms.Compose(steps)

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.transform(Image.fromarray(self.pixels[index])), int(self.labels[index])


def plain_losses(member, earlier, recipe, pixels, labels, device, total):
    """The usual loop, in float32 and eager mode. It yields each step's loss."""

    def loss_of(logits, y):
        if not recipe.mce:
            return cross_entropy(logits, y)
        return cross_entropy(logits, y) - (log_softmax(-logits, 1) * (1 - one_hot(y, 10))).sum(1).mean() / 9

    on_gpu = {"num_workers": 4, "pin_memory": True, "persistent_workers": True} if device.type == "cuda" else {}
    loader = torch.utils.data.DataLoader(PerImage(pixels, labels), recipe.batch_size, shuffle=True, **on_gpu)
    optimizer = torch.optim.SGD(member.parameters(), recipe.learning_rate, 0.9, weight_decay=5e-4)
    networks = [*(network.eval().requires_grad_(False) for network in earlier), member]
    for done, (x, y) in enumerate(chain.from_iterable(repeat(loader))):
        x, y = x.to(device), y.to(device)
        member.eval()
        point = (x + torch.empty_like(x).uniform_(-EPSILON / 2, EPSILON / 2)).clamp(0, 1)
        for _ in range(recipe.attack_steps):
            point.requires_grad_()
            (slope,) = torch.autograd.grad(loss_of(sum(net(point) for net in networks) / len(networks), y), point)
            point = point.detach() + recipe.attack_step * EPSILON * slope.sign()
            point = torch.min(torch.max(point, x - EPSILON), x + EPSILON).clamp(0, 1)
        member.train()
        optimizer.param_groups[0]["lr"] = recipe.rate_at(done / total)
        optimizer.zero_grad()
        loss = loss_of(member(point), y)
        loss.backward()
        optimizer.step()
        yield loss.detach()


def our_losses(member, earlier, recipe, pixels, labels, device, total):
    learner, batches = Learner(member, earlier, recipe, EPSILON, 10), Batches(pixels, labels, recipe, device)
    for done, (x, y) in enumerate(chain.from_iterable(repeat(batches))):
        yield learner.step(x, y, done, total)


def race(recipe, n_earlier, pixels, labels, device, steps, warm_up):
    """Yield images per second and the losses, for the plain loop and for ours, from the same initial weights."""
    torch.manual_seed(0)
    networks = [build(Blueprint(recipe.network, 1, False, (3, 32, 32), 10)).to(device) for _ in range(1 + n_earlier)]
    whole = len(labels) // recipe.batch_size * recipe.batch_size
    for loop in (plain_losses, our_losses):
        member, *earlier = deepcopy(networks)
        stream = loop(member, earlier, recipe, pixels[:whole], labels[:whole], device, warm_up + steps)
        with convolutions(exact=False):
            losses = [loss.item() for loss in islice(stream, warm_up)]
            began = perf_counter()
            losses += torch.stack(list(islice(stream, steps))).tolist()
        yield steps * recipe.batch_size / (perf_counter() - began), losses


def every_method(pixels, labels, device):
    """Train each method briefly on a ResNet-18, and attack it."""
    print_header("Method", "Loss by epoch", "Clean", "Worst")
    for method in NETWORK_ROWS:
        short = {"network": "resnet18", "epochs": 2, "train_images": 2000, "validation_images": 200, "rounds": 2}
        recipe, _ = method.settings(method.resolve(short | {"learning_rate": 0.02}), mirrored=True)
        with tempfile.TemporaryDirectory() as folder:
            done = train(recipe, pixels[200:], labels[200:], epsilon=EPSILON, folder=folder, device=device)[-1]
            model = load_model(done.best)
        attacks = ["fgsm", "cw", "pgd20", *["autoattack"] * (method.name == "at")]
        x, y = as_images(pixels[:200]), torch.as_tensor(labels[:200])
        found = evaluate(model, x, y, epsilon=EPSILON, attacks=attacks, device=device).accuracies
        print_row(method.title, ", ".join(f"{e['loss']:.2f}" for e in done.history), found["clean"], found["worst"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("ROBUST_BOOST_DATA"))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--network", default="resnet18")
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--steps", type=int, help="timed steps; 200 on a GPU, 1 on a CPU")
    parser.add_argument("--warm-up", type=int, default=1)
    parser.add_argument("--every-method", action="store_true")
    options = parser.parse_args()
    device = find_device(options.device)
    with np.load(options.data_dir / "cifar-10-train-1.npz") as part:
        pixels, labels = part["x"], part["y"]
    print(f"torch {torch.__version__}, {describe(device)}")
    print_header("Case", "Plain, images/s", "Ours", "Speed-up", "Our s per 50,000", "Plain loss by fifths", "Ours")
    for case, (n_earlier, mce) in CASES.items():
        recipe = Recipe(network=options.network, mce=mce, batch_size=options.batch_size, schedule="one-cycle")
        steps = options.steps or (200 if device.type == "cuda" else 1)
        (plain, ours), losses = zip(
            *race(recipe, n_earlier, pixels, labels, device, steps, options.warm_up), strict=True
        )
        curves = (", ".join(f"{part.mean():.3f}" for part in np.array_split(run, min(5, len(run)))) for run in losses)
        print_row(case, f"{plain:.1f}", f"{ours:.1f}", f"{ours / plain:.2f}x", f"{50_000 / ours:.1f}", *curves)
    if options.every_method:
        every_method(pixels, labels, device)


if __name__ == "__main__":
    main()
