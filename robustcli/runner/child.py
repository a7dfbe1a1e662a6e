"""A process that calls functions for this one, so that their crashes and hangs stay there.

Nothing heavy is imported: `run` starts a child first of all, and the two then import side by side.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from queue import Empty, SimpleQueue
from time import monotonic, sleep
from typing import IO, Any

import psutil

from robustcli.runner.machine import private_memory

IN_PROCESS = "ROBUST_BOOST_IN_PROCESS"  # set for a debugger or a profiler: jobs that run one by one then get no child
STALL_SECONDS = 60.0
TICK_SECONDS = 0.2
_BUSY_SHARE = 0.02  # of a CPU; a loop that only polls takes less
_AWAKE = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
_START = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); import {__name__} as child; child.serve()"
_to_parent: IO[bytes]


class Died(Exception):
    """The process ended during a call. If it was `killed`, the blame may be another's."""

    def __init__(self, cause: str, killed: bool = False) -> None:
        super().__init__(cause)
        self.killed = killed


class Hung(Exception):
    """The process is alive, but will never answer."""


class Child:
    """It sees only the GPU `card`, if one is given, and ends when this process does, however that ends."""

    def __init__(self, card: str | None = None) -> None:
        self.card, self.memory = card, 0
        lifeline, self._lifeline = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _START, json.dumps(list(map(str, sys.path))), str(lifeline)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[lifeline] if sys.platform == "linux" else [],
            env=os.environ | _ONE_THREAD | ({} if card is None else {"CUDA_VISIBLE_DEVICES": card}),
            start_new_session=True,  # Ctrl-C is for the parent
        )
        os.close(lifeline)
        self._watched, self._stopping = psutil.Process(self._process.pid), threading.Lock()
        self._messages = _read_in_a_thread(self._process.stdout)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def start(self, function: Callable[..., Any], *arguments: Any, path: Sequence[str] = ()) -> None:
        """Begin a call, with `path` added to `sys.path`."""
        assert self._process.stdin
        with suppress(OSError, ValueError):  # it has ended, which `result` will say
            self._process.stdin.write(pickle.dumps(([*sys.path, *path], pickle.dumps((function, arguments)))))
            self._process.stdin.flush()

    def result(
        self,
        on_message: Callable[..., None] = lambda *message: None,
        on_tick: Callable[[float], None] = lambda cpu_seconds: None,
        patience: Callable[[], float] = lambda: inf,
    ) -> Any:
        """Wait for the call, and return or raise what it does. Asleep for too long, it is `Hung`."""
        stall, next_tick = _Stall(), monotonic() + TICK_SECONDS
        while True:
            try:
                match self._messages.get(timeout=TICK_SECONDS):
                    case None:
                        raise self._death()
                    case "began", pid:  # in a virtual environment on Windows, what we started is only a launcher
                        with suppress(psutil.Error):
                            self._watched = psutil.Process(pid)
                    case "returned", value:
                        return value
                    case "raised", error:
                        raise error
                    case "told", message:
                        stall.idle_seconds = 0
                        on_message(*message)
            except Empty:
                if not self.is_alive:  # and a process that it forked holds the pipe open
                    raise self._death() from None
            if monotonic() >= next_tick and self._messages.empty():
                with suppress(psutil.Error):  # it has just ended
                    self.memory = private_memory(self._watched)
                    stall.tick(self._watched, min(STALL_SECONDS, patience()))
                    on_tick(sum(self._watched.cpu_times()[:2]) + stall.helpers_seconds)
                next_tick = monotonic() + TICK_SECONDS

    def close(self) -> None:
        """End it, and whatever it has started. Any thread may call this, at any time."""
        with self._stopping:
            if not self._process.stdin or self._process.stdin.closed:
                return
            self._process.kill()
            self._process.wait()
            _end_helpers(group=self._process.pid)
            os.close(self._lifeline)
            with suppress(OSError):
                self._process.stdin.close()
            self.memory = 0

    def _death(self) -> Died:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.close()
        status = self._process.returncode
        if status >= 0:
            return Died(f"Crashed: its process exited with status {status}.")
        if -status in (signal.SIGKILL, signal.SIGTERM):
            hint = ", as happens when the system is out of memory" * (-status == signal.SIGKILL)
            return Died(f"Its process was killed by {signal.Signals(-status).name}{hint}.", killed=True)
        return Died(f"Crashed: its process died of signal {-status} ({signal.strsignal(-status)}).")


