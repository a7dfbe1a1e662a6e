import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from robustcli.model.arrays import as_table
from robustcli.model.importers import to_ensemble
from robustcli.model.importers.splits import float32_cut
from robustcli.model.predictor import evaluate
from tests.oracles import splits_of


def test_the_float32_cut_is_the_last_float64_that_goes_left():
    rng = np.random.default_rng(0)
    thresholds = rng.normal(size=4000) * 10.0 ** rng.integers(-45, 37, 4000)
    thresholds = np.r_[thresholds, thresholds.astype(np.float32), 0.0, 0.5, 1.0, -1.0]
    cuts = float32_cut(thresholds)
    assert (cuts.astype(np.float32) <= thresholds).all()
    assert (np.nextafter(cuts, np.inf).astype(np.float32) > thresholds).all()


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(min_samples_leaf=2),
        ExtraTreeClassifier(min_samples_leaf=2),
        RandomForestClassifier(6, min_samples_leaf=3),
        RandomForestClassifier(4, class_weight="balanced"),
        ExtraTreesClassifier(4),
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=9, learning_rate=0.7),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_import_predicts_as_the_library_on_and_beside_every_threshold(model, n_classes):
    rng = np.random.default_rng(n_classes)
    X, y = rng.normal(size=(200, 3)) * [1e-3, 1, 1e6], rng.integers(n_classes, size=200)
    if not isinstance(model, AdaBoostClassifier):
        X[rng.random(X.shape) < 0.1] = np.nan
    ensemble = to_ensemble(model.set_params(random_state=0).fit(X, y))
    points = [X]
    for feature, cut in zip(*splits_of(ensemble), strict=True):
        for value in (cut, np.nextafter(cut, np.inf), np.nextafter(cut, -np.inf)) if cut < 1e30 else ():
            points.append(X[rng.integers(200, size=20)])
            points[-1][:, feature] = value
    table = np.concatenate(points)
    scores, labels = evaluate(ensemble, as_table(table))
    assert_array_equal(model.classes_[labels], model.predict(table))
    if isinstance(model, RandomForestClassifier):
        assert_array_equal(scores, model.predict_proba(table))
