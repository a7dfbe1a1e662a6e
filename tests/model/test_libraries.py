"""Imports against the libraries themselves."""

import json
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.ensemble import GradientBoostingClassifier as Boosting
from sklearn.ensemble import HistGradientBoostingClassifier as HistBoosting
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

from robustcli import FPRDTClassifier, PRAdaBoostClassifier, verify
from robustcli.errors import InputError
from robustcli.model.arrays import as_table
from robustcli.model.file import load_model, save_model
from robustcli.model.importers import to_ensemble, to_model
from robustcli.model.importers.probe import confirmed, probe_rows
from robustcli.model.predictor import evaluate
from robustcli.model.threat import plain_threat
from robustcli.verification.decide import decide
from robustcli.verification.duel import BROKEN, ROBUST
from tests.oracles import robust_by_enumeration, splits_of

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def xgb(**options):
    return XGBClassifier(**{"n_estimators": 6, "max_depth": 3, "n_jobs": 1} | options)


def lgbm(**options):
    return LGBMClassifier(**{"n_estimators": 6, "num_leaves": 6, "n_jobs": 1, "verbose": -1} | options)


def rows(n_classes=2, missing=False):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(300, 3)).round(1)
    X[rng.random(X.shape) < 0.15] = 0
    y = (np.digitize(X.sum(axis=1) + rng.normal(size=300) / 2, [-1, 0.3, 1]) + (X[:, 0] == 0)) % n_classes
    if missing:
        X[(rng.random(X.shape) < 0.3 * (y[:, None] == 1)) & [True, True, False]] = np.nan
    return X * [1, 1e6, 1e-3], y


def around_thresholds(model, X):
    """Put each feature on, and one float64 and one float32 to either side of, each threshold and special number."""
    rng, blocks = np.random.default_rng(0), [X, probe_rows(model, 500)]
    features, thresholds = splits_of(model.trees)
    for feature in range(X.shape[1]):
        cuts = np.unique([*thresholds[(features == feature) & (np.abs(thresholds) < 1e30)], 0, -1, 1e-35, -1e-35])
        near = [np.nextafter(at, at + step) for at in (cuts, cuts.astype("f")) for step in (-np.inf, 0, np.inf)]
        values = np.repeat(np.concatenate([*near, [np.nan] * model.allows_missing]), 4)
        blocks.append(X[rng.integers(len(X), size=len(values))])
        blocks[-1][:, feature] = values
    return np.concatenate(blocks)


def assert_same(model, source, table):
    assert_array_equal(model.predict(table), source.predict(table))
    ours, theirs = model.predict_proba(table), source.predict_proba(table)
    if len(model.classes) == 2:
        assert_array_equal(ours[:, 1], theirs[:, 1])
    assert_allclose(ours, theirs, atol=1e-6)


BOOSTERS = {
    "gb": Boosting(n_estimators=6, random_state=0),
    "gb-zero": Boosting(n_estimators=40, init="zero", n_iter_no_change=1, tol=0.05, random_state=0),
    "hist": HistBoosting(max_iter=6, max_depth=3),
    "hist-stopped": HistBoosting(max_depth=2, early_stopping=True, n_iter_no_change=1, tol=0.02, random_state=0),
    "xgb": xgb(),
    "xgb-base": xgb(base_score=0.137),
    "xgb-pruned": xgb(tree_method="exact", gamma=3, max_depth=5),
    "xgb-parallel": xgb(num_parallel_tree=2, subsample=0.7, grow_policy="lossguide", n_estimators=3),
    "xgb-forest": XGBRFClassifier(n_estimators=4, max_depth=3, n_jobs=1),
    "xgb-dart": xgb(booster="dart", rate_drop=0.5),
    "xgb-missing-0": xgb(missing=0),
    "xgb-missing-1": xgb(missing=-1.0),
    "lgbm": lgbm(sigmoid=0.7),
    "lgbm-zero": lgbm(zero_as_missing=True),
    "lgbm-no-missing": lgbm(use_missing=False),
    "lgbm-rf": lgbm(boosting_type="rf", subsample=0.6, subsample_freq=1),
    "lgbm-dart": lgbm(boosting_type="dart", drop_rate=0.5, skip_drop=0),
    "lgbm-constant": lgbm(min_child_samples=300),
}


