"""A threshold on the probability of either of two classes. A model only knows one on that of the second."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from robustcli.errors import InputError, printable
from robustcli.model.model import Model
from robustcli.names import find_name


class CutOff(NamedTuple):
    """The class `positive` is predicted from the probability `threshold` on."""

    threshold: float
    positive: Any


def cut_off_of(model: Model, threshold: float | None = None, positive: str | None = None) -> CutOff | None:
    """The cut-off that the options ask for, or else the model's own."""
    if positive is None:
        threshold = threshold or model.threshold
        return CutOff(threshold, model.classes.tolist()[-1]) if threshold else None
    if threshold is None:
        raise InputError("--positive names the class that --threshold is about. Give that too.")
    return CutOff(threshold, find_name("class", positive, model.classes.tolist()))


def at_cut_off(model: Model, cut_off: CutOff) -> Model:
    """Return the model that predicts by this cut-off."""
    if cut_off.positive != model.classes[0]:
        return model.at_threshold(cut_off.threshold)
    # The first class's probability is 1 - p, rounded as the library rounds it. Floats sort as their bits do.
    real, bits = (np.float32, np.int32) if model.link.float32 else (np.float64, np.int64)

    def second(rank: int) -> Any:
        return bits(rank).view(real)

    below_one = range(int(real(1).view(bits)))
    least = bisect_left(below_one, True, key=lambda rank: bool(1 - second(rank) < cut_off.threshold))
    if least == len(below_one):
        raise InputError(f"This model's probabilities are too coarse for --threshold {cut_off.threshold:g}. Raise it.")
    return model.at_threshold(float(second(least)))


def describe_cut_off(cut_off: CutOff | None) -> Iterator[str]:
    if cut_off:
        yield f"Threshold: {printable(cut_off.positive)} is predicted from a probability of {cut_off.threshold:g}."
