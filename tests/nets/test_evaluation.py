"""The ways in which a robustness figure comes out too high."""

from copy import deepcopy
from functools import partial
from importlib.resources import files
from runpy import run_path

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from robustcli.attacks import GRADIENT_ATTACKS
from robustcli.errors import InputError
from robustcli.nets import evaluate, evaluation, trail
from robustcli.nets.architectures import Average, Blueprint, build
from robustcli.nets.batches import as_images
from robustcli.nets.losses import rivals_odds
from robustcli.nets.pgd import Move

GRADIENT = ["fgsm", "cw", "pgd20", "pgd100", "scaled"]


def linear(n_classes, scale=1.0):
    model = nn.Sequential(nn.Flatten(), nn.Linear(48, n_classes))
    for tensor in model.parameters():
        tensor.detach().normal_().mul_(scale)
    model[1].bias.data = -model[1].weight.detach().sum(dim=1) / 2
    return model


def exactly_robust(model, images, labels, epsilon):
    """A linear model's worst point against each rival is a corner of the box."""
    x, weight, bias = images.flatten(1)[:, None], model[1].weight.detach(), model[1].bias.detach()
    towards = weight - weight[labels][:, None]
    leads = (towards * (x + epsilon * towards.sign()).clamp(0, 1)).sum(dim=2) + bias - bias[labels][:, None]
    return (leads.amax(dim=1) <= 0).numpy()


def scene(model, count=80):
    images = torch.rand(count, 3, 4, 4)
    return images, model(images).argmax(dim=1)


def test_every_attack_is_exact_on_a_linear_model_of_two_classes():
    images, labels = scene(model := linear(2), 300)
    truth = exactly_robust(model, images, labels, 0.02)
    found = evaluate(model, images, labels, epsilon=0.02, attacks=GRADIENT).survivors
    assert 0.2 < truth.mean() < 0.8
    assert all((found[name] == truth).all() for name in (*GRADIENT, "worst"))


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_autoattack_is_exact_on_linear_models_with_few_classes(n_classes, monkeypatch):
    from pyautoattack import AutoAttack

    def quicker(self, version, standard=AutoAttack._set_version):
        standard(self, version)
        assert (self.attacks_to_run, self.square.n_queries) == (["apgd-ce", "apgd-t", "fab-t", "square"], 5000)
        self.square.n_queries = 20

    monkeypatch.setattr(AutoAttack, "_set_version", quicker)
    images, labels = scene(model := linear(n_classes))
    found = evaluate(
        model, images, labels, epsilon=0.02, attacks=["autoattack", "fgsm"], autoattack_images=60
    ).survivors
    truth = exactly_robust(model, images, labels, 0.02)[:60]
    assert 0 < truth.mean() < 1
    assert found["autoattack"].tolist() == found["worst"].tolist() == truth.tolist()
    assert len(found["fgsm"]) == 80


def test_the_gradient_passes_through_every_member():
    members, whole = [linear(2) for _ in range(3)], linear(2)
    for name, tensor in whole.state_dict().items():
        tensor.copy_(sum(member.state_dict()[name] for member in members) / 3)
    images, labels = scene(whole)
    found = evaluate(Average(members), images, labels, epsilon=0.02, attacks=["pgd20"]).survivors["pgd20"]
    assert (found == exactly_robust(whole, images, labels, 0.02)).all()


def test_copies_of_a_network_score_as_the_network_and_it_is_left_as_it_was():
    network = build(Blueprint("small-cnn", 1, False, (3, 4, 4), 4))
    for _ in range(30):
        network(torch.rand(64, 3, 4, 4))
    (images, labels), before = scene(deepcopy(network).eval()), deepcopy(network.state_dict())
    alone, copies = (
        evaluate(model, images, labels, epsilon=0.01, attacks=["pgd20"]).accuracies
        for model in (network, Average([network, deepcopy(network)]))
    )
    assert alone == copies
    assert 0 < alone["pgd20"] < alone["clean"] == 1  # in train mode, the batch would change the predictions
    assert network.training
    assert_close(network.state_dict(), before, atol=0, rtol=0)


