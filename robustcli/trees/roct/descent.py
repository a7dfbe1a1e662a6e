"""Local search, which improves the solver's warm start and tells it which features to keep."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from robustcli.model.arrays import Flags, Ints
from robustcli.trees.roct.cuts import Cuts, sweep
from robustcli.trees.roct.tree import Split, Tree, errors, lost, splits


def cost(cuts: Cuts, tree: Tree) -> tuple[int, int]:
    """Order trees by their errors, and then by their size."""
    return errors(cuts, tree), len(splits(tree))


def descend(cuts: Cuts, tree: Tree, depth: int, features: Ints) -> Tree:
    """Replace one node at a time while that lowers the `cost`.

    The result is no worse than any stump on `features`. Each of its splits saves a row, so no leaf's region is empty.
    """
    everyone, settled = np.ones(len(cuts.labels), np.bool_), dict[tuple[Tree, int, bytes], Tree]()

    def improve(tree: Tree, depth: int, live: Flags) -> Tree:
        if isinstance(tree, Split):
            tree = tree._replace(left=improve(tree.left, depth - 1, _live_below(cuts, tree, live)[0]))
            tree = tree._replace(right=improve(tree.right, depth - 1, _live_below(cuts, tree, live)[1]))
        key = tree, depth, np.packbits(live).tobytes()
        if key not in settled:
            settled[key] = _best_move(cuts, tree, features if depth else features[:0], live)
        return settled[key]

    while (better := improve(tree, depth, everyone)) != tree:
        tree = better
    return tree


def _live_below(cuts: Cuts, tree: Split, live: Flags) -> tuple[Flags, Flags]:
    """Flag, for each child, the rows whose fate it decides: they reach it, and its sibling does not lose them."""
    left, right = cuts.sides(tree.feature, tree.cut)
    return live & left & ~(right & lost(cuts, tree.right)), live & right & ~(left & lost(cuts, tree.left))


def _resplit(cuts: Cuts, left: Tree, right: Tree, features: Ints, live: Flags) -> tuple[Ints, Ints]:
    """Find each feature's best cut above two given subtrees."""
    lost_left, lost_right = live & lost(cuts, left), live & lost(cuts, right)
    return sweep(cuts, features, np.flatnonzero(lost_right & ~lost_left), np.flatnonzero(lost_left & ~lost_right))


def _best_move(cuts: Cuts, tree: Tree, features: Ints, live: Flags) -> Tree:
    """Choose among the node, a leaf, either child, any stump, and any cut above the two children in either order."""
    moves: list[Tree] = [tree, 0, 1]
    pairs: list[tuple[Tree, Tree]] = [(0, 1), (1, 0)]
    if isinstance(tree, Split):
        moves += [tree.left, tree.right]
        pairs += [(tree.left, tree.right), (tree.right, tree.left)]
    for left, right in dict.fromkeys(pairs if len(features) else []):
        fewest, best = _resplit(cuts, left, right, features, live)
        moves.append(Split(int(features[fewest.argmin()]), int(best[fewest.argmin()]), left, right))
    return min(moves, key=lambda move: (np.count_nonzero(live & lost(cuts, move)), len(splits(move))))


def rank_features(cuts: Cuts, tree: Tree, depth: int) -> Ints:
    """Order the features that have cuts: the tree's own, and then by the best place they take at any of its nodes."""
    features = cuts.features()

    def scores(tree: Tree, depth: int, live: Flags) -> Iterator[Ints]:
        if depth:
            yield np.minimum(*(_resplit(cuts, label, 1 - label, features, live)[0] for label in (0, 1)))
        if isinstance(tree, Split):
            for child, rows in zip((tree.left, tree.right), _live_below(cuts, tree, live), strict=True):
                yield from scores(child, depth - 1, rows)

    everyone = np.ones(len(cuts.labels), np.bool_)
    places = np.min([score.argsort(kind="stable").argsort() for score in scores(tree, depth, everyone)], axis=0)
    places[np.isin(features, [split.feature for split in splits(tree)])] = -1
    return features[places.argsort(kind="stable")]


def restart(cuts: Cuts, tree: Tree, depth: int, features: Ints, count: int, rng: np.random.Generator) -> Tree:
    """Return the best of `tree` and `count` descents from random trees."""

    def draw(depth: int) -> Tree:
        if not depth:
            return int(rng.integers(2))
        feature = int(rng.choice(features))
        own = cuts.of(feature)
        return Split(feature, own[rng.integers(len(own))], draw(depth - 1), draw(depth - 1))

    return min([tree, *(descend(cuts, draw(depth), depth, features) for _ in range(count))], key=partial(cost, cuts))
