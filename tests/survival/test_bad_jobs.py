"""Jobs that crash, hang or run out of memory."""

from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from robustcli.runner import child, dispatch, run, supervise
from tests.survival.tools import is_gone, rows, saved_lines, until, write_faulty

RUN = "run faulty.yaml --out out"


def causes():
    assert {row["status"] for row in rows() if row["fold"] != "0"} == {"ok"}
    return {row["method"]: row["error"] for row in rows() if row["fold"] == "0"}


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        (1, {"segfault": "Segmentation fault", "sleep": "used no CPU", "work_quietly": "", "print": "", "fork": ""}),
        (2, {"exit": "exited with status 3", "killed": "SIGKILL", "spin": "still busy"}),
    ],
)
def test_a_bad_job_fails_alone_with_its_cause_and_only_it_is_retried(supervised, monkeypatch, jobs, expected):
    monkeypatch.setattr(child, "STALL_SECONDS", 1.5)
    monkeypatch.setattr(run, "_LEAST_FOR_AN_OUTLIER", 1.0)
    switch = write_faulty(*expected)
    result = supervised(f"{RUN} --jobs {jobs}")
    assert (result.status, "chatter" in result.out) == (1, False)
    for fault, cause in causes().items():
        assert expected[fault] in cause if expected[fault] else not cause
    for pid in Path("helpers").read_text().split() if "segfault" in expected else ():
        with suppress(psutil.NoSuchProcess):
            until(lambda: is_gone(psutil.Process(int(pid))))  # noqa: B023

    switch.unlink()
    monkeypatch.setenv(child.IN_PROCESS, "1")
    assert supervised(f"{RUN} --jobs 1").status == 0
    assert len(saved_lines()) == 3 * len(expected) + sum(map(bool, expected.values()))


def test_a_job_that_outgrows_the_memory_is_stopped(supervised, monkeypatch):
    monkeypatch.setattr(dispatch, "memory_for_jobs", lambda: 10**9)
    write_faulty("hoard")
    assert supervised(f"{RUN} --jobs 1").status == 1
    assert causes()["hoard"].startswith("Out of memory")


def test_a_time_limit_ends_compiled_code_and_helpers_that_never_return(supervised, monkeypatch):
    monkeypatch.setattr(supervise, "_GRACE_SECONDS", 0.5)
    write_faulty("spin", "delegate")
    assert supervised(f"{RUN} --jobs 1 --set time_limit=0.3").status == 0
    assert [row["status"] for row in rows()] == ["timeout"] * 2
