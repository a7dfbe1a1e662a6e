"""The report as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from statistics import median

from jinja2 import Environment, StrictUndefined

from robustcli.records.folder import Results
from robustcli.report.comparison import Comparison, compare
from robustcli.report.figures.style import Picture
from robustcli.report.grid import Grid, lay_out
from robustcli.report.ranks import signed_ranks

_TITLES = {
    "accuracy": "Accuracy without attack",
    "undecided": "Undecided rows",
    "fit_seconds": "Training time",
    "verify_seconds": "Verification time",
}
_ALWAYS_SHOWN = ("accuracy", "fit_seconds")


def to_html(
    results: Results, main: Sequence[Grid], pictures: Sequence[tuple[Picture, bytes]], further: Mapping[str, Grid]
) -> str:
    """`pictures` come with their PNG files. They go between the `main` tables and the `further` ones."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    finished = [record for record in results.records.values() if record.status == "ok"]
    return template.render(
        experiment=results.manifest.experiment,
        warnings=list(results.warnings()),
        main=main,
        pictures=[(picture, b64encode(png).decode()) for picture, png in pictures],
        tables=further,
        hardware=sorted({record.hardware for record in finished}),
        software=sorted({f"{name} {version}" for record in finished for name, version in record.versions.items()}),
    )


def further_tables(results: Results, comparison: Comparison) -> Iterator[tuple[str, Grid]]:
    """Those of a run of trees, with their titles."""
    test, reference = comparison.test, comparison.reference
    if wilcoxon := _wilcoxon_table(comparison):
        yield "Tests across tasks", wilcoxon
    if any(cell.published for cell in results.manifest.cells):
        yield "Beside the paper", lay_out(compare(results, test=test, reference=reference, paper=True))
    for metric in dict.fromkeys([*results.manifest.also, *_ALWAYS_SHOWN]):
        grid = lay_out(compare(results, metric=metric, test=test, reference=reference))
        yield _TITLES.get(metric, metric), grid


def _wilcoxon_table(comparison: Comparison) -> Grid | None:
    tests, columns = signed_ranks(comparison), comparison.manifest.columns
    if not tests:
        return None
    reference = columns[comparison.reference].title
    entries = [
        ["Tasks", *(str(len(test.differences)) for test in tests)],
        [f"{reference} higher", *(str(sum(gap > 0 for gap in test.differences)) for test in tests)],
        [f"{reference} lower", *(str(sum(gap < 0 for gap in test.differences)) for test in tests)],
        ["Median lead", *(f"{median(test.differences):+z.4f}" for test in tests)],
        ["p", *(f"{test.p_value:.2g}" for test in tests)],
        ["Holm-adjusted p", *(f"{test.holm:.2g}" for test in tests)],
    ]
    return Grid(
        caption=f"Wilcoxon's two-sided signed-rank test of {reference} against each method",
        stub=["Method", *(columns[test.column].title for test in tests)],
        groups=[entries],
        n_datasets=len(tests),
        notes=["Each test uses the mean proved robust accuracy on the tasks where both methods have a result."],
    )
