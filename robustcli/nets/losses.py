"""The margin cross-entropy, and the other losses of logits. All but `mce_loss` give one value per image."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from robustcli.errors import InputError


def mce_loss(
    logits: Tensor, y: Tensor, *, omega: float = 1.0, reduction: Literal["mean", "sum", "none"] = "mean"
) -> Tensor:
    """MCE-A: `CE(z, y) + omega * mean over y' != y of CE(-z, y')`, for logits (n, K) and class indices (n,).

    It is a drop-in for `cross_entropy`, which is `omega=0`. With K > 2 it levels off above ln(K - 1), not at 0.
    """
    if logits.ndim != 2 or logits.shape[1] < 2 or y.shape != logits.shape[:1] or y.is_floating_point():
        raise InputError(
            "mce_loss takes logits of shape (n, K) with K >= 2, and class indices of shape (n,); "
            f"got {tuple(logits.shape)} and {y.dtype} {tuple(y.shape)}."
        )
    if reduction not in ("mean", "sum", "none"):
        raise InputError(f"reduction is mean, sum or none, not {reduction!r}.")
    losses = mce_all(logits.to(torch.promote_types(logits.dtype, torch.float32)), y.long(), omega)
    return losses if reduction == "none" else getattr(losses, reduction)()


def ce(logits: Tensor, y: Tensor) -> Tensor:
    return cross_entropy(logits, y, reduction="none")


def mce_all(logits: Tensor, y: Tensor, omega: float) -> Tensor:
    if not omega:
        return ce(logits, y)
    rivals = torch.log_softmax(-logits, dim=1).scatter(1, y[:, None], 0.0)
    return ce(logits, y) - omega / (logits.shape[1] - 1) * rivals.sum(dim=1)


def mce_pair(logits: Tensor, y: Tensor, rival: Tensor, omega: float) -> Tensor:
    return ce(logits, y) + omega * ce(-logits, rival)


def without_label(scores: Tensor, y: Tensor) -> Tensor:
    """Put minus infinity at each image's own class."""
    return scores.scatter(1, y[:, None], -torch.inf)


def margin(logits: Tensor, y: Tensor) -> Tensor:
    """Carlini and Wagner's loss: the best rival's lead. Its gradient's sign does not depend on the logits' scale."""
    return without_label(logits, y).amax(dim=1) - logits.gather(1, y[:, None])[:, 0]


def rivals_odds(logits: Tensor, y: Tensor) -> Tensor:
    """ln((1 - p_y) / p_y). Its gradient points as the cross-entropy's does, but does not underflow as p_y nears 1."""
    return without_label(logits, y).logsumexp(dim=1) - logits.gather(1, y[:, None])[:, 0]


def scaled_odds(logits: Tensor, y: Tensor) -> Tensor:
    """`rivals_odds` of ten times the logits, since small ones blunt the cross-entropy."""
    return rivals_odds(10 * logits, y)


def kl(clean: Tensor, attacked: Tensor) -> Tensor:
    """KL(softmax(clean) ‖ softmax(attacked)), from logarithms: a probability that underflows must not give NaN."""
    own, other = clean.log_softmax(dim=1), attacked.log_softmax(dim=1)
    return (own.exp() * (own - other)).sum(dim=1)
