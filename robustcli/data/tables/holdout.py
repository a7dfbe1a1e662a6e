"""Choosing the rows that a model is scored on and never trained on."""

import numpy as np
import pandas as pd

from robustcli.data.tables.dates import instants
from robustcli.data.tables.table import Table
from robustcli.errors import InputError
from robustcli.names import listed, shown

_GROUP_DRAWS = 20


def hold_out(
    table: Table,
    y: np.ndarray,
    *,
    share: float = 0.25,
    group: str | None = None,
    time: str | None = None,
    seed: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the training rows and about `share` of the rows for testing, both in file order."""
    if not 0 < share < 1:
        raise InputError(f"--test-size is a share between 0 and 1, such as 0.25, not {share}.")
    if group is not None and time is not None:
        raise InputError("Give --group or --time, not both. For a split by both, make it yourself and use --test-data.")
    codes, classes = pd.factorize(np.asarray(y), sort=True)
    names = [str(label) for label in classes]
    if len(names) < 2:
        raise InputError(f"{table.path} has only the class {listed(names)}. Add rows of another, or check --target.")
    if group is not None:
        held = _by_group(table, table.find(group), codes, share, seed)
    elif time is not None:
        held = _latest(table, table.find(time), share)
    else:
        held = _stratified(table, codes, names, share, seed)
    if absent := [names[code] for code in np.setdiff1d(codes, codes[~held])]:
        raise InputError(
            f"{table.path}: all rows of the class {listed(absent)} are held out, so it cannot be learned. "
            "Lower --test-size, add rows of it, or use --test-data."
        )
    return np.flatnonzero(~held), np.flatnonzero(held)


def _stratified(table: Table, codes: np.ndarray, names: list[str], share: float, seed: int) -> np.ndarray:
    from sklearn.model_selection import train_test_split  # slow to import, and only `fit` holds rows out

    if (alone := np.bincount(codes)[codes] == 1).any():
        row = alone.argmax()
        raise InputError(
            f"{table.path}, {table.line_word} {table.lines[row]} is the only row of the class "
            f"{shown(names[codes[row]])} (one of {len(names):,} classes), and each needs two. "
            "Correct or delete the row, or check --target."
        )
    size = int(np.ceil(share * len(codes)))
    if min(size, len(codes) - size) < len(names):
        raise InputError(
            f"{table.path} has too few rows ({len(codes)}) to put {len(names)} classes on both sides. "
            "Add rows, change --test-size, or use --test-data."
        )
    rows = np.arange(len(codes))
    return np.isin(rows, train_test_split(rows, test_size=size, stratify=codes, random_state=seed)[1])


def _by_group(table: Table, name: str, codes: np.ndarray, share: float, seed: int) -> np.ndarray:
    from sklearn.model_selection import GroupShuffleSplit

    groups = table.words(name)
    if groups.isna().any():
        raise table.error(name, groups.isna().argmax(), "names no group. Every row needs one for --group.")
    count = len(groups.categories)
    if count < 2:
        raise InputError(f"{table.path}: column {shown(name)} has one group, and --group needs two. Choose another.")

    def flaws(split: tuple[np.ndarray, np.ndarray]) -> tuple[float, ...]:
        train_classes, test_classes = (int(np.count_nonzero(np.bincount(codes[rows]))) for rows in split)
        return -train_classes, -test_classes, abs(len(split[1]) / len(codes) - share)

    # Groups differ in size and in class, so one draw can be far from the share or can miss a class.
    size = int(np.clip(round(share * count), 1, count - 1))
    draws = GroupShuffleSplit(_GROUP_DRAWS, test_size=size, random_state=seed).split(codes, groups=groups.codes)
    return np.isin(np.arange(len(codes)), min(draws, key=flaws)[1])


def _latest(table: Table, name: str, share: float) -> np.ndarray:
    times = instants(table, name)
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise InputError(f"{table.path}: column {shown(name)} has one time, and --time needs two. Choose another.")
    share_later = 1 - np.cumsum(counts)[:-1] / len(times)
    return times > distinct[np.abs(share_later - share).argmin()]
