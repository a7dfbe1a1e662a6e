"""`fit`, `predict`, `verify` and `show`, as a user with a table of payments meets them."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier

from robustcli import FPRDTClassifier, export_rules, load_model, save_model, verify
from robustcli.trees.base import ConstantModelWarning

THREAT = "--epsilon amount=-30 --epsilon visits=+2 --bounds amount=0: --whole visits --attacker fraud"
FIT = "fit pay.csv --target label --method fprdt --out model.json"


@pytest.fixture
def payments(cli):
    rng = np.random.default_rng(0)
    fraud = rng.random(600) < 0.2
    frame = pd.DataFrame(
        {
            "customer id": rng.integers(1000, 1200, 600),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=600), "D"),
            "amount": np.exp(rng.normal(3.5 + 1.5 * fraud, 0.8)).round(2),
            "visits": rng.poisson(6 - 3 * fraud),
            "age": np.where(rng.random(600) < 0.1 + 0.2 * fraud, np.nan, rng.integers(18, 80, 600)),
            "country": np.where(fraud & (rng.random(600) < 0.4), "XX", rng.choice(["DE", "NA"], 600)),
            "label": np.where(fraud, "fraud", "ok"),
        }
    )
    frame.to_csv("pay.csv", index=False)
    return frame


def as_json(ran):
    assert ran.status == 0, ran.said
    return json.loads(ran.out)


def apply_changes(frame, verdicts):
    attacked = frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))
    for row, changes in verdicts["changes"].dropna().items():
        for column, new in re.findall(r"(\w+): \S+ -> ([^;]+)", changes):
            attacked.loc[row, column] = float(new)
    return attacked


def test_the_saved_model_is_the_one_scored(cli, payments):
    payments[:400].to_csv("pay.csv", index=False)
    payments[400:].to_parquet("test.parquet")
    ran = cli(f"{FIT} {THREAT} --test-data test.parquet --json")
    fitted, checked = as_json(ran), as_json(cli("verify model.json test.parquet --target label --json"))
    assert "Left out customer id" in ran.said
    assert "Left out day" in ran.said
    assert {key: fitted[key] for key in checked if key != "passed"} | {"passed": True} == checked
    assert fitted["majority_accuracy"] == (payments["label"][400:] == "ok").mean()
    assert fitted["majority_accuracy"] < fitted["robust_accuracy"] <= fitted["ceiling"]
    assert fitted["frozen"] == ["age", "country"]


def test_attacks_obey_the_threat_and_flip_the_prediction(cli, payments):
    cli(f"{FIT} --epsilon 0")
    ran = cli(f"verify model.json pay.csv {THREAT} --out rows.csv --keep customer_id --plot curve.png")
    assert "They change these columns most" in ran.out
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
    rows = pd.read_csv("rows.csv")
    assert_array_equal(rows["customer id"], payments["customer id"])
    attacked, broken = apply_changes(payments, rows), rows["verdict"] == "broken"
    assert broken.sum() > 10
    assert (load_model("model.json").predict(attacked)[broken] == "ok").all()
    assert attacked["amount"].between((payments["amount"] - 30).clip(0), payments["amount"]).all()
    assert (attacked["visits"] - payments["visits"]).isin([0, 1, 2]).all()
    assert_array_equal(rows["smallest_radius"] > 1, rows["verdict"] == "robust")


def test_predict_matches_columns_by_name(cli, payments):
    cli(f"{FIT} --epsilon 2%")
    payments.drop(columns="label").iloc[:, ::-1].rename(columns=str.upper).to_excel("new.xlsx", index=False)
    rows, model = pd.read_csv(io.StringIO(cli("predict model.json new.xlsx").out)), load_model("model.json")
    assert_array_equal(rows["prediction"], model.predict(payments))
    assert_array_equal(rows["stable"], verify(model, payments, rows["prediction"]).robust)
    assert 0 < rows["stable"].mean() < 1


def test_a_threshold_is_about_the_rare_word_and_is_stored(cli, payments):
    usual = as_json(cli(f"{FIT} {THREAT} --json"))
    assert "fraud is predicted from a probability of 0.02" in cli(f"{FIT} {THREAT} --threshold 0.02").out
    low = as_json(cli("verify model.json pay.csv --json"))
    assert (low["threshold"], low["positive"]) == (0.02, "fraud")
    assert low["robust_recall"]["fraud"] > usual["robust_recall"]["fraud"] + 0.1


def test_the_gates(cli, payments):
    cli(f"{FIT} {THREAT}")
    found = as_json(cli("verify model.json pay.csv --json"))
    accuracy, recall = found["robust_accuracy"], found["robust_recall"]["fraud"]
    check = "verify model.json pay.csv --min-robust-accuracy {} --min-robust-recall Fraud={}".format
    assert [cli(check(accuracy + a, recall + b)).status for a, b in ((0, 0), (1e-9, 0), (0, 1e-9))] == [0, 1, 1]


@pytest.mark.parametrize("how", ["--group customer_id", "--time day", "--method groot", "--method random-forest"])
def test_at_radius_zero_robust_accuracy_is_accuracy(cli, payments, how):
    found = as_json(cli(f"{FIT} --epsilon 0 {how} --json"))
    assert found["robust_accuracy"] == found["accuracy"] > 0.8


@pytest.mark.parametrize("method", ["fprdt", "random-forest"])
def test_an_attacker_of_any_category_may_also_fill_an_empty_cell(cli, payments, method):
    payments["country"] = payments["country"].mask(payments["country"] == "XX")
    payments.to_csv("pay.csv", index=False)
    cli(f"{FIT} --epsilon 0 --method {method}")
    model = load_model("model.json")
    tries = [model.predict(payments.assign(country=choice)) for choice in (payments["country"], "DE", "NA", "new")]
    found = as_json(cli("verify model.json pay.csv --epsilon country=any --json"))
    assert found["robust_accuracy"] == np.all(tries == payments["label"].to_numpy(), axis=0).mean() < found["accuracy"]


def test_a_radius_that_leaves_only_a_constant_says_so(cli, payments):
    assert "The model is a constant" in cli(f"{FIT} --epsilon 100% --drop country --drop age").out
    with pytest.warns(ConstantModelWarning):
        assert export_rules(FPRDTClassifier(1e9).fit(payments[["amount"]], payments["label"])) == "always: ok\n"


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_model(cli, payments):
    cli(f"{FIT} --epsilon amount=5 visits=1")
    clean = load_model("model.json").trees
    text = payments.rename(columns=lambda name: f" {name.upper()} ").to_csv(index=False, sep=";", decimal=",")
    Path("pay.csv").write_text("Payments 2024\n\n" + text.replace("\n", "\n\n", 3), "utf-8-sig", newline="\r\n")
    assert cli(f"{FIT} --epsilon amount=5 visits=1").status == 0
    assert load_model("model.json").trees.nodes.tolist() == clean.nodes.tolist()


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_deployed_model_is_audited_at_its_own_cut_off(cli, payments, library):
    module, X, y = pytest.importorskip(library), payments[["amount", "visits", "age"]], payments["label"] == "fraud"
    if library == "xgboost":
        (model := module.XGBClassifier(n_estimators=20, n_jobs=1).fit(X, y)).save_model("theirs.json")
    else:
        (model := module.LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1).fit(X, y)).booster_.save_model(
            "theirs.json"
        )
    command = "verify theirs.json pay.csv --target label --threshold 0.1 --epsilon 5% --classes ok,fraud"
    assert "--ranges-from" in cli(command).said
    found = as_json(cli(f"{command} --ranges-from pay.csv --out rows.csv --json"))
    assert_allclose(found["accuracy"], ((model.predict_proba(X)[:, 1] >= 0.1) == y).mean())
    rows = pd.read_csv("rows.csv")
    assert_array_equal((model.predict_proba(apply_changes(X, rows))[:, 1] >= 0.1) == y, rows["verdict"] == "robust")


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_cut_off_on_the_first_class_includes_the_rows_right_on_it(cli, payments, library):
    module, X, y = pytest.importorskip(library), payments[["amount", "visits"]], payments["label"] == "ok"
    if library == "xgboost":
        (model := module.XGBClassifier(n_estimators=9, n_jobs=1).fit(X, y)).save_model("theirs.json")
    else:
        (model := module.LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1).fit(X, y)).booster_.save_model(
            "theirs.json"
        )
    of_fraud = model.predict_proba(X)[:, 0]
    on_rows = np.quantile(of_fraud, [0.1, 0.6, 0.95], method="nearest").astype(of_fraud.dtype)
    for threshold in [0.1, *on_rows.tolist(), *np.nextafter(on_rows, 1).tolist()]:
        given = f"theirs.json pay.csv --classes fraud,ok --positive Fraud --threshold {threshold} --epsilon 1"
        ran = cli(f"predict {given}")
        assert f"fraud is predicted from a probability of {threshold:g}" in ran.said
        assert_array_equal(pd.read_csv(io.StringIO(ran.out))["prediction"] == "fraud", of_fraud >= threshold)
        found = as_json(cli(f"verify {given} --target label --json"))
        assert (found["threshold"], found["positive"]) == (threshold, "fraud")
        assert_allclose(found["accuracy"], ((of_fraud < threshold) == y).mean())
    assert "too coarse" in cli("predict theirs.json pay.csv --positive 0 --threshold 1e-30").said


def test_a_threshold_on_a_forests_first_class_cuts_that_classs_own_share(cli, payments):
    X, y = payments[["amount", "visits"]], payments["label"]
    save_model(forest := RandomForestClassifier(10, random_state=0).fit(X, y), "forest.json")
    for threshold in (0.1, 0.2, 0.3, 0.7):
        flagged = forest.predict_proba(X)[:, 0] >= threshold
        given = f"forest.json pay.csv --positive fraud --threshold {threshold} --epsilon 0"
        found = pd.read_csv(io.StringIO(cli(f"predict {given}").out))
        assert_array_equal(found["prediction"] == "fraud", flagged)
        assert_allclose(found["probability_fraud"], forest.predict_proba(X)[:, 0])
        assert_allclose(
            as_json(cli(f"verify {given} --target label --json"))["accuracy"], (flagged == (y == "fraud")).mean()
        )


def test_class_weights_go_by_name(cli, payments):
    usual, weighted = (as_json(cli(f"{FIT} {THREAT} {more} --json")) for more in ("", "--class-weight Fraud=30"))
    assert weighted["recall"]["fraud"] > usual["recall"]["fraud"] + 0.1


def test_predict_takes_fewer_rows_than_threads(cli, payments):
    cli(f"{FIT} {THREAT}")
    payments[:2].to_csv("two.csv", index=False)
    assert (
        cli("predict model.json two.csv --jobs 5").out.splitlines() == cli("predict model.json pay.csv").out.split()[:3]
    )


def test_printed_rules_are_the_tree(cli, payments):
    cli(f"{FIT} --epsilon 1% --drop age")
    rules = re.findall(r"^if (.*): (\w+)$", cli("show model.json").out, re.M)
    predicted = pd.Series("", payments.index)
    for premise, label in rules:
        query = re.sub(
            r"is (not )?in \{(.*?)\}", lambda m: f"{m[1] or ''}in {m[2].split(', ')}", premise.replace("*", "")
        )
        predicted[payments.eval(query) if "empty" not in query else []] += label
    assert len(rules) > 2
    assert_array_equal(predicted, load_model("model.json").predict(payments))


def test_two_columns_are_drawn_and_users_text_stays_text(cli, payments):
    odd = payments[["amount", "visits"]].set_axis(["=cmd|$x^$", "b\x1b[2J"], axis=1)
    odd.assign(label=payments["label"].replace("fraud", "@sum\x1b[31m")).to_csv("pay.csv", index=False)
    runs = [f"{FIT} --epsilon 1", "verify model.json pay.csv --regions map.svg --out rows.csv", "show model.json"]
    for ran in map(cli, [*runs, "predict model.json pay.csv", f"{FIT} --epsilon nothing=1"]):
        assert "\x1b" not in ran.out + ran.said
    assert "=cmd|$x^$" in Path("map.svg").read_text()
    cells = pd.read_csv("rows.csv", dtype=str).stack().dropna()
    assert cells.str.startswith("'").any()
    assert not cells.str.match("[=@]").any()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (FIT, "--epsilon"),
        (f"{FIT} --epsilon amout=1", "Did you mean 'amount'"),
        (f"{FIT} --epsilon=--1", "Cannot read the radius"),
        (f"{FIT} --epsilon 1 --epsilon 2", "two different"),
        (f"{FIT} --epsilon country=1", "categories"),
        (f"{FIT} --attacker fraud", "no radius"),
        (f"{FIT} --epsilon 1 --threshold 2", "probability"),
        (f"{FIT} --epsilon 1 --set max_depth=-1", "max_depth"),
        (f"{FIT} --epsilon 1 --method groot --class-weight balanced", "no class weights"),
        (f"{FIT} --epsilon 1 --method groot --attacker fraud", "only some classes"),
        (f"{FIT} --epsilon 1 --out pay.csv", "overwritten"),
        (f"{FIT} --threat negative.yaml", "negative"),
        *((FIT.replace("pay", name) + " --epsilon 1", name) for name in ("empty", "single", "infinite", "absent")),
        ("verify pay.csv pay.csv --target label", "not a model"),
        ("verify cycle.json pay.csv", "cycle.json"),
        ("verify short.json pay.csv", "cut short"),
        ("verify model.json pay.csv --target country", "inputs"),
        ("verify model.json pay.csv --target day", "--classes"),
        ("verify model.json pay.csv --min-robust-accuracy 80", "share"),
        ("verify model.json pay.csv --regions map.png", "two number columns"),
        (f"{FIT} --epsilon 1 --class-weight fraud=0", "positive number"),
        ("verify model.json pay.csv --positive ok", "--threshold"),
        ("verify model.json pay.csv --positive fraut --threshold 0.1", "Did you mean 'fraud'"),
        ("predict model.json narrow.csv", "'visits'"),
    ],
)
def test_bad_input_is_one_line_and_loses_nothing(cli, payments, command, message):
    cli(f"{FIT} --epsilon 1")
    saved_model = Path("model.json").read_text()
    Path("short.json").write_text(saved_model[:200])
    Path("cycle.json").write_text(saved_model.replace('"left":[1,', '"left":[0,'))
    Path("negative.yaml").write_text("down: -1")
    Path("empty.csv").touch()
    payments.assign(label="ok").to_csv("single.csv", index=False)
    payments.replace(payments["amount"][7], np.inf).to_csv("infinite.csv", index=False)
    payments.drop(columns="visits").to_csv("narrow.csv", index=False)
    ran = cli(command)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.said.partition("Error: ")[2]
    assert Path("model.json").read_text() == saved_model


def test_threat_options_say_that_they_replace_the_stored_threat(cli):
    Path("t.csv").write_text("a,b,y\n" + "".join(f"{i % 30}.5,{i % 7}.5,{i % 30 // 10}\n" for i in range(90)))
    assert "takes two classes" in cli("fit t.csv --target y --epsilon 1 --method groot --out m.json").said
    assert cli("fit t.csv --target y --epsilon 1 --method fprdt --out m.json").status == 0
    assert "replace" not in cli("verify m.json t.csv").said
    assert "replace the model's stored threat" in cli("verify m.json t.csv --epsilon b=1").said
    assert "Add --epsilon" in cli("verify m.json t.csv --bounds 0:").said


def test_the_number_of_jobs_changes_no_output(cli, payments):
    outputs = []
    for jobs in (1, 3):
        lines = f"{FIT} {THREAT}", "predict model.json pay.csv", "verify model.json pay.csv --out verdicts.csv"
        ran = [cli(f"{line} --jobs {jobs}") for line in lines]
        assert [each.status for each in ran] == [0, 0, 0]
        outputs.append([*(each.out for each in ran), *(Path(n).read_text() for n in ("model.json", "verdicts.csv"))])
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize(
    ("line", "needless"),
    [("verify model.json pay.csv", "sklearn"), ("show model.json", "pandas"), ("list", "sklearn numba")],
)
def test_a_command_does_without_slow_imports_that_it_does_not_need(cli, payments, line, needless):
    cli(f"{FIT} {THREAT}")
    code = f"import sys; sys.modules.update(dict.fromkeys({needless.split()})); from robustcli.cli import main; main()"
    assert subprocess.run([sys.executable, "-c", code, *line.split()]).returncode == 0
