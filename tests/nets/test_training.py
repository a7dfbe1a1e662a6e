from copy import deepcopy

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from robustcli.errors import InputError
from robustcli.nets import Recipe, evaluate, load_model, mce_loss, train
from robustcli.nets.architectures import Blueprint, build
from robustcli.nets.batches import as_images
from robustcli.nets.checkpoint import read_checkpoint
from robustcli.nets.learner import Learner
from robustcli.nets.training import Diverged

QUICK = {"network": "small-cnn", "epochs": 3, "batch_size": 32, "attack_steps": 2, "attack_step": 0.6}
QUICK |= {"crop_padding": 0, "validation_steps": 2, "learning_rate": 0.03, "precision": "float32"}
VARIANTS = [
    {},
    {"mce": True, "ema": 0.9, "standardize": True, "precision": "bfloat16"},
    {"objective": "trades", "attack_start": "normal"},
    {"objective": "trades", "mce": True, "mirrored": True, "awp_gamma": 0.005},
    {"objective": "mart", "mce": True},
    {"objective": "gair", "mce": True},
    {"awp_gamma": 0.01, "attack_mode": "train", "attack_start": "full"},
    {"copies": 2, "schedule": "one-cycle"},
    {"rounds": 2, "update": "ensemble", "init": "persistent"},
    *({"rounds": 2, "mce": True, "sampler": sampler} for sampler in ("all", "rnd", "max", "exp")),
    {"network": "tests.nets.own:Net", "precision": "bfloat16"},
]


def fit(bars, folder, on_progress=lambda stage, share: None, seed=0, **settings):
    recipe = Recipe(**QUICK | settings)
    return train(recipe, *bars, epsilon=0.1, folder=folder, seed=seed, device="cpu", on_progress=on_progress)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_every_method_learns(bars, tmp_path, settings):
    model = load_model(fit(bars, tmp_path, epochs=5, **settings)[-1].best, network=(QUICK | settings)["network"])
    found = evaluate(model, as_images(bars[0]), torch.tensor(bars[1]), epsilon=0.1, attacks=["pgd20"])
    assert found.accuracies["worst"] > 0.9


def plain_step(member, earlier, images, labels, start, loss, ensemble, gamma):
    """The paper's step as its text gives it, with no twin, no folding and a copy of the network for AWP."""
    networks, point = [*earlier, member], (images + start).clamp(0, 1)
    for network in networks:
        network.eval()
    for _ in range(2):
        (slope,) = torch.autograd.grad(
            loss(sum(n(point.requires_grad_()) for n in networks) / len(networks), labels), point
        )
        point = torch.min(torch.max(point.detach() + 0.06 * slope.sign(), images - 0.1), images + 0.1).clamp(0, 1)
    proxy = deepcopy(member.train())
    loss(proxy(point), labels).backward()
    shifts = [gamma * (w.ndim > 1) * w.detach().norm() * w.grad / (w.grad.norm() + 1e-20) for w in proxy.parameters()]
    for weight, shift in zip(member.parameters(), shifts, strict=True):
        weight.data += shift
    member.zero_grad()
    loss(sum(n(point) for n in networks) / len(networks) if ensemble else member(point), labels).backward()
    torch.optim.SGD(member.parameters(), 0.03, 0.9, weight_decay=5e-4).step()
    for weight, shift in zip(member.parameters(), shifts, strict=True):
        weight.data -= shift


@pytest.mark.parametrize(
    ("n_earlier", "settings"), [(0, {}), (0, {"awp_gamma": 0.01}), (2, {"mce": True}), (2, {"update": "ensemble"})]
)
def test_a_step_equals_the_plain_one(n_earlier, settings, monkeypatch):
    member, *earlier = (build(Blueprint("small-cnn", 1, False, (3, 8, 8), 4)).double() for _ in range(1 + n_earlier))
    for network in (member, *earlier):
        network.float()(torch.rand(16, 3, 8, 8))
    images, labels, start = torch.rand(16, 3, 8, 8), torch.arange(16) % 4, 0.1 * torch.rand(16, 3, 8, 8) - 0.05
    monkeypatch.setattr("robustcli.nets.learner.random_start", lambda *_: start)
    expected, frozen, recipe = deepcopy(member), deepcopy(earlier), Recipe(**QUICK | settings)
    loss = mce_loss if recipe.mce else cross_entropy
    plain_step(expected, deepcopy(earlier), images, labels, start, loss, recipe.update == "ensemble", recipe.awp_gamma)
    Learner(member, earlier, recipe, 0.1, 4).step(images, labels, 0, 100)
    assert_close(member.state_dict(), expected.state_dict(), atol=2e-4, rtol=1e-3)
    assert_close([network.state_dict() for network in earlier], [network.state_dict() for network in frozen])


