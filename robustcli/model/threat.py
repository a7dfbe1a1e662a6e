"""The threat model: how far the attacker may move each feature."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from robustcli.errors import InputError
from robustcli.model.arrays import Flags, Floats
from robustcli.names import find_name

if TYPE_CHECKING:
    from robustcli.model.threat_model import ThreatModel

Epsilon: TypeAlias = "float | Sequence[Any] | np.ndarray | Mapping[Any, Any] | ThreatModel | Threat"


class Threat(NamedTuple):
    """Row `x` may be moved anywhere in the closed box `x - down <= z <= x + up`, within the limits below.

    A radius may be infinite. On a column of categories it is 0, or infinite for "any category".
    """

    down: Floats  # (n_features,), as are the next five
    up: Floats
    floor: Floats  # no move goes under this; a value that is already there stays
    ceiling: Floats
    whole: Flags  # moves end on whole numbers
    blank: Flags  # the attacker may empty the cell, or fill an empty one with any value within the bounds
    movers: Flags  # (n_classes,): the classes whose rows the attacker may move


def plain_threat(down: Floats, up: Floats, n_classes: int = 2) -> Threat:
    """Boxes and nothing else."""
    unlimited, (whole, blank) = np.full(len(down), np.inf), np.zeros((2, len(down)), np.bool_)
    return Threat(down, up, -unlimited, unlimited, whole, blank, np.ones(n_classes, np.bool_))


def make_threat(
    epsilon: Epsilon,
    n_features: int,
    names: Sequence[Hashable] | None = None,
    *,
    categories: Mapping[int, Sequence[Any]] | None = None,
    classes: Sequence[Any] = (0, 1),
    ranges: Floats | None = None,
) -> Threat:
    """Read `epsilon`: a number, a number or (down, up) pair per feature, those by column name, or a `ThreatModel`.

    Columns that a mapping leaves out are frozen, and a single number leaves categories alone.
    """
    categories = categories or {}
    if isinstance(epsilon, Threat):
        if (len(epsilon.down), len(epsilon.movers)) != (n_features, len(classes)):
            raise InputError("epsilon was made for other columns or classes. Give radii, or a ThreatModel.")
        return epsilon
    if hasattr(epsilon, "resolve"):
        return epsilon.resolve(range(n_features) if names is None else names, categories, list(classes), ranges)
    if hasattr(epsilon, "items"):
        by_name = dict(epsilon.items())
        # A pandas Series goes by position only if its index is plainly no column names.
        if (
            isinstance(epsilon, Mapping)
            or list(by_name) != list(range(len(by_name)))
            or set(by_name) & set(names or ())
        ):
            epsilon = _in_column_order(by_name, names)
    radii = _as_radii(epsilon)
    if radii.ndim == 0:
        radii = np.full((n_features, 2), radii)
        radii[list(categories)] = 0
    if radii.shape != (n_features, 2):
        raise InputError(
            f"epsilon has {len(radii)} entries for {n_features} features. "
            "Give one number, or a number or a (down, up) pair for each feature."
        )
    if not (np.isfinite(radii) & (radii >= 0)).all():
        raise InputError(
            "epsilon must be finite and not negative. For one direction, give each feature a pair (0, up). "
            'For no limit, use ThreatModel(columns={name: "any"}).'
        )
    if moved := [feature for feature in categories if radii[feature].any()]:
        raise InputError(
            f"epsilon moves {names[moved[0]] if names else moved[0]!r}, a column of categories, which have no "
            'distance. Give it a radius of 0, or "any" in a ThreatModel.'
        )
    return plain_threat(radii[:, 0].copy(), radii[:, 1].copy(), len(classes))


def check_limits(threat: Threat, X: Floats, names: Sequence[Hashable] | None) -> None:
    """Refuse rows that contradict the threat model: it would let them move less than its user expects."""
    for feature in np.flatnonzero(threat.whole).tolist():
        if len(odd := X[X[:, feature] % 1 > 0, feature]):
            raise InputError(
                f"The threat model says that {names[feature] if names else feature!r} holds whole numbers, "
                f"but it holds {odd[0]}. Round the column, or drop `whole`."
            )


def ranges_of(X: Floats) -> Floats:
    """Each column's least and greatest value, (n_features, 2); zeros if it is empty."""
    return np.nan_to_num(np.column_stack([np.fmin.reduce(X), np.fmax.reduce(X)]))


def column_names(X: Any) -> list[Hashable] | None:
    """Return the names by which `epsilon` may address the columns of X."""
    return list(X.columns) if hasattr(X, "columns") else None


def _as_radii(epsilon: Any) -> Floats:
    """Convert to a scalar, or to one (down, up) row per entry."""
    try:
        if not np.iterable(epsilon):
            return np.array(float(epsilon))
        entries = np.asarray(epsilon) if hasattr(epsilon, "__array__") else epsilon
        pairs = [entry if np.iterable(entry) else (entry, entry) for entry in entries]
        return np.array(pairs, float).reshape(len(pairs), 2)
    except (TypeError, ValueError):
        raise InputError(
            "epsilon must be a number, a number or a (down, up) pair for each feature, or a mapping by column name; "
            f"got {epsilon!r:.60}."
        ) from None


def _in_column_order(by_name: Mapping[Any, Any], names: Sequence[Hashable] | None) -> list[Any]:
    if names is None:
        raise InputError(
            "epsilon names columns, but X has no column names. Pass a DataFrame, or one radius per feature."
        )
    known, radii = set(names), {}
    for typed, radius in by_name.items():
        if (name := typed if typed in known else find_name("column in epsilon", typed, names)) in radii:
            raise InputError(f"epsilon names the column {name!r} twice. Keep one.")
        radii[name] = radius
    return [radii.get(name, 0.0) for name in names]
