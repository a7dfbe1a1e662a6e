"""`--scheduler`, with real `dask scheduler` and `dask worker` processes on loopback."""

import json
import os
import shutil
import socket
import subprocess
from collections import Counter
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from robustcli.files import BUNDLED
from robustcli.runner import cluster, courier, pieces, resources, versions
from tests.survival.tools import DEADLINE, is_gone, misbehaving, rows, saved_lines, until, write_faulty

LOOPBACK = "--host 127.0.0.1 --dashboard-address 127.0.0.1:0 --no-dashboard"
TREES = "run quickstart --dataset ionos --method decision-tree --repeats 1"
NETS = """
datasets: ["folder8:pets"]
methods: [at]
parameters: {network: "my_net:Net", epochs: 2, batch_size: 16, attack_steps: 1, validation_steps: 1, attacks: [fgsm]}
"""
WITHOUT_THE_DRIVERS_FILES = """
import os, sys, time

def hide(event, arguments):
    if event in ("open", "os.scandir") and str(arguments[0]).startswith({!r}):
        raise FileNotFoundError(arguments[0])
    if event == "os.rename" and str(arguments[1]).endswith("-latest.pt") and os.path.exists(arguments[1]):
        time.sleep(600)

sys.addaudithook(hide)
"""


@pytest.fixture
def dask_cluster(start, tmp_path, monkeypatch):
    """Start a scheduler. Its workers each get their own working, scratch and data folders."""
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 60)

    class Cluster:
        def __init__(self, protocol="tcp", env=None):
            file, self.env = tmp_path / "scheduler.json", env or {}
            line = f"dask scheduler {LOOPBACK} --port 0 --protocol {protocol} --scheduler-file {file}"
            self.scheduler = start(line, tmp_path / "scheduler", self.env)
            until(lambda: file.exists() and file.read_text().endswith("}"))
            self.address = json.loads(file.read_text())["address"]

        def add(self, name, options="", env=None):
            home = tmp_path / name
            line = f"dask worker {self.address} {LOOPBACK} --nthreads 1 --no-nanny --memory-limit 0 {options}"
            env = self.env | {"ROBUST_BOOST_DATA": str(home / "data")} | (env or {})
            worker = start(f"{line} --local-directory {home / 'scratch'}", home, env)
            until(lambda: "Registered to" in worker.log.read_text())
            return worker

    return Cluster


@pytest.fixture
def sent(monkeypatch):
    """Counts what the driver sends, by kind and worker."""
    counts, serve = Counter(), courier.Courier.serve

    def counting(self, job, address, ticket, wish, detail):
        counts[wish, address] += 1
        serve(self, job, address, ticket, wish, detail)

    monkeypatch.setattr(courier.Courier, "serve", counting)
    monkeypatch.setattr(pieces, "CHUNK_BYTES", 20_000)
    return counts


def write_pets():
    pytest.importorskip("torch", reason="needs the extra [nn]")
    rng = np.random.default_rng(0)
    for part in ("train", "test"):
        for name in ("cat", "dog"):
            (folder := Path("pets", part, name)).mkdir(parents=True)
            for index in range(12):
                Image.fromarray(rng.integers(255, size=(8, 8, 3), dtype=np.uint8)).save(folder / f"{index}.png")
    shutil.copy(Path(__file__).parents[1] / "nets/own.py", "my_net.py")
    Path("nets.yaml").write_text(NETS)


