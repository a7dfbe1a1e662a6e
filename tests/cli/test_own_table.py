"""A user's table as a row of an experiment."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robustcli.files import BUNDLED
from robustcli.records.folder import Folder
from robustcli.runner.methods import METHODS

ENTRY = "file: payments.csv, target: label, epsilon: 0.05"
REFERENCE = Path(__file__).parents[2] / "results" / "reference"


def payments(n_classes=2):
    """The class is told by the country alone."""
    rng = np.random.default_rng(0)
    country = np.arange(120) % 6
    return pd.DataFrame(
        {
            "customer_id": np.arange(120),
            "day": pd.date_range("2024-01-01", periods=120),
            "amount": np.where(rng.random(120) < 0.1, np.nan, rng.uniform(0, 5000, 120)),
            "country": np.array(["AT", "BE", "CH", "DE", "ES", "FR"])[country],
            "label": np.array(["fair", "fraud", "odd"])[country * n_classes // 6],
        }
    )


def write(entry=ENTRY, methods="fprdt", frame=None, more=""):
    Path("study").mkdir(exist_ok=True)
    (payments() if frame is None else frame).to_csv("study/payments.csv", index=False)
    Path("study/mine.yaml").write_text(f"datasets: [{{{entry}}}]\nmethods: [{methods}]\nfolds: 2\nrepeats: 1\n{more}")


def results():
    return pd.read_csv("results/mine/results.csv")


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.kind == "trees"])
def test_every_method_takes_missing_cells_and_leaves_categories_frozen(cli, method):
    write(ENTRY.replace("0.05", "2"), method, more="curve_steps: 3")  # as a number, a code would move by two
    quick = {"n_estimators": 5, "solver_budget": 0.1, "n_restarts": 2, "max_features": "null"}
    settings = [f"--set {key}={value}" for key, value in quick.items() if key in METHODS[method].parameter_names]
    run = cli(f"run study/mine.yaml {' '.join(settings)}")
    assert run.status == 0, run.said
    assert results().robust_accuracy.tolist() == [1, 1]
    assert all(words in run.said for words in ("left out customer_id", "left out day", "cannot change: country"))


@pytest.mark.parametrize(("epsilon", "robust"), [(0.49, 1), (0.51, 0)])
def test_epsilon_is_a_share_of_the_range(cli, epsilon, robust):
    write(methods="decision-tree", frame=pd.DataFrame({"amount": [-300, 9000] * 20, "label": [0, 1] * 20}))
    assert cli(f"run study/mine.yaml --set epsilon={epsilon}").status == 0
    assert results().robust_accuracy.tolist() == [robust] * 2


def test_more_classes_are_refused_by_name_before_any_job(cli):
    write(methods="fprdt, groot, decision-tree, treant", frame=payments(3))
    refusal = cli("run study/mine.yaml")
    assert (refusal.status, Path("results").exists()) == (2, False)
    assert "payments has 3 classes, which groot, treant cannot take" in refusal.said
    assert cli("run study/mine.yaml --method fprdt --method decision-tree").status == 0
    assert set(results().robust_accuracy) == {1}


def test_records_survive_a_move_but_not_an_edit(cli):
    write()
    assert "0 already done" in cli("run study/mine.yaml").said
    shutil.move("study", "moved")
    assert "2 already done" in cli("run moved/mine.yaml --dataset PAYMENTS").said
    assert "payments" in cli("run moved/mine.yaml --dataset ionos").out
    payments().replace({"amount": {payments().amount.max(): 1.5}}).to_csv("moved/payments.csv", index=False)
    assert "0 already done" in cli("run moved/mine.yaml --dataset payments").said
    assert not any("moved" in file.read_text("utf-8") for file in Path("results/mine").glob("*.json*"))


def test_reading_options_change_the_data_and_a_method_may_name_the_table(cli):
    write(f"{ENTRY}, name: Pay", "{name: fprdt, repeats: {pay: 1}}")
    assert "2 jobs" in cli("run study/mine.yaml --repeats 3").said
    write(f"{ENTRY}, name: Pay, drop: Country, number: [customer_id], na: -999")
    again = cli("run study/mine.yaml")
    assert "0 already done" in again.said
    assert "customer_id" not in again.said


def test_the_name_stays_text_in_every_format(cli):
    write(f"{ENTRY}, name: '=<b>a_b|[red]'")
    assert "=<b>a_b|[red]" in cli("run study/mine.yaml").out
    shutil.rmtree("study")
    assert r"a\_b" in cli("table results/mine --format latex").out
    assert r"\|" in cli("table results/mine --format markdown").out
    assert "'=<b>" in cli("table results/mine --format csv").out
    assert cli("report results/mine").status == 0
    assert "<b>a_b" not in next(Path("results/mine").rglob("*.html")).read_text("utf-8")


@pytest.mark.parametrize(
    ("entry", "methods", "words"),
    [
        ("file: payments.csv, target: label", "fprdt", "payments needs an `epsilon`"),
        ("file: payments.csv, epsilon: 0.1", "fprdt", "item 1 > target: This key is required"),
        (ENTRY.replace("payments", "absent"), "fprdt", "absent.csv does not exist"),
        (ENTRY.replace("label", "labl"), "fprdt", "Did you mean 'label'?"),
        (ENTRY.replace("label", "customer_id"), "fprdt", "too few for 2 folds"),
        (f"{ENTRY}, name: Spam", "fprdt", "another `name`"),
        (f"{ENTRY}, dorp: day", "fprdt", "Did you mean 'drop'?"),
        (f"{ENTRY}, number: country", "fprdt", "mark it as missing with `na:`"),
        (ENTRY, "sklearn.ensemble:AdaBoostClassifier", "missing cells, which AdaBoostClassifier cannot take"),
    ],
)
def test_bad_entries_are_refused(cli, entry, methods, words):
    write(entry, methods)
    refusal = cli("run study/mine.yaml --dry-run")
    assert refusal.status == 2
    assert words in refusal.said


def test_the_papers_scaling_is_that_of_a_users_copy(cli):
    entry = f"{{file: '{BUNDLED / 'data/diabetes.parquet'}', target: class, epsilon: 0.05}}"
    Path("mine.yaml").write_text(f"datasets: [diabet, {entry}]\nmethods: [fprdt]\nrepeats: 1")
    assert cli("run mine.yaml").status == 0
    ours, theirs = (part.robust_accuracy.tolist() for _, part in results().groupby("dataset"))
    assert ours == theirs


def test_saved_records_keep_their_keys():
    folder = REFERENCE / "fprdt-trees"
    assert set(pd.read_csv(folder / "results.csv", dtype=str).key) == set(Folder(folder).read().records)
