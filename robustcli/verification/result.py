"""What `verify` found, and the further questions that can be asked of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from robustcli.model.arrays import Flags, Floats, Ints
from robustcli.model.model import Model
from robustcli.model.threat import Threat
from robustcli.verification.decide import Decider
from robustcli.verification.duel import BROKEN, OPEN, ROBUST
from robustcli.verification.markers import short_of_markers
from robustcli.verification.original import fools_the_original
from robustcli.verification.radius import Radii, find_radii
from robustcli.verification.simplify import changed_cells, simplify

if TYPE_CHECKING:
    import pandas as pd

_RADIUS_BUDGET_SHARE = 100  # a row's radius takes tens of decisions, all of them near its hardest


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Verification:
    """Each row is robust, undecided or broken."""

    robust: Flags  # proved: every point of the box is classified correctly
    undecided: Flags  # the budget ran out
    adversarial: Floats  # a misclassified point inside the box for each broken row; NaN in the others
    model: Model
    threat: Threat
    X: Floats  # as `model` reads it
    labels: Ints  # indices into `model.classes`; -1 for a class that it does not know
    predicted: Ints
    budget: int
    n_jobs: int | None = None  # for the radii too

    @property
    def correct(self) -> Flags:
        """Flag the rows classified correctly without an attack."""
        return self.predicted == self.labels

    @property
    def broken(self) -> Flags:
        """Flag the rows that have an attack, those misclassified as they are included."""
        return ~(self.robust | self.undecided)

    @property
    def accuracy(self) -> float:
        """The share of rows classified correctly without an attack."""
        return float(self.correct.mean())

    @property
    def robust_accuracy(self) -> float:
        """The share of rows proved robust. Undecided rows do not count."""
        return float(self.robust.mean())

    @property
    def recall(self) -> dict[Any, float]:
        """The accuracy on each class that has rows."""
        return self._by_class(self.correct)

    @property
    def robust_recall(self) -> dict[Any, float]:
        """The robust accuracy on each class that has rows."""
        return self._by_class(self.robust)

    @cached_property
    def changes(self) -> "pd.DataFrame":
        """For each row that an attack flips, the few cells to change: `row`, `column`, `value` and `new_value`."""
        import pandas as pd

        rows = np.flatnonzero(self.correct & self.broken)
        X, found = self.X[rows], self.adversarial[rows]
        attacks = simplify(self.model.trees, X, self.labels[rows], found, self.threat)
        attacks = np.where(fools_the_original(self.model, attacks, self.labels[rows])[:, None], attacks, found)
        which, features = np.nonzero(changed_cells(X, attacks))
        names = np.array(self.model.columns or range(self.model.n_features), object)
        old, new = (self.model.cells(features, table[which, features]) for table in (X, attacks))
        return pd.DataFrame({"row": rows[which], "column": names[features], "value": old, "new_value": new})

    @cached_property
    def radii(self) -> Radii:
        """For each row, the smallest multiple of epsilon that breaks it."""
        decider = Decider(self.model.trees, self.threat, self.budget // _RADIUS_BUDGET_SHARE, None)
        verdicts = np.select([self.robust, self.undecided], [ROBUST, OPEN], BROKEN)
        radii = find_radii(decider, self.X, self.labels, self.threat, verdicts, self.adversarial, self.n_jobs)
        rows = np.flatnonzero(np.isfinite(radii.upper))
        doubtful = rows[~fools_the_original(self.model, radii.adversarial[rows], self.labels[rows])]
        radii.upper[doubtful], radii.adversarial[doubtful] = np.inf, np.nan
        return short_of_markers(radii, self.model, self.X, self.labels, self.threat)

    @cached_property
    def ceiling(self) -> float | None:
        """The matching bound: no classifier has a higher robust accuracy on these rows. None where it is not known."""
        from robustcli.verification.ceiling import matching_bound  # scipy's graphs are slow to import

        return matching_bound(self.X, self.labels, self.threat)

    def _by_class(self, flags: Flags) -> dict[Any, float]:
        sizes, hits = (np.bincount(self.labels + 1, w, len(self.model.classes) + 1)[1:] for w in (None, flags))
        return {label: float(hits[k] / sizes[k]) for k, label in enumerate(self.model.classes.tolist()) if sizes[k]}

    def __repr__(self) -> str:
        return (
            f"Verification(rows={len(self.robust)}, accuracy={self.accuracy:.4f}, "
            f"robust_accuracy={self.robust_accuracy:.4f}, undecided_rows={self.undecided.sum()})"
        )
