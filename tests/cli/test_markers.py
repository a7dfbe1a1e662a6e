"""Words and numbers that `--na` names: they mean the same in Python, and no proof runs past one."""

import io
import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import RandomForestClassifier

from robustcli import ThreatModel, load_model, verify
from robustcli.errors import InputError
from robustcli.model.importers import to_model


def predictions(cli, command):
    return pd.read_csv(io.StringIO(cli(command).out))["prediction"]


def test_a_loaded_model_reads_its_markers_as_the_command_does(cli):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "count": rng.integers(5, size=400),
            "size": rng.choice(["1.5", "2.5", "4", " Unknown", "-"], 400),
            "land": rng.choice(["DE", "de ", "FR", "unknown", "?"], 400),
            "flag": rng.random(400) < 0.5,
        }
    )
    signs = rows["count"].isin([0, 4]), rows["size"] == " Unknown", rows["land"].isin(["unknown", "de "]), ~rows["flag"]
    rows["y"] = np.sum(signs, axis=0) > 1
    rows.to_csv("t.csv", index=False)
    cli("fit t.csv --target y --na 0 --na unknown --epsilon count=1 --method decision-tree --out m")
    model = load_model("m")
    assert_array_equal(model.predict(rows), predictions(cli, "predict m t.csv"))
    empty = (
        rows["count"] == 0,
        rows["size"].isin([" Unknown", "-"]),
        rows["land"].isin(["unknown", "?"]),
        rows["y"] & False,
    )
    assert_array_equal(np.isnan(model.encode(rows)), np.transpose(empty))
    assert model.encode(rows).min(where=~np.transpose(empty), initial=0) == 0  # no category is unseen
    result = verify(model, rows, rows["y"])
    assert result.robust_accuracy == json.loads(cli("verify m t.csv --json").out)["robust_accuracy"] < result.accuracy


@pytest.mark.parametrize("options", ["--na -9,5", "--na -9,5 --decimal ,", "--na -9.5 --decimal ,"])
def test_a_marker_outlasts_the_decimal_mark(cli, options):
    rows = pd.DataFrame({"y": [1, 0, 1] * 50, "a": [-9.5, 1.5, 2.5] * 50})
    rows.to_csv("commas.csv", index=False, sep=";", decimal=",")
    rows.to_csv("points.csv", index=False)
    cli(f"fit commas.csv --target y {options} --epsilon 0.1 --method decision-tree --out m")
    assert_array_equal(np.isnan(load_model("m").encode(rows))[:, 0], rows["a"] < 0)
    for reading in ("points.csv", "commas.csv", "commas.csv --decimal ,"):
        assert_array_equal(predictions(cli, f"predict m {reading}"), rows["y"])


def test_a_column_of_float32_holds_its_marker_rounded(cli):
    rows = pd.DataFrame({"a": [-99.9, 1.5, 2.5] * 50, "y": [1, 0, 1] * 50}).astype({"a": "float32"})
    rows.to_parquet("t.parquet")
    cli("fit t.parquet --target y --na -99.9 --epsilon 1% --method fprdt --out m")
    model = load_model("m")
    assert model.ranges.tolist() == [[1.5, 2.5]]
    for frame in (rows, rows.astype({"a": "Float32"})):
        assert_array_equal(np.isnan(model.encode(frame))[:, 0], rows["a"] < 0)


def test_labels_are_spelled_as_in_the_file_and_lists_are_refused(cli):
    rows = pd.DataFrame({"a": [0, 0, 1, 1] * 50, "y": ["Fraud", "fraud ", "ok", "ok"] * 50})
    rows.to_csv("t.csv", index=False)
    cli("fit t.csv --target y --epsilon 0.1 --method fprdt --out m")
    assert verify(load_model("m"), rows, rows["y"]).robust_accuracy == 1
    with pytest.raises(InputError, match="lists"):
        load_model("m").predict(rows.assign(a=[[1]] * 200))


def test_any_category_includes_a_marker(cli):
    pd.DataFrame({"code": [-1, 1, 2, 3] * 50, "y": [1, 0, 0, 0] * 50}).to_csv("t.csv", index=False)
    cli("fit t.csv --target y --category code --na -1 --epsilon code=0 --method fprdt --out m")
    found = json.loads(cli("verify m t.csv --epsilon code=any --json").out)
    assert (found["accuracy"], found["robust_accuracy"]) == (1, 0)


def test_booleans_that_a_marker_may_mean_are_refused(cli):
    pd.DataFrame({"b": [0, 1, 2, 3] * 50, "y": [1, 0, 0, 0] * 50}).to_csv("t.csv", index=False)
    cli("fit t.csv --target y --na 0 --epsilon 1 --method decision-tree --out m")
    pd.DataFrame({"b": [True, False]}).to_csv("new.csv", index=False)
    assert "write the column as 0 and 1" in cli("predict m new.csv").said
    for cells in ([True], ["1", "false"]):
        with pytest.raises(InputError, match="holds booleans"):
            load_model("m").predict(pd.DataFrame({"b": cells}))


@pytest.mark.parametrize(("epsilon", "robust"), [(0.05, 1), (0.15, 0.75), (0.25, 0.5)])
def test_an_experiment_counts_moves_onto_a_marker(cli, epsilon, robust):
    rows = pd.DataFrame({"x": [-1, 0, 1, 10] * 50, "land": "DE", "y": [1, 0, 0, 0] * 50})
    rows.to_csv("t.csv", index=False)
    table = f"{{file: t.csv, target: y, na: ['-1'], epsilon: {epsilon}}}"
    Path("e.yaml").write_text(f"datasets: [{table}]\nmethods: [decision-tree, fprdt]\nrepeats: 1")
    cli("run e.yaml --jobs 1 --out out")
    means = pd.read_csv("out/results.csv").groupby("method")[["accuracy", "robust_accuracy"]].mean()
    assert means.to_numpy() == pytest.approx(np.array([[1, robust]] * 2))


@pytest.mark.parametrize("seed", range(12))
def test_no_radius_is_proved_past_an_attack_through_a_marker(seed):
    rng = np.random.default_rng(seed)
    markers = [-2.0, 9.0][: 1 + seed % 2]
    X = np.where(rng.random((300, 2)) < 0.2, np.nan, rng.integers(-seed % 3 - 1, 8, size=(300, 2)))
    y = (np.isnan(X[:, 0]) | (X[:, 1] > 5)) ^ (rng.random(300) < 0.05)
    forest = RandomForestClassifier(3, max_depth=3, random_state=seed).fit(X, y)
    model = replace(to_model(forest), missing_markers=tuple(map(str, markers)))

    def predict(points):
        return forest.predict(np.where(np.isin(points, markers), np.nan, points))

    result = verify(model, X[:40], y[:40], ThreatModel(1, whole=True))
    moves = np.array(list(product(range(-12, 13), repeat=2)))
    sizes = np.abs(moves).max(axis=1)
    least = np.array([sizes[predict(X[row] + moves) != y[row]].astype(float).min(initial=np.inf) for row in range(40)])
    assert_array_equal(result.robust, least > 1)
    lower, upper, attacks = result.radii
    assert ((lower < least) | (least == 0) | np.isinf(least)).all()
    assert (least <= upper * (1 + 1e-8)).all()
    found = np.isfinite(upper)
    assert (predict(attacks[found]) != y[:40][found]).all()
    assert (lower[result.robust] >= 1).all()
