"""The order of jobs, second tries, the number of workers, and files that arrive from elsewhere."""

from itertools import groupby
from pathlib import Path
from types import SimpleNamespace

import pytest
from distributed.worker_memory import parse_memory_limit

from robustcli.cli.progress import JobProgress, bars
from robustcli.data.store import Store
from robustcli.errors import InputError
from robustcli.records.folder import Folder
from robustcli.runner import machine, pieces, resources, worker
from robustcli.runner.backlog import Backlog
from robustcli.runner.child import Died
from robustcli.runner.cluster import Cluster
from robustcli.runner.courier import Courier
from robustcli.runner.execute import execute, failure
from robustcli.runner.network_methods import checkpoint_folder
from robustcli.runner.request import make_request
from robustcli.runner.run import prepare
from robustcli.runner.site import Site
from robustcli.runner.supervise import Assignment, Lost, Supervisor

SITE = Site(Store())


def work_for(folder, **options):
    request = make_request("quickstart", datasets=["ionos", "spam"], methods=["fprdt", "adaboost"], **options)
    return prepare(request, Store(), Folder(folder))


def test_progress_counts_long_jobs_for_more_and_ends_full_when_some_are_skipped(tmp_path):
    work, progress = work_for(tmp_path), bars(disable=True)
    jobs, shown = [one.job for one in work.assignments()], JobProgress(progress, work, work.due)
    for job in jobs[:25]:  # the slower method on the larger table
        shown.ended(failure(job, "a reason"), work.due)
    assert progress.tasks[0].percentage > 50
    assert progress.tasks[0].fields["count"] == "25/100"
    shown.ended(failure(jobs[25], "a reason"), {job.key for job in jobs[:26]})
    assert progress.tasks[0].percentage == 100


def cells_in_order(work):
    return [cell for cell, _ in groupby((one.job.dataset, one.job.method) for one in work.assignments())]


def test_long_jobs_start_first_task_by_task_and_saved_timings_outrank_guesses(tmp_path):
    work = work_for(tmp_path)
    assert cells_in_order(work) == [("spam", "adaboost"), ("spam", "fprdt"), ("ionos", "adaboost"), ("ionos", "fprdt")]
    with Folder(tmp_path).appender() as save:
        for dataset, seconds in (("ionos", 100), ("spam", 0)):
            record = execute(next(iter(work.results.manifest.jobs[dataset, "fprdt"].values())), SITE)
            save(record.model_copy(update={"metrics": record.metrics | {"fit_seconds": seconds, "verify_seconds": 0}}))
    assert cells_in_order(work_for(tmp_path))[:3] == [("ionos", "fprdt"), ("ionos", "adaboost"), ("spam", "adaboost")]


def test_passing_over_jobs_costs_linear_time(tmp_path):
    jobs, asked = work_for(tmp_path, repeats=50).assignments(), []
    backlog = Backlog(jobs, lambda job: asked.append(job) or job.method == "fprdt")
    while taken := backlog.take():
        backlog.settle(taken.job.key, failure(taken.job, ""))
    assert len(asked) <= 2 * len(jobs)


def test_a_job_that_is_killed_twice_has_its_last_try_alone(tmp_path):
    first, second = work_for(tmp_path).assignments()[:2]
    backlog, killed = Backlog([first, second], lambda job: True), Lost("killed", killed=True)
    for _ in range(2):
        assert (backlog.take(), backlog.settle(first.job.key, killed)) == (first, None)
    assert (backlog.take(), backlog.take()) == (second, None)
    backlog.settle(second.job.key, failure(second.job, ""))
    assert backlog.take() == first
    assert backlog.settle(first.job.key, killed).error == "killed"


def test_jobs_that_share_checkpoints_take_turns(tmp_path):
    job = work_for(tmp_path).assignments()[0].job
    one, other = (
        Assignment(job.model_copy(update={"kind": "networks", "parameters": {"attacks": [name]}})) for name in "ab"
    )
    backlog = Backlog([one, other], lambda job: True)
    assert (backlog.take(), backlog.take()) == (one, None)
    backlog.settle(one.job.key, failure(job, ""))
    assert backlog.take() == other


def test_when_jobs_fit_only_apart_the_largest_makes_room():
    class Holding:
        def __init__(self, memory):
            self.memory = memory

    supervisor, small, large = Supervisor(100), Holding(40), Holding(70)
    supervisor._busy = {small, large}
    supervisor._check_memory(small)
    with pytest.raises(Died, match="Out of memory") as death:
        supervisor._check_memory(large)
    assert death.value.killed


