"""Writing a folder's figures and its page."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from robustcli.files import atomic, write_text
from robustcli.records.folder import Results
from robustcli.report.comparison import Comparison
from robustcli.report.figures.critical_difference import critical_difference
from robustcli.report.figures.published import against_published
from robustcli.report.figures.style import Picture, house_style
from robustcli.report.figures.times import running_times
from robustcli.report.figures.training import training_errors
from robustcli.report.page import to_html

PAGE, FIGURES = "report.html", "figures"
_NAMES = ("training-error-splits", "training-error-rounds", "critical-difference", "published", "running-time")
_SUFFIXES = ("png", "pdf")


def pictures(results: Results, comparison: Comparison) -> Iterator[Picture]:
    yield from training_errors(results)
    yield from critical_difference(comparison)
    yield from against_published(comparison)
    yield from running_times(results)


def write_report(results: Results, comparison: Comparison, folder: Path) -> list[Path]:
    """Return the files written. Figures of an earlier report that the records no longer support are removed."""
    with house_style():
        drawn = list(pictures(results, comparison))
        files = {(picture.name, suffix): picture.saved_as(suffix) for picture, suffix in product(drawn, _SUFFIXES)}
    written = []
    for name, suffix in product(_NAMES, _SUFFIXES):
        path = folder / FIGURES / f"{name}.{suffix}"
        if (name, suffix) in files:
            with atomic(path) as scratch:
                scratch.write_bytes(files[name, suffix])
            written.append(path)
        else:
            path.unlink(missing_ok=True)
    write_text(
        folder / PAGE, to_html(results, comparison, [(picture, files[picture.name, "png"]) for picture in drawn])
    )
    return [*written, folder / PAGE]
