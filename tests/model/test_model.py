import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.tree import DecisionTreeClassifier

from robustcli.errors import InputError
from robustcli.model.coding import UNSEEN
from robustcli.model.importers import to_ensemble, to_model
from robustcli.model.model import Model

STUMP = DecisionTreeClassifier().fit([[0, 0, 0], [1, 0, 0]], [0, 1])
FRAME = pd.DataFrame({"amount": [0.0, 1.0, None], "shop": ["b", "new", None], "zone": [7, 5, 6]})


def make(**fields):
    defaults = {"columns": ("amount", "shop", "zone"), "categories": {1: ("a", "b"), 2: (5, 7)}}
    return Model(trees=to_ensemble(STUMP), classes=np.array(["no", "yes"]), n_features=3, **defaults | fields)


@pytest.mark.parametrize(
    "X",
    [
        FRAME,
        FRAME.iloc[:, ::-1].assign(other="x"),
        FRAME.convert_dtypes(),
        FRAME.astype("category"),
        FRAME.astype({"zone": str}),
        FRAME.astype({"zone": float}),
        FRAME.set_axis(range(3), axis=1),
        FRAME.to_numpy(),
        FRAME.to_numpy().tolist(),
    ],
)
def test_every_form_of_a_table_is_coded_alike(X):
    assert_array_equal(make().encode(X), [[0, 1, 1], [1, -1, 0], [np.nan, np.nan, -1]])


def test_decoding_undoes_encoding():
    model = make()
    frame = model.decode(model.encode(FRAME))
    assert frame["shop"].tolist()[:2] == ["b", UNSEEN] and frame["zone"].tolist() == [7, 5, UNSEEN]
    assert_array_equal(model.encode(frame), model.encode(FRAME))


def test_a_float64_array_is_not_copied():
    X = np.zeros((4, 3))
    assert np.shares_memory(make(categories={}).encode(X), X) and X.flags.writeable


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FRAME[["amount"]], "'shop', 'zone'"),
        (pd.concat([FRAME, FRAME["zone"]], axis=1), "2 columns named 'zone'"),
        (FRAME.assign(amount=[0, np.inf, 0]), "'amount' has an infinite value in row 2"),
        (FRAME.assign(amount=["1", "n/a", "2"]), "'amount' holds 'n/a'"),
        (FRAME.assign(amount=pd.Timestamp(0)), "'amount' holds"),
        (FRAME.assign(shop=[0, 1, 0]), "'shop' holds 0"),
        (FRAME.assign(zone="north"), "'zone' holds 'north'"),
        (FRAME.assign(zone=5.5), "'zone' holds 5.5"),
        (np.zeros((1, 2)), "2 features"),
        (np.zeros(3), "must be a table"),
        ([[1, 2, 3], [1]], "must be a table"),
        (FRAME[:0], "at least one row"),
        (csr_array(np.eye(3)), "sparse"),
    ],
)
def test_a_bad_table_is_named(X, message):
    with pytest.raises(InputError, match=message):
        make().encode(X)


def test_a_missing_cell_needs_a_model_that_takes_one():
    with pytest.raises(InputError, match="'amount' has a missing value"):
        make(allows_missing=False).predict(FRAME)


@pytest.mark.parametrize("threshold", [0, 1, -0.1, np.nan, "0.5", True])
def test_a_threshold_is_a_probability(threshold):
    with pytest.raises(InputError, match="above 0 and below 1"):
        make().at_threshold(threshold)


def test_a_threshold_needs_two_classes():
    with pytest.raises(InputError, match="has 3"):
        to_model(DecisionTreeClassifier().fit([[0], [1], [2]], [0, 1, 2]), 0.1)


def test_an_import_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(to_model(STUMP, 0.2))).oracle(np.eye(3)).tolist() == [1, 0, 0]
