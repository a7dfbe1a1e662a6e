"""Adversarial boosting (after Kantchelian, Tygar and Joseph, 2016): each round also fits fresh attacks on the rows."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from robustcli.compiled import inner, kernel
from robustcli.model.arrays import Floats, Ints
from robustcli.model.ensemble import LEAF, Ensemble, add_trees, single_tree
from robustcli.trees.base import TrainingSet
from robustcli.trees.baselines.rgbdt import RGBDTClassifier
from robustcli.trees.baselines.screen import copy_rows
from robustcli.trees.ranks import Ranks, make_ranks, rank_type
from robustcli.trees.support import random_bits

TRIALS = 10
_BLOCK = 32
_STAY, _DOWN, _UP = 0, 1, 2
_ONE = np.uint64(1)


def with_copies(clean: Ranks) -> tuple[Ranks, Ints]:
    """Return a table of every row twice, with no threat, whose values include both ends of every box.

    Also return `moved[move, clean.starts[f] + rank]`: the new rank of a value that stays, or goes down or up.
    """
    values, moved = [], []
    for own, down, up in zip(np.split(clean.values, clean.starts[1:-1]), clean.down, clean.up, strict=True):
        distinct, places = np.unique(np.clip([own, own - down, own + up], own[0], own[-1]), return_inverse=True)
        values.append(distinct)
        moved.append(places.reshape(3, -1))
    starts = np.cumsum([0, *map(len, values)])
    table = np.concatenate(moved, axis=1).astype(rank_type(np.diff(starts).max()))
    ranks = np.array(
        [np.tile(table[_STAY, start:][own], 2) for start, own in zip(clean.starts, clean.ranks, strict=False)]
    )
    frozen = np.zeros(len(ranks))
    return Ranks(ranks, np.concatenate(values), starts, frozen, frozen, clean.sliver), table


@kernel
def attack(model: Ensemble, data: TrainingSet, scores: Floats, seed: int) -> Ints:
    """Attack each row at random corners of its box. Lower `scores` to the worst found, and return the moves.

    A trial sends a quarter of the features down and a quarter up, and is kept if the row's margin falls. Moves are
    a bit per feature in two planes, so that a trial costs next to nothing for features that no tree asks about.
    """
    n_rows, n_features = data.X.shape
    n_words, state = (n_features + 63) // 64, np.full(1, seed << 31)
    kept, trial = np.zeros((n_rows, 2, n_words), np.uint64), np.empty((_BLOCK, 2, n_words), np.uint64)
    steps, found, places = np.zeros((n_features, 3)), np.empty(_BLOCK), np.empty(_BLOCK, np.uint32)
    for feature in range(n_features):
        steps[feature, _DOWN], steps[feature, _UP] = -data.threat.down[feature], data.threat.up[feature]
    for first in range(0, n_rows, _BLOCK):
        X = data.X[first : first + _BLOCK]
        for _ in range(TRIALS):
            for lane in range(len(X)):
                for word in range(n_words):
                    changes, upwards = random_bits(state), random_bits(state)
                    trial[lane, 0, word] = (kept[first + lane, 0, word] & ~changes) | (changes & ~upwards)
                    trial[lane, 1, word] = (kept[first + lane, 1, word] & ~changes) | (changes & upwards)
            _score_moved(model, X, trial, steps, places, found)
            for lane, row in enumerate(range(first, first + len(X))):
                if found[lane] < scores[row] if data.labels[row] else found[lane] > scores[row]:
                    scores[row] = found[lane]
                    for word in range(n_words):
                        kept[row, 0, word], kept[row, 1, word] = trial[lane, 0, word], trial[lane, 1, word]
    return kept


@inner
def _score_moved(model: Ensemble, X: Floats, moves: Ints, steps: Floats, places: Ints, scores: Floats) -> None:
    """Walk all rows down a tree in step: random moves would defeat the CPU's guesses at a branch."""
    scores[:] = 0.0
    for root in model.roots:
        places[:] = root
        walking = model.nodes[root]["feature"] != LEAF
        while walking:
            walking = False
            for lane in range(len(X)):
                node = model.nodes[places[lane]]
                feature, inside = np.uint64(max(node["feature"], 0)), node["feature"] != LEAF
                goes_right = X[lane, feature] + steps[feature, _move(moves[lane], feature)] > node["threshold"]
                places[lane] += np.uint32(inside) * (node["left"] + np.uint32(goes_right) - places[lane])
                walking |= inside
        for lane in range(len(X)):
            scores[lane] += model.values[places[lane], 1]


@kernel
def place_copies(clean: Ranks, both: Ranks, moved: Ints, moves: Ints) -> None:
    """Write the attacked rows into the second half of `both`."""
    n_features, n_rows = clean.ranks.shape
    for feature in range(n_features):
        for row in range(n_rows):
            move = _move(moves[row], np.uint64(feature))
            both.ranks[feature, n_rows + row] = moved[move, clean.starts[feature] + clean.ranks[feature, row]]


@inner
def _move(planes: Ints, feature: np.uint64) -> np.uint64:
    word, bit = feature >> np.uint64(6), feature & np.uint64(63)
    return np.uint64(_DOWN) * ((planes[0, word] >> bit) & _ONE) + np.uint64(_UP) * ((planes[1, word] >> bit) & _ONE)


class AdvBoostClassifier(RGBDTClassifier):
    """Ordinary logistic boosting on the rows and, each round, one attacked copy of each. It has RGBDT's parameters."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Boost."""
        data = self._two_classes(X, y)
        clean = make_ranks(data.X, data.threat)
        both, moved = with_copies(clean)
        work, scores, trees = self._work(both, np.tile(data.labels, 2)), np.zeros(len(data.X)), []
        members: list[Ensemble] = []
        for seed in self._seeds(self.n_estimators):
            attacked = scores.copy()
            if members:
                moves = attack(add_trees(members, np.ones(len(members))), data, attacked, seed ^ 1)
                place_copies(clean, both, moved, moves)
                copy_rows(work.screen, both, len(scores))
            trees.append(self._round(work, np.r_[scores, attacked], seed))
            members.append(single_tree(trees[-1].nodes, self._scores(trees[-1].values)))
            scores += self._values_at(trees[-1], data.X)
        return self._keep_all(self._one_round(), trees)
