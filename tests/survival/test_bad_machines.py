"""Signals, killed processes and full disks."""

import json
import random
import resource
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from robustcli.files import DiskFull, atomic
from tests.survival.tools import DEADLINE, is_gone, misbehaving, rows, saved_lines, until, write_faulty

RUN = "robustcli run faulty.yaml --out out"


@pytest.mark.parametrize(
    ("stop", "jobs", "status"), [(signal.SIGINT, 2, 130), (signal.SIGTERM, 1, 143), (signal.SIGKILL, 2, -9)]
)
def test_a_signal_keeps_finished_work_and_leaves_no_process(start, supervised, stop, jobs, status):
    switch = write_faulty(None, "spin_with_a_helper")
    driver = start(f"{RUN} --jobs {jobs}", preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL))
    until(misbehaving(switch).children)
    n_finished = 3 if jobs == 1 else 5
    until(lambda: len(saved_lines()) == n_finished)
    family = driver.children(recursive=True)
    sockets = [socket for process in (driver, *family) for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets} == ({"127.0.0.1"} if jobs > 1 else set())
    assert f"Incomplete: {6 - n_finished} of 6 jobs" in supervised("table out").out
    assert "Another run is using out" in supervised("run faulty.yaml --out out").said

    driver.send_signal(stop)
    assert driver.wait(30) == status
    until(lambda: all(map(is_gone, family)))
    assert len(saved_lines()) == n_finished
    assert "Traceback" not in driver.log.read_text()
    assert stop == signal.SIGKILL or len(rows()) == n_finished


def test_after_every_fault_the_table_is_that_of_an_undisturbed_run(start, supervised):
    write_faulty(None, more="repeats: 40")
    options = "--dataset ionos --dataset breast --method None --method decision-tree"
    rng, records, kept = random.Random(0), Path("out/records.jsonl"), []

    def nothing_is_lost():
        assert saved_lines()[: len(kept)] == kept
        kept[:] = saved_lines()

    def wait_for_records(count):
        until(lambda: len(saved_lines()) >= len(kept) + count or driver.poll() is not None)

    def stamp():
        return Path("out/manifest.json").exists() and Path("out/manifest.json").stat().st_mtime_ns

    for moment in range(20):
        before, driver = stamp(), start(f"{RUN} {options} --jobs {rng.choice([1, 2])}")
        if moment % 3 == 0:  # while it starts
            time.sleep(rng.uniform(0, 1))
        elif moment % 3 == 1:  # while it rewrites the folder
            until(lambda: stamp() != before)  # noqa: B023
            time.sleep(rng.uniform(0, 0.03))
        else:
            wait_for_records(rng.randint(1, 20))
        family = driver.children(recursive=True)
        driver.kill()
        assert driver.wait(DEADLINE) == -signal.SIGKILL
        until(lambda: all(map(is_gone, family)))  # noqa: B023
        nothing_is_lost()

    room = records.stat().st_size + 10_000
    full = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    driver = start(f"{RUN} {options} --jobs 1", preexec_fn=full, stderr=subprocess.PIPE, text=True)
    last_line = driver.communicate(timeout=DEADLINE)[1].splitlines()[-1]
    assert (driver.returncode, records.stat().st_size) == (1, room)
    assert last_line.startswith("Error: Cannot write out/records.jsonl: File too large. Free some space")
    nothing_is_lost()

    cut = kept.pop(5)[:100]
    records.write_bytes(b"\n".join([*kept[:5], cut, *kept[5:], cut]))
    Path("out/.partial-0123abcd-results.csv").touch()
    driver = start(f"{RUN} {options} --jobs 2")
    wait_for_records(20)
    for worker in driver.children():
        worker.kill()
    assert driver.wait(DEADLINE) == 0, driver.log.read_text()
    nothing_is_lost()

    undisturbed = supervised(f"run faulty.yaml --out calm {options} --jobs 1")
    resumed = supervised("table out")
    assert (resumed.out, resumed.said, rows()) == (undisturbed.out, "", rows("calm"))
    assert len({json.dumps(json.loads(line)["job"]) for line in kept}) == len(kept) == 800
    assert not list(Path("out").glob(".partial-*"))


def test_a_small_run_starts_no_cluster_until_it_proves_larger(supervised, monkeypatch):
    from robustcli.runner import cluster, dispatch

    started, real, before = [], cluster.local_cluster, set(psutil.Process().children())
    monkeypatch.setattr(cluster, "local_cluster", lambda *arguments: started.append(1) or real(*arguments))
    line = "run quickstart --dataset ionos --method decision-tree --repeats 1 --jobs 2"
    assert (supervised(f"{line} --out small").status, started) == (0, [])
    monkeypatch.setattr(dispatch, "seconds_of", lambda record: 5)
    assert (supervised(f"{line} --out out").status, started) == (0, [1])
    assert rows() == rows("small")
    assert set(psutil.Process().children()) == before


def test_a_checkpoint_that_does_not_fit_names_the_disk_and_spares_the_last(tmp_path):
    torch = pytest.importorskip("torch", reason="needs the extra [nn]")
    (path := tmp_path / "net.pt").write_text("the last")
    with pytest.raises(DiskFull, match="No space left"), atomic(path), Path("/dev/full").open("wb", 0) as full:
        torch.save(torch.zeros(10_000), full)
    assert path.read_text() == "the last"
