import json
import pickle
import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from robustcli import FPRDTClassifier
from robustcli.errors import InputError
from robustcli.model import file
from robustcli.model.file import load_model, save_model
from tests.model.test_libraries import categorical_rows, lgbm, xgb

SAMPLE = Path(__file__).with_name("format-1.json")
ROWS = pd.DataFrame({"amount": [100.1, 100.2, 100.2, None], "shop": ["casino", "casino", "new", "bakery"]})


@pytest.fixture(scope="module")
def sources():
    X, y = categorical_rows()
    boosted = xgb(n_estimators=2, enable_categorical=True), lgbm(n_estimators=2, min_data_per_group=5)
    return X, *(source.fit(X, y) for source in boosted)


@pytest.fixture(scope="module")
def texts(sources):
    return {
        "ours": json.dumps(json.loads(SAMPLE.read_text()), separators=(",", ":")),
        "xgboost": sources[1].get_booster().save_raw("json").decode(),
        "lightgbm": sources[2].booster_.model_to_string(),
    }


def refusal(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError) as caught:
        load_model(path)
    message = str(caught.value)
    assert str(path) in message and message.isprintable()
    return message


def test_the_stored_sample_opens_predicts_and_is_written_back_unchanged(tmp_path):
    model = load_model(SAMPLE)
    assert model.predict(ROWS).tolist() == ["no", "yes", "yes", "no"]
    assert_allclose(model.predict_proba(ROWS)[:, 1], expit([-0.25, 1.75, 0.25, -1.75]))
    assert model.threat.up.tolist() == [np.inf, 0] and model.threat.movers.tolist() == [False, True]
    save_model(model, tmp_path / "copy")
    assert json.loads((tmp_path / "copy").read_text(), parse_constant=pytest.fail) == json.loads(SAMPLE.read_text())


def test_a_threshold_is_kept_and_can_be_changed(tmp_path):
    save_model(load_model(SAMPLE).at_threshold(0.1), tmp_path / "copy")
    model = load_model(tmp_path / "copy")
    assert model.threshold == 0.1 and (model.predict(ROWS) == "yes").all()
    assert model.at_threshold(0.8).predict(ROWS).tolist() == ["no", "yes", "no", "no"]


@pytest.mark.parametrize(
    "classes", [[False, True], [0.0, 1.0], np.array([3, 200], np.uint8), ["0", "é"], np.array(["a", "b"], object)]
)
def test_classes_keep_their_type_and_floats_their_bits(classes, tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 2)) * [1e-300, 1e300]
    source = FPRDTClassifier(0.0).fit(X, np.tile(classes, 30))
    save_model(source, tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.classes.dtype == source.classes_.dtype
    assert_array_equal(model.predict(X), source.predict(X))
    assert_array_equal(model.trees.nodes, source.ensemble_.nodes)
    assert_array_equal(model.trees.values, source.ensemble_.values)


def test_what_cannot_be_saved(tmp_path):
    model = load_model(SAMPLE)
    with pytest.raises(InputError, match="text or numbers"):
        save_model(replace(model, categories={1: (pd.Timestamp(0),)}), tmp_path / "model")
    with pytest.raises(InputError, match="Cannot write"):
        save_model(model, tmp_path)


@pytest.mark.parametrize(("library", "index"), [("xgboost", 1), ("lightgbm", 2)])
def test_a_file_opens_without_its_library(library, index, sources, texts, tmp_path, monkeypatch):
    expected = sources[index].predict(sources[0])
    (tmp_path / "model").write_bytes(b"\xef\xbb\xbf" + texts[library].replace("\n", "\r\n").encode())
    assert load_model(tmp_path / "model").oracle
    monkeypatch.setitem(sys.modules, library, None)
    model = load_model(tmp_path / "model")
    assert model.oracle is None
    assert_array_equal(model.predict(sources[0]), expected)


def test_a_wrong_file_gets_advice(sources, tmp_path, monkeypatch):
    booster = sources[1].get_booster()
    for content, advice in [
        (" \n", "empty"),
        ("a,b\n1,2\n", "not a model file"),
        ('{"a": 1}', "not a model file"),
        ("[" * 100_000, "nested too deeply"),
        (pickle.dumps([1]), "pickle"),
        (bytes(booster.save_raw("ubj")), "save_model('model.json')"),
        (f"[{','.join(booster.get_dump(dump_format='json'))}]", "not dump_model"),
        ("booster[0]:\n" + booster.get_dump()[0], "not dump_model"),
        (json.dumps(sources[2].booster_.dump_model(), default=int), "not dump_model"),
    ]:
        assert advice in refusal(tmp_path / "model", content)
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match="Check the path"):
            load_model(path)
    monkeypatch.setattr(file, "MAX_BYTES", 10)
    assert "limit" in refusal(tmp_path / "model", SAMPLE.read_text())


