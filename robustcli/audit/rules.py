"""A model as rules that a person can read: one for each leaf that counts."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from robustcli.errors import printable
from robustcli.model.ensemble import LEAF, NUMERIC, goes_left, winner
from robustcli.model.importers import to_model
from robustcli.model.model import Model


class _Range(NamedTuple):
    """What a path allows in one column: `low < x <= high`, or these category codes; and an empty cell?"""

    low: float = -np.inf
    high: float = np.inf
    codes: frozenset[int] | None = None  # -1 stands for every unseen category
    empty: bool = True


def export_rules(model: Any) -> str:
    """Return a tree as one rule for each leaf, and an ensemble as such rules that add up to scores."""
    model = to_model(model)
    trees, lines = model.trees, []
    single = len(trees.roots) == 1
    for number, root in enumerate(trees.roots, start=1):
        rules = [
            f"{_premise(model, path)}: {_outcome(model, leaf, single)}"
            for leaf, path in _paths(model, root)
            if single or trees.values[leaf].any()
        ]
        lines += rules if single or len(rules) < 2 else [f"Tree {number}", *(f"  {rule}" for rule in rules)]
    if not single:
        start = ", ".join(f"{label} {base:.4g}" for label, base in zip(_titles(model), trees.base, strict=True))
        verdict = "The highest score wins."
        if model.threshold:
            lead = round(trees.cutoff * trees.divisor, 12)
            verdict = f"{_titles(model)[1]} wins if its score leads by {lead:z.4g} or more."
        lines = [f"Scores start at {start}, and every rule that holds adds to them. {verdict}", *lines]
    if any("*" in line for line in lines):
        lines.append("* An empty cell passes this condition too.")
    return "".join(f"{printable(line)}\n" for line in lines)


def _titles(model: Model) -> list[str]:
    """Beside a score, a class that is a bare number would be hard to read."""
    return [label if isinstance(label, str) else f"class {label}" for label in model.classes.tolist()]


def _paths(model: Model, root: int) -> Iterator[tuple[int, dict[int, _Range]]]:
    """Yield the leaves that some row can reach, with what that takes."""
    waiting: list[tuple[int, dict[int, _Range]]] = [(root, {})]
    while waiting:
        at, path = waiting.pop()
        node = model.trees.nodes[at]
        if (feature := int(node["feature"])) == LEAF:
            yield at, path
            continue
        for child, left in ((node["right"], False), (node["left"], True)):
            allowed = _narrowed(model, path.get(feature, _Range()), node, left)
            if allowed.empty or (allowed.low < allowed.high and allowed.codes != frozenset()):
                waiting.append((child, path | {feature: allowed}))


def _narrowed(model: Model, allowed: _Range, node: Any, left: bool) -> _Range:
    allowed = allowed._replace(empty=allowed.empty and model.allows_missing and node["missing_left"] == left)
    known, sets = model.categories.get(int(node["feature"])), model.trees.category_sets
    if known is None and node["category_set"] == NUMERIC:
        low, high = (-np.inf, node["threshold"]) if left else (node["threshold"], np.inf)
        return allowed._replace(low=max(allowed.low, low), high=min(allowed.high, high))
    codes = range(-1, sets.shape[1] if known is None else len(known))
    passing = frozenset(code for code in codes if goes_left(node, code, sets) == left)
    return allowed._replace(codes=passing if allowed.codes is None else allowed.codes & passing)


def _premise(model: Model, path: dict[int, _Range]) -> str:
    return "if " + " and ".join(_condition(model, *item) for item in path.items()) if path else "always"


def _condition(model: Model, feature: int, allowed: _Range) -> str:
    name, star = model.columns[feature] if model.columns else f"x[{feature}]", "*" * bool(allowed.empty)
    if allowed.low >= allowed.high or allowed.codes == frozenset():
        return f"{name} is empty"
    if allowed.codes is not None:
        known = model.categories.get(feature) or range(model.trees.category_sets.shape[1])
        negated = -1 in allowed.codes
        listed = [str(category) for code, category in enumerate(known) if (code in allowed.codes) != negated]
        return f"{name} is {'not ' * negated}in {{{', '.join(listed)}}}{star}" if listed else f"{name} is not empty"
    if np.isinf(allowed.high):
        return f"{name} is not empty" if np.isinf(allowed.low) else f"{name} > {allowed.low:.10g}{star}"
    return f"{allowed.low:.10g} < " * bool(np.isfinite(allowed.low)) + f"{name} <= {allowed.high:.10g}{star}"


def _outcome(model: Model, leaf: int, single: bool) -> str:
    trees, values = model.trees, model.trees.values[leaf]
    if single:
        return str(model.classes[winner(trees, (trees.base + values) / trees.divisor)])
    return ", ".join(f"{label} {value:+.4g}" for label, value in zip(_titles(model), values, strict=True) if value)
