"""Architectures, their twins, batches and the checkpoint file."""

import os
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from robustcli.errors import InputError
from robustcli.nets import Recipe, load_model
from robustcli.nets.architectures import Blueprint, build
from robustcli.nets.batches import Batches, hold_out
from robustcli.nets.checkpoint import Checkpoint, weights_of
from robustcli.nets.twin import Twin

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("name", "copies", "parameters", "billions"),
    [
        ("resnet18", 1, 11_173_962, 0.555),
        ("resnet18", 5, 55_869_810, 2.777),
        ("resnet152", 1, 58_156_618, 3.722),
        ("wrn-34-10", 1, 46_160_474, 6.659),
    ],
)
def test_parameters_and_multiply_adds_are_the_known_ones(name, copies, parameters, billions):
    from torch.utils.flop_counter import FlopCounterMode

    with torch.device("meta"):
        network = build(Blueprint(name, copies, False, (3, 32, 32), 10)).eval()
        with FlopCounterMode(display=False) as counter:
            assert network(torch.zeros(1, 3, 32, 32)).shape == (1, 10)
    assert sum(tensor.numel() for tensor in network.parameters()) == parameters
    assert counter.get_total_flops() / 2e9 == pytest.approx(billions, abs=0.001)


def used(name="small-cnn-deep", shape=(3, 10, 12), copies=1):
    """A network whose BatchNorm is no identity."""
    network = build(Blueprint(name, copies, True, shape, 4))
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            for tensor in (module.weight, module.bias, module.running_mean, module.running_var):
                tensor.detach().uniform_(0.5, 1)
    return network


@pytest.mark.parametrize("name", ["small-cnn-deep", "resnet18", "tests.nets.own:Net"])
def test_a_twin_gives_the_logits_and_gradients_of_eval_mode_and_follows_changes(name):
    network, images = used(name, (3, 8, 8)), torch.rand(3, 3, 8, 8, requires_grad=True)
    twin = Twin(network)
    network.load_state_dict(used(name, (3, 8, 8)).state_dict())
    twin.refresh()
    ours, theirs = twin(images), deepcopy(network).eval()(images)
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    assert_close(*(torch.autograd.grad(z.square().sum(), images)[0] for z in (ours, theirs)), atol=1e-3, rtol=1e-2)
    assert network.training
    assert not any(tensor.requires_grad for tensor in twin.parameters())
    rounded = Twin(network, torch.bfloat16)(images)
    assert rounded.dtype == torch.float32
    assert 0 < (rounded - theirs).abs().max() < 0.05 * theirs.abs().max()


@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 28, 28), (3, 11, 14), (4, 2, 7)])
@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_twins_shortcuts_give_the_gradient_for_any_size_of_image(shape, count):
    network, images = used("small-cnn", shape).eval(), torch.rand(count, *shape, requires_grad=True)
    ours, theirs = (torch.autograd.grad(net(images).square().sum(), images)[0] for net in (Twin(network), network))
    assert_close(ours, theirs, atol=1e-6, rtol=1e-3)


def test_an_epoch_shows_each_image_once_as_a_padded_crop_or_its_mirror():
    pixels = np.random.default_rng(0).integers(1, 256, size=(203, 5, 6, 3), dtype=np.uint8)
    batches, seen = Batches(pixels, np.arange(203), Recipe(batch_size=50, crop_padding=1), CPU), {}
    padded = np.pad(pixels, [(0, 0), (1, 1), (1, 1), (0, 0)])
    for images, labels in batches:
        for image, label in zip((255 * images).round().permute(0, 2, 3, 1).numpy(), labels.tolist(), strict=True):
            places = [(top, left, way) for top in range(3) for left in range(3) for way in (1, -1)]
            (seen[label],) = (p for p in places if (padded[label, p[0] :, p[1] :][:5, :6][:, :: p[2]] == image).all())
    assert (len(batches), len(seen), len(set(seen.values()))) == (5, 203, 18)


def test_held_out_images_are_never_trained_on():
    fitted, held = hold_out(50_000, Recipe())
    assert (len(fitted), len(held), len({*fitted, *held})) == (49_000, 1000, 50_000)


def saved(path, network="small-cnn", **changes):
    members = [used(network, (3, 8, 8)).eval() for _ in range(2)]
    fields = {"network": network, "copies": 1, "standardize": True, "shape": (3, 8, 8), "classes": list("abcd")}
    Checkpoint(**fields, epsilon=0.1, settings={}, members=[*map(weights_of, members)]).but(**changes).save(path)
    return members


def test_a_loaded_ensemble_averages_raw_logits(tmp_path):
    (first, second), images = saved(tmp_path / "a.pt"), torch.rand(5, 3, 8, 8)
    model = load_model(tmp_path / "a.pt")
    assert not any(module.training for module in model.modules())
    assert_close(model(images), (first(images) + second(images)) / 2)


def test_loading_runs_no_code_from_the_file(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format": 1, "members": Payload()}, tmp_path / "a.pt")
    with pytest.raises(InputError, match="not a checkpoint"):
        load_model(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()
    saved(tmp_path / "own.pt", "tests.nets.own:Net")
    with pytest.raises(InputError, match="may not choose code"):
        load_model(tmp_path / "own.pt")
    assert load_model(tmp_path / "own.pt", network="tests.nets.own:Net")(torch.rand(1, 3, 8, 8)).shape == (1, 4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"format": 2}, "format 2"), ({"shape": (3, 4096, 4096)}, "do not fit"), ({"members": []}, "damaged")],
)
def test_a_wrong_checkpoint_is_named(tmp_path, changes, message):
    saved(tmp_path / "a.pt", **changes)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "a.pt")
    whole = (tmp_path / "a.pt").read_bytes()
    for content in (whole[:500], whole[: len(whole) // 2] + bytes(9) + whole[len(whole) // 2 + 9 :]):
        (tmp_path / "a.pt").write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            load_model(tmp_path / "a.pt")
