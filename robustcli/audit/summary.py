"""Verdicts in words, as JSON, and row by row."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from robustcli.audit.cut_off import CutOff
from robustcli.audit.doubts import doubts
from robustcli.audit.threats import frozen_columns, unit_of
from robustcli.errors import printable
from robustcli.model.arrays import Flags
from robustcli.verification.result import Verification
from robustcli.words import spell_number

_MOST_COLUMNS, _EXAMPLES = 8, 3
_CANDIDATES = 1000  # attacks, of which the shortest are the examples


def share(value: float, rounding: Callable[[float], float] = np.floor) -> str:
    """Four digits, rounded down unless it is an upper bound: 0.99996 must not read as every row."""
    return f"{rounding(round(value * 10_000, 6)) / 10_000:.4f}"


def aligned(rows: list[list[str]]) -> Iterator[str]:
    """Lay a table out, with its first column to the left."""
    rows = [[printable(cell) for cell in row] for row in rows]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    for title, *cells in rows:
        yield "  ".join([title.ljust(first), *map(str.rjust, cells, others)]).rstrip()


def scores(result: Verification, rivals: Mapping[str, tuple[Flags, Flags]]) -> Iterator[str]:
    """A column for each of `rivals`, given by its correct and its robust rows among those of `result`."""
    classes = {label: result.labels == index for index, label in enumerate(result.model.classes.tolist())}
    rows = [["", *rivals]]
    for title, part in (("Accuracy", 0), ("Robust accuracy", 1)):
        rows.append([title, *(share(flags[part].mean()) for flags in rivals.values())])
    for title, part in (("Recall", 0), ("Robust recall", 1)):
        for label, members in classes.items():
            cells = (share(flags[part][members].mean()) if members.any() else "-" for flags in rivals.values())
            rows.append([f"{title}: {label} ({members.sum():,} row{'s' * int(members.sum() != 1)})", *cells])
    return aligned(rows)


def caveats(result: Verification, constant: str | None = None) -> Iterator[str]:
    """`constant` is what to say instead, of a model that is known to be one."""
    yield from doubts(result.model, result.X, result.threat)
    if n_open := result.undecided.sum():
        yield f"{n_open:,} row(s) are undecided and do not count as robust. A higher --budget may decide them."
    if n_unknown := (result.labels < 0).sum():
        yield f"{n_unknown:,} row(s) have a class that the model does not know, and count as errors."
    if constant:
        yield constant
    elif len(set(result.labels.tolist())) > 1 and np.ptp(result.predicted) == 0:
        label = printable(result.model.classes[result.predicted[0]])
        yield f"On these rows the model is a constant: it always predicts {label}, so its robustness is worth nothing."


def attacked_columns(result: Verification) -> dict[str, int]:
    """How many attacks change each column, most first."""
    return {str(name): int(count) for name, count in result.changes["column"].value_counts().items()}


def describe_attacks(result: Verification, lines: np.ndarray) -> Iterator[str]:
    flipped = result.changes["row"].unique()
    if len(flipped):
        changes = changes_in_words(result.changes[result.changes["row"].isin(flipped[:_CANDIDATES])])
        most = list(attacked_columns(result).items())[:_MOST_COLUMNS]
        yield f"Attacks flip {len(flipped):,} correct row(s). They change these columns most:"
        yield from aligned([[f"  {name}", f"{count / len(flipped):.0%}"] for name, count in most])
        yield "For example:"
        for row in changes.str.len().nsmallest(_EXAMPLES).index:
            yield f"  line {lines[row]}: {printable(changes[row]):.300}"


def changes_in_words(changes: pd.DataFrame) -> pd.Series:
    """Such as `amount: 120 -> 99.9; country: DE -> FR`, indexed by the rows that an attack flips."""
    by_row: dict[int, list[str]] = {}
    for row, column, old, new in changes.itertuples(index=False):
        by_row.setdefault(row, []).append(f"{column}: {_cell(old)} -> {_cell(new)}")
    return pd.Series({row: "; ".join(parts) for row, parts in by_row.items()}, dtype=str)


def as_json(result: Verification, cut_off: CutOff | None) -> dict[str, Any]:
    return {
        "rows": len(result.labels),
        "accuracy": result.accuracy,
        "robust_accuracy": result.robust_accuracy,
        "undecided": float(result.undecided.mean()),
        "recall": {str(label): value for label, value in result.recall.items()},
        "robust_recall": {str(label): value for label, value in result.robust_recall.items()},
        "threshold": cut_off.threshold if cut_off else None,
        "positive": str(cut_off.positive) if cut_off else None,
        "frozen": frozen_columns(result.threat, result.model),
        "attacked_columns": attacked_columns(result),
    }


def verdicts_by_row(result: Verification, *, radii: bool) -> dict[str, Any]:
    """The columns of `verify --out`."""
    verdicts = [result.robust, result.undecided, result.correct], ["robust", "undecided", "broken"]
    columns = {
        "prediction": result.model.classes[result.predicted],
        "verdict": np.select(*verdicts, "misclassified"),
        "changes": changes_in_words(result.changes).reindex(range(len(result.labels))).to_numpy(),
    }
    if radii:
        size, name = unit_of(result.threat, result.model)
        columns |= {"smallest_radius": size * result.radii.upper, "proved_radius": size * result.radii.lower}
        columns["radius_unit"] = np.full(len(result.labels), name)
    return columns


def _cell(value: Any) -> str:
    return str(value) if not isinstance(value, float) else "(empty)" if value != value else spell_number(value)
