"""A network's stand-in for attacks, which run it tens of times for each change of its weights."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from robustcli.nets.architectures import ConvNorm, is_ours
from robustcli.nets.devices import run_in
from robustcli.nets.shortcuts import take_shortcuts


class Twin(nn.Module):
    """`source` as in eval mode, with no weight gradients, BatchNorm folded, and weights already cast to `dtype`.

    Gradients with respect to the images pass through all of it. `source` itself is never run or changed.
    """

    def __init__(self, source: nn.Module, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.network, self.dtype = deepcopy(source), dtype
        self.layout = layout_for(source)
        self._folds: list[tuple[ConvNorm, nn.Conv2d]] = []
        for original, copy in list(zip(source.modules(), self.network.modules(), strict=True)):
            if isinstance(original, ConvNorm) and isinstance(copy, ConvNorm) and is_ours(original):
                copy.conv.bias = nn.Parameter(torch.empty_like(original.norm.bias))
                copy.add_module("norm", nn.Identity())
                self._folds.append((original, copy.conv))
            elif type(original) in (nn.Conv2d, nn.Linear):
                copy.to(dtype)
        self.network.zero_grad()
        self.eval().requires_grad_(False).to(memory_format=self.layout)
        if is_ours(source):
            take_shortcuts(self.network)
        folded = {id(tensor) for _, conv in self._folds for tensor in conv.parameters()}
        originals = source.state_dict(keep_vars=True)
        self._plain = [
            (originals[name], tensor)
            for name, tensor in self.network.state_dict(keep_vars=True).items()
            if isinstance(tensor, Tensor) and id(tensor) not in folded
        ]
        self.refresh()

    @torch.no_grad()
    def refresh(self) -> None:
        """Catch up with the source, in place."""
        for original, copy in self._plain:
            copy.copy_(original)
        for pair, conv in self._folds:  # `fuse_conv_bn_weights` is slower, as it makes new tensors
            norm = pair.norm
            assert conv.bias is not None and norm.running_mean is not None and norm.running_var is not None
            scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
            torch.mul(pair.conv.weight, scale[:, None, None, None], out=conv.weight)
            conv.bias.copy_(norm.bias - norm.running_mean * scale)

    def forward(self, images: Tensor) -> Tensor:
        return run_in(self.dtype, self.network, images.contiguous(memory_format=self.layout))


def layout_for(network: nn.Module) -> torch.memory_format:
    """Channels last is faster, but breaks the `view` with which many users' networks flatten their features."""
    return torch.channels_last if is_ours(network) else torch.contiguous_format
