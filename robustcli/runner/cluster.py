"""Starting or reaching a dask cluster, and knowing which of its workers can take our jobs."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import dask
from distributed import Client, Scheduler, Security, SpecCluster, Worker
from distributed.utils import silence_logging_cmgr
from distributed.versions import VersionMismatchWarning

from robustcli.errors import InputError
from robustcli.records.record import Kind
from robustcli.runner.versions import refuse_other_versions, shared_versions

GPU = "GPU"
_CONNECT_SECONDS, _ANSWER_SECONDS = 5, 120
_WAIT_FOR_ANY_WORKER, _WAIT_FOR_A_GPU = 300.0, 10.0  # seconds; the second, if from the start there are only others
_LOOK_SECONDS = 1.0
_LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.scheduler.worker-saturation": float("inf"),  # only a few jobs are submitted at a time anyway
    "distributed.scheduler.worker-ttl": None,  # Ctrl-Z silences the workers too
    "distributed.scheduler.idle-timeout": None,
}


class Cluster:
    """A client, and the workers that suit jobs of one `kind`. It is `remote` unless they live in this process."""

    def __init__(
        self,
        client: Client,
        kind: Kind,
        *,
        remote: bool,
        wait: float | None = None,
        say: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.client, self.kind, self.remote = client, kind, remote
        self.device = "auto" if kind == "networks" else "cpu"
        self.slots = 0  # jobs that can run at once
        self.placement: dict[str, Any] = {}  # keywords for `Client.submit`
        self._wait, self._say = wait, say
        self._workers: dict[str, Any] = {}
        self._next_look, self._had_slots = 0.0, False
        self._lacking_since: float | None = None

    def await_workers(self, device: str) -> str:
        """Return the device once a worker has it. `auto` is a GPU if any of the first workers has one."""
        self.device = device
        while not self.look(now=True):
            sleep(_LOOK_SECONDS / 4)
        if self.remote:
            self._say(
                f"The cluster runs {self.slots} job(s) at a time, on {'GPU' if self.device == 'cuda' else 'CPU'}s."
            )
        return self.device

    def look(self, *, now: bool = False) -> int:
        """Update and return `slots`, unless that was just done. Raise if there have been none for too long."""
        if now or (self.remote and monotonic() > self._next_look):  # our own workers stay, and Ctrl-Z stops them too
            self.meet_workers()
            self._place()
            self._limit_the_wait()
            self._next_look = monotonic() + _LOOK_SECONDS
        return self.slots

    def meet_workers(self) -> None:
        """Refuse a newcomer with other versions."""
        workers = self._ask_for_workers()
        if self.remote and (new := [address for address in workers if address not in self._workers]):
            with self._answering():
                answers = self.run_on(new, shared_versions, self.kind)
            for address in new:
                if isinstance(answers.get(address), OSError):  # it has just left
                    del workers[address]
                else:
                    refuse_other_versions(f"The worker {address}", answers[address], shared_versions(self.kind))
        self._workers = workers

    def run_on(
        self,
        workers: list[str] | None,
        function: Callable[..., Any],
        *arguments: Any,
        timeout: float = _ANSWER_SECONDS,
    ) -> dict[str, Any]:
        """`Client.run`, which has no timeout of its own. Errors are returned."""

        async def run() -> dict[str, Any]:  # on its own loop, the client is asynchronous
            return await self.client.run(function, *arguments, workers=workers, on_error="return")

        return self.client.sync(run, callback_timeout=timeout)

    def _ask_for_workers(self) -> dict[str, Any]:
        with self._answering():
            return self.client.sync(self.client.scheduler.identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS)[
                "workers"
            ]

    @contextmanager
    def _answering(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, AttributeError):  # the last two: the client has closed itself
            raise lost_scheduler() from None

    def _place(self) -> None:
        gpus = {address: int(worker["resources"].get(GPU, 0)) for address, worker in self._workers.items()}
        threads = {address: worker["nthreads"] for address, worker in self._workers.items()}
        if self.device == "auto" and threads:
            self.device = "cuda" if any(gpus.values()) else "cpu"
        if self.device == "cuda":
            self.slots = sum(min(gpus[address], threads[address]) for address in threads)
            self.placement = {"resources": {GPU: 1}}
        else:
            preferred = [address for address in threads if not gpus[address]] or list(threads)
            self.slots = sum(threads[address] for address in preferred)
            self.placement = (
                {"workers": preferred, "allow_other_workers": True} if len(preferred) < len(threads) else {}
            )

    def _limit_the_wait(self) -> None:
        if self.slots:
            self._had_slots, self._lacking_since = True, None
            return
        usual = _WAIT_FOR_A_GPU if self._workers and not self._had_slots else _WAIT_FOR_ANY_WORKER
        wait, needed = usual if self._wait is None else self._wait, "GPU worker" if self.device == "cuda" else "worker"
        if self._lacking_since is None:
            self._lacking_since = monotonic()
            self._say(f"The cluster has no {needed}. Waiting up to {wait:g} s for one; --wait changes that.")
        if monotonic() - self._lacking_since < wait:
            return
        options = f" --resources {GPU}=1" * (self.device == "cuda")
        remedy = f"Start one with `dask worker ADDRESS --nthreads 1{options}`, or give a longer --wait."
        if self._had_slots:
            raise ConnectionError(
                f"Every {needed} was lost, and none came in {wait:g} s. Finished jobs are saved. {remedy}"
            )
        raise InputError(f"No {needed} joined the cluster in {wait:g} s. {remedy}")


def lost_scheduler() -> ConnectionError:
    return ConnectionError("The cluster stopped answering. Finished jobs are saved: restart it, and run again.")


@contextmanager
def connect(address: str, kind: Kind, wait: float | None, say: Callable[[str], None]) -> Iterator[Cluster]:
    """Reach a scheduler by its address or its scheduler file. TLS follows dask's own configuration."""
    where: dict[str, Any] = {"scheduler_file" if Path(address).is_file() else "address": address}
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        try:
            with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
                client = Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
        except Exception as error:  # bad addresses, certificates and protocols share no narrower base class
            cause = " ".join(str(error.__cause__ or error).split()).rpartition(">: ")[2][:200] or "no answer"
            raise InputError(
                f"Cannot reach a dask scheduler at {address} ({cause}). Check that it is running, "
                "and for tls://, dask's distributed.comm.tls settings."
            ) from None
        stack.callback(_close, client)
        try:
            versions = client.run_on_scheduler(shared_versions, None)
        except Exception as error:
            versions = error
        refuse_other_versions(f"The scheduler {address}", versions, shared_versions(None))
        cluster = Cluster(client, kind, remote=True, wait=wait, say=say)
        cluster.meet_workers()
        yield cluster


