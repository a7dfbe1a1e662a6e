"""The file of a network or an ensemble. It holds tensors and plain data, and loading it runs no code."""

from pathlib import Path
from typing import Annotated, Any, Self
from zipfile import BadZipFile, ZipFile

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor, nn

from robustcli.errors import InputError
from robustcli.files import atomic
from robustcli.nets.architectures import Average, Blueprint, build
from robustcli.nets.recipe import MAX_COPIES, NETWORKS

FORMAT = 1
MAX_CLASSES, MAX_SIDE = 100_000, 4096
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Weights = dict[str, Tensor]


class Damaged(InputError):
    """The file is no checkpoint, or is no longer one."""


class Checkpoint(BaseModel):
    """Members whose logits are averaged, and how the newest was trained."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True)

    format: int = FORMAT
    network: str
    copies: int = Field(ge=1, le=MAX_COPIES)
    standardize: bool
    shape: tuple[Side, Side, Side]
    classes: list[str] = Field(min_length=2, max_length=MAX_CLASSES)
    epsilon: float = Field(ge=0, le=1)
    settings: dict[str, Any]  # everything that the weights depend on
    members: list[Weights] = Field(default=[], max_length=100)
    epoch: int = 0  # of the newest member's weights, from 1
    history: list[dict[str, float]] = []  # of the newest member, by epoch
    training: dict[str, Any] | None = None  # in an unfinished round, what it takes to go on

    @property
    def blueprint(self) -> Blueprint:
        return Blueprint(self.network, self.copies, self.standardize, self.shape, len(self.classes))

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def save(self, path: Path) -> None:
        with atomic(path) as scratch, scratch.open("wb") as file:
            torch.save(dict(self), file)

    def to_model(self, network: str | None = None) -> Average:
        """Build the ensemble, on the CPU and in eval mode. A user's own class is imported only if given here."""
        if network is None and self.network not in NETWORKS:
            raise InputError(
                f"This checkpoint holds weights for {self.network!r:.100}, and a file may not choose code to import. "
                "If you trust that class, name it with --network or network=."
            )
        blueprint = self.blueprint._replace(network=network or self.network)
        return Average(_restore(blueprint, weights) for weights in self.members).eval()


def _restore(blueprint: Blueprint, weights: Weights) -> nn.Module:
    # Ours are built without memory, so that a false size in a file costs nothing.
    with torch.random.fork_rng(devices=[]), torch.device("meta" if blueprint.network in NETWORKS else "cpu"):
        member = build(blueprint)
    try:
        copies = {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in weights.items()}
        member.load_state_dict(copies, assign=blueprint.network in NETWORKS)
    except RuntimeError as error:
        raise InputError(f"The weights do not fit {blueprint.network}: {' '.join(str(error).split()):.200}") from None
    return member.float()


def weights_of(network: nn.Module) -> Weights:
    return {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items()}


def read_checkpoint(path: str | Path) -> Checkpoint:
    foreign = f"{path} is damaged, or is not a checkpoint of robust-boost. Name a .pt file that `run` wrote."
    try:
        with Path(path).open("rb") as file:
            if ZipFile(file).testzip():  # torch itself ignores the checksums
                raise BadZipFile
            file.seek(0)
            content = torch.load(file, map_location="cpu", weights_only=True)
        version = int(content["format"])
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a .pt file that `run` wrote.") from None
    except Exception:  # the archive and the unpickler share no narrower base class
        raise Damaged(foreign) from None
    if version != FORMAT:
        raise InputError(f"{path} has format {version}, and this robust-boost reads {FORMAT}. Upgrade robust-boost.")
    try:
        checkpoint = Checkpoint.model_validate(content)
    except ValidationError:
        raise Damaged(foreign) from None
    if not checkpoint.members:
        raise Damaged(foreign)
    return checkpoint


def load_model(path: str | Path, *, network: str | None = None) -> nn.Module:
    """Load a checkpoint as a module in eval mode, from images in [0, 1], channels first, to logits.

    For a network of your own, give its `package.module:Class` again as `network`.
    """
    return read_checkpoint(path).to_model(network)
