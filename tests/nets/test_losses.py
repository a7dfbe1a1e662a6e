import math

import pytest
import torch
from torch.nn.functional import cross_entropy, kl_div
from torch.testing import assert_close

from robustcli.errors import InputError
from robustcli.nets import Recipe, mce_loss
from robustcli.nets.losses import kl, mce_pair
from robustcli.nets.objectives import Targets, attack_loss, draw_from_pool, gair_weights, update_loss
from robustcli.nets.recipe import PRESETS


def test_the_values_and_gradient_worked_out_by_hand():
    logits, y = torch.tensor([[2.0, 0.0, -1.0]], requires_grad=True), torch.tensor([0])
    pairs = [mce_pair(logits, y, torch.tensor([rival]), 1.0).item() for rival in (1, 2)]
    assert pairs == pytest.approx([1.518858, 0.518858], abs=1e-6)
    assert mce_loss(logits, y, omega=0).item() == pytest.approx(0.169846, abs=1e-6)
    loss = mce_loss(logits, y)
    assert loss.item() == pytest.approx(1.018858, abs=1e-6)
    loss.backward()
    assert logits.grad[0].tolist() == pytest.approx([-0.1913, 0.3547, -0.1634], abs=1e-4)


def test_two_classes_double_the_cross_entropy_and_ten_level_off():
    logits, y = torch.randn(50, 2), torch.randint(2, (50,))
    assert_close(mce_loss(logits, y, reduction="none"), 2 * cross_entropy(logits, y, reduction="none"))
    assert mce_loss(1e4 * torch.eye(10).bfloat16(), torch.arange(10)).item() == pytest.approx(math.log(9))


@pytest.mark.parametrize(("shape", "y"), [((3, 1), [0] * 3), ((3,), [0] * 3), ((3, 2), [0] * 2), ((1, 2), [0.5])])
def test_other_shapes_are_refused(shape, y):
    with pytest.raises(InputError, match="class indices"):
        mce_loss(torch.zeros(shape), torch.tensor(y))


def test_kl_is_torchs_and_survives_a_probability_of_zero():
    clean, attacked = torch.randn(2, 5, 4)
    assert_close(kl(clean, attacked), kl_div(attacked.log_softmax(1), clean.softmax(1), reduction="none").sum(1))
    extreme = torch.tensor([[0.0, -500.0], [-500.0, 0.0]], requires_grad=True)
    kl(extreme[:1], extreme[1:]).backward()
    assert extreme.grad.isfinite().all()


def by_hand(z, clean, y, rival):
    """Each method's (attack, update) for one image, from probabilities and plain sums."""
    p, q, others = clean.softmax(0), z.softmax(0), [c for c in range(4) if c != y]
    ce, divergence = -q[y].log(), (p * (p / q).log()).sum()
    mirror = ((-clean).softmax(0) * ((-clean).softmax(0) / (-z).softmax(0)).log()).sum()
    away, clean_away = -(-z).softmax(0).log(), -(-clean).softmax(0).log()
    mce, clean_mce = ce + away[others].mean(), -p[y].log() + clean_away[others].mean()
    mart = -(1.0001 - q[others].max()).log() + 6 * (1 - p[y]) * divergence
    return [
        ({}, ce, ce),
        ({"mce": True}, mce, mce),
        ({"objective": "trades"}, divergence, -p[y].log() + 6 * divergence),
        ({"objective": "trades", "mce": True}, divergence, clean_mce + 6 * divergence),
        (
            {"objective": "trades", "mce": True, "mirrored": True},
            divergence + mirror,
            clean_mce + 6 * (divergence + mirror),
        ),
        ({"objective": "mart"}, ce, ce + mart),
        ({"objective": "mart", "mce": True}, mce, mce + mart),
        ({"mce": True, "sampler": "rnd"}, ce + away[rival], ce + away[rival]),
        ({"mce": True, "sampler": "max"}, ce + away[others].max(), ce + away[rival]),
    ]


@pytest.mark.parametrize("y", range(4))
def test_every_objective_is_its_formula(y):
    (z, clean), rival = torch.randn(2, 4, dtype=torch.float64), (y + 1) % 4
    for settings, attack, update in by_hand(z, clean, y, rival):
        targets = Targets(torch.tensor([y]), torch.tensor([rival]), clean[None] if "objective" in settings else None)
        assert_close(attack_loss(Recipe(**settings), z[None], targets)[0], attack)
        assert_close(update_loss(Recipe(**settings), z[None], targets)[0], update)


def test_gairs_weights():
    survived = torch.arange(11)
    expected = (1 + torch.tanh(-1.0 + 5 - survived.double())) / 2
    assert_close(gair_weights(Recipe(), survived), (expected / expected.mean()).float())
    assert_close(gair_weights(Recipe(gair_lambda=-500.0), torch.full((3,), 10)), torch.ones(3))


def test_the_exponential_sampler_draws_by_its_density():
    logits, y = torch.randn(2, 3, 3), torch.tensor([0, 1, 2])
    expected, counts = torch.zeros(2, 2, 3, 3)
    for step, image, rival in torch.cartesian_prod(torch.arange(2), y, y).tolist():
        loss = mce_pair(logits[step, image][None], y[image][None], torch.tensor([rival]), 1.0)
        expected[step, image, rival] = (rival != image) * (0.5 * loss[0]).exp()
    many = logits.repeat(1, 10_000, 1)
    steps, images, rivals = draw_from_pool(Recipe(mce=True, sampler="exp", eta=0.5), many, y.repeat(10_000))
    counts.index_put_((steps, images % 3, rivals), torch.ones(()), accumulate=True)
    assert_close(counts / counts.sum(), expected / expected.sum(), atol=0.01, rtol=0)


def test_schedules_drop_at_the_stated_epochs():
    assert [Recipe().rate_at(done / 100) for done in (0, 49.9, 50, 75)] == pytest.approx([0.1, 0.1, 0.01, 0.001])
    gair = Recipe(**PRESETS["gair"])
    assert [gair.rate_at((epoch - 1) / 120) for epoch in (59, 60, 90, 110)] == pytest.approx([0.1, 0.01, 0.001, 0.0005])
    assert all(Recipe(**preset).epochs >= 76 for preset in PRESETS.values())
