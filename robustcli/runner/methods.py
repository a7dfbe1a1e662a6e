"""The registry of methods. Adding a method is adding a row."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pkgutil import resolve_name
from typing import Any

from robustcli.errors import InputError, unknown_name
from robustcli.records.record import Parameters

GIVEN_BY_THE_JOB = ("epsilon", "random_state")


@dataclass(frozen=True)
class Method:
    """How to build one kind of model.

    `builder` is the import path of a class or function that returns a scikit-learn classifier. Its signature gives
    the method's parameters and their defaults. Raise `revision` whenever the same job would fit another model:
    saved records of other revisions, or of another release of `library`, are then run again.
    """

    name: str
    title: str
    builder: str
    revision: int
    summary: str
    library: str | None = None

    @property
    def version(self) -> str:
        return (
            f"{self.revision}+{self.library}-{metadata.version(self.library)}" if self.library else f"{self.revision}"
        )

    @property
    def defaults(self) -> Parameters:
        return {name: self._arguments[name] for name in self.parameter_names}

    @property
    def parameter_names(self) -> list[str]:
        return [name for name in self._arguments if name not in GIVEN_BY_THE_JOB]

    def build(self, parameters: Parameters, *, epsilon: float, random_state: int) -> Any:
        """Return an unfitted model. It is told epsilon and the seed only if it takes them."""
        given = {"epsilon": epsilon, "random_state": random_state}
        taken = {name: value for name, value in given.items() if name in self._arguments}
        return self._builder(**deepcopy(parameters), **taken)  # a model may change a list that it is given

    def validate(self, parameters: Parameters) -> None:
        """Refuse unknown parameters and bad values, without fitting."""
        for name in parameters:
            if name in GIVEN_BY_THE_JOB:
                raise InputError(
                    f"{name!r} is not set per method. Use the experiment's `epsilon` (or a dataset's) and `seed`."
                )
            if name not in self.parameter_names:
                raise unknown_name(f"{self.name} parameter", name, self.parameter_names)
        model = self.build(parameters, epsilon=0.0, random_state=0)
        try:
            for part in (model, *getattr(model, "get_params", dict)().values()):
                if hasattr(part, "_parameter_constraints"):
                    part._validate_params()
        except ValueError as error:
            raise InputError(f"Bad parameter for {self.name}: {error}") from None

    @cached_property
    def _builder(self) -> Callable[..., Any]:
        return resolve_name(self.builder)

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        return {name: argument.default for name, argument in inspect.signature(self._builder).parameters.items()}


_ORDINARY = "robustcli.runner.ordinary"
_ROWS = (
    Method("fprdt", "FPRDT", "robustcli:FPRDTClassifier", 1, "provably robust tree"),
    Method("decision-tree", "Decision tree", f"{_ORDINARY}:decision_tree", 1, "ordinary tree", "scikit-learn"),
    Method("rigdt-h", "RIGDT-h", "robustcli:RIGDTClassifier", 1, "robust impurity, four attacks"),
    Method("groot", "GROOT", "robustcli:GROOTClassifier", 1, "robust impurity, best attack"),
    Method("treant", "TREANT", "robustcli:TREANTClassifier", 1, "robust least squares"),
    Method("roct", "ROCT", "robustcli:ROCTClassifier", 1, "optimal shallow tree (CP-SAT)", "ortools"),
    Method("prb-tree", "PRB tree", "robustcli:PRBTreeClassifier", 1, "robust exponential loss"),
    Method("pradaboost", "PRAdaBoost", "robustcli:PRAdaBoostClassifier", 1, "provably robust boosting"),
    Method("adaboost", "AdaBoost", "robustcli:SAMMEClassifier", 2, "ordinary boosting (SAMME)"),
    Method("random-forest", "Random forests", f"{_ORDINARY}:random_forest", 1, "ordinary forest", "scikit-learn"),
    Method("rgbdt", "RGBDT", "robustcli:RGBDTClassifier", 1, "robust gradient boosting"),
    Method("rigdt-forest", "RIGDT forests", "robustcli:RIGDTForestClassifier", 1, "forest of RIGDT-h trees"),
    Method("groot-forest", "GROOT forests", "robustcli:GROOTForestClassifier", 1, "forest of GROOT trees"),
    Method("prboosting", "PRBoosting", "robustcli:PRBoostingClassifier", 1, "boosted PRB trees"),
    Method("advboost", "AdvBoost", "robustcli:AdvBoostClassifier", 1, "boosting on attacked copies"),
)
METHODS = {method.name: method for method in _ROWS}


def find_method(name: str) -> Method:
    """Look a method up by its name or the paper's spelling, in any letter case."""
    for method in METHODS.values():
        if name.casefold() in (method.name, method.title.casefold()):
            return method
    raise unknown_name("method", name, METHODS)
