"""A row of the registry of methods."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from importlib import metadata
from pkgutil import resolve_name
from typing import Any, ClassVar

from robustcli.errors import InputError, unknown_name
from robustcli.records.record import Kind, Parameters

GIVEN_BY_THE_JOB = ("epsilon", "random_state")
# The experiments have no use for these, so no job lists them.
_ONLY_IF_SET = ("class_weight", "threshold", "verbose", "n_jobs")


@dataclass(frozen=True)
class Method:
    """How to build one kind of model.

    `builder` is the import path of a class or function that returns a scikit-learn classifier. Its signature gives
    the method's parameters and their defaults. Raise `revision` whenever the same job would fit another model:
    saved records of other revisions, or of another release of `library`, are then run again.
    """

    kind: ClassVar[Kind] = "trees"
    name: str
    title: str
    builder: str
    revision: int
    summary: str
    library: str | None = None
    # CPU seconds per million values of a table and 100 estimators. It only decides which jobs start first.
    pace: float | None = field(default=None, kw_only=True)

    @property
    def version(self) -> str:
        return (
            f"{self.revision}+{self.library}-{metadata.version(self.library)}" if self.library else f"{self.revision}"
        )

    @property
    def defaults(self) -> Parameters:
        return {name: self._arguments[name] for name in self.parameter_names if name not in _ONLY_IF_SET}

    @property
    def parameter_names(self) -> list[str]:
        return [name for name in self._arguments if name not in GIVEN_BY_THE_JOB]

    def resolve(self, given: Parameters) -> Parameters:
        """Return every parameter's value."""
        return self.defaults | given

    def version_with(self, parameters: Parameters) -> str:
        return self.version

    def build(self, parameters: Parameters, *, epsilon: Any, random_state: int) -> Any:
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
        self._check_values(parameters)

    def _check_values(self, parameters: Parameters) -> None:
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
