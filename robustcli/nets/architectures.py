"""The networks. Each maps images in [0, 1], channels first, to logits."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

import torch
from torch import Tensor, nn

from robustcli.errors import InputError

Shape = tuple[int, int, int]  # channels, height, width


class Blueprint(NamedTuple):
    """Everything that fixes one member's tensors."""

    network: str
    copies: int
    standardize: bool
    shape: Shape
    n_classes: int


class ConvNorm(nn.Module):
    """A convolution and its BatchNorm, which a `Twin` folds into one."""

    def __init__(self, before: int, after: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(before, after, size, stride, padding=(size - 1) // 2, bias=False)
        self.norm = nn.BatchNorm2d(after)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))


class Average(nn.Module):
    """The mean of the members' raw logits."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, images: Tensor) -> Tensor:
        return torch.stack([member(images).float() for member in self.members]).mean(dim=0)


class Standardize(nn.Module):
    """Shift and scale each channel. Inside the network, it leaves the threat model in pixels."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("deviation", torch.ones(channels, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


class _Residual(nn.Module):
    def __init__(self, layers: Sequence[nn.Module], before: int, after: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*layers)
        self.shortcut = nn.Identity() if (before, stride) == (after, 1) else ConvNorm(before, after, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).add_(self.shortcut(x)).relu_()


class _WideBlock(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(before)
        self.body = nn.Sequential(*_activated(before, after, 3, stride), nn.Conv2d(after, after, 3, 1, 1, bias=False))
        self.shortcut = None if before == after else nn.Conv2d(before, after, 1, stride, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        activated = self.norm(x).relu_()
        return self.body(activated).add_(x if self.shortcut is None else self.shortcut(activated))


def _activated(before: int, after: int, size: int = 3, stride: int = 1) -> list[nn.Module]:
    return [ConvNorm(before, after, size, stride), nn.ReLU(inplace=True)]


def _basic(before: int, after: int, stride: int) -> nn.Module:
    return _Residual([*_activated(before, after, 3, stride), ConvNorm(after, after)], before, after, stride)


def _bottleneck(before: int, after: int, stride: int) -> nn.Module:
    width = after // 4
    layers = [*_activated(before, width, 1), *_activated(width, width, 3, stride), ConvNorm(width, after, 1)]
    return _Residual(layers, before, after, stride)


Block = Callable[[int, int, int], nn.Module]


def _stages(block: Block, before: int, widths: Sequence[int], depths: Sequence[int]) -> list[nn.Module]:
    """Every stage but the first halves the image."""
    blocks = []
    for stage, (width, depth) in enumerate(zip(widths, depths, strict=True)):
        for index in range(depth):
            blocks.append(block(before, width, 2 if stage and not index else 1))
            before = width
    return blocks


def _head(width: int, n_classes: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, n_classes)]


def _resnet(block: Block, widths: Sequence[int], depths: Sequence[int], shape: Shape, n_classes: int) -> nn.Module:
    return nn.Sequential(*_activated(shape[0], 64), *_stages(block, 64, widths, depths), *_head(widths[-1], n_classes))


def _wide_resnet(shape: Shape, n_classes: int) -> nn.Module:
    stem, blocks = nn.Conv2d(shape[0], 16, 3, 1, 1, bias=False), _stages(_WideBlock, 16, (160, 320, 640), (5, 5, 5))
    return nn.Sequential(stem, *blocks, nn.BatchNorm2d(640), nn.ReLU(inplace=True), *_head(640, n_classes))


def _small_cnn(extra_blocks: int, shape: Shape, n_classes: int) -> nn.Module:
    """Four convolutions, three of them strided, as a CPU's time goes on large feature maps."""
    layers = [
        *_activated(shape[0], 16, 4, 2),
        *_activated(16, 32, 3, 2),
        *_activated(32, 64, 3, 2),
        *_activated(64, 64),
    ]
    layers += [_basic(64, 64, 1) for _ in range(extra_blocks)]
    height, width = (-(-(side // 2) // 4) for side in shape[1:])
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * height * width, n_classes))


_BUILDERS: dict[str, Callable[[Shape, int], nn.Module]] = {
    "small-cnn": partial(_small_cnn, 0),
    "small-cnn-deep": partial(_small_cnn, 4),  # about the parameters of five, as ResNet-152 is to ResNet-18
    "resnet18": partial(_resnet, _basic, (64, 128, 256, 512), (2, 2, 2, 2)),
    "resnet152": partial(_resnet, _bottleneck, (256, 512, 1024, 2048), (3, 8, 36, 3)),
    "wrn-34-10": _wide_resnet,
}


def is_ours(network: nn.Module) -> bool:
    """Does it run no code but torch's layers and this module's, and in evaluation treat each image alike and alone?

    Then it takes any layout, fits a CUDA graph, and its layers may be swapped for faster ones.
    """
    return all(map(_is_plain, network.modules()))


def _is_plain(part: nn.Module) -> bool:
    hooks = part._forward_pre_hooks, part._forward_hooks, part._backward_pre_hooks, part._backward_hooks
    by_batch = isinstance(part, nn.modules.batchnorm._BatchNorm) and part.running_mean is None
    unusual = any(hooks) or "forward" in vars(part) or by_batch or isinstance(part, nn.FractionalMaxPool2d)
    return type(part).__module__.startswith(("torch.nn.", __name__)) and not unusual


def build(blueprint: Blueprint) -> nn.Module:
    """Return one untrained member. A user's `package.module:Class` is imported."""
    builder = _BUILDERS.get(blueprint.network, partial(_own_network, blueprint.network))
    copies = [builder(blueprint.shape, blueprint.n_classes) for _ in range(blueprint.copies)]
    network = copies[0] if len(copies) == 1 else Average(copies)
    return nn.Sequential(Standardize(blueprint.shape[0]), network) if blueprint.standardize else network


def _own_network(name: str, shape: Shape, n_classes: int) -> nn.Module:
    try:
        network = resolve_name(name)(num_classes=n_classes)
        found = tuple(network.eval()(torch.zeros(2, *shape)).shape)
    except Exception as error:
        raise InputError(
            f"Cannot use the network {name}: {type(error).__name__}: {error}. Called with num_classes={n_classes}, "
            f"it must return a torch.nn.Module that takes images of shape {shape}."
        ) from None
    if found != (2, n_classes):
        raise InputError(f"The network {name} maps 2 images to shape {found}. It must give {n_classes} logits each.")
    return network.train()
