"""Finding and reading an experiment file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from robustcli.errors import InputError, describe, unknown_name
from robustcli.files import BUNDLED
from robustcli.runner.schema import Experiment
from robustcli.strict_yaml import parse_yaml, read_small_file

EXPERIMENTS = BUNDLED / "experiments"


def bundled_experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted(EXPERIMENTS.glob("*.yaml"))}


def find_experiment(name: str) -> Path:
    """Resolve a bundled name or a path."""
    bundled, path = bundled_experiments(), Path(name)
    if name in bundled:
        return bundled[name]
    if path.is_file():
        return path
    if path.suffix or path.name != name:
        raise InputError(f"There is no experiment file {name}. Give a YAML file or one of: {', '.join(bundled)}.")
    raise unknown_name("experiment", name, bundled)


def read_experiment(path: Path, overrides: Mapping[str, Any] | None = None) -> Experiment:
    """Read and validate the file, with `overrides` in place of its top-level keys."""
    overrides = overrides or {}
    content = parse_yaml(read_small_file(path), str(path))
    try:
        content = {**content, **overrides} if isinstance(content, dict) else content
        experiment = Experiment.model_validate(content, context={"file": path})
    except ValidationError as error:
        problem = error.errors()[0]
        source = "command line" if problem["loc"] and problem["loc"][0] in overrides else path
        raise InputError(f"{source}: {describe(problem)}") from None
    if experiment.kind == "trees":
        return experiment
    repeats = experiment.repeats if "repeats" in experiment.model_fields_set else 1
    return experiment.model_copy(update={"folds": 1, "budget": 0, "repeats": repeats})