def fitted(name, n_classes):
    X, y = rows(n_classes, missing=not name.startswith("gb"))
    return clone(BOOSTERS[name]).fit(X, y), X, y


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", BOOSTERS)
def test_an_import_and_its_files_predict_as_the_library(name, n_classes, tmp_path):
    source, X, _ = fitted(name, n_classes)
    model, path = to_model(source), tmp_path / "model.json"
    table = around_thresholds(model, X)
    assert model.columns is None
    assert_same(model, source, table)
    if name.startswith("xgb"):
        margins = source.predict(table, output_margin=True).reshape(len(table), -1)
        assert_array_equal(evaluate(model.trees, model.encode(table))[0][:, -margins.shape[1] :], margins)
    save_model(source, path)
    assert_same(load_model(path), source, table)
    if name.startswith(("xgb", "lgbm")) and not name.startswith("xgb-missing"):
        booster = source.get_booster() if name.startswith("xgb") else source.booster_
        booster.save_model(path)
        for other in (to_model(booster), load_model(path)):
            assert_same(other, source, table)
            assert_array_equal(other.oracle(table), source.predict(table))


@pytest.mark.parametrize(("n_classes", "threshold"), [(2, None), (2, 0.42), (3, None)])
@pytest.mark.parametrize("name", ["gb", "hist", "xgb", "xgb-missing-0", "lgbm", "lgbm-zero", "lgbm-rf"])
def test_verdicts_hold_for_the_original_model(name, n_classes, threshold):
    source, X, y = fitted(name, n_classes)
    model, radii = to_model(source, threshold), np.array([0.25, 0.25e6, 0.25e-3])
    predict = source.predict if threshold is None else lambda points: source.predict_proba(points)[:, 1] >= threshold
    complete = np.flatnonzero(~np.isnan(X).any(axis=1))[:40]
    X, y = model.encode(X[complete]), y[complete]
    verdicts, attacks, _ = decide(model.trees, X, y, plain_threat(radii, radii, n_classes), 10**7)
    assert_array_equal(verdicts == ROBUST, robust_by_enumeration(predict, *splits_of(model.trees), X, y, radii, radii))
    assert (predict(attacks[verdicts == BROKEN]) != y[verdicts == BROKEN]).all()


@pytest.mark.parametrize(
    ("source", "n_classes"),
    [
        (xgb(objective="multi:softmax"), 3),
        (xgb(base_score=[0.2, -1.0, 0.7]), 3),
        (xgb(objective="multi:softmax", num_class=2), 2),
        (lgbm(objective="cross_entropy"), 2),
        (Boosting(n_estimators=4, loss="exponential"), 2),
    ],
)
def test_other_objectives(source, n_classes):
    X, y = rows(n_classes)
    model = to_model(source.fit(X, y))
    assert_same(model, source, around_thresholds(model, X))


def test_early_stopping_counts_where_the_library_counts_it(tmp_path):
    X, y = rows(3)
    path, held_out = tmp_path / "model.json", [(X[200:], y[200:])]
    source = xgb(n_estimators=50, learning_rate=1.5, early_stopping_rounds=3, num_parallel_tree=2)
    source.fit(X[:200], y[:200], eval_set=held_out, verbose=False).save_model(path)
    assert source.best_iteration + 1 < source.get_booster().num_boosted_rounds()
    for model in (to_model(source), load_model(path)):
        assert_same(model, source, X)
    assert_allclose(to_model(source.get_booster()).predict_proba(X), source.get_booster().inplace_predict(X), atol=1e-6)

    data = lightgbm.Dataset(X[:200], y[:200])
    options = {"objective": "multiclass", "num_class": 3, "learning_rate": 1.5, "verbose": -1, "early_stopping": 3}
    booster = lightgbm.train(options, data, valid_sets=[data.create_valid(*held_out[0])], keep_training_booster=True)
    assert booster.best_iteration < booster.current_iteration()
    assert_allclose(to_model(booster).predict_proba(X), booster.predict(X))


