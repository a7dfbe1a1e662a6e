import csv
import io
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from robustcli.records.manifest import Published
from robustcli.report.comparison import compare
from robustcli.report.options import Format
from tests.report.rendering import render

GOOD = [0.80, 0.82, 0.78, 0.81, 0.79]
BAD = [0.50, 0.55, 0.45, 0.52, 0.48]
PAPER = {
    ("x", "A"): Published(mean=0.79, std=0.02, reference="a"),
    ("x", "B"): Published(mean=0.51, std=0.03, verdict="win", reference="a"),
}


@pytest.fixture
def pair(results_of):
    return results_of({("x", "A"): GOOD, ("x", "B"): BAD}, PAPER)


def read_csv(comparison):
    return list(csv.DictReader(io.StringIO(render(comparison, Format.CSV))))


def test_text(pair):
    assert render(compare(pair, paper=True)).splitlines()[:8] == [
        "trial: robust accuracy, mean ± std over 1 × 5 folds",
        "",
        "Dataset       A            paper  diff    B              paper    diff",
        "─" * 72,
        "x             .8000±.0158  .7900  +.0100  .5000±.0381 •  .5100 •  -.0100",
        "─" * 72,
        "Average       .8000        .7900  +.0100  .5000          .5100    -.0100",
        "Win/Tie/Loss                              1/0/0          1/0/0",
    ]


def test_the_papers_marks_go_with_its_reference(pair):
    text = render(compare(pair, paper=True, reference="B"))
    assert ".8000±.0158 ○" in text
    assert ".5100 •" not in text


def test_markdown_and_latex(pair):
    assert "| x | .8000±.0158 | .5000±.0381 • |" in render(compare(pair), Format.MARKDOWN)
    latex = render(compare(pair), Format.LATEX)
    assert r"x & .8000$\pm$.0158 & .5000$\pm$.0381 $\bullet$ \\" in latex
    assert r"paired t-test, 5\% level" in latex


def test_csv(pair):
    _, cell, _, average, tally = read_csv(compare(pair, paper=True))
    assert (cell["verdict"], cell["folds"], cell["paper_verdict"], cell["test"]) == ("win", "5", "win", "paired t-test")
    assert float(cell["difference"]) == float(average["difference"]) == pytest.approx(-0.01)
    assert (tally["method"], tally["wins"], tally["ties"], tally["losses"]) == ("B", "1", "0", "0")


def test_one_undecided_row_shows_in_every_format(results_of):
    comparison = compare(results_of({("x", "A"): [(0.5, 0.0001), 0.5, 0.5, 0.5, 0.5]}))
    for form, interval in [(Format.TEXT, ".5000–.5001"), (Format.MARKDOWN, ".5000–.5001"), (Format.LATEX, "--.5001")]:
        assert render(comparison, form).count(interval) == 2  # the cell and the average
        assert "undecided" in render(comparison, form)
    cell = read_csv(comparison)[0]
    assert (float(cell["mean"]), float(cell["upper"])) == pytest.approx((0.5, 0.50002))


def test_latex_is_ascii_whatever_the_marks(results_of):
    scores = {("x", "A"): GOOD * 2, ("x", "B"): [(s, 0.3) for s in BAD], ("y", "A"): BAD, ("y", "B"): GOOD}
    assert render(compare(results_of(scores), paper=True), Format.LATEX).isascii()


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("label", ["Random forests ", "w" * 39, "木" * 39])
def test_text_fits_80_columns_and_loses_no_cell(results_of, paper, label):
    scores = {("cifar10:0v5", f"{label}{i}"): [(score - i / 20, 0.01) for score in GOOD] for i in range(8)}
    published = dict.fromkeys(scores, Published(mean=0.5))
    text = render(compare(results_of(scores, published), paper=paper))
    assert max(map(cell_len, text.splitlines())) <= 80
    assert text.count("±.0158") == 8


def test_labels_stay_text(results_of):
    label = r"=A1|[b]*x*[/b] <i>_y_ & 5% $z$ \q :dog:"
    comparison = compare(results_of({("x", label): GOOD, ("x", "B"): BAD}))
    assert label in render(comparison)
    tokens = MarkdownIt().enable("table").parse(render(comparison, Format.MARKDOWN))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert label in [child.content for child in inline]
    assert r"\_y\_ \& 5\% \$z\$ \textbackslash{}q" in render(comparison, Format.LATEX)
    assert read_csv(comparison)[0]["method"] == read_csv(comparison)[0]["reference"] == f"'{label}"


def test_report_needs_only_the_records():
    code = "import sys, robustcli.report.render, robustcli.report.check; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"robustcli.runner", "robustcli.trees", "robustcli.data", "numba", "sklearn"}