class _Stall:
    """Counts ticks rather than the time of day, so that a suspended machine is not taken for a hung job.

    Only Linux says whether a process sleeps. Elsewhere it always seems to be running.
    """

    def __init__(self) -> None:
        self.idle_seconds = self.helpers_seconds = 0.0  # the latter: CPU time of the processes that it waited for
        self._cpu_seconds, self._helpers_before = 0.0, inf

    def tick(self, process: psutil.Process, patience: float) -> None:
        if process.status() in _AWAKE:
            return
        family = [process, *process.children(recursive=True)]
        cpu_seconds = sum(sum(member.cpu_times()[:4]) for member in family)
        helpers = cpu_seconds - sum(process.cpu_times()[:2])
        self.helpers_seconds += max(0.0, helpers - self._helpers_before)
        self._helpers_before = helpers
        if abs(cpu_seconds - self._cpu_seconds) > _BUSY_SHARE * patience:
            self._cpu_seconds, self.idle_seconds = cpu_seconds, 0
        if not any(map(_has_a_thread_awake, family)):
            self.idle_seconds += TICK_SECONDS
        if self.idle_seconds > patience:
            raise Hung(f"Hung: it used no CPU for {patience:.0f} s.")


def _has_a_thread_awake(process: psutil.Process) -> bool:
    """Such as one of pyarrow's, for which the main thread waits, and which itself waits for a disk or a core."""
    return sys.platform == "linux" and any(psutil.Process(thread.id).status() in _AWAKE for thread in process.threads())


def _end_helpers(group: int) -> None:
    """joblib's resource tracker ignores SIGTERM, and needs a moment to free the shared memory of the others."""
    if sys.platform != "win32":
        with suppress(OSError):  # none is left
            for _ in range(10):
                os.killpg(group, signal.SIGTERM)
                sleep(0.03)
            os.killpg(group, signal.SIGKILL)


def _read_in_a_thread(pipe: Any, at_end: Callable[[], None] = lambda: None) -> SimpleQueue[Any]:
    """A queue of the pipe's messages, and then None."""
    messages: SimpleQueue[Any] = SimpleQueue()

    def read() -> None:
        with pipe, suppress(Exception):  # the end of the pipe, perhaps in the middle of a message
            while True:
                messages.put(pickle.load(pipe))
        messages.put(None)
        at_end()

    threading.Thread(target=read, daemon=True).start()
    return messages


def tell(*message: Any) -> None:
    """In a child: pass `message` to the parent's `on_message`."""
    _send("told", message)


def _send(*message: Any) -> None:
    _to_parent.write(pickle.dumps(message))
    _to_parent.flush()


def serve() -> None:
    """The child's main function."""
    global _to_parent
    if sys.platform == "linux":
        _submit_to_the_kernel(lifeline=int(sys.argv[2]))
    from_parent, _to_parent = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a job prints is a message, not a result
    if sys.platform != "win32":  # a copy that answered too would have its record taken for the next job's
        os.register_at_fork(after_in_child=lambda: os.dup2(os.open(os.devnull, os.O_WRONLY), _to_parent.fileno()))
    _send("began", os.getpid())
    calls = _read_in_a_thread(from_parent, at_end=_end)
    import robustcli.runner.tree_job  # noqa: F401  # while the parent is still planning

    while request := calls.get():
        path, call = request
        sys.path += [folder for folder in path if folder not in sys.path]
        try:
            function, arguments = pickle.loads(call)
            outcome = "returned", function(*arguments)
        except Exception as error:
            outcome = "raised", error
        _send(*outcome)


def _end() -> None:
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)  # our own session: this process, and whatever its jobs have started
    os._exit(0)


if sys.platform == "linux":

    def _submit_to_the_kernel(lifeline: int) -> None:
        """Be its first victim if memory runs out, and be killed when the parent's end of `lifeline` closes.

        That takes no Python, so it works while compiled code holds the GIL, and it reaches what a job has started.
        """
        import fcntl

        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        with suppress(OSError):
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpid())
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
