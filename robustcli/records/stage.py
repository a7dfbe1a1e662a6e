"""What the record of a network's job holds for each boosting iteration."""

from base64 import b64decode, b64encode
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from robustcli.attacks import TITLES
from robustcli.records.saved import Saved

MEASURES = {"clean": "Clean", **TITLES, "worst": "Worst"}


class Score(Saved):
    """How many of the first `images` test images are classified correctly, and in Base64 bits, which."""

    images: int = Field(ge=1)
    correct: int
    bits: str

    @model_validator(mode="after")
    def _bits_agree(self) -> Self:
        if len(b64decode(self.bits)) != -(-self.images // 8) or self.flags.sum() != self.correct:
            raise ValueError("a score does not match its images")
        return self

    @property
    def accuracy(self) -> float:
        return self.correct / self.images

    @property
    def flags(self) -> NDArray[np.uint8]:
        return np.unpackbits(np.frombuffer(b64decode(self.bits), np.uint8), count=self.images)


class Outcome(Saved):
    """One checkpoint, relative to the output folder, and its scores by measure."""

    checkpoint: str
    scores: dict[str, Score]
    seconds: float

    @classmethod
    def of(cls, checkpoint: str, survivors: dict[str, NDArray[np.bool_]], seconds: float) -> Self:
        scores = {
            name: Score(images=len(flags), correct=int(flags.sum()), bits=b64encode(np.packbits(flags).data).decode())
            for name, flags in survivors.items()
        }
        return cls(checkpoint=checkpoint, scores=scores, seconds=round(seconds, 3))

    def briefly(self) -> Self:
        """Keep Clean and PGD-20. The worst case of so few attacks must not pass for that of all."""
        return self.model_copy(update={"scores": {name: self.scores[name] for name in ("clean", "pgd20")}})

    @model_validator(mode="after")
    def _has_its_scores(self) -> Self:
        if not {"clean", "pgd20"} <= self.scores.keys() <= MEASURES.keys():
            raise ValueError("a checkpoint lacks a score")
        return self


class Epoch(Saved):
    """The mean training loss, and the ensemble's accuracies on the held-out images."""

    loss: float
    clean: float
    robust: float
    seconds: float


class Stage(Saved):
    """The first `iteration` members, with the newest at its `best` held-out `epoch` and at its `last`."""

    iteration: int
    epoch: int
    history: list[Epoch] = Field(min_length=1)
    best: Outcome
    last: Outcome