@pytest.mark.parametrize(("memory", "asked", "expected"), [(1e11, None, 8), (1.3e9, None, 3), (1, None, 1), (1, 5, 5)])
def test_workers_fit_the_cores_and_the_memory(tmp_path, monkeypatch, memory, asked, expected):
    monkeypatch.setattr(resources, "CPU_COUNT", 8)
    monkeypatch.setattr(resources, "free_memory", lambda: memory)
    assert resources.share_out(work_for(tmp_path), SITE, asked)[1].size == expected


@pytest.mark.parametrize(
    ("line", "file"), [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")]
)
def test_the_memory_limit_of_an_enclosing_cgroup_counts(tmp_path, monkeypatch, line, file):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("2000000000\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "membership").write_text(f"1:cpu:/other\n{line}\n")
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    assert list(machine._cgroup_limits()) == [2 * 10**9]
    assert machine.memory_for_jobs() < 2e9


@pytest.mark.parametrize(("option", "expected"), [("auto", 7), (0, 7), ("123MB", 123e6)])
def test_only_a_chosen_memory_limit_binds_a_workers_jobs(monkeypatch, option, expected):
    monkeypatch.setattr(worker, "memory_for_jobs", lambda: 7)
    manager = SimpleNamespace(memory_limit=parse_memory_limit(option, 1, logger=None))
    assert worker._memory_of(SimpleNamespace(memory_manager=manager, state=SimpleNamespace(nthreads=1))) == expected


@pytest.mark.parametrize(
    ("kind", "device", "names", "slots", "placement"),
    [
        ("trees", "cpu", "cg", 4, {"workers": ["c"], "allow_other_workers": True}),
        ("trees", "cpu", "g", 2, {}),
        ("networks", "auto", "cg", 1, {"resources": {"GPU": 1}}),
        ("networks", "auto", "c", 4, {}),
    ],
)
def test_networks_go_to_gpus_and_trees_to_the_rest(monkeypatch, kind, device, names, slots, placement):
    workers = {"c": {"nthreads": 4, "resources": {}}, "g": {"nthreads": 2, "resources": {"GPU": 1}}}
    monkeypatch.setattr(Cluster, "_ask_for_workers", lambda self: {name: workers[name] for name in names})
    cluster = Cluster(None, kind, remote=False)
    cluster.await_workers(device)
    assert (cluster.slots, cluster.placement) == (slots, placement)


def test_files_arrive_whole_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "CHUNK_BYTES", 4)
    contents, there = {"a": b"12345678", "empty": b"", "b": b"123456"}, tmp_path / "there"
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    for chunk in pieces.pack({f"sub/{name}": tmp_path / name for name in (*contents, "gone")}):
        assert sum(len(data or b"") for _, data, _ in chunk) <= 4
        pieces.unpack(chunk, there, "0123abcd")
        assert all(path.read_bytes() == contents[path.name] for path in there.glob("sub/[!.]*"))
    assert {path.name for path in there.glob("sub/*")} == contents.keys()


def test_a_checkpoint_that_vanishes_in_transit_does_not_take_its_copy_along(tmp_path):
    for name in ("latest", "removed"):
        (tmp_path / name).touch()
    for chunk in pieces.pack({"latest": tmp_path / "worker/latest", "removed": None}):
        pieces.unpack(chunk, tmp_path, "0123abcd")
    assert [path.name for path in tmp_path.iterdir()] == ["latest"]


@pytest.mark.parametrize("name", ["../mine", "{folder}/mine", "link/mine", "."])
@pytest.mark.parametrize("data", [b"theirs", None])
def test_a_path_from_a_worker_stays_in_its_folder(tmp_path, name, data):
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path)
    with pytest.raises(InputError, match="leads out"):
        pieces.unpack([(name.format(folder=tmp_path), data, True)], tmp_path / "out", "0123abcd")
    assert (tmp_path / "mine").read_text() == "mine"


@pytest.mark.parametrize(("name", "status"), [("here.pt", "ok"), ("absent.pt", "error"), ("../../mine.pt", "error")])
def test_a_record_names_only_checkpoints_that_arrived(tmp_path, name, status):
    job = work_for(tmp_path).assignments()[0].job
    (tmp_path / checkpoint_folder(job)).mkdir(parents=True)
    for path in (checkpoint_folder(job) / "here.pt", Path("mine.pt")):
        (tmp_path / path).touch()
    outcome = SimpleNamespace(checkpoint=f"{checkpoint_folder(job)}/{name}")
    record = SimpleNamespace(job=job, status="ok", stages=[SimpleNamespace(best=outcome, last=outcome)])
    assert Courier(None, Site(Store(), tmp_path), print).checked(record).status == status
