"""BoxBoost's rounds. In each, every class in turn gets one box."""

from collections.abc import Iterable
from math import ceil
from typing import NamedTuple

import numpy as np

from robustcli.model.arrays import Floats, Ints
from robustcli.threads import count_threads
from robustcli.trees.boxboost.bits import WORD
from robustcli.trees.boxboost.grid import Grid
from robustcli.trees.boxboost.sample import MAX_CONDITIONS, make_room
from robustcli.trees.boxboost.scores import newton_values, refit, shift, shift_all, weigh
from robustcli.trees.boxboost.search import Plan, assist, find_box
from robustcli.trees.team import Team, assemble

_CELLS_A_THREAD = 2**16  # of a sample's rows and the features tried on it


class Recipe(NamedTuple):
    """The settings that users need not touch. docs/boxboost.md says what each is worth."""

    n_features: int = 60  # tried for each condition, if that is at most half of them
    favoured: float = 0.4
    patience: int = 3
    share: float = 0.4
    n_rows: float = 6000.0
    ridge: float = 15.0
    least_gain: float = 0.25
    warm_up: float = 0.7  # the share of the rounds in which the loss goes from cross-entropy to bounded
    revisited: float = 0.6  # the share of the boxes that start from an earlier one,
    inherited: float = 0.7  # the share of its conditions that they start with,
    taken_back: float = 0.5  # and the share of its value that it loses
    refit_every: int = 20
    penalty: float = 10.0
    ample: float = 120.0  # for a lighter class, `ridge`, `least_gain` and `penalty` shrink with its weight


class Boxes:
    """One class's boxes. Those of value 0 no longer count, but may be revisited."""

    def __init__(self, most: int, n_words: int) -> None:
        self.conditions: list[Ints] = []
        self.members, self.values, self.base = np.zeros((most, n_words), np.uint32), np.zeros(most), 0.0
        self._known: dict[frozenset[int], int] = {}

    def index(self, conditions: Ints, members: Ints) -> int:
        """Return the place of this box, which is added if it is new."""
        at = self._known.setdefault(frozenset((conditions @ (256, 2, 1)).tolist()), len(self.conditions))
        if at == len(self.conditions):
            self.conditions.append(conditions.copy())
            self.members[at] = members
        return at


class Booster:
    def __init__(
        self, grid: Grid, recipe: Recipe, rounds: int, rate: float, max_conditions: int, seed: int, n_jobs: int | None
    ) -> None:
        self._grid, self._recipe, self._rounds, self._rate = grid, recipe, rounds, rate
        self._rng = np.random.default_rng(seed)
        n_features = min(recipe.n_features, ceil(len(grid.counts) / 2))
        n_parts = min(
            count_threads(n_jobs), 1 + n_features * min(len(grid.labels), int(recipe.n_rows)) // _CELLS_A_THREAD
        )
        self._room = make_room(grid, self._rng, int(self._rng.integers(2**32)), n_parts)
        n_padded = len(self._room.failures)
        sizes = np.bincount(grid.labels, grid.weights, len(grid.still))
        self._restraints = (np.minimum(sizes, sizes.sum() - sizes) / recipe.ample).clip(1e-9, 1).tolist()
        plan = Plan(
            min(max_conditions, MAX_CONDITIONS), n_features, *(getattr(recipe, name) for name in Plan._fields[2:])
        )
        self._plans = [
            plan._replace(ridge=plan.ridge * r, least_gain=plan.least_gain * min(1.0, 4 * r)) for r in self._restraints
        ]
        self._scores, self._pulls = np.zeros((len(grid.still), n_padded), np.float32), np.zeros(n_padded, np.float32)
        self._box = np.empty((MAX_CONDITIONS, 3), np.int64)
        self.boxes = [Boxes(rounds, n_padded // WORD) for _ in grid.still]

    def run(self, rounds: Iterable[int]) -> None:
        """Play each round."""
        room = self._room

        def help_out(team: Team, part: int) -> None:
            assist(
                self._grid, room._replace(sums=np.zeros_like(room.sums), inside=np.empty_like(room.inside)), team, part
            )

        with assemble(len(room.shares), help_out) as team:
            for round_ in rounds:
                self._play(round_, team)

    def _play(self, round_: int, team: Team) -> None:
        recipe = self._recipe
        quarters = round(4 * min(1.0, round_ / self._rounds / recipe.warm_up)) if recipe.warm_up else 4
        for label in range(len(self.boxes)):
            self._add_box(label, quarters, team)
        if recipe.refit_every and (self._rounds - 1 - round_) % recipe.refit_every == 0:
            for label in range(len(self.boxes)):
                self._refit(label, quarters)

    def margins(self) -> Floats:
        """Each grid row's certified margin: its own class's pessimistic score less the highest of the others."""
        scores = np.zeros(self._scores.shape)
        for total, boxes in zip(scores, self.boxes, strict=True):
            total += boxes.base
            for at in np.flatnonzero(boxes.values):
                total += boxes.values[at] * np.unpackbits(boxes.members[at].view(np.uint8), bitorder="little")
        labels = self._grid.labels
        own = labels == np.arange(len(scores))[:, None]
        scores = scores[:, : len(labels)]
        return (scores * own).sum(axis=0) - np.where(own, -np.inf, scores).max(axis=0)

    def _add_box(self, label: int, quarters: int, team: Team) -> None:
        grid, recipe, boxes, size = self._grid, self._recipe, self.boxes[label], 0
        if boxes.conditions and self._rng.random() < recipe.revisited:
            parent = int(self._rng.random() * len(boxes.conditions))
            inherited = boxes.conditions[parent][self._rng.random(len(boxes.conditions[parent])) < recipe.inherited]
            size = len(inherited)
            self._box[:size] = inherited
            self._change(label, parent, -recipe.taken_back * boxes.values[parent], 0.0)
        whole = weigh(grid, self._scores, label, quarters, self._pulls)
        size = find_box(
            grid, self._plans[label], self._room, team, label, self._pulls[: len(grid.copies)], whole, self._box, size
        )
        members = np.packbits(self._room.failures == 0, bitorder="little").view(np.uint32)
        inside, outside, overall = newton_values(grid, label, self._pulls, whole, members, self._plans[label].ridge)
        if size and inside > outside:
            self._change(
                label, boxes.index(self._box[:size], members), self._rate * (inside - outside), self._rate * outside
            )
        else:
            self._change(label, 0, 0.0, self._rate * overall)

    def _refit(self, label: int, quarters: int) -> None:
        recipe, boxes = self._recipe, self.boxes[label]
        ridge, penalty = self._plans[label].ridge, recipe.penalty * self._restraints[label]
        weigh(self._grid, self._scores, label, quarters, self._pulls)
        changes, offset = refit(self._grid, label, self._pulls, boxes.members, boxes.values, ridge, penalty)
        boxes.values += changes
        shift_all(self._scores[label], boxes.members, changes)
        self._change(label, 0, 0.0, offset)

    def _change(self, label: int, at: int, inside: float, everywhere: float) -> None:
        boxes = self.boxes[label]
        boxes.values[at] += inside
        boxes.base += everywhere
        shift(self._scores[label], boxes.members[at], inside, everywhere)