def test_workers_with_their_own_data_folders_match_one_process(supervised, dask_cluster, sent):
    write_faulty(None, more="repeats: 2")
    for folder in ("store", "same/data"):  # the other worker has only the bundled table, with its rows in order
        Path(folder).mkdir(parents=True)
        pd.read_parquet(BUNDLED / "data/ionosphere.parquet")[::-1].to_parquet(
            f"{folder}/ionosphere.parquet", index=False
        )
    pool = dask_cluster()
    workers = pool.add("same"), pool.add("other")
    gpu = pool.add("gpu", "--resources GPU=1")
    line = "run faulty.yaml --method None --method fprdt --dataset ionos --dataset breast --data-dir store"
    remote, local = supervised(f"{line} --out out --scheduler {pool.address}"), supervised(f"{line} --out one --jobs 1")
    assert (remote.status, remote.out, rows()) == (0, local.out, rows("one"))
    assert "runs 2 job(s) at a time" in remote.said
    assert set(sent.values()) == {1}
    asked_for_data = [address for wish, address in sent if wish == "data"]
    assert [any(address in worker.log.read_text() for address in asked_for_data) for worker in workers] == [False, True]
    until(lambda: not any(worker.children() for worker in (*workers, gpu)))
    until(lambda: not [*Path().glob("*/scratch/**/*.parquet")])


def test_lost_drivers_workers_and_schedulers(start, dask_cluster):
    switch, pool = write_faulty("spin"), dask_cluster()
    line = f"robustcli run faulty.yaml --out out --scheduler {pool.address}"

    def stuck_run(options=""):
        switch.write_text("")
        return start(f"{line} {options}"), misbehaving(switch)

    first = pool.add("first")
    driver, job = stuck_run()
    driver.kill()
    until(lambda: is_gone(job))

    driver, job = stuck_run("--wait 1")
    first.kill()
    assert driver.wait(DEADLINE) == 1
    assert "Every worker was lost" in driver.log.read_text()
    until(lambda: is_gone(job))

    second = pool.add("second")
    driver, job = stuck_run()
    switch.unlink()
    second.kill()
    pool.add("late")
    assert driver.wait(DEADLINE) == 0, driver.log.read_text()
    assert len(saved_lines()) == 3

    driver, job = stuck_run("--out other")
    pool.scheduler.kill()
    assert driver.wait(DEADLINE) == 1
    assert driver.log.read_text().splitlines()[-1].startswith("Error: The cluster stopped answering")
    until(lambda: is_gone(job))


def test_clusters_that_cannot_do_the_work_are_refused(supervised, dask_cluster, monkeypatch):
    def refusal(address, options=""):
        result = supervised(f"{TREES} --out out --scheduler {address} {options}")
        assert (result.status, saved_lines()) == (2, [])
        return result.said

    pool = dask_cluster()
    assert "No worker joined" in refusal(pool.address, "--wait 0")
    assert "Leave out --jobs" in refusal(pool.address, "--jobs 2")

    (older := Path("older/numba-0.1.dist-info")).mkdir(parents=True)
    (older / "METADATA").write_text("Name: numba\nVersion: 0.1\n")
    worker = pool.add("older")  # its working folder comes first on its path
    assert "has other versions: numba 0.1 (here" in refusal("scheduler.json")
    shutil.rmtree(older)
    assert "restart it" in refusal(pool.address)
    worker.terminate()
    worker.wait(DEADLINE)

    worker = pool.add("older")
    assert supervised(f"{TREES} --dry-run --scheduler {pool.address}").status == 0
    older.mkdir()  # a change under a running worker, which its children would load
    (older / "METADATA").write_text("Name: numba\nVersion: 0.2\n")
    assert "has other versions: numba 0.2 (here" in refusal(pool.address)
    worker.terminate()
    worker.wait(DEADLINE)

    (bare := Path("bare/robustcli")).mkdir(parents=True)
    (bare / "__init__.py").write_text("raise ModuleNotFoundError('No module named robustcli')")
    pool.add("bare")
    assert "cannot load robust-boost (ModuleNotFoundError" in refusal(pool.address)

    monkeypatch.setitem(versions.shared_versions(None), "Python", "3.0")
    assert "The scheduler" in refusal(pool.address)

    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "Cannot reach a dask scheduler" in refusal(f"127.0.0.1:{closed.getsockname()[1]}")
    assert "Cannot reach a dask scheduler" in refusal("tcp://127.0.0.1:port")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl for a certificate")
