"""A user's method that misbehaves on the first fold, for as long as the file `switch` exists."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier

FIRST_FOLD = int(np.random.SeedSequence([0, 0, 0]).generate_state(1)[0])


def spin():
    """Never returns to Python, and holds the GIL."""
    sum(range(10**18))


def hoard():
    heap = []
    while len(heap) < 60:
        heap.append(b"x" * 20_000_000)
        time.sleep(0.02)
    time.sleep(600)


def spin_with_a_helper():
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    spin()


def crash_with_a_helper():
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
    with Path("helpers").open("a") as file:
        print(helper.pid, file=file)
    ctypes.string_at(0)


def fork():
    """Both copies go on, and the new one ends the job first."""
    if os.fork():
        time.sleep(0.5)


def work_quietly():
    """Long, and with all the CPU time in another process."""
    subprocess.run([sys.executable, "-c", "import time\nwhile time.process_time() < 2.5: pass"], check=True)


FAULTS = {
    "segfault": crash_with_a_helper,
    "exit": lambda: os._exit(3),
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "sleep": lambda: time.sleep(600),
    "delegate": lambda: subprocess.run([sys.executable, "-c", "while True: pass"], check=True),
    "print": lambda: print("chatter"),
    **{fault.__name__: fault for fault in (spin, hoard, spin_with_a_helper, fork, work_quietly)},
}


class Faulty(DecisionTreeClassifier):
    def __init__(self, fault=None, switch="switch", random_state=None):
        super().__init__(max_depth=3, random_state=random_state)
        self.fault, self.switch = fault, switch

    def fit(self, X, y):
        if self.fault and self.random_state == FIRST_FOLD and Path(self.switch).exists():
            Path(self.switch).write_text(str(os.getpid()))
            FAULTS[self.fault]()
        return super().fit(X, y)
