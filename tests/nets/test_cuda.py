"""What only a GPU can show. The CPU's answers, which the other tests check, are the reference."""

from operator import call

import pytest
import torch

from robustcli.nets import Recipe, evaluate, load_model, train
from robustcli.nets.architectures import Blueprint, build
from robustcli.nets.batches import as_images
from robustcli.nets.devices import Replayer, convolutions
from robustcli.nets.learner import Learner

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SHORT = {"network": "small-cnn", "epochs": 6, "batch_size": 32, "attack_steps": 3, "crop_padding": 0}


@pytest.mark.parametrize("settings", [{}, {"mce": True, "sampler": "exp"}, {"objective": "trades"}])
def test_replayed_steps_train_the_network_that_eager_steps_do(bars, settings, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)  # else a rounding may flip a gradient's sign
    x, y = as_images(bars[0]).cuda(), torch.as_tensor(bars[1]).cuda()
    recipe, weights = Recipe(**SHORT, **settings, precision="float32", learning_rate=0.01), []
    for way in (call, Replayer()):
        torch.manual_seed(0)
        member, earlier = (build(Blueprint("small-cnn", 1, False, (3, 8, 8), 4)).cuda() for _ in range(2))
        learner = Learner(member, [earlier], recipe, 0.1, 4)
        learner._call = way
        with convolutions(exact=True):
            for step, size in enumerate([32, 32, 20, 32, 20, 32]):
                learner.step(x[step * 16 :][:size], y[step * 16 :][:size], step, 6)
        weights.append(torch.cat([tensor.detach().flatten() for tensor in member.parameters()]))
    torch.testing.assert_close(*weights, atol=1e-3, rtol=0)


def test_a_network_trained_on_the_gpu_scores_the_same_on_both_devices(bars, tmp_path):
    (done,) = train(Recipe(**SHORT), *bars, epsilon=0.1, folder=tmp_path, device="cuda")
    model, x, y = load_model(done.best), as_images(bars[0]), torch.as_tensor(bars[1])
    scores = [
        evaluate(model, x, y, epsilon=0.25, attacks=["fgsm", "pgd20"], device=device).accuracies
        for device in ("cpu", "cuda")
    ]
    assert scores[0]["clean"] > 0.9
    assert scores[1] == pytest.approx(scores[0], abs=0.03)  # the two draw other random starts
