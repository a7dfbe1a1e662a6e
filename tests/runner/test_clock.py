from numba.core.compiler_lock import global_compiler_lock

from robustcli.runner.clock import running_clock


def test_the_clock_stands_still_while_numba_compiles(monkeypatch):
    now = [10.0]
    monkeypatch.setattr("robustcli.runner.clock.process_time", lambda: now[0])
    with running_clock() as clock:
        now[0] += 1
        with global_compiler_lock, global_compiler_lock:
            now[0] += 100
            assert clock.seconds() == 1
        now[0] += 2
        assert clock.seconds() == 3