@pytest.mark.parametrize("steps", [1, 4, 37, 38, 39, 100])
def test_skipping_cycles_saves_steps_and_changes_no_point(steps):
    model = nn.Sequential(nn.Flatten(), nn.Linear(48, 30), nn.ReLU(), nn.Linear(30, 3))
    model[1].bias.data, model[3].bias.data = -model[1].weight.detach().sum(dim=1) / 2, torch.zeros(3)
    (images, labels), attack, sizes = scene(model), GRADIENT_ATTACKS["cw"]._replace(steps=steps), []
    follow = partial(trail.follow, model, attack, images, labels, images, epsilon=0.03)
    whole = follow(skip_cycles=False)
    model.register_forward_hook(lambda module, inputs, logits: sizes.append(len(logits)))
    short = follow(skip_cycles=True)
    assert_close(short.only(short.places.argsort()), whole, atol=1e-6, rtol=0)
    assert steps < 10 or 0 < whole.unbroken.sum() < len(images)
    assert steps < 10 or sum(sizes) < 0.7 * steps * len(images)


def test_a_users_network_gets_every_step_as_it_may_be_random():
    model, calls = Of(lambda mean: 2 - mean), []
    model.register_forward_hook(lambda *_: calls.append(1))
    evaluate(model, *GREY, epsilon=0.1, attacks=["pgd100"])
    assert len(calls) > 100


def test_a_large_network_is_attacked_in_pieces_with_the_same_result(monkeypatch):
    images, labels = scene(model := linear(5))
    score = partial(evaluate, model, images, labels, epsilon=0.02, attacks=GRADIENT)
    whole = score().survivors
    monkeypatch.setattr(evaluation, "_MANY_PARAMETERS", 0)
    np.testing.assert_equal(score().survivors, whole)


def test_huge_logits_blunt_no_attack():
    images, labels = scene(model := linear(2, scale=1e4))
    found = evaluate(model, images, labels, epsilon=0.02, attacks=GRADIENT)
    assert all((found.survivors[name] == exactly_robust(model, images, labels, 0.02)).all() for name in GRADIENT)


def test_the_attacks_loss_steps_as_the_cross_entropy_does():
    images, labels = scene(model := linear(5, scale=0.2))
    images.requires_grad_()
    losses = rivals_odds(model(images), labels).sum(), nn.functional.cross_entropy(model(images), labels)
    assert_close(*(torch.autograd.grad(loss, images)[0].sign() for loss in losses))


def test_a_callers_reduced_precision_is_off_meanwhile(request):
    images, labels = scene(model := linear(2))
    parts, seen = (torch.backends.mkldnn.matmul, torch.backends.cudnn.conv), set()
    for part in parts:
        request.addfinalizer(partial(setattr, part, "fp32_precision", part.fp32_precision))
        part.fp32_precision = "tf32"
    model.register_forward_hook(lambda *_: seen.update(part.fp32_precision for part in parts))
    evaluate(model, images, labels, epsilon=0.02, attacks=["fgsm"])
    assert (seen, {part.fp32_precision for part in parts}) == ({"ieee"}, {"tf32"})


def test_scores_are_from_float32_whatever_the_caller_has_switched_on():
    images, labels = scene(model := linear(2))
    kinds = set()
    model.register_forward_hook(lambda module, inputs, logits: kinds.update({inputs[0].dtype, logits.dtype}))
    with torch.autocast("cpu", torch.bfloat16):
        evaluate(model.bfloat16(), images, labels, epsilon=0.02, attacks=["fgsm"], device="cpu")
    assert kinds == {torch.float32}


def fake_climb(*offsets):
    def climb(network, loss, images, start, **_):
        for origin, point in zip((0, *offsets), offsets, strict=False):
            yield Move(images + origin, network(images + origin), 1 + images, images + point)

    return climb


