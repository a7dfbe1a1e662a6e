"""Tell a file's format from its first bytes, and read it."""

import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import pyarrow as pa
from python_calamine import CalamineError

from robustcli.data.tables.delimited import read_delimited
from robustcli.data.tables.parquet import read_parquet
from robustcli.data.tables.table import Table
from robustcli.data.tables.workbook import read_workbook
from robustcli.errors import InputError

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}


def read_table(
    path: Path | str,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    missing: Iterable[str] = (),
) -> Table:
    """Read a CSV, TSV, Parquet or xlsx file. `missing` adds to the words that mark a missing cell."""
    path = Path(path)
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal is '.' or ',', not {decimal!r}.")
    try:
        table = _read(path, sheet, decimal)
    except PermissionError:
        raise InputError(f"{path} may not be read. Check its permissions, and close it in other programs.") from None
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text, Parquet or xlsx. Save it as one of those (in Excel, as 'CSV UTF-8')."
        ) from None
    except (OSError, EOFError, pa.ArrowException, BadZipFile, zlib.error, CalamineError) as error:
        raise InputError(f"{path} is damaged or cut short ({str(error)!r:.120}). Export or copy it again.") from None
    return replace(table, dayfirst=dayfirst, missing=tuple(missing))


def _read(path: Path, sheet: str | None, decimal: str | None) -> Table:
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of a CSV, TSV, Parquet or xlsx file.")
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"PAR1") and not start[4:5].decode("latin-1").isprintable():  # else it is a column name
        return read_parquet(path, decimal)
    if start.startswith(b"PK\x03\x04"):
        return read_workbook(path, sheet, decimal)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path} is an old or password-protected Excel file. Save it as plain xlsx or CSV.")
    compression = next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)
    return read_delimited(path, compression, decimal)