def categorical_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "net amount": rng.normal(size=600),
            "shop": pd.Categorical(rng.choice([*(f"s{index}" for index in range(40)), None], 600)),
            "zone": pd.Categorical(rng.choice([30, 5, 7], 600)),
        }
    )
    return frame, ((frame["shop"].cat.codes % 3 == 2) * 1 + (frame["zone"] == 7) + (frame["net amount"] > 1)) % 2


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("library", ["hist", "xgb", "lgbm"])
def test_categories_seen_unseen_and_missing(library, named, tmp_path):
    X, y = categorical_rows()
    if not named:
        X = np.column_stack([X["net amount"], X["shop"].cat.codes.replace(-1, np.nan), X["zone"].astype(int)])
    if library == "hist":
        source = HistBoosting(max_iter=8, categorical_features=[1, 2]).fit(X, y)
    elif library == "xgb":
        source = xgb(enable_categorical=True, feature_types=None if named else ["q", "c", "c"]).fit(X, y)
    else:
        source = lgbm(min_data_per_group=5, cat_smooth=1).fit(X, y, categorical_feature="auto" if named else [1, 2])
    if not named:
        X[::7, 1], X[::5, 2], X[::11, 2] = 99, 6, -1
    elif library != "xgb":  # which raises an error for an unseen name
        X["shop"] = X["shop"].cat.rename_categories({"s1": "new", "s2": "newer"})
    path = tmp_path / "model.json"
    save_model(source, path)
    models = [to_model(source), load_model(path)]
    if library != "hist":
        (source if library == "xgb" else source.booster_).save_model(path)
        models.append(load_model(path))
    for model in models:
        assert len(model.trees.category_sets)
        assert_same(model, source, X)
        if named:
            assert_array_equal(model.predict(X.astype(object).iloc[:, ::-1].assign(other="x")), source.predict(X))


@pytest.mark.parametrize("source", [Boosting(n_estimators=2), HistBoosting(max_iter=2), xgb(), lgbm()])
def test_a_score_of_exactly_zero(source):
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    model = to_model(source.fit(X, y))
    assert not evaluate(model.trees, model.encode(X))[0].any()
    assert_array_equal(model.predict(X), source.predict(X))
    verdicts = decide(model.trees, model.encode(X), y, plain_threat(np.ones(1), np.ones(1)), 1000)[0]
    assert_array_equal(verdicts == ROBUST, source.predict(X) == y)
    assert model.at_threshold(0.5).predict(X).all()


@pytest.mark.parametrize("threshold", [None, 0.02, 0.3, 0.5, 0.9])
def test_the_cutoff_is_the_float_at_which_xgboost_changes_its_mind(threshold):
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    source = xgb().fit(X, y)
    trees = to_model(source, threshold).trees
    margins = (np.float32(trees.cutoff).view(np.int32) + np.arange(-20, 20, dtype=np.int32)).view(np.float32)
    chances = source.predict_proba(X, base_margin=margins)[:, 1]
    wide = margins.astype(float)
    expected = chances > 0.5 if threshold is None else chances >= threshold
    assert_array_equal(wide >= trees.cutoff if trees.last_wins_ties else wide > trees.cutoff, expected)


