"""A checkpoint that an earlier release wrote. Never write it again: a new format gets a new sample."""

from pathlib import Path

import torch
from torch.testing import assert_close

from robustcli.nets import load_model
from robustcli.nets.checkpoint import read_checkpoint

SAMPLE = Path(__file__).with_name("format-1.pt")


def test_every_field_is_read():
    saved, checkpoint = torch.load(SAMPLE, weights_only=True), dict(read_checkpoint(SAMPLE))
    assert_close(checkpoint["members"], saved.pop("members"), rtol=0, atol=0)
    assert {name: checkpoint[name] for name in saved} == saved
    assert (saved["classes"], saved["shape"], saved["epsilon"]) == (["4", "9"], (1, 28, 28), 0.1)


def test_the_network_gives_the_same_logits():
    logits = load_model(SAMPLE)(torch.linspace(0, 1, 2 * 28 * 28).reshape(2, 1, 28, 28))
    assert_close(logits, torch.tensor([[-0.225805, 0.262451], [-0.425906, 1.390230]]), rtol=0, atol=1e-4)
