"""Ask groot-trees and Veritas, which live in an environment of their own, through one peer_worker.py."""

import atexit
import json
import os
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np


def ask_peer(python: str | None, job: str, **arrays) -> dict:
    """Without a peer's Python, the answer is a time of NaN."""
    if not python:
        return {"seconds": np.nan}
    worker = _worker(python)
    with TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "arrays.npz"), **arrays)
        print(json.dumps([job, str(path)]), file=worker.stdin, flush=True)
        for line in worker.stdout:
            if line.startswith('{"seconds"'):  # the peers print too
                return json.loads(line)
    _worker.cache_clear()
    raise RuntimeError(f"The peer stopped in {job}.")


@cache
def _worker(python: str) -> subprocess.Popen:
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command, pipe = [python, Path(__file__).with_name("peer_worker.py")], subprocess.PIPE
    worker = subprocess.Popen(command, env=os.environ | one_thread, stdin=pipe, stdout=pipe, text=True)
    atexit.register(worker.communicate)
    return worker
