import signal
import time
from _thread import interrupt_main
from threading import Timer

import numpy as np
import pytest

from robustcli import GROOTForestClassifier, PRAdaBoostClassifier
from robustcli.threads import in_threads
from robustcli.trees.support import doubled


@pytest.mark.parametrize("model", [PRAdaBoostClassifier(0.001), GROOTForestClassifier(0.001)], ids=type)
def test_ctrl_c_inside_a_kernel_is_a_keyboard_interrupt(model):
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 20))
    y = X.sum(axis=1) + rng.normal(0, 0.3, len(X)) > 10
    model.set_params(n_estimators=1).fit(X, y)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    timer = Timer(0.2, interrupt_main)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            model.set_params(n_estimators=2000).fit(X, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


def test_threads_stop_at_their_next_kernel_once_nobody_waits():
    finished = []

    def work(thread, n_threads):
        if thread == 0:
            raise KeyboardInterrupt
        for _ in range(2000):
            doubled(np.zeros(1, np.uint32))
            time.sleep(0.01)
        finished.append(thread)

    with pytest.raises(KeyboardInterrupt):
        in_threads(work, 2)
    assert not finished