@pytest.mark.parametrize("settings", [s for s in VARIANTS if not {"network", "attack_mode"} & s.keys()], ids=str)
def test_no_step_reads_a_value_back_from_the_device(settings):
    """Tensors on the meta device have no values, so whatever would wait for a GPU fails here."""
    with torch.device("meta"):
        member, earlier = (build(Blueprint("small-cnn", 1, False, (3, 8, 8), 4)) for _ in range(2))
        learner = Learner(member, [earlier], Recipe(**QUICK | settings | {"precision": "float32"}), 0.1, 4)
        assert learner.step(torch.rand(4, 3, 8, 8), torch.zeros(4, dtype=torch.long), 60, 100).shape == ()


@pytest.mark.parametrize("network", ["small-cnn", "tests.nets.own:Net"])
@pytest.mark.parametrize("stop", ["round 1/2, epoch 3/3", "round 2/2, epoch 1/3", "round 2/2, epoch 2/3"])
def test_an_interrupted_run_ends_as_an_uninterrupted_one(bars, tmp_path, stop, network):
    def interrupt(stage, share):
        if stage == stop and share > 0:
            raise KeyboardInterrupt

    settings = {"network": network, "rounds": 2, "mce": True, "init": "persistent", "ema": 0.9, "crop_padding": 1}
    whole, redone = fit(bars, tmp_path / "whole", **settings), []
    with pytest.raises(KeyboardInterrupt):
        fit(bars, tmp_path / "cut", interrupt, **settings)
    resumed = fit(bars, tmp_path / "cut", lambda stage, share: redone.append(stage), **settings)
    assert redone[0] == stop
    for first, second in zip(whole, resumed, strict=True):
        for which in ("best", "last"):
            assert_close(*(read_checkpoint(getattr(done, which)).members for done in (first, second)), atol=0, rtol=0)
    assert not list(tmp_path.glob("*/*latest*"))


def test_the_epoch_is_chosen_on_held_out_images_and_the_last_is_frozen(bars, tmp_path, monkeypatch):
    scores = iter([0.1, 0.9, 0.5] * 2)
    monkeypatch.setattr("robustcli.nets.training._Run._validate", lambda *_: {"clean": 1.0, "robust": next(scores)})
    first, second = fit(bars, tmp_path, rounds=2)
    best, last = read_checkpoint(first.best), read_checkpoint(first.last)
    assert (first.epoch, best.epoch, last.epoch) == (2, 2, 3)
    assert not torch.equal(*(saved.members[0]["0.conv.weight"] for saved in (best, last)))
    assert_close(read_checkpoint(second.best).members[0], last.members[0], atol=0, rtol=0)


def test_one_seed_gives_all_methods_the_same_start_and_batches(bars, tmp_path, monkeypatch):
    seen, step = [], Learner.step

    def watched(self, images, labels, done, total):
        seen.append(images.sum().item() + (done == 0) * next(self.member.parameters()).sum().item())
        return step(self, images, labels, done, total)

    monkeypatch.setattr(Learner, "step", watched)
    for index, settings in enumerate([{}, {"objective": "trades", "attack_start": "normal"}, {"seed": 1}]):
        fit(bars, tmp_path / str(index), crop_padding=2, **settings)
    assert seen[:12] == seen[12:24] != seen[24:]


def test_a_nan_stops_the_run_and_the_last_good_epoch_stays(bars, tmp_path):
    with pytest.raises(Diverged, match=r"epoch 2/3\. Lower learning_rate.*iteration-1-latest"):
        fit(bars, tmp_path, decays=[(0.3, 1e30)], learning_rate=1e-3, batch_size=44)
    assert load_model(tmp_path / "iteration-1-latest.pt")(as_images(bars[0])).isfinite().all()


def test_a_folder_of_other_settings_is_not_resumed(bars, tmp_path):
    state = torch.random.get_rng_state()
    fit(bars, tmp_path, epochs=1)
    assert torch.equal(state, torch.random.get_rng_state())
    with pytest.raises(InputError, match="other settings"):
        fit(bars, tmp_path, epochs=1, mce=True)
