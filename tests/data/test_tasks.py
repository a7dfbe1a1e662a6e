import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import minmax_scale

from robustcli.data.catalogue import TASKS, Task
from robustcli.data.rows import Rows
from robustcli.data.store import Store
from robustcli.data.tasks import fingerprint, load_task
from robustcli.files import BUNDLED


@pytest.mark.parametrize(
    ("name", "is_positive"),
    [
        ("ionos", "label == 'b'"),
        ("breast", "label == 'malignant'"),
        ("diabet", "label == 'tested_positive'"),
        ("bank", "label == '2'"),
        ("spam", "label == '1'"),
        ("wine", "label >= 6"),
    ],
)
def test_bundled_tasks_agree_with_scikit_learns_scaling(store, name, is_positive):
    frame = pd.read_parquet(BUNDLED / "data" / TASKS[name].source.files[0]).dropna()
    dataset = load_task(TASKS[name], store)
    assert_allclose(dataset.X, minmax_scale(frame.iloc[:, :-1]), atol=1e-14)
    assert_array_equal(dataset.y, pd.DataFrame({"label": frame.iloc[:, -1]}).eval(is_positive))
    assert (dataset.X.dtype, dataset.y.dtype, dataset.X.flags.c_contiguous) == (np.float64, np.int64, True)
    assert set(dataset.X.min(axis=0)) == {0}
    assert set(dataset.X.max(axis=0)) == ({0, 1} if name == "ionos" else {1})
    assert dataset.fingerprint == fingerprint(TASKS[name], store)


def test_a_pair_is_scaled_by_its_own_rows_and_its_second_class_is_positive(store, miniature):
    source, rows = miniature("colour")
    store.write(source, rows)
    dataset = load_task(Task(name="2v0", source=source, epsilon=0.1, negative=("2",), positive=("0",)), store)
    assert_allclose(dataset.X, minmax_scale(rows.values[rows.labels != "1"].astype(float)), atol=1e-14)
    assert_array_equal(dataset.y, rows.labels[rows.labels != "1"] == "0")


def test_fingerprint_follows_values_labels_and_order_but_not_the_file(store):
    task = TASKS["bank"]
    rows, original = store.read(task.source), fingerprint(task, store)
    nudged = rows.values.copy()
    nudged[7, 2] += 1e-9

    def after_writing(values, labels):
        store.write(task.source, Rows(values, labels, tuple("wxyz")))
        return fingerprint(task, store)

    assert after_writing(rows.values, rows.labels) == original
    assert after_writing(nudged, rows.labels) != original
    assert after_writing(rows.values, rows.labels[::-1]) != original
    assert after_writing(rows.values[::-1], rows.labels[::-1]) != original


@pytest.mark.parametrize(
    ("name", "shape", "n_positive"),
    [
        ("Japan3v4", (3087, 14), 1473),
        ("har1v2", (3266, 561), 1544),
        ("GesDvP", (4838, 32), 2097),
        ("mnist2v6", (13866, 784), 6876),
        ("F-mnist7v9", (14000, 784), 7000),
    ],
)
def test_larger_tasks_have_the_papers_shapes(full_store, name, shape, n_positive):
    dataset = load_task(TASKS[name], Store(full_store))
    assert (dataset.X.shape, dataset.y.sum()) == (shape, n_positive)


def test_a_cifar_task_makes_one_float_array(full_store):
    tracemalloc.start()
    try:
        dataset = load_task(TASKS["cifar10:0v5"], Store(full_store))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert dataset.X.shape == (12000, 3072)
    assert peak < 1.25 * dataset.X.nbytes
