import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from time import sleep
from typing import NamedTuple

import pytest
from numba import njit

from robustcli.runner.watchdog import OutOfTime, within


def late():
    return 2


class Total(NamedTuple):
    value: float


@njit(nogil=True)
def add_up(n):
    total = 0.0
    for i in range(n):
        total += i**0.5
    return Total(total)


def test_endless_work_is_stopped_in_a_side_thread_even_if_it_catches_everything_once():
    def stubborn():
        with suppress(BaseException):
            while True:
                sleep(0.01)
        while True:
            try:  # noqa: SIM105
                sleep(0.01)
            except Exception:
                pass

    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(within, 1, late, stubborn).exception(), OutOfTime)
        assert pool.submit(within, 3, late, sys.getprofile).result() is None


def test_a_loop_over_a_kernel_is_stopped_without_a_crash():
    def boost():
        totals = []
        while True:
            totals.append(add_up(10**6))

    with pytest.raises(OutOfTime):
        within(1, late, boost)  # the first time, while it compiles
    with pytest.raises(OutOfTime):
        within(1, late, boost)
    assert add_up(2) == Total(1.0)


def test_work_that_ends_past_its_limit_is_out_of_time():
    with pytest.raises(OutOfTime):
        within(1, late, lambda: None)


def test_an_error_is_passed_on():
    with pytest.raises(ZeroDivisionError):
        within(3, late, lambda: 1 / 0)


def test_an_import_is_not_cut_short(tmp_path, monkeypatch):
    done = tmp_path / "done"
    (tmp_path / "slow_to_import.py").write_text(f"import time\ntime.sleep(0.3)\nopen({str(done)!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(OutOfTime):
        within(1, late, lambda: import_module("slow_to_import"))
    assert done.exists()
