"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # the file may be printed


def to_csv(header: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    """Write `rows` under `header`. Absent and None values are left empty."""
    text = io.StringIO()
    writer = csv.DictWriter(text, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def columns_to_csv(columns: Iterable[tuple[str, Any]]) -> str:
    """Write named columns of one length, which may be millions of rows."""
    import pandas as pd

    names, cells = zip(*columns, strict=True)
    frame = pd.DataFrame(dict(enumerate(cells)))
    for at in frame.select_dtypes(exclude=["number", "bool"]):
        frame[at] = frame[at].map({value: _inert(value) for value in frame[at].dropna().unique()})
    return frame.to_csv(index=False, header=[_inert(name) for name in names], lineterminator="\n")


def _inert(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + _CONTROLS.sub(
        lambda found: ascii(found[0])[1:-1], value
    )
