"""A folder's tables in any format, and all formats as files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from robustcli.files import write_text
from robustcli.records.folder import Results
from robustcli.report import grid, tidy
from robustcli.report.check import CheckOutcome, check, check_networks
from robustcli.report.comparison import compare
from robustcli.report.markup import to_latex, to_markdown
from robustcli.report.networks import grids as network_grids
from robustcli.report.networks import tidy as network_tidy
from robustcli.report.networks.sheet import make_sheet
from robustcli.report.options import Format, Significance
from robustcli.report.scores import ROBUST
from robustcli.report.text import to_text

FILES = {Format.TEXT: "table.txt", Format.MARKDOWN: "table.md", Format.LATEX: "table.tex", Format.CSV: "table.csv"}
_GRID_WRITERS = {Format.TEXT: to_text, Format.MARKDOWN: to_markdown, Format.LATEX: to_latex}


class Tables(NamedTuple):
    grids: list[grid.Grid]
    csv: Callable[[], str]
    check: Callable[[], CheckOutcome]

    def render(self, form: Format = Format.TEXT) -> str:
        return self.csv() if form == Format.CSV else "\n".join(map(_GRID_WRITERS[form], self.grids))


def tabulate(
    results: Results,
    *,
    metric: str | None = None,
    test: Significance = Significance.PAIRED,
    reference: str | None = None,
    paper: bool = False,
) -> Tables:
    """The options are those of `table`."""
    if results.manifest.kind == "networks":
        sheet = make_sheet(results, metric, test, reference, paper)
        return Tables(
            network_grids.lay_out(sheet), partial(network_tidy.to_tidy_csv, sheet), partial(check_networks, sheet)
        )
    comparison = compare(results, metric=metric or ROBUST, test=test, reference=reference, paper=paper)
    others = [
        compare(results, metric=other, test=test, reference=reference) for other in results.manifest.also if not metric
    ]
    return Tables(
        list(map(grid.lay_out, [comparison, *others])), partial(tidy.to_tidy_csv, comparison), partial(check, results)
    )


def write_tables(tables: Tables, folder: Path) -> None:
    for form, name in FILES.items():
        write_text(folder / name, tables.render(form))
