"""Putting a threat into words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from robustcli.errors import printable
from robustcli.model.model import Model
from robustcli.model.threat import Threat

_MOST_NAMES, _MOST_LINES = 40, 12


class Unit(NamedTuple):
    """The threat as one number: its radius is `size`, counted in `name`."""

    size: float
    name: str


def unit_of(threat: Threat, model: Model) -> Unit:
    """The columns' own units if all radii are equal, or else shares of the ranges if those are."""
    radii = np.r_[threat.down, threat.up]
    moved = (radii > 0) & np.isfinite(radii)
    if moved.any() and np.ptp(radii[moved]) == 0:
        return Unit(float(radii[moved][0]), "own units")
    if moved.any() and model.ranges is not None and (spans := np.tile(np.ptp(model.ranges, axis=1), 2)[moved]).all():
        shares = 100 * radii[moved] / spans
        if np.allclose(shares, shares[0], rtol=1e-9, atol=0):
            return Unit(float(f"{shares[0]:.9g}"), "% of range")
    return Unit(1.0, "times the threat")


def column_titles(model: Model) -> Sequence[str]:
    return model.columns or [f"x[{feature}]" for feature in range(model.n_features)]


def frozen_columns(threat: Threat, model: Model) -> list[str]:
    """The columns that the attacker cannot change."""
    down, up = (np.where(threat.whole, np.floor(radii), radii) for radii in (threat.down, threat.up))
    return [name for name, moves in zip(column_titles(model), (down + up > 0) | threat.blank, strict=True) if not moves]


def describe_threat(threat: Threat, model: Model) -> Iterator[str]:
    """Yield lines that say what the attacker may do, and what not."""
    frozen, unit, columns = frozen_columns(threat, model), unit_of(threat, model), defaultdict(list)
    for feature, name in enumerate(column_titles(model)):
        if name not in frozen:
            columns[_freedom(threat, feature, feature in model.categories, unit)].append(name)
    movers = "every row" if threat.movers.all() else f"rows of {listing(model.classes[threat.movers])} only"
    yield f"The attacker may change {movers}:" if columns else "The attacker may change nothing."
    for freedom, names in list(columns.items())[:_MOST_LINES]:
        yield f"  {listing(names) if len(names) <= 6 else f'{len(names)} columns'}: {freedom}"
    if others := sum(map(len, list(columns.values())[_MOST_LINES:])):
        yield f"  and {others} more column(s), by radii of their own"
    if frozen:
        yield f"Frozen: {listing(frozen)}."


def listing(names: Sequence[object] | np.ndarray) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(printable, names[:_MOST_NAMES])) + more


def _freedom(threat: Threat, feature: int, categorical: bool, unit: Unit) -> str:
    down, up, floor, ceiling, whole, blank = (part[feature] for part in threat[:-1])

    def amount(radius: float) -> str:
        return (
            "any amount" if radius == np.inf else f"{unit.size:g}% of the range" if "%" in unit.name else f"{radius:g}"
        )

    if categorical:
        parts = ["to any category"] * bool(up)
    else:
        moves = {"up or down": up} if down == up else {"down": down, "up": up}
        parts = [f"{way} by {amount(radius)}" for way, radius in moves.items() if radius]
        parts += [f"not {side} {end:g}" for side, end in (("below", floor), ("above", ceiling)) if np.isfinite(end)]
        parts += ["whole numbers"] * bool(whole)
    return ", ".join(parts + ["may be emptied or filled"] * bool(blank))
