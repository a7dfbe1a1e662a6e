"""Time whole commands, as a user waits for them, and measure the peak memory of their largest process."""

import os
import resource
import subprocess
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

from harness import options, print_header, print_row


def measure(title: str, words: list[str], numba_cache: str) -> None:
    with TemporaryDirectory() as folder:
        start = perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "robustcli", *words],
            cwd=folder,
            env=os.environ | {"NUMBA_CACHE_DIR": numba_cache},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"robust-boost {' '.join(words)} failed; run it to see why.")
        inherited = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # a child's peak starts at its parent's
        peak = f"{usage.ru_maxrss / 1024:.0f}" if usage.ru_maxrss > inherited else f"under {inherited / 1024:.0f}"
        print_row(title, f"{perf_counter() - start:.2f}", peak)


if __name__ == "__main__":
    arguments = options(__doc__, ["cifar10:0v5"]).parse_args()
    store = ["--data-dir", str(arguments.data_dir.resolve())] if arguments.data_dir else []
    print_header("Command", "Seconds", "Peak MB")
    with TemporaryDirectory() as cache:
        measure("`--help`", ["--help"], cache)
        measure("`run quickstart`, compiling", ["run", "quickstart"], cache)
        measure("`run quickstart`", ["run", "quickstart"], cache)
        for task in arguments.tasks:
            job = ["--dataset", task, "--method", "fprdt", "--method", "pradaboost", "--repeats", "1", "--jobs", "1"]
            measure(f"`run` of 5 folds of FPRDT and PRAdaBoost on {task}", ["run", "quickstart", *job, *store], cache)
