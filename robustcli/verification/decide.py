"""Decide every row. Where the attacker may pick a category, or empty or fill a cell, branch on those choices."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from robustcli.errors import InputError
from robustcli.model.arrays import Floats, Ints, as_table
from robustcli.model.ensemble import LEAF, NUMERIC, Ensemble
from robustcli.model.predictor import evaluate
from robustcli.model.threat import Threat
from robustcli.verification.boxes import Boxes
from robustcli.verification.duel import BROKEN, OPEN, ROBUST

_UNSEEN_CODE = -1  # of any category that the model does not know
_COST_OF_A_CHOICE = 200_000  # of a row's budget
_LARGEST = np.finfo(np.float64).max
_CELLS_AT_A_TIME = 2**22


class _Case(NamedTuple):
    """Some rows, after the choices so far."""

    rows: Ints
    X: Floats
    threat: Threat

    def only(self, kept: np.ndarray) -> "_Case":
        return _Case(self.rows[kept], as_table(self.X[kept]), self.threat)

    def setting(self, feature: int, value: float) -> "_Case":
        X = self.X.copy()
        X[:, feature] = value
        return self._replace(X=as_table(X))


def decide(
    model: Ensemble, X: Floats, labels: Ints, threat: Threat, budget: int, n_jobs: int | None = None
) -> tuple[Ints, Floats, Ints]:
    """Return each row's verdict, its attack and its unattacked prediction. `X` comes from `as_table`."""
    return Decider(model, threat, budget, n_jobs).decide(X, labels, np.ones(len(X)))


class Decider:
    """A model under a threat, prepared once for any number of decisions."""

    def __init__(self, model: Ensemble, threat: Threat, budget: int, n_jobs: int | None) -> None:
        self.model, self.budget, self.n_jobs, self.boxes = model, budget, n_jobs, Boxes(model, threat.whole, n_jobs)
        self.categorical = np.zeros(len(threat.down), np.bool_)
        self.categorical[model.nodes["feature"][model.nodes["category_set"] != NUMERIC]] = True
        self.free = free = self.categorical & np.isinf(threat.down) & np.isinf(threat.up)
        if (threat.down + threat.up)[self.categorical & ~free].any():
            raise InputError(
                "epsilon moves a column of categories, which have no distance. Give it a radius of 0 or any."
            )
        self._numeric = threat._replace(down=np.where(free, 0.0, threat.down), up=np.where(free, 0.0, threat.up))
        splits = model.nodes[model.nodes["feature"] != LEAF] if threat.blank.any() else model.nodes[:0]
        uses = np.bincount(splits["feature"], minlength=len(free))
        choices = np.flatnonzero(free | (threat.blank & (uses > 0))).tolist()
        self._choices = sorted(choices, key=lambda feature: (not free[feature], -uses[feature]))

    def decide(self, X: Floats, labels: Ints, scales: Floats) -> tuple[Ints, Floats, Ints]:
        """As `decide`, where row `i` has `scales[i]` times the threat's radii."""
        verdicts, adversarial, predicted = self.boxes.decide(X, labels, self._numeric, self.budget, scales)
        if self._choices:
            case = _Case(np.arange(len(X)), X, self._numeric).only((verdicts != BROKEN) & self._numeric.movers[labels])
            _Branching(self, labels, scales, verdicts, adversarial).explore(case, self._choices)
        return verdicts, adversarial, predicted


