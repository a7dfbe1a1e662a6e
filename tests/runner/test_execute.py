import json
from hashlib import sha256

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedKFold

from robustcli import verify
from robustcli.data.catalogue import find_task
from robustcli.data.store import Store
from robustcli.data.tasks import load_task
from robustcli.records.record import Job
from robustcli.runner.execute import execute
from robustcli.runner.methods import METHODS
from robustcli.runner.plan import plan
from robustcli.runner.request import make_request
from robustcli.runner.site import Site
from robustcli.runner.tree_job import split


def jobs_of(method, dataset="ionos"):
    settings = ["n_estimators=3", *["roct.solver_budget=0.1"] * (method == "roct")]
    request = make_request("quickstart", datasets=[dataset], methods=[method], repeats=2, settings=settings)
    return list(plan(request, Store(), None).jobs[dataset, method].values())


def outcome(record):
    return record.status, {name: value for name, value in record.metrics.items() if "seconds" not in name}


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.kind == "trees"])
def test_a_record_is_what_the_library_gives_on_the_papers_fold(method):
    job = jobs_of(method)[7]
    record, data = execute(job, Site(Store())), load_task(find_task("ionos"), Store())
    train, test = list(StratifiedKFold(5, shuffle=True, random_state=1).split(data.X, data.y))[2]
    model = METHODS[method].build(job.parameters, epsilon=0.2, random_state=record.random_state)
    model.fit(data.X[train], data.y[train])
    assert record.status == "ok", record.error
    assert record.metrics["accuracy"] == pytest.approx(model.score(data.X[test], data.y[test]))
    assert record.metrics["robust_accuracy"] == verify(model, data.X[test], data.y[test], epsilon=0.2).robust_accuracy
    assert ("rounds" in record.metrics) == ("n_estimators" in job.parameters)


def test_every_field_changes_the_key():
    job = jobs_of("decision-tree")[0]
    others = [{**v, "max_depth": 1} if isinstance(v, dict) else (v or 1) * 2 for v in job.model_dump().values()]
    fields = [name for name in Job.model_fields if name != "table"]  # its fingerprint stands for it
    others[fields.index("ceiling")] = True
    keys = {job.model_copy(update={name: other}).key for name, other in zip(fields, others, strict=True)}
    assert len(keys - {job.key}) == len(fields)


def test_the_key_of_a_saved_job_never_changes():
    saved = {"dataset": "ionos", "fingerprint": "f", "epsilon": 0.2, "method": "fprdt", "method_version": "1"}
    saved |= {"parameters": {"max_depth": None, "rate": 1.0, "size": 5, "growth": "depth-first", "prune": True}}
    saved |= {"folds": 5, "repeat": 0, "fold": 0, "seed": 0, "verifier_version": 1, "budget": 1000}
    assert Job(**saved).key == sha256(json.dumps(saved, sort_keys=True).encode()).hexdigest()[:16]


def test_folds_cover_the_rows_and_seeds_share_no_shuffle():
    jobs, y = jobs_of("decision-tree"), np.arange(100) % 2
    assert_array_equal(np.sort(np.concatenate([split(job, y)[1] for job in jobs[:5]])), np.arange(100))
    reseeded = [job.model_copy(update={"seed": 1}) for job in jobs]
    assert len({tuple(split(job, y)[1]) for job in jobs + reseeded}) == 20


def test_data_that_changes_under_a_run_is_an_error():
    record = execute(jobs_of("decision-tree")[0].model_copy(update={"fingerprint": "other"}), Site(Store()))
    assert record.status == "error"
    assert "changed after the run began" in record.error
