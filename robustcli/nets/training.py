"""Rounds of boosting, each of epochs, saved so that a killed run goes on where it stopped. One round is one network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from robustcli.attacks import GRADIENT_ATTACKS
from robustcli.errors import InputError
from robustcli.nets.architectures import Average, Standardize, build
from robustcli.nets.batches import Batches, Pixels, as_images, hold_out
from robustcli.nets.checkpoint import Checkpoint, Damaged, read_checkpoint, weights_of
from robustcli.nets.devices import convolutions, find_device, own_randomness
from robustcli.nets.evaluation import Judge, Progress
from robustcli.nets.learner import Learner
from robustcli.nets.recipe import Recipe, check_epsilon

_STEPS_PER_CHECK = 100  # looking at the loss makes the host wait for the device


class Diverged(ArithmeticError):
    """The loss or the weights are no longer finite."""


class Round(NamedTuple):
    """The ensemble of the first `iteration` members, with the newest at its `best` held-out epoch and at its `last`."""

    iteration: int
    best: Path
    last: Path
    epoch: int  # the best one, from 1
    history: list[dict[str, float]]  # by epoch: loss, clean, robust (both held out), seconds


def train(
    recipe: Recipe,
    pixels: Pixels,
    labels: NDArray,
    *,
    epsilon: float,
    folder: str | Path,
    classes: Sequence[str] | None = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    on_progress: Progress = lambda stage, share: None,
) -> list[Round]:
    """Train on bytes of shape (n, height, width, channels) and class indices. `folder` keeps the checkpoints.

    Called again with the same arguments, it skips what is done.
    """
    pixels, labels, chosen = np.ascontiguousarray(pixels), np.ascontiguousarray(labels), find_device(device)
    _check(pixels, labels, classes)
    check_epsilon(epsilon)
    digest = sha256(pixels.data)
    digest.update(labels.astype(np.int64).data)
    blank = Checkpoint(
        network=recipe.architecture,
        copies=recipe.copies,
        standardize=recipe.standardize,
        shape=(pixels.shape[3], pixels.shape[1], pixels.shape[2]),
        classes=list(classes or map(str, range(labels.max() + 1))),
        epsilon=epsilon,
        # Without `rounds`, so that a finished run can be given more.
        settings=recipe.model_dump(mode="json", exclude={"rounds"}) | {"seed": seed, "data": digest.hexdigest()[:16]},
    )
    fitted, held = hold_out(len(labels), recipe)
    batches = Batches(pixels[fitted], labels[fitted], recipe, chosen)
    held_out = as_images(pixels[held]), torch.as_tensor(labels[held])
    moments = _moments(pixels[fitted]) if recipe.standardize else None
    with own_randomness(chosen), convolutions(exact=False):
        return list(_Run(recipe, blank, batches, held_out, moments, Path(folder), seed, chosen, on_progress).rounds())


def _check(pixels: Pixels, labels: NDArray, classes: Sequence[str] | None) -> None:
    if pixels.dtype != np.uint8 or pixels.ndim != 4 or pixels.shape[3] > 4 or labels.shape != pixels.shape[:1]:
        raise InputError("Give uint8 pixels of shape (n, height, width, channels), and n class indices.")
    if labels.dtype.kind not in "iu" or len(labels) < 3 or len(np.unique(labels)) < 2 or labels.min() < 0:
        raise InputError("Training needs three images or more, of two classes or more, numbered from 0.")
    if classes and labels.max() >= len(classes):
        raise InputError(f"There is a label {labels.max()}, but `classes` names only {len(classes)}.")


def _moments(pixels: Pixels) -> tuple[Tensor, Tensor]:
    """Each channel's mean and deviation, from images that are already shuffled."""
    deviation, mean = torch.std_mean(as_images(pixels[:10_000]), dim=(0, 2, 3))
    return mean[:, None, None], deviation.clamp(min=1e-3)[:, None, None]


