"""A comparison in any format, and all of them as files."""

from pathlib import Path

from robustcli.files import write_text
from robustcli.report.comparison import Comparison
from robustcli.report.grid import lay_out
from robustcli.report.markup import to_latex, to_markdown
from robustcli.report.options import Format
from robustcli.report.text import to_text
from robustcli.report.tidy import to_tidy_csv

FILES = {Format.TEXT: "table.txt", Format.MARKDOWN: "table.md", Format.LATEX: "table.tex", Format.CSV: "table.csv"}
_GRID_WRITERS = {Format.TEXT: to_text, Format.MARKDOWN: to_markdown, Format.LATEX: to_latex}


def render(comparison: Comparison, form: Format = Format.TEXT) -> str:
    return to_tidy_csv(comparison) if form == Format.CSV else _GRID_WRITERS[form](lay_out(comparison))


def write_tables(comparison: Comparison, folder: Path) -> None:
    for form, name in FILES.items():
        write_text(folder / name, render(comparison, form))
