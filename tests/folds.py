"""Real data for tests."""

from sklearn.model_selection import StratifiedKFold

from robustcli.data.catalogue import find_task
from robustcli.data.store import Store
from robustcli.data.tasks import load_task


def first_fold(name, folder=None):
    """Return X_train, y_train, X_test, y_test and epsilon."""
    task = find_task(name)
    data = load_task(task, Store(folder))
    train, test = next(StratifiedKFold(5, shuffle=True, random_state=0).split(data.X, data.y))
    return data.X[train], data.y[train], data.X[test], data.y[test], task.epsilon
