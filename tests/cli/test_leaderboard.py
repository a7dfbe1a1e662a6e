"""The leaderboard's extras: the ceiling, and tables of further metrics."""

import io

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.model_selection import StratifiedKFold

from robustcli.data.catalogue import find_task
from robustcli.data.store import Store
from robustcli.data.tasks import load_task


def test_the_ceiling_is_the_mean_matching_bound_and_no_method_passes_it(cli):
    ran = cli(
        "run leaderboard --dataset bank --method boxboost --method fprdt --repeats 1 --set n_estimators=50 --jobs 1"
    )
    assert [line.split(",")[0] for line in ran.out.splitlines() if line.startswith("leaderboard:")] == [
        f"leaderboard: {measure}" for measure in ("robust accuracy", "accuracy", "fit seconds (lower is better)")
    ]
    data, bounds = load_task(find_task("bank"), Store()), []
    for _, test in StratifiedKFold(5, shuffle=True, random_state=0).split(data.X, data.y):
        meets = cdist(*(data.X[test][data.y[test] == label] for label in (0, 1)), "chebyshev") <= 0.2
        bounds.append(1 - meets[linear_sum_assignment(meets, maximize=True)].sum() / len(test))
    cells = pd.read_csv(io.StringIO(cli("table results/leaderboard --format csv").out)).query("dataset == 'bank'")
    means = cells.set_index("method")["mean"]
    assert np.isclose(means["Ceiling"], np.mean(bounds))
    assert means.idxmax() == "Ceiling"
    assert f"{means['Ceiling']:.4f}"[1:] in ran.out
