"""Ask the library that an imported model came from. It gets one call at a time: not all are safe in threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from robustcli.model.arrays import Flags, Floats, Ints, as_table
from robustcli.model.model import Model

Answers = Callable[[Floats], tuple[Ints, Ints]]

_FEW_CELLS = 2**16  # copying so many costs less than another call


@contextmanager
def asking_about(model: Model, X: Floats, n_jobs: int | None) -> Iterator[Answers | None]:
    """Yield a function for after the block, from attacks to the library's classes for `X` and for them, or None.

    With threads, the library works through `X` during the block.
    """
    if (oracle := model.oracle) is None:
        yield None
        return

    def together(attacks: Floats) -> tuple[Ints, Ints]:
        classes = oracle(as_table(np.concatenate([X, attacks])))
        return classes[: len(X)], classes[len(X) :]

    def apart(of_rows: Ints, attacks: Floats) -> tuple[Ints, Ints]:
        return of_rows, oracle(as_table(attacks)) if len(attacks) else of_rows[:0]

    if X.size <= _FEW_CELLS:
        yield together
    elif n_jobs in (None, 1):
        yield lambda attacks: apart(oracle(X), attacks)
    else:
        with ThreadPoolExecutor(1) as pool:
            early = pool.submit(oracle, X)
            yield lambda attacks: apart(early.result(), attacks)


def fools_the_original(model: Model, attacks: Floats, labels: Ints) -> Flags:
    """Flag the attacks that the library confirms."""
    if model.oracle is None or not len(attacks):
        return np.ones(len(attacks), np.bool_)
    return model.oracle(as_table(attacks)) != labels