@contextmanager
def local_cluster(kind: Kind, n_jobs: int, gpu_workers: Sequence[str]) -> Iterator[Cluster]:
    """A worker for each name in `gpu_workers`, or else one with `n_jobs` threads.

    They live in this process, as all they do is to watch the children that run the jobs.
    """
    shapes: dict[str, dict[str, Any]] = {name: {"nthreads": 1, "resources": {GPU: 1}} for name in gpu_workers}
    security = Security(require_encryption=False)  # the user's TLS settings are for another cluster
    common = {**_LOOPBACK, "security": security}
    workers = {
        name: {"cls": Worker, "options": {**common, **shape, "memory_limit": 0}}
        for name, shape in (shapes or {"cpu": {"nthreads": n_jobs}}).items()
    }
    scheduler = {"cls": Scheduler, "options": {**common, "port": 0}}
    with dask.config.set(_LOCAL_SETTINGS), ExitStack() as stack:
        try:
            spec = stack.enter_context(
                SpecCluster(workers, scheduler, security=security, silence_logs=logging.CRITICAL)
            )
            client = stack.enter_context(Client(spec, set_as_default=False))
        except (RuntimeError, OSError) as error:  # such as no loopback, or no room for temporary files
            raise OSError(f"Cannot start local workers ({error.__cause__ or error}). --jobs 1 needs none.") from None
        yield Cluster(client, kind, remote=False)


def _close(client: Client) -> None:
    with suppress(Exception):  # a scheduler that has gone must not hide the reason for stopping
        client.close(timeout=2)
