"""Choosing the device and its precision, and replaying work on a GPU without Python."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor

from robustcli.errors import InputError

_WARM_UPS = 3
Tensors = tuple[Tensor, ...]


def find_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` is a GPU if there is one."""
    device = torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)
    if device.type == "cuda" and not torch.cuda.is_available():
        cause = "torch finds no GPU; `nvidia-smi` should list one" if torch.version.cuda else "this torch lacks CUDA"
        raise InputError(f"Cannot use the device cuda: {cause}. Use --device cpu or auto.")
    return device


def visible_cards() -> list[str]:
    """The GPUs, as CUDA_VISIBLE_DEVICES must name them in a child."""
    count, named = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [card.strip() for card in named.split(",")][:count] if named else list(map(str, range(count)))


def training_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the hardware computes in it, as emulating it is slower than float32."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(get_host_cpu_features().get(feature) for feature in ("avx512bf16", "amx-bf16"))
    return torch.bfloat16 if native else torch.float32


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} CPU thread(s)"


def run_in(dtype: torch.dtype, network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """Return float32 logits from convolutions and matrix products in `dtype`."""
    if dtype == torch.float32:
        return network(images)
    with torch.autocast(images.device.type, dtype, cache_enabled=False):  # a CUDA graph must not keep casts
        return network(images).float()


@contextmanager
def convolutions(*, exact: bool) -> Iterator[None]:
    """Either let cuDNN try out its algorithms, or keep to true float32: its default rounds inputs to 10 bits."""
    backends: Any = torch.backends
    operators = (backends.cudnn.conv, backends.cuda.matmul, backends.mkldnn.conv, backends.mkldnn.matmul)
    wanted = [
        (backends.cudnn, "benchmark", not exact),
        *((part, "fp32_precision", "ieee") for part in operators if exact),
    ]
    with ExitStack() as stack:
        for owner, name, value in wanted:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


def own_randomness(device: torch.device) -> AbstractContextManager:
    """Seeding inside this block leaves the caller's random numbers as they were."""
    return torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])


class Replayer:
    """Records one function as a CUDA graph, once per batch size, and replays it.

    The function must draw no random numbers, never wait for the GPU, and be harmless to run more than once.
    """

    def __init__(self) -> None:
        self._recordings: dict[int, tuple[torch.cuda.CUDAGraph, Tensors, Tensors]] = {}

    def __call__(self, function: Callable[..., Tensors], *arguments: Tensor) -> Tensors:
        with torch.cuda.device(arguments[0].device):
            if (size := len(arguments[0])) not in self._recordings:
                self._recordings[size] = _record(function, tuple(argument.clone() for argument in arguments))
            graph, inputs, outputs = self._recordings[size]
            for room, argument in zip(inputs, arguments, strict=True):
                room.copy_(argument)
            graph.replay()
            return tuple(output.clone() for output in outputs)


def _record(function: Callable[..., Tensors], inputs: Tensors) -> tuple[torch.cuda.CUDAGraph, Tensors, Tensors]:
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(_WARM_UPS):
            function(*inputs)
    torch.cuda.current_stream().wait_stream(side)
    gc.collect()  # freeing an old graph during the recording would spoil it
    with torch.cuda.graph(graph):
        return graph, inputs, function(*inputs)
