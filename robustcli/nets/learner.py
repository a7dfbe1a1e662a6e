"""One step of adversarial training, for every method: attack the ensemble, then update its newest member."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from operator import call

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.optim.swa_utils import get_ema_multi_avg_fn

from robustcli.nets.architectures import is_ours
from robustcli.nets.devices import Replayer, run_in, training_dtype
from robustcli.nets.objectives import Targets, attack_loss, best_rivals, draw_from_pool, gair_weights, update_loss
from robustcli.nets.pgd import Function, climb, random_start
from robustcli.nets.recipe import Recipe
from robustcli.nets.twin import Twin, layout_for


class Learner:
    """Trains `member` beside the `earlier` ones, which never change. No step waits for the device."""

    def __init__(
        self, member: nn.Module, earlier: Sequence[nn.Module], recipe: Recipe, epsilon: float, n_classes: int
    ) -> None:
        device, self._layout = next(member.parameters()).device, layout_for(member)
        self.member = member.train().to(memory_format=self._layout)
        self.result = deepcopy(member) if recipe.ema else member  # the network that is scored and saved
        self.optimizer = torch.optim.SGD(
            member.parameters(), recipe.learning_rate, recipe.momentum, weight_decay=recipe.weight_decay, foreach=True
        )
        self._recipe, self._epsilon, self._n_classes = recipe, epsilon, n_classes
        self._dtype = training_dtype(recipe.precision, device)
        self._earlier = [Twin(network, self._dtype) for network in earlier]
        self._twin = Twin(member, self._dtype) if recipe.attack_mode == "eval" else None
        replayable = device.type == "cuda" and self._twin is not None and is_ours(member)
        self._call: Callable[..., tuple[Tensor, ...]] = Replayer() if replayable else call

    def step(self, images: Tensor, labels: Tensor, done: int, total: int) -> Tensor:
        """Take step number `done` of a round's `total`, and return its loss."""
        recipe, progress = self._recipe, done / total
        points, targets, survived = self._sample(images.contiguous(memory_format=self._layout), labels)
        reweighted = recipe.objective == "gair" and progress >= recipe.gair_from
        weights = gair_weights(recipe, survived) if reweighted else 1.0

        def loss_of(network: Function) -> Tensor:
            forward = partial(run_in, self._dtype, network)
            if recipe.update == "ensemble":
                forward = partial(self._mean_logits, forward)
            wants_clean = recipe.objective in ("trades", "mart")
            clean = forward(images.contiguous(memory_format=self._layout)) if wants_clean else None
            return (weights * update_loss(recipe, forward(points), targets._replace(clean=clean))).mean()

        self.optimizer.param_groups[0]["lr"] = recipe.rate_at(progress)
        self.optimizer.zero_grad()
        with self._worst_weights(loss_of, recipe.awp_gamma if progress >= recipe.awp_from else 0.0):
            loss = loss_of(self.member)
            loss.backward()
            self.optimizer.step()
        if recipe.ema:
            decay = min(recipe.ema, (1 + done) / (10 + done))  # else a short run would mostly keep its random start
            get_ema_multi_avg_fn(decay)(_floats(self.result), _floats(self.member), done)
        return loss.detach()

    def _sample(self, images: Tensor, labels: Tensor) -> tuple[Tensor, Targets, Tensor]:
        """The paper's sampler: return attacked images, their labels and rivals, and GAIR's counts."""
        recipe = self._recipe
        offsets = random_start(images, recipe.attack_start, self._epsilon)
        rivals = (labels + torch.randint_like(labels, 1, self._n_classes)) % self._n_classes
        pool, rivals, survived = self._call(self._climb, images, labels, offsets, rivals)
        if recipe.sampler != "exp":
            return pool[0], Targets(labels, rivals), survived
        logits = pool.new_zeros(*pool.shape[:2], self._n_classes)
        for network in self._earlier:
            logits += torch.stack([network(points) for points in pool]) / len(self._earlier)
        iterates, chosen, rivals = draw_from_pool(recipe, logits.nan_to_num(), labels)
        points = pool[iterates, chosen].contiguous(memory_format=self._layout)
        return points, Targets(labels[chosen], rivals), survived

    @torch.no_grad()
    def _climb(self, images: Tensor, labels: Tensor, offsets: Tensor, rivals: Tensor) -> tuple[Tensor, ...]:
        recipe, epsilon = self._recipe, self._epsilon
        if self._twin is not None:
            self._twin.refresh()
        network = partial(self._mean_logits, self._twin or partial(run_in, self._dtype, self.member))
        targets = Targets(labels, rivals, network(images) if recipe.objective == "trades" else None)
        loss = partial(attack_loss, recipe, targets=targets)
        pool: list[Tensor] = []
        survived = torch.zeros_like(labels)
        start, step = images + offsets, recipe.attack_step * epsilon
        for move in climb(network, loss, images, start, epsilon=epsilon, step=step, steps=recipe.attack_steps):
            if recipe.sampler != "exp":
                pool.clear()  # so that the next step can reuse its memory
            pool.append(move.point)
            if recipe.objective == "gair":
                survived += move.logits.argmax(dim=1) == labels
        if recipe.sampler == "max":
            rivals = best_rivals(network(pool[-1]), labels)
        return torch.stack(pool) if recipe.sampler == "exp" else pool[-1][None], rivals, survived

    def _mean_logits(self, newest: Function, images: Tensor) -> Tensor:
        if not self._earlier:
            return newest(images)
        return torch.stack([*(network(images) for network in self._earlier), newest(images)]).mean(dim=0)

    @contextmanager
    def _worst_weights(self, loss_of: Callable[[Function], Tensor], gamma: float) -> Iterator[None]:
        """AWP: inside the block, each weight matrix is moved uphill by `gamma` times its norm."""
        if not gamma:
            yield
            return
        weights = [tensor for tensor in self.member.parameters() if tensor.ndim > 1 and tensor.requires_grad]
        scratch = {name: buffer.clone() for name, buffer in self.member.named_buffers()}  # spares BatchNorm's own
        loss = loss_of(lambda images: functional_call(self.member, scratch, images))
        slopes = torch.autograd.grad(loss, weights, materialize_grads=True)
        with torch.no_grad():
            shifts = [
                gamma * w.norm() / (slope.norm() + 1e-20) * slope for w, slope in zip(weights, slopes, strict=True)
            ]
        for weight, shift in zip(weights, shifts, strict=True):
            weight.detach().add_(shift)
        yield
        for weight, shift in zip(weights, shifts, strict=True):
            weight.detach().sub_(shift)


def _floats(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*network.parameters(), *network.buffers()) if tensor.is_floating_point()]
