import csv
import dataclasses
import sys
from pathlib import Path

import pandas as pd
import pytest

from robustcli.files import BUNDLED
from robustcli.records.folder import Folder
from robustcli.runner import tree_job
from robustcli.runner.kinds import FAMILIES
from robustcli.runner.methods import METHODS

RUN = "run quickstart --out out --jobs 1 --repeats 1"
TREE = f"{RUN} --dataset ionos --method decision-tree"


def rows():
    with Path("out/results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cells():
    return list(dict.fromkeys((row["dataset"], row["method"]) for row in rows()))


def test_run_prints_and_writes_its_table_then_checks_it(cli):
    result = cli("run quickstart --dataset IONOS --method fprdt --method decision-tree --jobs 1")
    folder = Path("results/quickstart")
    assert result.status == 0
    assert "1/0/0" in result.out
    assert result.out == cli(f"table {folder}").out
    for form, suffix in {"text": "txt", "markdown": "md", "latex": "tex", "csv": "csv"}.items():
        assert cli(f"table {folder} --format {form}").out == (folder / f"table.{suffix}").read_text(encoding="utf-8")
    frame = pd.read_csv(folder / "results.csv")
    assert (len(frame), set(frame.status), set(frame.epsilon)) == (50, {"ok"}, {0.2})
    assert (frame.robust_accuracy <= frame.accuracy).all()
    assert f"{frame[frame.method == 'fprdt'].robust_accuracy.mean():.4f}"[1:] in result.out

    checked = cli(f"table {folder} --paper --check")
    assert checked.status == 0
    assert ".7954" in checked.out
    assert "1 cell(s) of 25 folds are within their tolerance. The whole experiment has 12 cell(s)" in checked.said


def test_check_fails_on_a_worse_model(cli):
    cli(f"{RUN} --dataset ionos --method fprdt --set min_samples_leaf=200")
    result = cli("table out --check")
    assert result.status == 1
    assert "FAIL FPRDT on ionos" in result.said
    assert "FPRDT is fprdt with min_samples_leaf=200" in result.out


def test_running_again_does_nothing_and_starts_no_cluster(cli, monkeypatch):
    first, saved = cli(TREE), Path("out/records.jsonl").read_bytes()
    monkeypatch.setitem(sys.modules, "distributed", None)
    second = cli(f"{TREE} --jobs 2 --set min_samples_leaf=5")  # the default, spelt out
    assert "5 already done, 0 to run" in second.said
    assert (second.status, second.out, Path("out/records.jsonl").read_bytes()) == (0, first.out, saved)
    assert "5 already done, 5 to run" in cli(f"{TREE} --repeats 2").said


@pytest.mark.parametrize("setting", ["max_depth=1", "epsilon=0.01", "seed=1", "folds=4", "budget=99999"])
def test_other_settings_are_run_again_and_the_old_records_kept(cli, setting):
    first, keys = cli(TREE), {row["key"] for row in rows()}
    changed = cli(f"{TREE} --set {setting}")
    assert "5 saved record(s) belong to other" in changed.said
    assert not keys & {row["key"] for row in rows()}
    back = cli(TREE)
    assert "0 to run" in back.said
    assert back.out == first.out


def test_runs_add_up_in_the_experiments_order(cli):
    cli(f"{RUN} --dataset bank --method random-forest --set n_estimators=2")
    cli(TREE)
    result = cli(f"{RUN} --dataset ionos --method fprdt")
    assert cells() == [("ionos", "fprdt"), ("ionos", "decision-tree"), ("bank", "random-forest")]
    assert "Random forests is random-forest with n_estimators=2" in result.out
    assert "-: not run" in result.out


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ("--dataset bank --method decision-tree --set max_depth=1", ("bank", "decision-tree")),
        ("--dataset ionos --method fprdt --set epsilon=0.01", ("ionos", "fprdt")),
        ("--dataset bank --method fprdt --set folds=3", ("bank", "fprdt")),
        ("--dataset bank --method fprdt --set seed=1", ("bank", "fprdt")),
    ],
)
def test_no_row_or_column_mixes_settings(cli, options, left):
    cli(TREE)
    assert "5 saved record(s)" in cli(f"{RUN} {options}").said
    assert cells() == [left]


