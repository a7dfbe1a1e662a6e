"""The numbers behind the tables of networks, before any formatting."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from robustcli.errors import InputError, unknown_name
from robustcli.records.folder import Results
from robustcli.records.manifest import Cell
from robustcli.records.stage import MEASURES, Score, Stage
from robustcli.report.comparison import Verdict, find_column, judge_pairs
from robustcli.report.options import Significance

FINAL = 0  # as an iteration: the last that a method has


class Entry(NamedTuple):
    """One measure of one model, by seed."""

    scores: dict[int, Score]

    @property
    def mean(self) -> float:
        return fmean(score.accuracy for score in self.scores.values())

    @property
    def std(self) -> float | None:
        return stdev(score.accuracy for score in self.scores.values()) if len(self.scores) > 1 else None

    @property
    def images(self) -> int:
        return min(score.images for score in self.scores.values())

    def gain_over(self, other: "Entry") -> tuple[float, float] | None:
        """The mean gain on the seeds and images that both have, and its standard error from the choice of images."""
        seeds, images = self.scores.keys() & other.scores.keys(), min(self.images, other.images)
        if not seeds or images < 2:
            return None
        ours, theirs = (np.mean([entry.scores[s].flags[:images] for s in seeds], axis=0) for entry in (self, other))
        return float(np.mean(ours - theirs)), float(np.std(ours - theirs, ddof=1)) / sqrt(images)


@dataclass(frozen=True)
class Sheet:
    results: Results
    measures: list[str]
    reference: str
    paper: bool

    def cells(self, row: str) -> list[Cell]:
        return [cell for cell in self.results.manifest.cells if cell.row == row]

    def title(self, cell: Cell) -> str:
        return self.results.manifest.columns[cell.column].title

    def rounds(self, cell: Cell) -> int:
        return self.results.manifest.columns[cell.column].parameters.get("rounds", 1)

    def stages(self, cell: Cell, iteration: int = FINAL) -> dict[int, Stage]:
        """By seed."""
        finished = (record for record in self.results.of(cell) if len(record.stages) >= max(iteration, 1))
        return {record.random_state: record.stages[iteration - 1] for record in finished}

    def entry(self, cell: Cell, measure: str, iteration: int = FINAL, *, last_epoch: bool = False) -> Entry | None:
        if measure == "worst" and not self.met_every_attack(cell):
            return None
        outcomes = {seed: s.last if last_epoch else s.best for seed, s in self.stages(cell, iteration).items()}
        scores = {seed: outcome.scores[measure] for seed, outcome in outcomes.items() if measure in outcome.scores}
        return Entry(scores) if scores else None

    def met_every_attack(self, cell: Cell) -> bool:
        """Of those that the row's other cells met. If not, its worst case would flatter it."""
        attacks = {
            other.column: {name for stage in self.stages(other).values() for name in stage.best.scores}
            for other in self.cells(cell.row)
        }
        return all(others <= attacks[cell.column] for others in attacks.values())

    def verdict(self, cell: Cell, measure: str) -> Verdict | None:
        """How the reference's final model fares against this cell's, if they share two seeds and their images."""
        reference = next((other for other in self.cells(cell.row) if other.column == self.reference), cell)
        ours, theirs = self.entry(reference, measure), self.entry(cell, measure)
        if reference is cell or not ours or not theirs or ours.images != theirs.images:
            return None
        shared = [seed for seed in ours.scores if seed in theirs.scores]
        differences = [ours.scores[seed].accuracy - theirs.scores[seed].accuracy for seed in shared]
        return judge_pairs(differences, Significance.PAIRED, folds=1) if len(shared) > 1 else None

    def is_full_scale(self, cell: Cell) -> bool:
        """Is it run as the paper's cell was? Which attacks are run changes none of their figures."""
        changed = self.results.manifest.columns[cell.column].changed
        return bool(cell.published_stages) and changed.keys() <= {"attacks"}

    def contrasts(self, row: str) -> Iterator[tuple[str, Cell, Cell, int]]:
        """Yield what MCE and boosting are to be judged by: a title, a cell, and the cell and iteration to beat."""
        columns, cells = self.results.manifest.columns, self.cells(row)
        for cell in cells:
            own = columns[cell.column]
            for other in cells:
                plain = columns[other.column]
                if own.method == f"{plain.method}-mce" and all(
                    own.parameters[k] == v for k, v in plain.parameters.items()
                ):
                    yield f"{own.title} over {plain.title}", cell, other, FINAL
            if self.rounds(cell) > 1:
                yield f"{own.title}, {self.rounds(cell)} over 1", cell, cell, 1


def make_sheet(results: Results, metric: str | None, test: Significance, reference: str | None, paper: bool) -> Sheet:
    if test != Significance.PAIRED:
        raise InputError("The corrected test is for folds that share rows. Networks have seeds: leave out --test.")
    scored = {name for record in results.records.values() for stage in record.stages for name in stage.best.scores}
    measures = [name for name in MEASURES if name in scored | {"clean", "pgd20"}]
    if metric is not None:
        measures = [name for name, title in MEASURES.items() if metric.casefold() in (name, title.casefold())]
        if not measures:
            raise unknown_name("metric", metric, MEASURES)
    return Sheet(results, measures, find_column(reference, results.manifest), paper)
