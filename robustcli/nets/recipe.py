"""The settings of training and scoring, as plain data. This module does without torch."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from robustcli.attacks import ATTACKS
from robustcli.errors import InputError, unknown_name

NETWORKS = ("small-cnn", "small-cnn-deep", "resnet18", "resnet152", "wrn-34-10")
DEEPER = {"small-cnn": "small-cnn-deep", "resnet18": "resnet152"}
MAX_COPIES = 64
EVALUATION_VERSION = 1
"""Raise it whenever the same checkpoint would score otherwise: saved records are then scored again."""


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _known(kind: str, name: str, names: tuple[str, ...]) -> Any:
    for known in names:
        if _plain(known) == _plain(name):
            return known
    raise unknown_name(kind, name, names)


def network_named(name: str) -> str:
    """One of NETWORKS in any spelling, such as ResNet-18, or a user's `package.module:Class`."""
    return name if ":" in name else _known("network", name, NETWORKS)


def attacks_named(names: Any) -> list[str]:
    """One attack or several, in any spelling, such as PGD-20. `clean` is always scored."""
    listed = names if isinstance(names, list | tuple) else str(names).split(",")
    chosen = {_known("attack", str(name), ("clean", *ATTACKS)) for name in listed}
    return [name for name in ATTACKS if name in chosen]


def divided(value: Any) -> Any:
    """Work out a fraction such as 8/255, and pass anything else on."""
    match = (
        re.fullmatch(r" *([0-9]{1,9}(?:\.[0-9]+)?) */ *([1-9][0-9]{0,8}) *", value) if isinstance(value, str) else None
    )
    return float(match[1]) / int(match[2]) if match else value


def read_epsilon(text: str) -> float:
    try:
        epsilon = float(divided(text))
    except ValueError:
        raise InputError(f"epsilon is a number or a fraction, such as 0.3 or 8/255, not {text!r}.") from None
    check_epsilon(epsilon)
    return epsilon


def check_epsilon(epsilon: float) -> None:
    if not 0 <= epsilon <= 1:
        raise InputError(f"epsilon is {epsilon:g}, but pixels lie in [0, 1]. For 8 grey levels, write 8/255.")


Count = Annotated[int, Field(ge=1, le=10**9, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Weight = Annotated[float, Field(ge=0, strict=True)]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Recipe(_Settings):
    """How to train. The defaults are the paper's AT on a ResNet-18; docs/networks.md explains each field."""

    network: Annotated[str, AfterValidator(network_named)] = "resnet18"
    deeper: bool = False
    copies: Count = Field(default=1, le=MAX_COPIES)
    standardize: bool = False

    objective: Literal["at", "trades", "mart", "gair"] = "at"
    mce: bool = False
    omega: Weight = 1.0
    beta: Weight = 6.0
    mirrored: bool = False
    gair_lambda: float = -1.0
    gair_from: Share = 0.5
    awp_gamma: Weight = 0.0
    awp_from: Share = 0.0

    rounds: Count = Field(default=1, le=100)
    init: Literal["random", "persistent"] = "random"
    update: Literal["member", "ensemble"] = "member"
    freeze: Literal["last", "best"] = "last"
    sampler: Literal["all", "rnd", "max", "exp"] = "all"
    eta: Weight = 1.0

    attack_steps: Count = Field(default=10, le=1000)
    attack_step: Positive = 0.25
    attack_start: Literal["half", "full", "normal"] = "half"
    attack_mode: Literal["eval", "train"] = "eval"

    epochs: Count = 100
    batch_size: Count = Field(default=128, ge=2)
    learning_rate: Positive = 0.1
    schedule: Literal["steps", "one-cycle"] = "steps"
    decays: list[tuple[Share, Positive]] = [(0.5, 0.1), (0.75, 0.01)]
    momentum: Share = Field(default=0.9, lt=1)
    weight_decay: Weight = 5e-4
    ema: Share = Field(default=0.0, lt=1)
    crop_padding: int = Field(default=4, ge=0, le=64, strict=True)
    flip: bool = True
    train_images: Count | None = Field(default=None, ge=2)
    validation_images: Count = 1000
    validation_steps: Count = Field(default=20, le=1000)
    precision: Literal["auto", "bfloat16", "float32"] = "auto"

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if self.deeper and self.network not in DEEPER:
            raise InputError(f"There is no deeper form of {self.network}. Choose {' or '.join(DEEPER)}.")
        if self.sampler != "all" and not (self.mce and self.objective == "at" and self.update == "member"):
            raise InputError("Samplers belong to MRBoost.NN. Set mce=true, objective=at and update=member.")
        return self

    @property
    def architecture(self) -> str:
        return DEEPER[self.network] if self.deeper else self.network

    def rate_at(self, progress: float) -> float:
        """The learning rate once this share of a round's steps is done."""
        if self.schedule == "one-cycle":
            return self.learning_rate * min((progress + 0.01) / 0.26, (1 - progress) / 0.75)
        return self.learning_rate * max([(-1.0, 1.0), *(decay for decay in self.decays if decay[0] <= progress)])[1]


class Scoring(_Settings):
    """How to score a finished model."""

    attacks: Annotated[list[str], BeforeValidator(attacks_named)] = list(ATTACKS)
    test_images: Count | None = None
    autoattack_images: Count | None = None


def _schedule(epochs: int, rate: float, decay: float, drops: dict[int, float]) -> dict[str, Any]:
    decays = [[done / epochs, factor] for done, factor in drops.items()]
    return {"epochs": epochs, "learning_rate": rate, "weight_decay": decay, "decays": decays}


_SHORT_STEPS = {"attack_step": 0.007 / 0.031, "attack_start": "normal"}
_AWP = _schedule(200, 0.1, 5e-4, {100: 0.1, 150: 0.01})
PRESETS: dict[str, dict[str, Any]] = {
    "trades": _schedule(76, 0.1, 2e-4, {74: 0.1}) | _SHORT_STEPS,
    "mart-wrn": _schedule(90, 0.1, 7e-4, {74: 0.1, 89: 0.01}) | _SHORT_STEPS,
    "mart-resnet": _schedule(120, 0.01, 3.5e-3, {74: 0.1, 89: 0.01, 99: 0.001}) | _SHORT_STEPS | {"beta": 5.0},
    "gair": _schedule(120, 0.1, 2e-4, {59: 0.1, 89: 0.01, 109: 0.005})
    | _SHORT_STEPS
    | {"attack_start": "full", "gair_from": 59 / 120},
    "awp": _AWP | {"attack_start": "full", "attack_mode": "train", "standardize": True},
    "trades-awp": _AWP | {"attack_start": "normal", "awp_gamma": 0.005, "awp_from": 9 / 200},
}
"""The baselines' own defaults, but for their radius of 0.031: the radius is always the experiment's."""