def test_tls_follows_dasks_configuration(supervised, dask_cluster, tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=dask"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    roles = {role: {"key": key, "cert": certificate} for role in ("client", "scheduler", "worker")}
    settings = {"require-encryption": True, "tls": {"ca-file": certificate, **roles}}
    Path("tls.json").write_text(json.dumps({"distributed": {"comm": settings}}))
    pool = dask_cluster("tls", {"DASK_CONFIG": str(tmp_path / "tls.json")})
    pool.add("worker")
    assert pool.address.startswith("tls://127.0.0.1:")
    assert "distributed.comm.tls" in supervised(f"{TREES} --out out --scheduler {pool.address}").said
    flat = {f"{role}.{name}": file for role in roles for name, file in roles[role].items()} | {"ca-file": certificate}
    with dask.config.set({f"distributed.comm.tls.{name}": file for name, file in flat.items()}):
        assert supervised(f"{TREES} --out out --scheduler {pool.address}").status == 0
    assert [row["status"] for row in rows()] == ["ok"] * 5


def test_a_users_table_travels(supervised, dask_cluster):
    shutil.copy(BUNDLED / "data/breast-w.parquet", "cells.parquet")
    entry = "{file: cells.parquet, target: Class, epsilon: 0.1, category: Mitoses}"
    Path("mine.yaml").write_text(f"datasets: [{entry}]\nmethods: [decision-tree]\nrepeats: 1")
    pool = dask_cluster()
    Path("far").mkdir()
    hidden = WITHOUT_THE_DRIVERS_FILES.format(str(Path("cells.parquet").resolve()))
    Path("far/sitecustomize.py").write_text(hidden)
    pool.add("far", env={"PYTHONPATH": f"{Path('far').absolute()}:{Path(pieces.__file__).parents[2]}"})
    assert supervised(f"run mine.yaml --out out --scheduler {pool.address}").status == 0
    assert supervised("run mine.yaml --out one --jobs 1").status == 0
    assert rows() == rows("one")


def test_a_network_travels_with_its_images_code_and_checkpoints(start, supervised, dask_cluster, monkeypatch):
    write_pets()
    pool = dask_cluster()
    Path("first").mkdir()
    Path("first/sitecustomize.py").write_text(WITHOUT_THE_DRIVERS_FILES.format(str(Path("pets").absolute())))
    first = pool.add("first", env={"PYTHONPATH": f"{Path('first').absolute()}:{Path(pieces.__file__).parents[2]}"})
    refused = supervised(f"run nets.yaml --out out --scheduler {pool.address} --device cuda --wait 0")
    assert (refused.status, "No GPU worker joined" in refused.said) == (2, True)

    line = "run nets.yaml --set epochs=3"
    assert supervised(f"{line} --out one --jobs 1 --device cpu").status == 0
    driver = start(f"robustcli {line} --out out --scheduler {pool.address}")
    (latest,) = until(lambda: [*Path("out").glob("checkpoints/*/iteration-1-latest.pt")])
    assert len([*Path("first/scratch").rglob("*.png")]) == 48
    first.kill()
    from robustcli.nets.checkpoint import read_checkpoint

    history = read_checkpoint(latest).history
    pool.add("second")
    assert driver.wait(DEADLINE) == 0, driver.log.read_text()
    assert rows() == rows("one")
    assert read_checkpoint(Path("out", rows()[0]["checkpoint"])).history[: len(history)] == history  # timings too
    assert not latest.exists()


def test_each_card_gets_a_worker_that_sees_only_it(supervised, monkeypatch):
    from robustcli.runner import supervise
    from robustcli.runner.execute import failure

    def run(self, assignment, site, card, *_):
        with self.child(card) as child:
            child.start(os.getenv, "CUDA_VISIBLE_DEVICES")
            return failure(assignment.job, f"{site.device} {child.result()}")

    write_pets()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 5")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr(resources, "choose_device", lambda *_, remote: "cuda")
    monkeypatch.setattr(resources, "forecast", lambda *_: [])
    monkeypatch.setattr(resources, "free_memory", lambda: 10**11)
    monkeypatch.setattr(supervise.Supervisor, "run", run)
    supervised("run nets.yaml --out out --repeats 2")
    assert {row["error"] for row in rows()} == {"cuda 3", "cuda 5"}