@pytest.mark.parametrize("dataset", ["ionos", "bank"])
def test_records_of_other_data_leave_the_table(cli, dataset):
    cli(TREE)
    frame = pd.read_parquet(BUNDLED / "data" / "ionosphere.parquet")
    Path("store").mkdir()
    frame[::-1].to_parquet("store/ionosphere.parquet", index=False)
    cli(f"{RUN} --dataset {dataset} --method fprdt --data-dir store")
    assert cells() == [(dataset, "fprdt")]


def test_records_of_other_versions_leave_the_table(cli, monkeypatch):
    cli(TREE)
    monkeypatch.setitem(METHODS, "decision-tree", dataclasses.replace(METHODS["decision-tree"], revision=99))
    cli(f"{RUN} --dataset ionos --method fprdt")
    assert cells() == [("ionos", "fprdt")]
    monkeypatch.setitem(FAMILIES, "trees", FAMILIES["trees"]._replace(scoring_version=99))
    assert "0 already done" in cli(f"{RUN} --dataset ionos --method fprdt").said


def test_the_table_follows_edits_to_the_file(cli):
    def run(methods, options=""):
        Path("mine.yaml").write_text(f"datasets: [ionos]\nrepeats: 1\nmethods: [{methods}]")
        return cli(f"run mine.yaml --out out --jobs 1 {options}")

    run("decision-tree, {name: decision-tree, label: Stump, parameters: {max_depth: 1}}")
    assert "0 to run" in run("decision-tree, {name: decision-tree, label: '=1', parameters: {max_depth: 1}}").said
    assert cells() == [("ionos", "decision-tree"), ("ionos", "'=1")]
    run("decision-tree, {name: decision-tree, label: '=1', parameters: {max_depth: 2}}", "--method fprdt")
    assert cells() == [("ionos", "decision-tree"), ("ionos", "fprdt")]


@pytest.mark.parametrize(
    ("error", "status", "n_rows", "left"), [(MemoryError, 1, 5, 1), (KeyboardInterrupt, 130, 2, 3)]
)
def test_a_failed_or_interrupted_run_keeps_the_rest_and_resumes(cli, monkeypatch, error, status, n_rows, left):
    def split(job, y, real=tree_job.split):
        if job.fold == 2:
            raise error("no room")
        return real(job, y)

    with monkeypatch.context() as patch:
        patch.setattr(tree_job, "split", split)
        assert cli(TREE).status == status
    assert [row["error"] for row in rows()] == ["", "", "MemoryError: no room", "", ""][:n_rows]
    assert "is missing" in cli("table out --check").said
    resumed = cli(TREE)
    assert f"{left} to run" in resumed.said
    assert (resumed.status, [row["status"] for row in rows()]) == (0, ["ok"] * 5)


def test_a_cut_or_damaged_record_is_run_again(cli):
    whole, path = cli(TREE), Path("out/records.jsonl")
    path.write_bytes(b"\xff" + path.read_bytes()[:-30])
    partial = cli("table out")
    assert "Incomplete: 2 of 5 jobs" in partial.out
    assert "1 damaged line(s)" in partial.said
    assert "2 to run" in cli(TREE).said
    assert (cli("table out").out, cli("table out").said) == (whole.out, "")
    assert Path("out/records-damaged.txt").read_bytes().startswith(b"\xff")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("manifest.json", "{", "is damaged"),
        ("manifest.json", '{"format": 99}', "has format 99"),
        ("records.jsonl", '{"format": 99}\n', "has format 99"),
    ],
)
def test_foreign_files_are_refused_and_left_alone(cli, file, text, message):
    cli(TREE)
    Path("out", file).write_text(text)
    for result in (cli(TREE), cli("table out")):
        assert result.status == 2
        assert message in result.said
    assert Path("out", file).read_text() == text


def test_a_second_run_is_kept_out_but_table_is_not(cli):
    cli(TREE)
    with Folder(Path("out")).lock():
        second, table = cli(TREE), cli("table out")
    assert (second.status, table.status) == (2, 0)
    assert "Another run is using out" in second.said


def test_an_output_folder_that_is_a_file(cli):
    Path("out").touch()
    result = cli(TREE)
    assert result.status == 2
    assert "Choose another --out" in result.said


@pytest.mark.parametrize("name", ["results.csv", "table.tex"])
def test_a_users_own_files_are_not_overwritten(cli, name):
    Path(name).write_text("mine")
    outcome = cli("run quickstart --out .")
    assert outcome.status == 2
    assert Path(name).read_text() == "mine"
