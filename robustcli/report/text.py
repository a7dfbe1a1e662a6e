"""Tables for an 80-column terminal."""

from io import StringIO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

from robustcli.report.grid import Grid

WIDTH = 80
_GAP = 2
_RULES = box.Box("    \n    \n ── \n    \n ── \n    \n    \n    \n")


def to_text(grid: Grid) -> str:
    page = StringIO()
    console = Console(file=page, width=WIDTH, color_system=None, markup=False, emoji=False, legacy_windows=False)
    console.print(grid.caption, end="\n\n")
    for block in _blocks(grid):
        columns = [Column(column[0], overflow="fold") for column in block]
        table = Table(*columns, box=_RULES, show_edge=False, pad_edge=False, padding=(0, _GAP - 1, 0, 0))
        for number, line in enumerate(list(zip(*block, strict=True))[1:], start=1):
            table.add_row(*line, end_section=number == grid.n_datasets)
        console.print(table, "")
    for note in grid.notes:
        console.print(note)
    return "\n".join(line.rstrip() for line in page.getvalue().rstrip().splitlines()) + "\n"


def _blocks(grid: Grid) -> list[list[list[str]]]:
    """Deal the methods into as few blocks as fit the width; each block repeats the datasets."""
    blocks: list[list[list[str]]] = []
    for group in grid.groups:
        if not blocks or _width([*blocks[-1], *group]) > WIDTH:
            blocks.append([grid.stub])
        blocks[-1] += group
    return blocks


def _width(columns: list[list[str]]) -> int:
    return sum(max(map(cell_len, column)) for column in columns) + _GAP * (len(columns) - 1)
