"""What the two forms of the margin game share."""

from typing import NamedTuple, Protocol

import numpy as np

from robustcli.compiled import kernel
from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import Ensemble


class Audit(NamedTuple):
    """The trees so far, measured against Algorithm 1's own distributions P_t, however they were chosen."""

    edges: Floats  # γ_t
    margins: Floats  # the smallest, after each round
    log_size: float  # A = ln(1 / min P_1)

    def guarantees(self, eta: float) -> Floats:
        """The exponential-weights bound on `margins`: mean(γ) − A / (ηT) − η / 2."""
        rounds = np.arange(1, len(self.edges) + 1)
        return (np.cumsum(self.edges) - self.log_size / eta) / rounds - eta / 2


class Game(Protocol):
    @property
    def log_size(self) -> float: ...

    def play(self, eta: float, capped: bool, seed: int) -> tuple[Ensemble, int]:
        """Add the tree that answers the present weights. Return it, and how many rows are now robust."""

    def audit(self, eta: float) -> Audit: ...


@kernel
def best_leads(leads: Floats, labels: Ints) -> Floats:
    """Return each point's largest lead by a rival. `leads` is by (point, class)."""
    best = np.full(len(labels), -np.inf)
    for point in range(len(labels)):
        for rival in range(leads.shape[1]):
            best[point] = best[point] if rival == labels[point] else max(best[point], leads[point, rival])
    return best


def weigh(leads: Floats, labels: Ints, eta: float, *, capped: bool) -> Floats:
    """Weigh each (point, rival) by exp(η lead), to a sum of 1. A point's own class gets none.

    `capped` gives no rival more than it has on a tie, so that hopeless points cannot take all the weight.
    """
    best = best_leads(leads, labels)
    excess = np.maximum(best, 0) if capped else np.zeros(len(best))
    exponents = eta * (leads - (excess + (best - excess).max())[:, None])
    exponents[np.arange(len(labels)), labels] = -np.inf
    weights = np.exp(exponents)
    return weights / weights.sum()