@pytest.mark.parametrize("kind", ["ours", "xgboost", "lightgbm"])
def test_a_file_that_is_cut_short(kind, texts, tmp_path):
    for end in np.linspace(10, len(texts[kind]) - 3, 25).astype(int):
        assert "cut short" in refusal(tmp_path / "model", texts[kind][:end])


@pytest.mark.parametrize(
    ("kind", "key", "value", "cause"),
    [
        ("ours", '"format":', "2", "Upgrade"),
        ("ours", '"left":[', "0", "reached twice"),
        ("ours", '"left":[', "99", "indices of nodes"),
        ("ours", '"left":[', "4294967297", "left"),
        ("ours", '"left":[', "1,1", "one length"),
        ("ours", '"feature":[', "2", "a feature of X"),
        ("ours", '"category_set":[', "1", "category_set"),
        ("ours", '"base":[', "NaN", "finite"),
        ("ours", '"down":[', "-1", "radii"),
        ("ours", '"down":[', "1,1", "threat's down"),
        ("ours", '"n_categories":', "2000000000", "smaller"),
        ("ours", '"n_features":', "2000000000", "features"),
        ("xgboost", '"left_children":[', "0", "root"),
        ("xgboost", '"left_children":[', "2", "twice"),
        ("xgboost", '"left_children":[', "99", "not a node"),
        ("xgboost", '"left_children":[', "1,1", "length"),
        ("xgboost", '"split_indices":[', "3", "a feature of X"),
        ("xgboost", '"size_leaf_vector":"', "-1", "vectors"),
        ("xgboost", '"default_left":[', "2", "0 or 1"),
        ("xgboost", '"tree_info":[', "1", "class"),
        ("xgboost", '"categories":[', "2000000000", "out of range"),
        ("xgboost", '"num_class":"', "2000000000", "num_class"),
        ("lightgbm", "left_child=", "0", "root"),
        ("lightgbm", "left_child=", "-99", "not a node"),
        ("lightgbm", "split_feature=", "3", "a feature of X"),
        ("lightgbm", "leaf_value=", "nan", "finite"),
        ("lightgbm", "num_leaves=", "2000000000", "length"),
    ],
)
def test_damage_is_named(kind, key, value, cause, texts, tmp_path):
    damaged = re.sub(re.escape(key) + r"[-.\d]+", key + value, texts[kind], count=1)
    assert cause in refusal(tmp_path / "model", damaged)


@pytest.mark.filterwarnings("ignore:.*saved before XGBoost")
@pytest.mark.parametrize("kind", ["ours", "xgboost", "lightgbm"])
def test_any_wrong_number_is_refused_or_harmless(kind, texts, tmp_path):
    rng, text = np.random.default_rng(0), texts[kind]
    numbers = list(re.finditer(r"-?\d[-.\dEe]*", text.partition("end of trees")[0]))
    for _ in range(150):
        number = numbers[rng.integers(len(numbers))]
        wrong = rng.choice(["-1", "0", "1", "3", "0.5", "1000", "4294967296", "9" * 30, "1e999", "NaN", "null", "[]"])
        (tmp_path / "model").write_text(text[: number.start()] + wrong + text[number.end() :])
        with suppress(InputError):
            model = load_model(tmp_path / "model")
            model.predict([[np.nan] * model.n_features])