@dataclass(frozen=True)
class _Run:
    recipe: Recipe
    blank: Checkpoint
    batches: Batches
    held_out: tuple[Tensor, Tensor]
    moments: tuple[Tensor, Tensor] | None
    folder: Path
    seed: int
    device: torch.device
    on_progress: Progress

    def rounds(self) -> Iterator[Round]:
        frozen = self.blank
        for iteration in range(1, self.recipe.rounds + 1):
            best, last, latest = (self.folder / f"iteration-{iteration}{end}.pt" for end in ("", "-last", "-latest"))
            if not best.is_file():
                at_best, at_last = self._train_member(frozen, latest)
                if at_last.epoch != at_best.epoch:
                    at_last.save(last)
                at_best.save(best)  # which marks the round as done
            latest.unlink(missing_ok=True)
            saved = self._read(best)
            last = best if saved.epoch == self.recipe.epochs else last
            yield Round(iteration, best, last, saved.epoch, saved.history)
            frozen = self._read(last if self.recipe.freeze == "last" else best)

    def _train_member(self, frozen: Checkpoint, latest: Path) -> tuple[Checkpoint, Checkpoint]:
        earlier = list(frozen.to_model(frozen.network).to(self.device).members)
        learner = Learner(self._fresh(frozen), earlier, self.recipe, frozen.epsilon, len(frozen.classes))
        parts: dict[str, nn.Module | torch.optim.Optimizer] = {
            "member": learner.member,
            "result": learner.result,
            "optimizer": learner.optimizer,
        }
        history, best = [], {}
        if latest.is_file() and (saved := self._read(latest)).training:
            history, best = saved.history, saved.training["best"]
            for name, part in parts.items():
                part.load_state_dict(saved.training[name])

        def ending_in(weights: dict[str, Tensor], epoch: int) -> Checkpoint:
            return frozen.but(members=[*frozen.members, weights], epoch=epoch, history=history)

        for epoch in range(len(history), self.recipe.epochs):
            began = perf_counter()
            loss = self._epoch(learner, len(earlier), epoch, latest)
            scores = self._validate(Average([*earlier, learner.result]))
            history.append({"loss": loss, **scores, "seconds": round(perf_counter() - began, 3)})
            weights = weights_of(learner.result)
            best = weights if _best_epoch(history) == len(history) else best
            training = {"best": best, **{name: part.state_dict() for name, part in parts.items()}}
            ending_in(weights, epoch + 1).but(training=training).save(latest)
        return ending_in(best, _best_epoch(history)), ending_in(weights_of(learner.result), len(history))

    def _fresh(self, frozen: Checkpoint) -> nn.Module:
        self._reseed(len(frozen.members), 0)
        member = build(frozen.blueprint)
        if self.moments and isinstance(first := next(member.children()), Standardize):
            first.mean, first.deviation = (moment.clone() for moment in self.moments)
        if frozen.members and self.recipe.init == "persistent":
            member.load_state_dict(frozen.members[-1])
        return member.to(self.device)

    def _epoch(self, learner: Learner, n_earlier: int, epoch: int, latest: Path) -> float:
        self._reseed(n_earlier, epoch + 1)
        recipe, n_steps, total = self.recipe, len(self.batches), torch.zeros((), device=self.device)
        stage = f"round {n_earlier + 1}/{recipe.rounds}, " * (recipe.rounds > 1) + f"epoch {epoch + 1}/{recipe.epochs}"
        for step, (images, labels) in enumerate(self.batches):
            self.on_progress(stage, step / n_steps)
            total += learner.step(images, labels, epoch * n_steps + step, recipe.epochs * n_steps)
            if (step + 1) % _STEPS_PER_CHECK == 0 and not total.isfinite():
                break
        if not all(tensor.isfinite().all() for tensor in (total, *learner.member.state_dict().values())):
            kept = f" The last good epoch is kept in {latest}." if epoch else ""
            raise Diverged(f"The loss became NaN or infinite in {stage}. Lower learning_rate.{kept}")
        return total.item() / n_steps

    def _validate(self, model: nn.Module) -> dict[str, float]:
        attack = GRADIENT_ATTACKS["pgd20"]._replace(steps=self.recipe.validation_steps)
        with Judge(model, self.blank.epsilon, self.device) as judge:
            judge.check(*self.held_out)
            torch.manual_seed(self.seed)
            clean = judge.each_batch(judge.clean, *self.held_out)[0]
            robust = judge.each_batch(lambda x, y: judge.gradient(attack, x, y), *self.held_out, clean)[1]
        return {"clean": float(clean.mean()), "robust": float(robust.mean())}

    def _reseed(self, n_earlier: int, epoch: int) -> None:
        """An epoch's random state follows from its number, so it is the same after an interruption."""
        torch.manual_seed(int(np.random.SeedSequence([self.seed, n_earlier, epoch]).generate_state(1)[0]))

    def _read(self, path: Path) -> Checkpoint:
        try:
            saved = read_checkpoint(path)
        except Damaged:
            raise InputError(f"{path} is damaged. Delete it, and its round is trained again.") from None
        if (saved.settings, saved.epsilon) != (self.blank.settings, self.blank.epsilon):
            raise InputError(f"{path} was trained with other settings or data. Choose another folder.")
        return saved


def _best_epoch(history: Sequence[dict[str, float]]) -> int:
    """The most robust on the held-out images; the latest of equals."""
    return max(range(len(history)), key=lambda epoch: (history[epoch]["robust"], epoch)) + 1