class _Branching:
    """Tries the choices depth first, and drops the rows that are safe whatever is chosen next."""

    def __init__(self, decider: Decider, labels: Ints, scales: Floats, verdicts: Ints, adversarial: Floats) -> None:
        self._model, self._boxes, self._budget = decider.model, decider.boxes, decider.budget
        self._categorical, self._free, self._n_jobs = decider.categorical, decider.free, decider.n_jobs
        self._labels, self._scales, self._verdicts, self._adversarial = labels, scales, verdicts, adversarial
        self._turns = np.full(len(labels), min(self._budget, 2**62) // _COST_OF_A_CHOICE)

    def explore(self, start: _Case, choices: list[int]) -> None:
        """Lower the verdicts of `start`, whose rows have been decided as they stand."""
        free = [feature for feature in choices if self._free[feature]]
        if len(free) > 1 and len(start.rows):
            doubtful = start.only(~self._surely_robust(start, choices))
            self._attack(self._worst_categories(doubtful, free))
            start = doubtful
        waiting = [(iter([(start, False)]), 0)]
        while waiting:
            options, depth = waiting[-1]
            if (option := next(options, None)) is None:
                waiting.pop()
                continue
            case, is_new = option
            case = self._attack(case) if is_new else case.only(self._verdicts[case.rows] != BROKEN)
            if depth < len(choices) and len(case.rows):
                case = case.only(~self._surely_robust(case, choices[depth:]))
                options = takewhile(partial(self._has_turns, case.rows), self._options(case, choices[depth]))
                waiting.append((options, depth + 1))

    def _has_turns(self, rows: Ints, _option: object) -> bool:
        """A row that has overdrawn its turns is already undecided."""
        return bool(((self._verdicts[rows] != BROKEN) & (self._turns[rows] >= 0)).any())

    def _worst_categories(self, case: _Case, features: list[int]) -> _Case:
        """Give each row, one column after another and twice over, the category that lowers its lead most."""
        X, own = case.X.copy(), self._labels[case.rows][:, None] == np.arange(len(self._model.base))
        for feature in features * 2 if len(X) else ():
            worst, least = X[:, feature].copy(), np.full(len(X), np.inf)
            for code in self._distinct_codes(feature, case.threat):
                X[:, feature] = code
                scores = evaluate(self._model, as_table(X))[0]
                lead = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
                worst[lead < least], least = code, np.minimum(lead, least)
            X[:, feature] = worst
        return case._replace(X=as_table(X))

    def _attack(self, case: _Case) -> _Case:
        """Decide the rows as they stand, and return those that are still to be broken."""
        rows = case.rows[self._verdicts[case.rows] != BROKEN]
        self._turns[rows] -= 1
        self._verdicts[rows[self._turns[rows] < 0]] = OPEN
        case = case.only((self._verdicts[case.rows] != BROKEN) & (self._turns[case.rows] >= 0))
        if len(rows := case.rows):
            found, attacks, _ = self._decide(self._boxes, case, self._budget)
            self._verdicts[rows[found != ROBUST]] = found[found != ROBUST]
            self._adversarial[rows[found == BROKEN]] = attacks[found == BROKEN]
        return case.only(self._verdicts[rows] != BROKEN)

    def _decide(self, boxes: Boxes, case: _Case, budget: int) -> tuple[Ints, Floats, Ints]:
        return boxes.decide(case.X, self._labels[case.rows], case.threat, budget, self._scales[case.rows])

    def _options(self, case: _Case, feature: int) -> Iterator[tuple[_Case, bool]]:
        """Yield cases that together cover the choices for one column, and whether each differs from `case`."""
        threat, empty = case.threat, np.isnan(case.X[:, feature])
        if threat.blank[feature]:
            yield case.only(~empty).setting(feature, np.nan), True
        if self._categorical[feature]:
            takers = case if self._free[feature] else case.only(empty)
            yield from ((takers.setting(feature, code), True) for code in self._distinct_codes(feature, threat))
        else:
            down, up = threat.down.copy(), threat.up.copy()
            down[feature] = up[feature] = np.inf
            low, high = threat.floor[feature], threat.ceiling[feature]
            low, high = (np.ceil(low), np.floor(high)) if threat.whole[feature] else (low, high)
            filled = case.only(empty).setting(feature, np.clip(0.0, low, high))
            yield filled._replace(threat=threat._replace(down=down, up=up)), True
        yield case.only(empty) if self._free[feature] else case, False

    def _distinct_codes(self, feature: int, threat: Threat) -> list[int]:
        """One code for each way that the trees can route a category, a known one if possible."""
        nodes, sets = self._model.nodes[self._model.nodes["feature"] == feature], self._model.category_sets
        codes = np.r_[np.arange(min(sets.shape[1], threat.ceiling[feature]) + 1, dtype=int), _UNSEEN_CODE]
        padded = np.pad(sets[nodes["category_set"]], ((0, 0), (0, 1)))
        left = np.where(
            (nodes["category_set"] == NUMERIC)[:, None], codes <= nodes["threshold"][:, None], padded[:, codes]
        )
        return codes[np.sort(np.unique(left, axis=1, return_index=True)[1])].tolist()

    def _surely_robust(self, case: _Case, choices: list[int]) -> np.ndarray:
        """Prove rows against a stronger attacker, who needs no branching.

        Each distinct split on a category becomes a feature of its own, free to go either way. A number that may be
        emptied becomes two, for the splits that send an empty cell left and for the others, each open on that side.
        """
        nodes, threat = self._model.nodes.copy(), case.threat
        splits = np.flatnonzero(np.isin(nodes["feature"], choices))
        feature, by_category = nodes["feature"][splits], self._categorical[nodes["feature"][splits]]
        keys = np.column_stack([feature, nodes["missing_left"][splits], np.where(by_category, splits, -1)])
        distinct, new = np.unique(keys, axis=0, return_inverse=True)
        source, leftwards, loose = distinct[:, 0], distinct[:, 1] > 0, distinct[:, 2] >= 0
        nodes["feature"][splits], nodes["category_set"][splits] = case.X.shape[1] + new, NUMERIC
        nodes["threshold"][splits[by_category]] = 0.0
        # So that a split at infinity, which only empty cells pass on that side, can still be passed.
        nodes["threshold"][splits] = np.clip(nodes["threshold"][splits], -_LARGEST, np.nextafter(_LARGEST, 0))
        opens_down, opens_up = loose | leftwards, loose | ~leftwards
        wider = Threat(
            np.r_[threat.down, np.where(opens_down, np.inf, threat.down[source])],
            np.r_[threat.up, np.where(opens_up, np.inf, threat.up[source])],
            np.r_[threat.floor, np.where(opens_down, -np.inf, threat.floor[source])],
            np.r_[threat.ceiling, np.where(opens_up, np.inf, threat.ceiling[source])],
            np.r_[threat.whole, np.zeros(len(source), np.bool_)],
            np.r_[threat.blank, np.zeros(len(source), np.bool_)],
            threat.movers,
        )
        boxes, robust = Boxes(self._model._replace(nodes=nodes), wider.whole, self._n_jobs), []
        for rows in np.array_split(np.arange(len(case.rows)), 1 + len(case.rows) * len(source) // _CELLS_AT_A_TIME):
            copies = case.X[rows][:, source]
            copies = np.where(np.isnan(copies), np.where(leftwards, _LARGEST, -_LARGEST), copies)
            part = _Case(case.rows[rows], as_table(np.hstack([case.X[rows], copies])), wider)
            robust.append(self._decide(boxes, part, self._budget // 1000)[0] == ROBUST)
        return np.concatenate(robust)
