"""Which of a user's classes `verify` accepts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from robustcli import FPRDTClassifier, verify
from robustcli.errors import InputError
from robustcli.model.importers import to_ensemble
from robustcli.trees.base import TreeClassifier
from tests.oracles import robust_by_enumeration, splits_of

X = np.random.default_rng(0).random((60, 2))
Y = (X.sum(axis=1) > 1).astype(int)


class Jittered(RandomForestClassifier):
    def fit(self, X, y):
        return super().fit(np.r_[X - 0.05, X + 0.05], np.r_[y, y])


class Exposed(TreeClassifier):
    def fit(self, X, y):
        tree = DecisionTreeClassifier(random_state=0).fit(X, y)
        self.classes_, self.n_features_in_, self.ensemble_ = tree.classes_, tree.n_features_in_, to_ensemble(tree)
        return self


@pytest.mark.parametrize("model", [Jittered(3, random_state=0), Exposed()], ids=["subclass", "hook"])
def test_a_class_that_only_trains_differently_is_verified_exactly(model):
    model.fit(X, Y)
    expected = robust_by_enumeration(model.predict, *splits_of(to_ensemble(model)), X, Y, 0.05, 0.05)
    assert 0 < expected.mean() < 1
    assert_array_equal(verify(model, X, Y, 0.05).robust, expected)


@pytest.mark.parametrize(
    ("base", "name"),
    [
        (FPRDTClassifier, "predict"),
        (FPRDTClassifier, "_evaluate"),
        (Exposed, "predict"),
        (DecisionTreeClassifier, "_validate_X_predict"),
        (RandomForestClassifier, "predict_proba"),
        (AdaBoostClassifier, "decision_function"),
    ],
)
def test_anything_that_could_change_a_prediction_is_refused_though_it_agrees_on_these_rows(base, name):
    def same(self, *arguments, **keywords):
        return getattr(base, name)(self, *arguments, **keywords)

    patched = base().fit(X, Y)
    setattr(patched, name, same.__get__(patched))
    mixed_in = type("Mine", (type("Mixin", (), {name: same}), base), {})
    for model in (type("Mine", (base,), {name: same})().fit(X, Y), mixed_in().fit(X, Y), patched):
        with pytest.raises(InputError, match=f"replaces {name} of"):
            verify(model, X, Y, 0.05)


def test_every_member_of_a_forest_is_checked():
    forest = RandomForestClassifier(3).fit(X, Y)
    forest.estimators_[2] = type("Odd", (DecisionTreeClassifier,), {"predict_proba": lambda self: None})().fit(X, Y)
    with pytest.raises(InputError, match="Odd cannot be verified"):
        to_ensemble(forest)


def test_holding_trees_does_not_make_a_class_predict_with_them():
    wrapper = type("Wrapper", (), {"ensemble_": Exposed().fit(X, Y).ensemble_})()
    with pytest.raises(InputError, match="Wrapper cannot be verified"):
        to_ensemble(wrapper)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("left", 10**6, "indices of nodes"),
        ("left", 0, "reached twice"),
        ("feature", 2, "a feature of X"),
        ("threshold", np.nan, "a threshold"),
        ("category_set", 0, "NUMERIC"),
    ],
)
def test_malformed_trees_never_reach_a_kernel(field, value, message):
    model = Exposed().fit(X, Y)
    model.ensemble_.nodes[field][0] = value
    with pytest.raises(InputError, match=message):
        verify(model, X, Y, 0.05)
