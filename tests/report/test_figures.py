from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.text import Text

from robustcli.records.manifest import Published
from robustcli.report.comparison import compare
from robustcli.report.figures.style import house_style
from robustcli.report.write import pictures, write_report

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
ODD = r"_$\nosuch{$ <script>&"


def drawn(results):
    with house_style():
        return {picture.name: picture for picture in pictures(results, compare(results))}


def points(axes):
    return [tuple(line.get_xydata()[0]) for line in axes.lines if line.get_marker() != "None"]


@pytest.mark.parametrize(
    ("scores", "names"),
    [
        ({("x", "A"): [None] * 5}, set()),
        ({("x", "A"): ["boom"] * 5, ("x", "B"): [0.0] + [None] * 4}, {"running-time"}),
        ({(row, "A"): [0.5] * 5 for row in "xy"}, {"running-time"}),
        ({(row, name): [0.5] * 5 for row in "xy" for name in "AB"}, {"running-time", "critical-difference"}),
        ({(row, name): [0.5] * 5 for row in "xy" for name in "ABCDEFGH"}, {"running-time", "critical-difference"}),
    ],
)
def test_only_the_figures_that_the_records_support_are_drawn(results_of, scores, names):
    assert drawn(results_of(scores)).keys() == names


def test_markers_stand_at_the_recorded_values(results_of):
    results = results_of({("x", "A"): [0.5] * 5, ("y", "A"): [(0.7, 0.1)] * 5}, {("y", "A"): Published(mean=0.75)})
    figures = drawn(results)
    training = figures["running-time"].figure.axes[0]
    assert (points(training), training.get_yscale()) == ([(0, 50), (1, 70)], "log")
    scatter, gaps = figures["published"].figure.axes
    assert points(scatter) == [(0.75, 0.7)]
    assert np.allclose(gaps.lines[0].get_ydata(), [-0.05, 0.05])


def test_the_ranking_says_where_undecided_rows_matter(results_of):
    scores = {("x", "A"): (0.5, 0.2), ("x", "B"): 0.6, ("y", "A"): (0.5, 0.05), ("y", "B"): 0.6}
    caption = drawn(results_of({cell: [score] * 5 for cell, score in scores.items()}))["critical-difference"].caption
    assert caption.endswith("could change the order on: x.")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_users_text_stays_text_and_the_page_stands_alone(results_of, tmp_path):
    scores = {(row, name): [0.5] * 4 + [ODD] for row in (ODD, "y") for name in (ODD, "B")}
    results = results_of(scores, {("y", ODD): Published(mean=0.5)})
    written = write_report(results, tmp_path)  # mathtext would fail to parse the label
    page = Page(tmp_path / "report.html")
    assert ODD in page.texts
    assert "script" not in page.tags
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"] * 3
    assert sorted(path.read_bytes()[:4] for path in written[:-1]) == [b"%PDF"] * 3 + [b"\x89PNG"] * 3
    assert ODD in [text.get_text() for text in drawn(results)["running-time"].figure.legends[0].findobj(Text)]

    (tmp_path / "figures" / "mine.png").touch()
    empty = results_of({("x", "A"): [None] * 5})
    write_report(empty, tmp_path)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.png"]


def test_the_page_has_each_of_the_experiments_further_tables_once(results_of, tmp_path):
    results = results_of({("x", "A"): [0.5] * 5})
    manifest = results.manifest.model_copy(update={"also": ["verify_seconds", "accuracy"]})
    write_report(replace(results, manifest=manifest), tmp_path)
    captions = [text.split(",")[0] for text in Page(tmp_path / "report.html").texts if "mean ± std over" in text]
    measures = ["robust accuracy", "verify seconds (lower is better)", "accuracy", "fit seconds (lower is better)"]
    assert captions == [f"trial: {measure}" for measure in measures]