@pytest.mark.parametrize(
    "source",
    [
        RandomForestClassifier(100, random_state=0),
        RandomForestClassifier(5, min_samples_leaf=7, random_state=0),
        DecisionTreeClassifier(max_depth=4),
        AdaBoostClassifier(n_estimators=5),
        Boosting(n_estimators=4),
        HistBoosting(max_iter=4),
        xgb(),
        lgbm(),
        FPRDTClassifier(0.0, max_depth=3),
    ],
    ids=lambda source: type(source).__name__,
)
def test_a_threshold_on_or_beside_a_probability_that_occurs(source):
    X, y = rows()
    model, chances = to_model(source.fit(X, y)), source.predict_proba(X)[:, 1]
    occurring = np.unique(chances[(chances > 0) & (chances < 0.99)])[::9]
    for threshold in [0.02, *occurring.tolist(), *np.nextafter(occurring, 1).tolist()]:
        model = model.at_threshold(threshold)
        assert_array_equal(model.predict(X), chances >= threshold)
        assert_array_equal(model.predict_proba(X)[:, 1], chances)
    if model.oracle:
        assert_array_equal(model.oracle(X), chances >= threshold)


def test_a_threshold_on_weighted_votes():
    X, y = rows()
    source = PRAdaBoostClassifier(0.0, n_estimators=8, max_depth=2, random_state=0).fit(X, y)
    assert_array_equal(to_model(source, 0.3).predict(X), source.predict_proba(X)[:, 1] >= 0.3)


def test_scikit_learns_own_thresholds():
    X, y = rows()
    inner = xgb().fit(X, y)
    just_above = np.nextafter(np.float64(inner.predict_proba(X)[0, 1]), 1)
    for source in (
        FixedThresholdClassifier(inner, threshold=just_above),
        FixedThresholdClassifier(FrozenEstimator(inner), threshold=0.2).fit(X, y),
        FixedThresholdClassifier(HistBoosting(max_iter=4), threshold=-0.2, response_method="decision_function").fit(
            X, y
        ),
        TunedThresholdClassifierCV(Boosting(n_estimators=4), cv=2).fit(X, y),
    ):
        assert_array_equal(to_model(source).predict(X), source.predict(X))


