"""A sheet as grids: the final models, the boosting iterations, the gains, and the published values."""

from collections import Counter
from collections.abc import Iterator, Sequence

from robustcli.records.manifest import Cell
from robustcli.records.stage import MEASURES
from robustcli.report.grid import Grid, marked
from robustcli.report.networks import notes
from robustcli.report.networks.sheet import FINAL, Entry, Sheet
from robustcli.report.notes import win_tie_loss


def lay_out(sheet: Sheet) -> list[Grid]:
    parts = (_iterations, _final, _gains, _published)
    return [grid for row in sheet.results.manifest.rows for part in parts for grid in part(sheet, row)]


def _grid(caption: str, heading: Sequence[str], lines: Sequence[Sequence[str]], remarks: list[str]) -> Grid:
    stub, *columns = map(list, zip(heading, *lines, strict=True))
    return Grid(caption, stub, [[column] for column in columns], len(lines), remarks)


def _percent(entry: Entry | None) -> str:
    if entry is None:
        return "-"
    return f"{100 * entry.mean:.2f}" + ("" if entry.std is None else f"±{100 * entry.std:.2f}")


def _clean_and_pgd(sheet: Sheet, cell: Cell, iteration: int, *, last_epoch: bool = False) -> str:
    entries = [sheet.entry(cell, measure, iteration, last_epoch=last_epoch) for measure in ("clean", "pgd20")]
    return " / ".join(map(_percent, entries)) if all(entries) else "-"


def _iterations(sheet: Sheet, row: str) -> Iterator[Grid]:
    cells = sheet.cells(row)
    iterations = range(1, max(map(sheet.rounds, cells)) + 1)
    if len(iterations) > 1:
        lines = [
            [sheet.title(cell), *(_clean_and_pgd(sheet, cell, t) * (t <= sheet.rounds(cell)) for t in iterations)]
            for cell in cells
        ]
        caption = notes.caption(sheet, row, "Clean / PGD-20 accuracy (%) by boosting iteration")
        yield _grid(caption, ["Method", *(f"Iteration {t}" for t in iterations)], lines, [])


def _final(sheet: Sheet, row: str) -> Iterator[Grid]:
    heading = ["Method", *(MEASURES[measure] for measure in sheet.measures), "Last epoch", "Win/Tie/Loss"]
    lines = []
    for cell in sheet.cells(row):
        outcomes = {name: verdict.outcome for name in sheet.measures if (verdict := sheet.verdict(cell, name))}
        entries = [marked(_percent(sheet.entry(cell, name)), outcomes.get(name)) for name in sheet.measures]
        tally = win_tie_loss(Counter(outcomes.values())) if outcomes else ""
        lines.append([sheet.title(cell), *entries, _clean_and_pgd(sheet, cell, FINAL, last_epoch=True), tally])
    tested = any(line[-1] for line in lines)
    width = len(heading) - (not tested)
    caption = notes.caption(sheet, row, "accuracy (%) of the final models")
    yield _grid(caption, heading[:width], [line[:width] for line in lines], list(notes.under(sheet, row, tested)))


def _gains(sheet: Sheet, row: str) -> Iterator[Grid]:
    gains: dict[str, dict[str, str]] = {}
    for title, cell, other, iteration in sheet.contrasts(row):
        for measure in sheet.measures:
            ours, theirs = sheet.entry(cell, measure), sheet.entry(other, measure, iteration)
            if ours and theirs and (gain := ours.gain_over(theirs)):
                gains.setdefault(title, {})[measure] = f"{100 * gain[0]:+z.1f}±{100 * gain[1]:.1f}"
    if measures := [measure for measure in sheet.measures if any(measure in found for found in gains.values())]:
        lines = [[title, *(found.get(measure, "") for measure in measures)] for title, found in gains.items()]
        remark = "± is one standard error of the difference, image by image. It leaves out the luck of the seeds."
        caption = notes.caption(sheet, row, "gains in points")
        yield _grid(caption, ["Gain of", *(MEASURES[measure] for measure in measures)], lines, [remark])


def _published(sheet: Sheet, row: str) -> Iterator[Grid]:
    stages = [(cell, *stage) for cell in sheet.cells(row) for stage in cell.published_stages.items()]
    measures = [measure for measure in sheet.measures if any(measure in values for *_, values in stages)]
    if not (sheet.paper and measures):
        return
    lines = []
    for cell, iteration, values in stages:
        entries = [f"{100 * values[name]:.2f}" if name in values else "" for name in measures]
        for place, name in enumerate(measures):
            if entries[place] and sheet.is_full_scale(cell) and (ours := sheet.entry(cell, name, iteration)):
                entries[place] += f" ({100 * (ours.mean - values[name]):+z.2f})"
        lines.append([sheet.title(cell) + f", {iteration}" * (len(cell.published_stages) > 1), *entries])
    remark = "In brackets: ours minus the paper's, only where ours ran at the paper's scale."
    yield _grid(
        "The paper's published accuracy (%)", ["Method", *(MEASURES[name] for name in measures)], lines, [remark]
    )
