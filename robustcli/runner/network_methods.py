"""The methods of the margin-boosting paper: each is a recipe with a few fields fixed."""

from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar

from pydantic import ValidationError

from robustcli.errors import InputError, describe, unknown_name
from robustcli.nets.recipe import PRESETS, Recipe, Scoring
from robustcli.records.folder import CHECKPOINTS
from robustcli.records.record import Job, Kind, Parameters
from robustcli.runner.method import Method
from robustcli.runner.sources import source_digest

_REVISION = 1
# Fields of a recipe that only some methods offer, or none.
_SPECIAL = {
    *("deeper", "copies", "objective", "mce", "omega", "beta", "mirrored", "gair_lambda", "gair_from"),
    *("rounds", "init", "update", "freeze", "sampler", "eta"),
}


@dataclass(frozen=True)
class NetworkMethod(Method):
    """Its parameters are a `preset`, the common fields of `Recipe` with its `own`, and those of `Scoring`."""

    kind: ClassVar[Kind] = "networks"
    fixed: Parameters = field(default_factory=dict)
    own: Parameters = field(default_factory=dict)  # with their defaults

    @property
    def defaults(self) -> Parameters:
        common = Recipe().model_dump(mode="json", exclude=_SPECIAL) | {"flip": None}  # as suits the dataset
        return {"preset": None} | common | self.own | Scoring().model_dump()

    @property
    def parameter_names(self) -> list[str]:
        return list(self.defaults)

    def resolve(self, given: Parameters) -> Parameters:
        preset = given.get("preset")
        if preset is not None and (not isinstance(preset, str) or preset not in PRESETS):
            raise unknown_name("preset", str(preset), PRESETS)
        parameters = self.defaults | PRESETS.get(str(preset), {}) | given
        recipe, scoring = self.settings(parameters, mirrored=True)
        spelt = {"network": recipe.network, "attacks": scoring.attacks}
        return {name: spelt.get(name, parameters[name]) for name in self.defaults}

    def version_with(self, parameters: Parameters) -> str:
        """The source of a user's network counts, as that of a user's tree model does."""
        module, own, _ = parameters["network"].partition(":")
        if not own:
            return self.version
        try:
            builder = resolve_name(parameters["network"])
        except Exception as error:
            raise InputError(
                f"Cannot import the network {parameters['network']}: {type(error).__name__}: {error}. "
                "Install it, or put it beside the experiment file or in the working folder."
            ) from None
        return f"{self.version}+source-{source_digest(module, builder)}"

    def settings(self, parameters: Parameters, *, mirrored: bool) -> tuple[Recipe, Scoring]:
        """Sort resolved parameters into their two models. Every model is scored by PGD-20."""
        training = {name: value for name, value in parameters.items() if name in Recipe.model_fields} | self.fixed
        try:
            recipe = Recipe.model_validate(training | ({"flip": mirrored} if training["flip"] is None else {}))
            scoring = Scoring.model_validate({name: parameters[name] for name in Scoring.model_fields})
        except ValidationError as error:
            raise InputError(f"Bad parameter for {self.name}: {describe(error.errors()[0])}") from None
        return recipe, Scoring.model_validate(dict(scoring) | {"attacks": [*scoring.attacks, "pgd20"]})

    def _check_values(self, parameters: Parameters) -> None:
        self.resolve(parameters)


def checkpoint_folder(job: Job) -> Path:
    """Relative to the output folder. It depends on the training alone, so other attacks or more rounds reuse that."""
    training = {name: value for name, value in job.parameters.items() if name not in (*Scoring.model_fields, "rounds")}
    alike = job.model_copy(
        update={"parameters": training, "verifier_version": 0, "seed": job.random_state, "repeat": 0}
    )
    return Path(CHECKPOINTS, f"{job.method}-seed{job.random_state}-{alike.key[:12]}")


def _row(name: str, title: str, summary: str, own: Parameters, **fixed: object) -> NetworkMethod:
    return NetworkMethod(name, title, "robustcli.nets:train", _REVISION, summary, fixed=fixed, own=own)


def _with_and_without_mce(title: str, summary: str, objective: str, **own: object) -> list[NetworkMethod]:
    name, own = title.lower(), {"network": "wrn-34-10", **own}
    further = {"omega": 1.0} | ({"mirrored": False} if objective == "trades" else {})
    return [
        _row(name, title, summary, own, objective=objective),
        _row(
            f"{name}-mce", f"{title} + MCE", f"{title} with the MCE loss", own | further, objective=objective, mce=True
        ),
    ]


def _both_starts(name: str, title: str, summary: str, own: Parameters, **fixed: object) -> list[NetworkMethod]:
    own = {"rounds": 5, "freeze": "last", **own}
    return [
        _row(f"{name}-rndinit", f"{title} + RndInit", f"{summary}, fresh members", own, init="random", **fixed),
        _row(f"{name}-perinit", f"{title} + PerInit", f"{summary}, copied members", own, init="persistent", **fixed),
    ]


NETWORK_ROWS = (
    *_with_and_without_mce("AT", "adversarial training", "at"),
    *_with_and_without_mce("TRADES", "clean loss plus a divergence", "trades", beta=6.0),
    *_with_and_without_mce("MART", "more weight on errors", "mart", beta=6.0),
    *_with_and_without_mce("GAIR", "more weight near the boundary", "gair", gair_lambda=-1.0, gair_from=0.5),
    *_with_and_without_mce("AWP", "AT at attacked weights", "at", awp_gamma=0.01),
    _row("wider", "Wider model", "AT of five networks as one", {"copies": 5}),
    _row("deeper", "Deeper model", "AT of a deeper network", {}, deeper=True),
    *_both_starts("robboost", "RobBoost", "greedy boosting", {}, update="ensemble"),
    *_both_starts(
        "mrboost-nn", "MRBoost.NN", "margin boosting", {"omega": 1.0, "sampler": "all", "eta": 1.0}, mce=True
    ),
)
