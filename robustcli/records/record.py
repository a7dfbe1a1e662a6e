"""A job, and the record of how it went."""

import json
from hashlib import sha256
from typing import Any, Literal, Self

from numpy.random import SeedSequence
from pydantic import Field, model_validator

from robustcli.records.saved import Saved
from robustcli.records.stage import Stage
from robustcli.table_file import TableFile

FORMAT = 1
"""Version of the records and the manifest. Raise it when an older reader would misread them."""

Parameters = dict[str, Any]  # of what JSON can hold
Kind = Literal["trees", "networks"]
SHARES = ("accuracy", "robust_accuracy", "undecided")
METRICS = (*SHARES, "fit_seconds", "verify_seconds")


class Job(Saved):
    """One method on one fold of one dataset. It holds everything that changes its answer, and nothing else.

    A network has one fold, the dataset's own test set, and a repeat is another seed. Its verifier is the attacks.
    """

    kind: Kind = "trees"
    dataset: str
    fingerprint: str
    epsilon: float
    method: str
    method_version: str
    parameters: Parameters
    folds: int
    repeat: int
    fold: int
    seed: int
    verifier_version: int
    budget: int
    curve_steps: int | None = None  # also trace the training error, at up to so many sizes of the model
    ceiling: bool = False  # also compute the matching bound of the test rows
    # Neither saved nor in the key: the fingerprint stands for the content, so the file may move.
    table: TableFile | None = Field(default=None, exclude=True)

    @property
    def key(self) -> str:
        # Without defaults, so that a new optional field leaves the keys of saved records as they are.
        fields = self.model_dump(mode="json", exclude_defaults=True)
        return sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def random_state(self) -> int:
        """The model's seed, which all methods share."""
        if self.kind == "networks":
            return self.seed + self.repeat
        return int(SeedSequence([self.seed, self.repeat, self.fold]).generate_state(1)[0])

    def __str__(self) -> str:
        if self.kind == "networks":
            return f"{self.method} on {self.dataset} (seed {self.random_state})"
        return f"{self.method} on {self.dataset} (repeat {self.repeat}, fold {self.fold})"


class Curve(Saved):
    """After `steps[i]` splits or rounds, the training error under attack was `errors[i]` plus up to `undecided[i]`."""

    unit: Literal["splits", "rounds"]
    steps: list[int] = Field(min_length=1)
    errors: list[float]
    undecided: list[float]
    bounds: list[float] | None = None  # the method's own guarantee

    @model_validator(mode="after")
    def _has_every_step(self) -> Self:
        if any(len(part) != len(self.steps) for part in (self.errors, self.undecided, self.bounds or self.steps)):
            raise ValueError("a curve lacks a step")
        return self


class Margins(Saved):
    """After `rounds[i]`, MRBoost's smallest margin on its training rows, and the bound that it cannot be under."""

    rounds: list[int] = Field(min_length=1)
    smallest: list[float]
    guaranteed: list[float]

    @model_validator(mode="after")
    def _has_every_round(self) -> Self:
        if not len(self.rounds) == len(self.smallest) == len(self.guaranteed):
            raise ValueError("a curve lacks a step")
        return self


class Record(Saved):
    """A finished or failed job, with the software and hardware that ran it."""

    format: int = FORMAT
    job: Job
    status: Literal["ok", "timeout", "error"]
    metrics: dict[str, int | float] = {}
    curve: Curve | None = None
    margins: Margins | None = None
    stages: list[Stage] = []
    error: str = ""
    time_limit: float | None = None  # the one that a timeout ran into
    random_state: int
    versions: dict[str, str]
    hardware: str

    @model_validator(mode="after")
    def _has_its_metrics(self) -> Self:
        complete = self.metrics.keys() >= set(METRICS) if self.job.kind == "trees" else self.stages
        if self.status == "ok" and not complete:
            raise ValueError("a finished job lacks a metric")
        if not all(0 <= self.metrics.get(name, 0) <= 1 for name in SHARES):
            raise ValueError("a share of the rows is outside 0 to 1")
        return self

    def holds_under(self, time_limit: float | None) -> bool:
        """A timeout says nothing of how the job would fare with more time."""
        return self.status != "timeout" or (time_limit is not None and time_limit <= (self.time_limit or 0))