@pytest.mark.parametrize(("level", "offset"), [(0.5, 0.101), (0.95, 0.06), (0.05, -0.06), (0.5, np.nan)])
def test_a_point_outside_the_box_stops_the_evaluation(monkeypatch, level, offset):
    monkeypatch.setattr(trail, "climb", fake_climb(offset))
    model, images = linear(2), torch.full((2, 3, 4, 4), level)
    with pytest.raises(ArithmeticError, match="left its box"):
        evaluate(model, images, model(images).argmax(dim=1), epsilon=0.1, attacks=["pgd20"])


class Of(nn.Module):
    """Class 0's logit is a function of the mean pixel, and class 1's is 0."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, images):
        return nn.functional.pad(self.function(images.mean(dim=(1, 2, 3)))[:, None], (0, 1))


GREY = torch.full((2, 3, 4, 4), 0.5), torch.zeros(2, dtype=torch.long)


def test_an_error_that_the_attack_leaves_again_counts_in_the_worst_case(monkeypatch):
    monkeypatch.setattr(trail, "climb", fake_climb(0.1, 0.0))
    found = evaluate(Of(lambda mean: 0.55 - mean), *GREY, epsilon=0.1, attacks=["pgd20"])
    assert found.accuracies == {"clean": 1, "pgd20": 1, "worst": 0}


@pytest.mark.parametrize(
    "function", [lambda m: (0.55 - m).sqrt() + 2, lambda m: (0 * m).sqrt() + 2, lambda m: m.round() + 2]
)
def test_a_nan_logit_or_a_useless_gradient_is_an_error(function):
    assert evaluate(Of(function), *GREY, epsilon=0.1, attacks=["fgsm"]).accuracies == {
        "clean": 1,
        "fgsm": 0,
        "worst": 0,
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": nn.Sequential(linear(2), nn.Softmax(dim=1))}, "probabilities"),
        ({"model": Of(torch.round), "images": torch.arange(2.0).view(2, 1, 1, 1)}, "No gradient"),
        ({"model": Of(torch.detach), "images": torch.arange(2.0).view(2, 1, 1, 1)}, "No gradient"),
        ({"images": GREY[0] - 1}, "normalise inside"),
        ({"epsilon": 8}, "8/255"),
        ({"labels": GREY[1] + 2}, "one for each class"),
        ({"attacks": ["pgd21"]}, "Did you mean 'pgd20'"),
    ],
)
def test_a_wrong_threat_model_or_predictor_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"model": linear(2), "images": GREY[0], "labels": GREY[1], "epsilon": 0.1} | change)


def test_an_ordinarily_trained_network_falls_to_pgd20(full_store):
    examples = files("pyautoattack") / "examples"
    model = run_path(str(examples / "resnet.py"))["ResNet18"]()
    model.load_state_dict(torch.load(str(examples / "model_test.pt"), map_location="cpu", weights_only=True))
    with np.load(full_store / "cifar-10-test.npz") as test:
        images, labels = as_images(test["x"][:250]), torch.tensor(test["y"][:250]).long()
    assert evaluate(model, images, labels, epsilon=8 / 255, attacks=[]).accuracies["clean"] == pytest.approx(
        0.94, abs=0.03
    )
    assert evaluate(model, images[:25], labels[:25], epsilon=8 / 255, attacks=["pgd20"]).accuracies["pgd20"] == 0


def test_a_hook_that_normalises_is_attacked_too():
    torch.manual_seed(0)
    plain, images = linear(2), torch.rand(200, 3, 4, 4)
    hooked = deepcopy(plain)
    hooked[0].register_forward_pre_hook(lambda _, inputs: (1 - inputs[0],))
    labels = hooked(images).argmax(dim=1)
    found = evaluate(hooked, images, labels, epsilon=0.02, attacks=["pgd20"]).accuracies["pgd20"]
    assert found == pytest.approx(exactly_robust(plain, 1 - images, labels, 0.02).mean())
    assert 0 < found < 1
