"""Layers that give a twin the same gradient sooner, where torch's own backward pass is slow on a CPU."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad

from robustcli.nets.architectures import ConvNorm

_FEW_CHANNELS = 16  # with more, oneDNN's own way is as fast


def take_shortcuts(network: nn.Module) -> None:
    """Swap layers in place, in a frozen network with the channels last. On a GPU it is left as it is."""
    if not all(tensor.is_cpu for tensor in network.parameters()):
        return
    for part in list(network.modules()):
        if isinstance(part, ConvNorm) and _Halving.suits(part.conv):
            part.add_module("conv", _Halving(part.conv))
        for name, layer in list(part.named_children()):
            if type(layer) is nn.Flatten:
                part.add_module(name, _Flatten(layer.start_dim, layer.end_dim))


class _Halving(nn.Module):
    """A convolution of stride 2 from few channels, whose gradient fills little of a vector register per pixel."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        halves = conv.kernel_size in ((3, 3), (4, 4)) and (conv.stride, conv.padding) == ((2, 2), (1, 1))
        return halves and conv.in_channels <= _FEW_CHANNELS

    def forward(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return conv2d(x, self.weight, self.bias, stride=2, padding=1)
        return _ByBlocks.apply(x, self.weight, self.bias)


class _ByBlocks(torch.autograd.Function):
    """Finds the gradient of each 2 x 2 block of pixels at once, by a convolution with four times the channels."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        context.weight, context.sides = weight, x.shape[2:]
        return conv2d(x, weight, bias, stride=2, padding=1)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor, None, None]:
        (after, before, size, _), (height, width) = context.weight.shape, context.sides
        taps = pad(context.weight, (0, 4 - size) * 2).view(after, before, 2, 2, 2, 2)
        kernel = taps.permute(3, 5, 1, 0, 2, 4).reshape(4 * before, after, 2, 2)
        # Mirroring the slope, not the kernel, keeps oneDNN's order of summing, and so its rounding.
        blocks = conv2d(slope.flip(2, 3), kernel, padding=1).permute(0, 2, 3, 1)
        n_images, lines, columns, _ = blocks.shape
        order = _reading_order(lines, columns)
        pairs = blocks.reshape(n_images, len(order), 2 * before).index_select(1, order)
        padded = pairs.view(n_images, 2 * lines, 2 * columns, before)
        return padded[:, 1 : height + 1, 1 : width + 1].permute(0, 3, 1, 2), None, None


@lru_cache
def _reading_order(lines: int, columns: int) -> Tensor:
    """Where each pair of pixels of the image lies among the upper and lower halves of the mirrored blocks."""
    return torch.arange(2 * lines * columns, device="cpu").view(lines, columns, 2).flip(0, 1).transpose(1, 2).flatten()


class _Flatten(nn.Flatten):
    """Hands its gradient back with the channels last. A ReLU's backward pass is not vectorised over two layouts."""

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad and x.ndim == 4:
            x.register_hook(lambda slope: slope.contiguous(memory_format=torch.channels_last))
        return super().forward(x)