@pytest.mark.parametrize(
    ("source", "n_classes", "message"),
    [
        (xgb(booster="gblinear", max_depth=None), 2, "gblinear"),
        (xgb(objective="binary:hinge"), 2, "binary:hinge"),
        (xgb(multi_strategy="multi_output_tree"), 3, "vectors"),
        (XGBRegressor(n_estimators=1), 2, "XGBRegressor"),
        (LGBMRegressor(n_estimators=1, verbose=-1), 2, "LGBMRegressor"),
        (lgbm(linear_tree=True), 2, "linear trees"),
        (lgbm(objective="multiclassova"), 3, "multiclassova"),
        (lgbm(pred_early_stop=True), 2, "pred_early_stop"),
        (Boosting(n_estimators=1, init=LogisticRegression()), 2, "LogisticRegression"),
        (FixedThresholdClassifier(xgb(), pos_label=0), 2, "pos_label"),
        (FixedThresholdClassifier(LogisticRegression()), 2, "LogisticRegression"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(source, n_classes, message):
    with pytest.raises(InputError, match=message):
        to_model(source.fit(*rows(n_classes)))


def test_other_refusals():
    class Contrary(XGBClassifier):
        def predict(self, X):
            return 1 - super().predict(X)

    X, y = rows()
    frame, labels = categorical_rows()
    ordered = frame.assign(zone=frame["zone"].cat.as_ordered())
    accented = frame.assign(shop=frame["shop"].cat.rename_categories({"s1": "café"}))
    for source, message in [
        *((unfitted, "not fitted") for unfitted in (xgb(), lgbm(), HistBoosting(), xgboost.Booster())),
        (Contrary(), "replaces predict"),
        (xgb().fit(X, np.column_stack([y, y])), "several targets"),
        (xgboost.train({}, xgboost.DMatrix(X, y), 1), "reg:squarederror"),
        (lgbm().fit(ordered, labels), "which columns"),
        (xgb(enable_categorical=True).fit(accented, labels), "ASCII"),
    ]:
        with pytest.raises(InputError, match=message):
            to_model(source)


def test_a_model_that_was_changed_after_its_fit_is_refused():
    class Contrary(lightgbm.Booster):
        def predict(self, *arguments, **options):
            return super().predict(*arguments, **options)

    X, y = rows()
    swapped = lgbm().fit(X, y)
    swapped._Booster = Contrary(model_str=swapped.booster_.model_to_string())
    with pytest.raises(InputError, match="replaces predict"):
        to_model(swapped)
    with pytest.raises(InputError, match="LogisticRegression"):
        to_model(Boosting(n_estimators=1, init=LogisticRegression()).fit(X, y).set_params(init=None))


def test_a_column_that_is_split_both_as_numbers_and_as_categories_is_refused():
    X = np.repeat(np.arange(10.0), 50)[:, None]
    first = lgbm(min_data_per_group=5).fit(X, X[:, 0] == 1, categorical_feature=[0])
    with pytest.raises(InputError, match="both as numbers and as categories"):
        to_model(lgbm().fit(X, X[:, 0] > 7, init_model=lightgbm.Booster(model_str=first.booster_.model_to_string())))


def test_categories_that_lightgbm_lists_for_an_undeclared_column_are_not_given_to_another():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": pd.Categorical(rng.choice([10, 20, 30], 300)), "shop": rng.integers(3, size=300)})
    y = (X["size"] == 30) ^ (X["shop"] == 1)
    with pytest.raises(InputError, match="'size' is categorical"):
        verify(lgbm(min_data_per_group=5).fit(X, y, categorical_feature=["shop"]), X, y, {"size": 0.5})


def test_a_lead_that_a_softmax_of_two_classes_rounds_away_is_not_robust():
    X, y = np.repeat([[0.0], [1.0]], 20, axis=0), np.repeat([0, 1], 20)
    options = {"objective": "multi:softprob", "num_class": 2, "base_score": 0.0, "nthread": 1}
    document = json.loads(xgboost.train(options, xgboost.DMatrix(X, y), 1).save_raw("json"))
    for tree, leaves in zip(
        document["learner"]["gradient_booster"]["model"]["trees"], ([0.0, 0.0], [1e-9, 1.0]), strict=True
    ):
        tree["split_conditions"][1:] = leaves
    booster = xgboost.Booster(model_file=bytearray(json.dumps(document), "ascii"))
    assert booster.inplace_predict(X[[0, -1]]).argmax(axis=1).tolist() == [0, 1]
    trees = to_ensemble(booster)
    assert decide(trees, as_table(X[-1:]), y[-1:], plain_threat(np.ones(1), np.ones(1)), 1000)[0] == [BROKEN]


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("n_rows", [300, 30_000])
def test_the_library_is_asked_about_every_row_and_attack(n_rows, n_jobs):
    X, y = rows()
    model, X, y = to_model(xgb().fit(X, y)), np.resize(X, (n_rows, 3)), np.resize(y, n_rows)
    honest = verify(model, X, y, 0.3, n_jobs=n_jobs)
    flipped = np.flatnonzero(honest.correct & honest.broken)

    def contrary_at(point):
        return replace(model, oracle=lambda table: model.oracle(table) ^ (table == point).all(axis=1))

    doubted = verify(contrary_at(honest.adversarial[flipped[-1]]), X, y, 0.3, n_jobs=n_jobs)
    assert doubted.undecided[flipped[-1]] and not honest.undecided.any()
    assert_array_equal(doubted.robust, honest.robust)
    with pytest.raises(InputError, match="does not predict as its trees do"):
        verify(contrary_at(X[-1]), X, y, 0.3, n_jobs=n_jobs)


def test_the_probe_notices_thresholds_that_are_one_float_off():
    model = to_model(xgb().fit(*rows()))
    nodes = model.trees.nodes.copy()
    nodes["threshold"] = np.nextafter(nodes["threshold"], np.inf)
    with pytest.raises(InputError, match="does not predict as its trees do"):
        confirmed(replace(model, trees=model.trees._replace(nodes=nodes)))
