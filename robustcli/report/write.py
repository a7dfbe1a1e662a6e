"""Writing a folder's figures and its page."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from robustcli.files import atomic, remove_scratch_files, write_text
from robustcli.records.folder import Results
from robustcli.report.comparison import Comparison, compare
from robustcli.report.figures.critical_difference import critical_difference
from robustcli.report.figures.margins import smallest_margins
from robustcli.report.figures.networks import network_pictures
from robustcli.report.figures.published import against_published
from robustcli.report.figures.style import Picture, house_style
from robustcli.report.figures.times import running_times
from robustcli.report.figures.training import training_errors
from robustcli.report.grid import lay_out
from robustcli.report.networks import grids as network_grids
from robustcli.report.networks.sheet import make_sheet
from robustcli.report.options import Significance
from robustcli.report.page import further_tables, to_html

PAGE, FIGURES = "report.html", "figures"
_NAMES = (
    *("training-error-splits", "training-error-rounds", "smallest-margin", "critical-difference", "published"),
    *("running-time", "boosting-iterations", "learning-curves"),
)
_SUFFIXES = ("png", "pdf")


def pictures(results: Results, comparison: Comparison) -> Iterator[Picture]:
    yield from training_errors(results)
    yield from smallest_margins(results)
    yield from critical_difference(comparison)
    yield from against_published(comparison)
    yield from running_times(results)


def write_report(
    results: Results, folder: Path, *, test: Significance = Significance.PAIRED, reference: str | None = None
) -> list[Path]:
    """Return the files written. Figures of an earlier report that the records no longer support are removed."""
    if results.manifest.kind == "networks":
        sheet = make_sheet(
            results, None, test, reference, paper=any(c.published_stages for c in results.manifest.cells)
        )
        main, further, drawing = network_grids.lay_out(sheet), {}, network_pictures(sheet)
    else:
        comparison = compare(results, test=test, reference=reference)
        main, further = [lay_out(comparison)], dict(further_tables(results, comparison))
        drawing = pictures(results, comparison)
    with house_style():
        drawn = list(drawing)
        files = {(picture.name, suffix): picture.saved_as(suffix) for picture, suffix in product(drawn, _SUFFIXES)}
    remove_scratch_files(folder / FIGURES)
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
        folder / PAGE, to_html(results, main, [(picture, files[picture.name, "png"]) for picture in drawn], further)
    )
    return [*written, folder / PAGE]
