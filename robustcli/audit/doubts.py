"""Signs in the rows that a figure is higher than it should be, though every proof holds."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from robustcli.audit.threats import column_titles, listing
from robustcli.model.arrays import Floats
from robustcli.model.model import Model
from robustcli.model.threat import Threat

_NOTABLE_REPEATS = 0.05


def doubts(model: Model, X: Floats, threat: Threat) -> Iterator[str]:
    """Name the columns in which the attacker can do less than the threat suggests, or that seem to be miscoded."""
    names, numeric, unseen = np.array(column_titles(model), object), np.ones(X.shape[1], np.bool_), []
    for feature, known in model.categories.items():
        numeric[feature] = False
        if any(isinstance(category, str) for category in known) and (X[:, feature] < 0).mean() > 0.5:
            unseen.append(names[feature])
    if unseen:
        yield f"Most rows have a category that the model never saw in: {listing(unseen)}. Check their spelling."
    moving = numeric & ((threat.down > 0) | (threat.up > 0))
    if len(empty := names[moving & ~threat.blank & (np.isnan(X).mean(axis=0) > 0.5)]):
        yield f"Most cells are empty, and without --blank the attacker cannot fill them, in: {listing(empty)}."
    if len(beyond := names[moving & ((threat.floor > X) | (threat.ceiling < X)).any(axis=0)]):
        yield f"Some values are already beyond the bounds, so the attacker cannot push them out, in: {listing(beyond)}."


def repeats(training: Floats, scored: Floats) -> Iterator[str]:
    """Say so if many of the scored rows were also trained on."""
    seen, new = (pd.util.hash_pandas_object(pd.DataFrame(X, copy=False), index=False) for X in (training, scored))
    if (count := new.isin(seen).sum()) >= _NOTABLE_REPEATS * len(scored):
        yield (
            f"{count:,} of the {len(scored):,} scored rows equal a training row in every column used. "
            "If they are copies, the scores are too high: remove them, or hold rows out by --group."
        )
