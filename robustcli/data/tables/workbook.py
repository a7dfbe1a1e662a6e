"""One sheet of an xlsx workbook."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from robustcli.data.tables.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from robustcli.data.tables.numbers import Notation
from robustcli.data.tables.rows import SAMPLE_ROWS, Row, filled, find_header, gather
from robustcli.data.tables.table import Table
from robustcli.errors import InputError
from robustcli.names import listed, shown
from robustcli.words import matcher, spell_number

_LOOKS_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(path: Path, sheet: str | None, decimal: str | None) -> Table:
    """Read the named sheet, or the only one with a table. Cells become text, and then follow the rules of CSV."""
    _check_archive(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        rows = filled(_rows(_choose_sheet(path, book, sheet), decimal or "."))
        sample = list(islice(rows, SAMPLE_ROWS))
        index, names = find_header(path, sample)
        texts, lines = gather(path, chain(sample[index + 1 :], rows), len(names), "row")
    return Table(path=path, columns=dict(zip(names, texts, strict=True)), lines=lines, notation=Notation(decimal))


def _check_archive(path: Path) -> None:
    with ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{path} is a zip archive but no xlsx workbook. Unpack it, or save it as xlsx or CSV.")
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes. Save the sheet as CSV.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as part:
                    corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', part.read(4096))
                if corner and _column_number(corner[1]) * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"{path} has a sheet that reaches {(corner[1] + corner[2]).decode()}, over "
                        f"{MAX_SHEET_CELLS:,} cells. Delete the cells outside the table, or save it as CSV."
                    )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _choose_sheet(path: Path, book: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        names = [sheet.name for sheet in sheets]
        if (name := matcher(names)(wanted)) is None:
            raise InputError(f"{path} has no sheet {shown(wanted)}. Give --sheet one of {listed(names)}.")
        return book.get_sheet_by_name(name, load_merged_cells=False)
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    used = [sheet for name in visible if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).height]
    tables = [sheet for sheet in used if sheet.height > 1 and sheet.width > 1] or used  # a sheet of notes is no rival
    if not tables:
        raise InputError(f"{path} is empty. Export the table again.")
    if len(tables) > 1:
        raise InputError(f"{path} has the sheets {listed([sheet.name for sheet in tables])}. Choose one with --sheet.")
    return tables[0]


def _rows(sheet: CalamineSheet, mark: str) -> Iterator[Row]:
    top = sheet.start[0] if sheet.start else 0
    rows: list[Any] = sheet.to_python(preserve_errors=True)
    for line, cells in enumerate(rows, top + 1):
        yield line, [_text(cell, mark) for cell in cells]


def _text(cell: Any, mark: str) -> str:
    if isinstance(cell, float):
        text = spell_number(cell)
        # A fourth decimal keeps a true 1.234 apart from the text 1.234, which may mean thousands.
        return (text + "0" if _LOOKS_LIKE_THOUSANDS.fullmatch(text) else text).replace(".", mark)
    return cell.value if isinstance(cell, CellError) else str(cell)
