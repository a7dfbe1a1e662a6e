"""A threshold on the probability of either of two classes. A model only knows one on that of the second."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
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
    # Averaged trees and a softmax work out each class's probability apart. A stored threshold keeps only one fraction.
    if (
        model.link.kind != "logistic"
        and model.link.odds == 1
        and not (model.link.kind == "fraction" and model.threshold)
    ):
        return _with_classes_swapped(model).at_threshold(cut_off.threshold)
    # Otherwise the first class's probability is 1 - p, in the library's precision. Floats sort as their bits do.
    real, bits = (np.float32, np.int32) if model.link.float32 else (np.float64, np.int64)

    def second(rank: int) -> Any:
        return bits(rank).view(real)

    below_one = range(int(real(1).view(bits)))
    least = bisect_left(below_one, True, key=lambda rank: bool(1 - second(rank) < cut_off.threshold))
    if least == len(below_one):
        raise InputError(f"This model's probabilities are too coarse for --threshold {cut_off.threshold:g}. Raise it.")
    return model.at_threshold(float(second(least)))


def _with_classes_swapped(model: Model) -> Model:
    """Its rule for choosing a class is not swapped, so it must be given a threshold."""
    trees, threat, probabilities = model.trees, model.threat, model.oracle_proba
    return replace(
        model,
        trees=trees._replace(values=trees.values[:, ::-1].copy(), base=trees.base[::-1].copy()),
        classes=model.classes[::-1].copy(),
        threat=threat._replace(movers=threat.movers[::-1].copy()) if threat else None,
        oracle_proba=(lambda table: probabilities(table)[:, ::-1]) if probabilities else None,
    )


def describe_cut_off(cut_off: CutOff | None) -> Iterator[str]:
    if cut_off:
        yield f"Threshold: {printable(cut_off.positive)} is predicted from a probability of {cut_off.threshold:g}."
