"""Tables on which a figure could flatter: it must be right, or come with a warning."""

import io
import json

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("marker", [-1, 0])
def test_an_attacker_can_move_a_cell_onto_a_marker_of_empty_cells(cli, marker):
    steps = np.arange(700) % 7
    pd.DataFrame({"a": marker + steps, "y": ((steps == 0) | (steps > 4)).astype(int)}).to_csv("t.csv", index=False)
    pd.DataFrame({"a": marker + np.arange(3), "y": [1, 0, 0]}).to_csv("new.csv", index=False)
    ran = cli(
        f"fit t.csv --target y --na {marker} --epsilon -1 --method decision-tree --test-data new.csv --out m --json"
    )
    fitted = json.loads(ran.out)
    assert fitted["accuracy"] == 1
    assert fitted["robust_accuracy"] == fitted["ordinary"]["robust_accuracy"] == 2 / 3
    assert pd.read_csv(io.StringIO(cli("predict m new.csv").out))["stable"].tolist() == [True, False, True]
    assert f"a: {marker + 1} -> {marker}" in cli("verify m new.csv").out
    assert json.loads(cli(f"verify m new.csv --epsilon -1 --bounds {marker + 1}: --json").out)["robust_accuracy"] == 1


def test_an_imported_model_confirms_an_attack_through_a_marker(cli):
    xgboost = pytest.importorskip("xgboost")
    X = pd.DataFrame({"a": np.arange(700) % 7 - 1})
    y = ((X["a"] == -1) | (X["a"] > 3)).astype(int)
    xgboost.XGBClassifier(n_estimators=5, missing=-1).fit(X, y).save_model("x.json")
    pd.DataFrame({"a": [0, 1], "y": 0}).to_csv("new.csv", index=False)
    found = json.loads(cli("verify x.json new.csv --target y --na -1 --epsilon 1 --json").out)
    assert (found["robust_accuracy"], found["undecided"]) == (0.5, 0)


@pytest.fixture
def rows(cli):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(size=200), "b": rng.random(200), "land": rng.choice(["DE", "FR"], 200)})
    rows["y"] = rows["a"] > 0
    rows.to_csv("t.csv", index=False)
    return rows


FIT = "fit t.csv --target y --epsilon 0.1 --method fprdt --out m"


def test_scored_rows_that_were_trained_on_are_counted(cli, rows):
    assert "training row" not in cli(FIT).said
    assert "200 of the 200 scored rows equal a training row" in cli(f"{FIT} --test-data t.csv").said
    pd.concat([rows, rows]).to_csv("t.csv", index=False)
    assert "of the 100 scored rows equal a training row" in cli(f"{FIT} --json").said


@pytest.mark.parametrize("command", ["verify m new.csv --json", "predict m new.csv"])
def test_columns_that_flatter_a_model_are_named(cli, rows, command):
    assert " in: " not in cli(FIT).out
    rows.assign(b=np.nan, land="Germany").to_csv("new.csv", index=False)
    said = cli(f"{command} --epsilon 0.1 --bounds 0:").said
    assert "never saw in: land." in said
    assert "cannot fill them, in: b." in said
    assert "cannot push them out, in: a." in said
