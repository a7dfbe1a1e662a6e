"""Time limits, and fewer repeats for dear cells."""

from pathlib import Path

import pandas as pd
import pytest

from robustcli.records.folder import Folder
from robustcli.runner import dispatch, execute

RUN = "run mine.yaml --out out --jobs 1"
INSTANT = 1e-9  # no job is this quick


def write(methods, more=""):
    Path("mine.yaml").write_text(f"datasets: [ionos, breast]\nrepeats: 1\nmethods: [{methods}]\n{more}")


def counts():
    return pd.read_csv("out/results.csv").groupby(["method", "dataset", "status"]).size().to_dict()


def test_a_timeout_gives_up_its_cell_until_the_limit_is_raised(cli):
    write("{name: fprdt, time_limit: null}, decision-tree", f"time_limit: {INSTANT}")
    first = cli(f"{RUN} --dataset ionos")
    assert first.status == 0
    assert counts() == {("fprdt", "ionos", "ok"): 5, ("decision-tree", "ionos", "timeout"): 1}
    assert "N/A" in first.out
    assert "Decision tree on ionos: timed out (over the limit of 1e-09 CPU s)." in first.out
    assert "Incomplete" not in first.out
    for options in ("", f"--set time_limit={INSTANT / 2}"):
        again = cli(f"{RUN} --dataset ionos {options}")
        assert "6 already done, 0 to run, 4 skipped after a timeout" in again.said
        assert (again.status, again.out) == (0, first.out)

    cli(f"{RUN} --dataset breast --set time_limit=1000")
    assert counts()["decision-tree", "ionos", "timeout"] == 1  # a cell that is not asked for keeps its limit
    assert "15 already done, 5 to run," in cli(f"{RUN} --set time_limit=null").said
    assert set(counts().values()) == {5}


def test_a_cell_with_a_finished_fold_goes_on(cli, monkeypatch):
    def limited(job, site, limit, notify):
        return execute.execute(job, site, limit if job.fold == 1 else None)

    monkeypatch.setattr(dispatch, "execute", limited)
    write(f"{{name: decision-tree, time_limit: {INSTANT}}}")
    result = cli(f"{RUN} --dataset ionos")
    assert counts() == {("decision-tree", "ionos", "ok"): 4, ("decision-tree", "ionos", "timeout"): 1}
    assert "†" in result.out
    assert "1 of 5 jobs timed out" in result.out


def test_a_fold_that_finishes_after_a_timeout_revives_its_cell(cli, monkeypatch):
    def two_at_first(jobs, site, crew, wanted, notify, check):
        yield execute.execute(jobs[0].job, site, INSTANT)
        assert not wanted(jobs[2].job)
        yield execute.execute(jobs[1].job, site)
        yield from (execute.execute(one.job, site) for one in jobs[2:] if wanted(one.job))

    monkeypatch.setattr("robustcli.runner.run.dispatch", two_at_first)
    write("decision-tree", f"time_limit: {INSTANT}")
    cli(f"{RUN} --dataset ionos")
    assert counts()["decision-tree", "ionos", "ok"] == 4


def test_workers_stop_a_job_that_would_take_hours_and_start_no_more(cli):
    write("{name: adaboost, time_limit: 0.3, parameters: {n_estimators: 10000000, max_depth: 1}}, decision-tree")
    assert cli(f"{RUN} --dataset ionos --jobs 2").status == 0
    assert counts() == {("adaboost", "ionos", "timeout"): 2, ("decision-tree", "ionos", "ok"): 5}


@pytest.mark.parametrize(("checked", "status"), [("", 0), (", decision-tree: {tolerance: 1}", 1)])
def test_the_check_accepts_timeouts_only_without_a_tolerance(cli, checked, status):
    methods = f"fprdt, {{name: decision-tree, time_limit: {INSTANT}}}"
    write(methods, f"published: fprdt-trees\ncheck: {{fprdt: {{tolerance: 1}}{checked}}}")
    cli(RUN)
    result = cli("table out --check")
    assert result.status == status
    assert "timed out" in result.said


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", {"ionos": 3, "breast": 2}),
        ("--repeats 1", {"ionos": 1, "breast": 1}),
        ("--repeats 4 --method decision-tree", {"ionos": 4, "breast": 2}),
        ("--method decision-tree --dataset breast", {"breast": 2}),
        ("--repeats 4 --method decision-tree --dataset breast", {"breast": 4}),
    ],
)
def test_fewer_repeats_are_a_ceiling_unless_the_cell_is_named(cli, options, expected):
    Path("mine.yaml").write_text(
        "{datasets: [ionos, breast], folds: 2, repeats: 3, methods: [{name: decision-tree, repeats: {BREAST: 2}}]}"
    )
    result = cli(f"{RUN} {options}")
    assert {cell.row: cell.repeats for cell in Folder(Path("out")).read_manifest().cells} == expected
    assert ("†" in result.out) == (len(set(expected.values())) > 1)
