"""A user's own method, which an experiment file names as `package.module:Class`."""

import inspect
import sys
from functools import cache, cached_property
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from robustcli.errors import InputError
from robustcli.records.record import Job, Parameters
from robustcli.runner.method import Method
from robustcli.runner.methods import METHODS
from robustcli.runner.sources import source_digest


class OwnMethod(Method):
    """Its source stands in for a revision."""

    @cached_property
    def version(self) -> str:
        return f"source-{source_digest(self.builder.partition(':')[0], self._builder)}"

    @property
    def defaults(self) -> Parameters:
        return {}  # they need not be plain data, and they are in the source

    def validate(self, parameters: Parameters) -> None:
        """Also refuse a model that could be fitted but not verified."""
        from robustcli.model.importers import check_importable  # slow to import

        try:
            super().validate(parameters)
            check_importable(self.build(parameters, epsilon=0.0, random_state=0))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"Cannot build {self.name}: {type(error).__name__}: {error}. "
                "It must return a scikit-learn classifier when called with its `parameters`."
            ) from None

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        """A constructor with `**keywords` is taken to pass them on to its base class."""
        constructors = [vars(kind).get("__init__") for kind in getattr(self._builder, "__mro__", ())]
        arguments: dict[str, Any] = {}
        for function in filter(None, [self._builder, *constructors]):
            signature = inspect.signature(function).parameters.values()
            arguments |= {a.name: a.default for a in signature if a.kind in (a.KEYWORD_ONLY, a.POSITIONAL_OR_KEYWORD)}
            if not any(argument.kind == argument.VAR_KEYWORD for argument in signature):
                break
        arguments.pop("self", None)
        return arguments


def is_own(name: str) -> bool:
    return ":" in name


def method_named(name: str) -> Method:
    """The method of a job or a checked entry."""
    return _load(name) if is_own(name) else METHODS[name]


def own_code(job: Job) -> str | None:
    """The `package.module:Class` of the user's that the job builds, if any."""
    name = job.parameters["network"] if job.kind == "networks" else job.method
    return name if is_own(name) else None


def search_beside(experiment: Path) -> None:
    """Make modules beside the file and in the working folder importable, here and in workers started later.

    They come last, so that a stray `random.py` there replaces nothing.
    """
    sys.path += [str(folder) for folder in (experiment.resolve().parent, Path.cwd()) if str(folder) not in sys.path]
    invalidate_caches()


@cache
def _load(name: str) -> OwnMethod:
    module_name, _, attribute = name.partition(":")
    if not all(part.isidentifier() for part in (*module_name.split("."), attribute)):
        raise InputError(f"{name!r} is not of the form package.module:Class. For mine.py, write mine:Class.")
    try:
        module = import_module(module_name)
    except (Exception, SystemExit) as error:
        absent = isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}.")
        remedy = "Install it, or put it beside the experiment file or in the working folder."
        raise InputError(
            f"Cannot import {module_name}: {type(error).__name__}: {error}. "
            + (remedy if absent else f"`python -c 'import {module_name}'` shows where.")
        ) from None
    if not callable(getattr(module, attribute, None)):
        raise InputError(
            f"{getattr(module, '__file__', None) or module_name} has no class {attribute}. "
            "Check the spelling, and that no installed module has the same name as yours."
        )
    return OwnMethod(name, title=attribute, builder=name, revision=0, summary="")
