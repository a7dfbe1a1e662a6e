"""Bounds, whole numbers, empty cells, categories and one-class attackers, against trying everything."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

from robustcli import FPRDTClassifier, GROOTClassifier, PRAdaBoostClassifier, ThreatModel, verify
from robustcli.errors import InputError
from robustcli.model.arrays import as_table
from robustcli.model.importers import to_model
from robustcli.model.model import Model
from robustcli.model.threat import Threat, plain_threat
from robustcli.verification.boxes import Boxes
from robustcli.verification.ceiling import matching_bound
from tests.verification.test_random_models import CATEGORY, N_FEATURES, plain_predict, random_case

GRID = np.arange(-1, 7, 0.5)  # meets every cell of the random models, whose thresholds are 0 to 5


def random_threat(rng, n_classes):
    down, up = rng.choice([0, 0, 0.5, 1, 1.5, np.inf], size=(2, N_FEATURES), p=[0.2, 0.2, 0.2, 0.2, 0.15, 0.05])
    floor, ceiling = rng.choice([-np.inf, 0, 1.5], N_FEATURES), rng.choice([np.inf, 5, 3.5], N_FEATURES)
    whole = rng.random(N_FEATURES) < 0.4
    down[CATEGORY] = up[CATEGORY] = rng.choice([0, np.inf])
    floor[CATEGORY], ceiling[CATEGORY], whole[CATEGORY] = -1, 5, True
    return Threat(down, up, floor, ceiling, whole, rng.random(N_FEATURES) < 0.3, rng.random(n_classes) < 0.8)


def allowed(threat, feature, value, candidates):
    """Which of `candidates` may a cell become?"""
    down, up, floor, ceiling, whole, blank = (part[feature] for part in threat[:-1])
    inside = (floor <= candidates) & (candidates <= ceiling) & ((candidates % 1 == 0) | ~whole)
    if np.isnan(value):
        return np.isnan(candidates) | (inside & (blank or (feature == CATEGORY and up > 0)))
    towards = (min(floor, value) <= candidates) & (candidates <= max(ceiling, value)) & ((candidates % 1 == 0) | ~whole)
    return (towards & (value - down <= candidates) & (candidates <= value + up)) | (np.isnan(candidates) & blank)


def choices(threat, row, label):
    values = np.r_[GRID, np.nan]
    return [values[allowed(threat, f, x, values)] if threat.movers[label] else [x] for f, x in enumerate(row)]


def as_model(trees):
    categories = {CATEGORY: tuple(range(6))}
    return Model(trees=trees, classes=np.arange(len(trees.base)), n_features=N_FEATURES, categories=categories)


@pytest.mark.parametrize("seed", range(120))
def test_verdicts_equal_enumeration_and_attacks_obey_the_threat(seed):
    trees, X, y, _ = random_case(seed)
    X, y, threat = X[:10], y[:10], random_threat(np.random.default_rng(seed), len(trees.base))
    points = (
        np.array(np.meshgrid(*choices(threat, *case))).reshape(N_FEATURES, -1).T for case in zip(X, y, strict=True)
    )
    truth = [(plain_predict(trees, Z) == label).all() for Z, label in zip(points, y, strict=True)]
    assert not (verify(as_model(trees), X, y, threat, budget=400_000).robust & ~np.array(truth)).any()
    result = verify(as_model(trees), X, y, threat)
    assert_array_equal(result.robust, truth)
    assert not result.undecided.any()

    simple = X.copy()
    for row, column, _, new in result.changes.itertuples(index=False):
        simple[row, column] = -1 if isinstance(new, str) else new
    for attacks in (result.adversarial, simple):
        assert (plain_predict(trees, attacks) != y)[result.broken].all()
        for row, feature in itertools.product(np.flatnonzero(result.broken), range(N_FEATURES)):
            assert allowed(threat, feature, X[row, feature], attacks[row, feature : feature + 1])
    for row, column in result.changes[["row", "column"]].itertuples(index=False):
        one_less = np.where(np.arange(N_FEATURES) == column, X[row], simple[row])
        assert plain_predict(trees, one_less[None]) == y[row]


@pytest.mark.parametrize("seed", range(15))
def test_threads_change_no_verdict_attack_or_radius(seed, monkeypatch):
    monkeypatch.setattr("robustcli.verification.boxes._LEAST_VISITS", 1)
    trees, X, y, _ = random_case(seed)
    threat = random_threat(np.random.default_rng(seed), len(trees.base))
    for budget in (3000, 10**9):
        one, three = (verify(as_model(trees), X, y, threat, budget=budget, n_jobs=n_jobs) for n_jobs in (None, 3))
        for name in ("robust", "undecided", "adversarial", "predicted"):
            assert_array_equal(getattr(one, name), getattr(three, name))
    for mine, theirs in zip(one.radii, three.radii, strict=True):
        assert_array_equal(mine, theirs)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_a_bad_number_of_threads_is_refused(n_jobs):
    trees, X, y, threat = random_case(0)
    with pytest.raises(InputError, match="n_jobs"):
        verify(as_model(trees), X, y, threat, n_jobs=n_jobs)


@pytest.mark.parametrize("seed", range(25))
def test_the_smallest_radius_is_the_distance_to_the_nearest_error(seed):
    trees, X, y, _ = random_case(seed)
    X, y = X[:6] + np.r_[np.random.default_rng(seed).random(CATEGORY), 0], y[:6]
    radii = np.array([1, 0.5, 4, 0, 0])
    found = verify(as_model(trees), X, y, radii).radii
    cuts = np.r_[np.arange(6.0), np.nextafter(np.arange(6.0), 9)]
    for row, label, lower, upper in zip(X, y, found.lower, found.upper, strict=True):
        axes = [np.r_[x, cuts] if radius and x == x else [x] for x, radius in zip(row, radii, strict=True)]
        points = np.array(np.meshgrid(*axes)).reshape(N_FEATURES, -1).T
        distances = np.nan_to_num(np.abs(points - row)[:, :3] / radii[:3]).max(axis=1)
        assert_allclose([lower, upper], distances[plain_predict(trees, points) != label].min(initial=np.inf), rtol=1e-8)


def test_the_matching_bound_of_four_points():
    X, y = as_table([[0.1], [0.25], [0.4], [0.9]]), np.array([0, 1, 0, 1])
    assert matching_bound(X, y, plain_threat(np.array([0.1]), np.array([0.1]))) == 0.75


@pytest.mark.parametrize("seed", range(20))
def test_the_matching_bound_equals_an_assignment_of_rows_that_can_meet(seed):
    rng = np.random.default_rng(seed)
    X, y, threat = rng.integers(2, 4, (30, N_FEATURES)) + 0.0, np.arange(30) % 2, random_threat(rng, 2)
    X[:, :2][rng.random((30, 2)) < 0.2] = np.nan
    sets = [[set(map(str, cell)) for cell in choices(threat, *case)] for case in zip(X, y, strict=True)]
    meets = np.array([[all(map(set.intersection, one, other)) for other in sets[1::2]] for one in sets[::2]])
    assert matching_bound(as_table(X), y, threat) == (30 - meets[linear_sum_assignment(meets, True)].sum()) / 30


def customers(seed, n_classes=2):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=400)
    frame = pd.DataFrame(
        {
            "amount": 1e6 * np.exp(rng.normal(y, 0.7)),
            "visits": rng.poisson(3 + 2 * y),
            "age": np.where(rng.random(400) < 0.1 + 0.25 * y, np.nan, rng.normal(40 + 5 * y, 9).round()),
            "country": np.where(rng.random(400) < 0.1, None, np.array(list("abcdef"))[rng.integers(4, size=400) + y]),
        }
    )
    return frame, np.array(["ok", "fraud", "spam"])[y]


THREATS = [
    ThreatModel("3%"),
    ThreatModel("-5%", min=0, columns={"visits": {"up": 1.5, "whole": True}}),
    ThreatModel("10%", attacker="fraud"),
    ThreatModel(columns={"amount": "-any", "visits": (1, 2)}, attacker="ok"),
    ThreatModel("2%", columns={"country": "any", "age": {"blank": True}}, attacker="fraud"),
    ThreatModel("2%", blank=True, columns={"country": {"blank": True}}, attacker="fraud"),
    ThreatModel("1%", columns={"age": {"blank": True}}),
]


@pytest.mark.parametrize("threat", THREATS, ids=range(len(THREATS)))
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_training_counts_the_errors_that_the_verifier_finds(threat, n_classes, seed):
    X, y = customers(seed, n_classes)
    model = FPRDTClassifier(threat, random_state=0).fit(X, y)
    error = 1 - verify(model, X, y).robust_accuracy
    assert error < model.training_errors_[0] - 0.05
    if model.threat_.blank.any():  # training lets a cell be empty in one split and filled in the next
        assert error <= model.training_errors_[-1] + 1e-12
    else:
        assert error == pytest.approx(model.training_errors_[-1])
    boosted = PRAdaBoostClassifier(threat, n_estimators=8, random_state=0).fit(X, y)
    assert 1 - verify(boosted, X, y).robust_accuracy <= boosted.training_errors_[-1] + 1e-12


@pytest.mark.parametrize("seed", range(20))
def test_a_stump_against_one_class_is_the_best_there_is(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=600)
    x = rng.normal(y * rng.choice([-1, 1]), 1).round(rng.choice([1, 6]))
    down, up = 0.313 * (y == seed % 2), 0.477 * (y == seed % 2)
    cuts = np.unique(np.r_[x - down, x + up])[:, None]
    best = max(np.where(y == left, x + up <= cuts, x - down > cuts).mean(axis=1).max() for left in (0, 1))
    stump = FPRDTClassifier(ThreatModel(down=0.313, up=0.477, attacker=seed % 2), max_depth=1, min_samples_leaf=1)
    assert verify(stump.fit(x[:, None], y), x[:, None], y).robust_accuracy == pytest.approx(best)


@pytest.mark.parametrize("kind", [FPRDTClassifier, PRAdaBoostClassifier, GROOTClassifier])
def test_categories_and_empty_cells_are_learned(kind):
    X = pd.DataFrame({"kind": list("abcd") * 50, "size": np.tile([1.0, 2, 3, 4, np.nan], 40)})
    for y in (X["kind"].isin(["a", "c"]), X["size"].isna(), X["size"].fillna(9) > 2, X["size"].fillna(0) > 2):
        model = kind(0.4, random_state=0).fit(X, y)
        assert verify(model, X[["size", "kind"]], y).robust_accuracy == 1
    assert len(model.predict(pd.DataFrame({"kind": ["new", None], "size": [np.nan, 1]}))) == 2


def test_an_empty_cell_that_training_never_saw_goes_with_most_rows():
    for rare in (np.arange(100) < 20, np.arange(100) >= 80):
        assert not FPRDTClassifier().fit(np.arange(100.0)[:, None], rare).predict([[np.nan]])


@pytest.mark.parametrize("kind", [FPRDTClassifier, PRAdaBoostClassifier])
def test_a_threshold_and_class_weights_find_a_rare_class(kind):
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.03
    X = rng.normal(1.2 * y[:, None], 1, (4000, 2))
    plain, cut, weighted = (
        kind(0.2, max_depth=3, random_state=0, **given).fit(X[:3000], y[:3000])
        for given in ({}, {"threshold": 0.03}, {"class_weight": "balanced"})
    )
    recalls = [verify(model, X[3000:], y[3000:]).robust_recall[True] for model in (plain, cut, weighted)]
    assert recalls[0] + 0.3 < min(recalls[1:])
    assert_array_equal(cut.predict(X), cut.predict_proba(X)[:, 1] >= 0.03)


def test_a_file_keeps_the_direction_of_a_radius(tmp_path):
    (tmp_path / "threat.yaml").write_text(
        "epsilon: +0.5\nattacker: 1\ncolumns:\n  B: {down: 10%, whole: yes, min: 0}\n"
    )
    threat = ThreatModel.from_file(tmp_path / "threat.yaml").resolve("ab", {}, [0, 1], np.array([[0, 1], [0, 30]]))
    assert [part.tolist() for part in threat] == [[0, 3], [0.5, 0], [-np.inf, 0], [np.inf] * 2, [0, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epsilon": -1}, "negative"),
        ({"down": "-1"}, "negative"),
        ({"epsilon": "nan"}, "Cannot read"),
        ({"attacker": "fraud"}, "no radius"),
        ({"epsilon": 1, "colums": {}}, "Did you mean 'columns'"),
        ({"columns": {"amout": 1}}, "Did you mean 'amount'"),
        ({"columns": {"country": 1}}, "categories"),
        ({"epsilon": 1, "attacker": "frod"}, "Did you mean 'fraud'"),
        ({"epsilon": 1, "whole": True}, "whole numbers"),
        ({"epsilon": 1, "min": 2, "max": 1}, "lower one first"),
    ],
)
def test_a_bad_threat_model_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        FPRDTClassifier(ThreatModel(**settings)).fit(*customers(0))


def test_stray_words_and_dates_are_no_features():
    X, y = customers(0)
    with pytest.raises(InputError, match="'oops' among numbers"):
        FPRDTClassifier().fit(X.assign(visits=["oops", *map(str, range(399))]), y)
    with pytest.raises(InputError, match="dates"):
        FPRDTClassifier().fit(X.assign(day=pd.Timestamp("2024-01-31")), y)


def test_an_option_never_takes_the_rule_of_a_column_that_is_spelled_nearly_alike(tmp_path):
    def radii(listed, names):
        (file := tmp_path / "threat.yaml").write_text(f"columns: {listed}")
        return ThreatModel.combine(file, {"Rate": {"epsilon": "3"}}, None).resolve(names, {}, [0, 1], None).up.tolist()

    assert radii("{rate: 1}", ["rate", "age"]) == [3, 0]
    assert radii("{rate: 1, Rate: 2}", ["rate", "Rate"]) == [1, 3]
    with pytest.raises(InputError, match="the table has both"):
        radii("{rate: 1}", ["rate", "Rate"])


def test_radii_never_land_on_a_column_that_is_spelled_nearly_alike():
    X = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=["t", "T", "age"])
    model = FPRDTClassifier().fit(X, y := X["t"] > 0.5)
    with pytest.raises(InputError, match="ambiguous"):
        verify(model, X[["T", "t", "age"]], y, [0, 0.3, 0])
    with pytest.raises(InputError, match="'age' twice"):
        verify(model, X, y, {"age": 0.3, "Age": 0})


def test_a_row_on_a_threshold_has_a_radius_of_nearly_zero_beside_an_unlimited_column():
    model = DecisionTreeClassifier().fit([[-1, 0], [1, 0]], [0, 1])
    trees = to_model(model).trees
    trees.nodes["threshold"][0] = 0.0
    scales, decide = [], Boxes.decide
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Boxes, "decide", lambda *given: scales.append(given[-1].min()) or decide(*given))
        threat = ThreatModel(columns={0: 1, 1: "-any"})
        radii = verify(Model(trees=trees, classes=np.arange(2), n_features=2), [[0, 0]], [0], threat).radii
    assert radii.upper[0] < 1e-299 and min(scales) > 0


def test_many_free_categories_are_broken_without_trying_every_combination():
    rng = np.random.default_rng(0)
    codes, worth = rng.integers(40, size=(4000, 4)), rng.normal(size=(4, 40))
    X, y = pd.DataFrame(codes.astype(str)).add_prefix("c"), worth[np.arange(4), codes].sum(axis=1) > -4
    model = HistGradientBoostingClassifier(max_iter=30).fit(X := X.astype("category"), y)
    result = verify(model, X[:50], y[:50], ThreatModel(columns=dict.fromkeys(X, "any")), budget=10**6)
    assert result.broken.all()
    assert (model.predict(result.model.decode(result.adversarial)) != y[:50]).all()


@pytest.mark.parametrize("listed", ["epsilon: 0.1", "columns: {net amount: 1}", "columns: {Net Amount: 1}"])
def test_an_option_never_replaces_another_that_is_spelled_nearly_alike(tmp_path, listed):
    (file := tmp_path / "threat.yaml").write_text(listed)
    threat = ThreatModel.combine(file, {"net amount": {"up": "2"}, "net_amount": {"down": "3"}}, None)
    with pytest.raises(InputError, match="twice"):
        threat.resolve(["net amount"], {}, [0, 1], None)
    both = ThreatModel.combine(file, {"rate": {"epsilon": "2"}, "Rate": {"epsilon": "3"}}, None)
    assert both.resolve(["rate", "Rate", "net amount"], {}, [0, 1], None).up[:2].tolist() == [2, 3]
