"""Names for the classes of a model that knows only their numbers."""

from dataclasses import replace

import numpy as np

from robustcli.errors import InputError
from robustcli.model.model import Model


def with_classes(model: Model, names: str | None) -> Model:
    """Name the classes of a model file that only numbers them."""
    if names is None:
        return model
    classes = [name.strip() for name in names.split(",")]
    if model.classes.tolist() != list(range(len(model.classes))):
        raise InputError("This model knows its classes by name. Leave --classes out.")
    if len(set(classes)) != len(classes) or len(classes) != len(model.classes):
        raise InputError(f"--classes needs {len(model.classes)} different names, in the model's order, with commas.")
    return replace(model, classes=np.array(classes, object))
