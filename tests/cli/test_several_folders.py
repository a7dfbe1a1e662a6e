"""`table` and `report` on folders from several machines."""

import shutil
from pathlib import Path

import pytest

from robustcli.files import BUNDLED

RUN = "run quickstart --jobs 1 --repeats 1 --dataset ionos --method decision-tree"


def test_folders_that_overlap_give_the_table_of_one_run(cli):
    whole = cli(f"{RUN} --out whole --dataset breast --method fprdt --repeats 2")
    cli(f"{RUN} --out a --method fprdt")
    cli(f"{RUN} --out b --dataset breast --repeats 2")
    assert "not run" in cli("table a b").out
    cli("run quickstart --jobs 1 --repeats 2 --dataset ionos --dataset breast --method fprdt --out c")
    merged = cli("table a b c a")
    assert (merged.status, merged.out, merged.said) == (0, whole.out, "")
    assert cli("report a b c --out both").status == 0
    assert Path("both/report.html").is_file()


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("max_depth=1", "decision-tree.max_depth: None against 1"),
        ("epsilon=0.01", "the epsilon of ionos: 0.2 against 0.01"),
        ("seed=1", "seed: 0 against 1"),
        ("folds=3", "folds: 5 against 3"),
        ("budget=99999", "the budget of decision-tree"),
    ],
)
def test_conflicting_settings_are_refused_by_name(cli, setting, named):
    cli(f"{RUN} --out a")
    cli(f"{RUN} --out b --set {setting}")
    for command in ("table", "report"):
        result = cli(f"{command} a b")
        assert (result.status, result.out) == (2, "")
        assert f"a and b differ in {named}" in result.said


def test_a_finished_job_outranks_a_timeout_and_a_disagreement_is_reported(cli):
    finished = cli(f"{RUN} --out a")
    cli(f"{RUN} --out late --set time_limit=1.0e-9")
    assert cli("table late a").out == finished.out
    shutil.copytree("a", "b")
    records = Path("b/records.jsonl")
    records.write_text(records.read_text().replace('"undecided":0.0', '"undecided":0.1', 1))
    merged = cli("table a b")
    assert merged.out == finished.out
    assert "1 job(s) have other scores" in merged.said


@pytest.mark.parametrize("name", ["fprdt-trees", "mce-small"])
def test_a_copy_of_a_reference_run_adds_nothing(cli, name):
    shutil.copytree(BUNDLED / "results/reference" / name, "a")
    shutil.copytree("a", "b")
    assert cli("table a b").out == cli("table a").out == Path("a/table.txt").read_text(encoding="utf-8")
