"""Adversarial training beside a plain PyTorch loop of the same recipe: images per second, and learning curves.

python benchmarks/networks.py [--device cuda] [--steps N] --data-dir DIR
python benchmarks/networks.py --methods [NAME ...]   # instead, train and attack these methods briefly, or all
python benchmarks/networks.py --learn NAME ...       # instead, train these for longer, and recount PGD-20

It reads cifar-10-train-1.npz alone.
"""

import argparse
import os
import tempfile
from copy import deepcopy
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from harness import print_header, print_row
from PIL import Image
from torch.nn.functional import cross_entropy, log_softmax, one_hot
from torchvision import transforms

from robustcli.attacks import GRADIENT_ATTACKS
from robustcli.nets import Recipe, evaluate, load_model, train
from robustcli.nets.architectures import Blueprint, build
from robustcli.nets.batches import Batches, as_images
from robustcli.nets.devices import convolutions, describe, find_device
from robustcli.nets.learner import Learner
from robustcli.runner.network_methods import NETWORK_ROWS

EPSILON = 8 / 255
CASES = {"AT": (0, False), "MRBoost.NN, round 3": (2, True)}  # earlier members, and MCE
METHODS = {method.name: method for method in NETWORK_ROWS}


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


def compare_speeds(pixels, labels, device, options):
    print_header("Case", "Plain, images/s", "Ours", "Speed-up", "Our s per 50,000", "Plain loss by fifths", "Ours")
    for case, (n_earlier, mce) in CASES.items():
        recipe = Recipe(network=options.network, mce=mce, batch_size=options.batch_size, schedule="one-cycle")
        steps = options.steps or (200 if device.type == "cuda" else 1)
        (plain, ours), losses = zip(
            *race(recipe, n_earlier, pixels, labels, device, steps, options.warm_up), strict=True
        )
        curves = (", ".join(f"{part.mean():.3f}" for part in np.array_split(run, min(5, len(run)))) for run in losses)
        print_row(case, f"{plain:.1f}", f"{ours:.1f}", f"{ours / plain:.2f}x", f"{50_000 / ours:.1f}", *curves)


def trained(method, parameters, pixels, labels, device):
    """Return the model and the history of each round."""
    recipe, _ = method.settings(method.resolve(parameters), mirrored=True)
    with tempfile.TemporaryDirectory() as folder:
        rounds = train(recipe, pixels, labels, epsilon=EPSILON, folder=folder, device=device)
        return [(load_model(done.best), done.history) for done in rounds]


def try_briefly(methods, pixels, labels, device, options):
    """Show that each method runs. It is too short to learn much."""
    print_header("Method", "Loss by epoch", "Clean", "Worst")
    short = {"epochs": 2, "train_images": 2000, "validation_images": 200, "rounds": 2, "learning_rate": 0.02}
    short |= {"network": options.network, "batch_size": options.batch_size}
    x, y = as_images(pixels[:200]), torch.as_tensor(labels[:200])
    for method in methods:
        model, history = trained(method, short, pixels[200:], labels[200:], device)[-1]
        attacks = ["fgsm", "cw", "pgd20", *["autoattack"] * (method.name == "at")]
        found = evaluate(model, x, y, epsilon=EPSILON, attacks=attacks, device=device).accuracies
        print_row(method.title, ", ".join(f"{e['loss']:.2f}" for e in history), found["clean"], found["worst"])


PLAIN_LOSSES = {
    "rivals_odds": cross_entropy,
    "scaled_odds": lambda z, y: cross_entropy(10 * z, y),
    "margin": lambda z, y: ((z - 1e4 * one_hot(y, 10)).amax(1) - z.gather(1, y[:, None])[:, 0]).mean(),
}


def plain_attack(model, images, labels, device, attack=GRADIENT_ATTACKS["pgd20"]):
    """Flag the images that survive the usual PGD loop on the model itself, in float32, with none of our attack code."""
    model, survivors = deepcopy(model).to(device).eval().requires_grad_(False), []
    loss, step = PLAIN_LOSSES[attack.loss], attack.step * EPSILON
    torch.manual_seed(1)  # other random starts than `evaluate` draws
    with convolutions(exact=True):
        for x, y in zip(images.contiguous().to(device).split(250), labels.long().to(device).split(250), strict=True):
            point = (x + torch.empty_like(x).uniform_(-EPSILON, EPSILON)).clamp(0, 1) if attack.random else x.detach()
            for _ in range(attack.steps):
                (slope,) = torch.autograd.grad(loss(model(point.requires_grad_()), y), point)
                point = (point.detach() + step * slope.sign()).clamp(x - EPSILON, x + EPSILON).clamp(0, 1)
            survivors.append((model(x).argmax(1) == y) & (model(point).argmax(1) == y))
    return torch.cat(survivors).cpu().numpy()


def learn(methods, pixels, labels, device, options):
    """Train on nine tenths of the images, and score each round on the rest."""
    n_test = len(labels) // 10
    x, y, few = as_images(pixels[:n_test]), torch.as_tensor(labels[:n_test]), n_test // 4
    parameters = {name: getattr(options, name) for name in ("network", "batch_size", "epochs", "rounds")}
    parameters |= {"schedule": "one-cycle", "validation_images": n_test // 2}
    score = partial(evaluate, images=x, labels=y, epsilon=EPSILON, autoattack_images=few, device=device)
    finals = {}
    print_header("Method", "Round", "Loss, first and last", "Clean", "PGD-20", "Plain PGD-20", "Images that differ")
    for method in methods:
        for number, (model, history) in enumerate(
            trained(method, parameters, pixels[n_test:], labels[n_test:], device)
        ):
            found, plain = score(model, attacks=["pgd20"]).survivors, plain_attack(model, x, y, device)
            losses = f"{history[0]['loss']:.2f}, {history[-1]['loss']:.2f}"
            shares = (f"{flags.mean():.1%}" for flags in (found["clean"], found["pgd20"], plain))
            print_row(method.title, number + 1, losses, *shares, (found["pgd20"] != plain).sum())
            finals[method.title] = model, found["pgd20"][:few]
    if options.autoattack:
        print_header(f"On {few} images", "PGD-20", "AutoAttack")
        for title, (model, pgd20) in finals.items():
            auto = score(model, attacks=["autoattack"]).accuracies["autoattack"]
            print_row(title, f"{pgd20.mean():.1%}", f"{auto:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("ROBUST_BOOST_DATA"))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--network", default="resnet18")
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--steps", type=int, help="timed steps; 200 on a GPU, 1 on a CPU")
    parser.add_argument("--warm-up", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=15, help="of each member, with --learn")
    parser.add_argument("--rounds", type=int, default=2, help="of boosting, with --learn")
    parser.add_argument("--autoattack", action="store_true", help="with --learn, on a quarter of the scored images")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--methods", nargs="*", choices=METHODS, metavar="NAME")
    instead.add_argument("--learn", nargs="+", choices=METHODS, metavar="NAME")
    options = parser.parse_args()
    device = find_device(options.device)
    with np.load(options.data_dir / "cifar-10-train-1.npz") as part:
        pixels, labels = part["x"], part["y"]
    print(f"torch {torch.__version__}, {describe(device)}")
    if options.learn:
        learn([METHODS[name] for name in options.learn], pixels, labels, device, options)
    elif options.methods is not None:
        try_briefly([METHODS[name] for name in options.methods or METHODS], pixels, labels, device, options)
    else:
        compare_speeds(pixels, labels, device, options)


if __name__ == "__main__":
    main()
