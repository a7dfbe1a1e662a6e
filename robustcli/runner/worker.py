"""What a dask worker does with a job. One that does not share our disk asks the driver for files."""

import asyncio
import os
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from uuid import uuid4

from dask.system import CPU_COUNT
from distributed import Status, Worker, get_worker
from distributed.system import MEMORY_LIMIT

from robustcli.data.store import Store
from robustcli.errors import InputError
from robustcli.records.record import Record
from robustcli.runner.child import TICK_SECONDS, Died, Hung
from robustcli.runner.execute import failure
from robustcli.runner.kinds import has_data
from robustcli.runner.machine import memory_for_jobs
from robustcli.runner.network_methods import checkpoint_folder
from robustcli.runner.own import own_code
from robustcli.runner.pieces import Piece, pack, unpack
from robustcli.runner.site import Site
from robustcli.runner.supervise import Assignment, Lost, Supervisor
from robustcli.runner.versions import refuse_other_versions, shared_versions

_BEAT_SECONDS = 1.0
_IDLE_SECONDS = 300  # after which children free their memory and GPU, in case the driver was killed
_ANSWER_SECONDS = 3600


@dataclass(frozen=True)
class Terms:
    """What all jobs of one run are told. `versions` is given to workers that are not our own."""

    run: str  # also the topic of its events
    site: Site
    versions: dict[str, str] | None = None


@dataclass
class _Station:
    """What one run keeps on a worker."""

    supervisor: Supervisor
    cards: Mapping[str, str] = field(default_factory=dict)  # by the worker's name
    scratch: Path | None = None
    sites: dict[str, Site] = field(default_factory=dict)  # where each dataset was found
    methods: set[str] = field(default_factory=set)  # whose code is here
    fetching: threading.Lock = field(default_factory=threading.Lock)
    idle_timer: threading.Timer | None = None
    is_checked: bool = False


@dataclass
class _Transfer:
    folder: Path
    outgoing: Iterator[list[Piece]]
    ended: threading.Event = field(default_factory=threading.Event)
    answer: str = ""
    error: str = ""


_stations: dict[str, _Station] = {}
_transfers: dict[str, _Transfer] = {}


def open_station(run: str, supervisor: Supervisor, cards: Mapping[str, str]) -> None:
    """Give the workers in this process their children."""
    _stations[run] = _Station(supervisor, cards)


async def close_station(run: str) -> None:
    if station := _stations.get(run):  # it stays listed, to turn away any job that is still queued
        await asyncio.to_thread(station.supervisor.close)
        if station.scratch:
            await asyncio.to_thread(shutil.rmtree, station.scratch, ignore_errors=True)


def work(terms: Terms, assignment: Assignment) -> Record | Lost:
    """The task that dask runs."""
    task = _Task(terms, assignment)
    if terms.versions is None:
        return task.run(terms.site)
    if not task.station.is_checked:  # children load what is on the disk now, and the worker what was there once
        for find in (shared_versions, shared_versions.__wrapped__):
            refuse_other_versions(f"The worker {task.worker.address}", find(assignment.job.kind), terms.versions)
        task.station.is_checked = True
    try:
        return task.run_away_from_the_driver()
    except Died as death:
        return Lost(str(death), death.killed)
    except (InputError, OSError, Hung) as error:
        return failure(assignment.job, f"On the worker {task.worker.address}: {error}")
    finally:
        station = task.station
        if station.idle_timer:
            station.idle_timer.cancel()
        station.idle_timer = timer = threading.Timer(_IDLE_SECONDS, station.supervisor.stop_idle)
        timer.daemon = True
        timer.start()


class _Task:
    def __init__(self, terms: Terms, assignment: Assignment) -> None:
        self.terms, self.assignment, self.job, self.worker = terms, assignment, assignment.job, get_worker()
        self._key, self._next_beat = self.worker.get_current_task(), monotonic() + _BEAT_SECONDS
        self._checkpoints: Path | None = None
        self._at_the_driver: dict[str, tuple[int, int]] = {}
        if terms.run not in _stations:
            supervisor = Supervisor(_memory_of(self.worker))
            _stations.setdefault(terms.run, _Station(supervisor, scratch=Path(self.worker.local_directory, terms.run)))
        self.station = _stations[terms.run]

    def run(self, site: Site) -> Record | Lost:
        card = self.station.cards.get(self.worker.name)
        notify = lambda *news: self._tell("news", *news)  # noqa: E731
        return self.station.supervisor.run(self.assignment, site, card, notify, self._on_tick)

    def run_away_from_the_driver(self) -> Record | Lost:
        scratch = self.station.scratch
        assert scratch
        with self.station.fetching:
            self._fetch_code(scratch / "code")
            if self.job.dataset not in self.station.sites:
                self.station.sites[self.job.dataset] = self._find_data(scratch)
        site = self.station.sites[self.job.dataset]
        if self.job.kind != "networks":
            return self.run(site)
        scratch.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            self._checkpoints = Path(folder) / checkpoint_folder(self.job)
            self._ask("checkpoints", self._checkpoints)
            self._at_the_driver = _stamps(self._checkpoints)
            outcome = self.run(site._replace(folder=Path(folder)))
            self._return_checkpoints()
            return outcome

    def _fetch_code(self, folder: Path) -> None:
        if (name := own_code(self.job)) and name not in self.station.methods:
            self._ask("code", folder)
            self.station.methods.add(name)
            self.station.supervisor.path = [str(folder)]
            self.station.supervisor.stop_idle()  # they may remember the folder without these files

    def _find_data(self, scratch: Path) -> Site:
        """The worker's own copy if it is the same, and else the driver's. A worker never downloads."""
        named = os.environ.get("ROBUST_BOOST_DATA")
        own = self.terms.site._replace(store=Store(Path(named) if named else None))
        received = own._replace(store=Store(scratch / "data"))
        for site in (own, received):  # tasks cut from one source share its files
            with self.station.supervisor.child(None) as child:
                child.start(has_data, self.job, site.store)
                if child.result(on_tick=lambda cpu_seconds: self._give_up_if_unwanted()):
                    return site
        # A user's files get a folder to themselves, as two datasets may have files of one name.
        folder = received.store.folder / sha256(self.job.dataset.encode()).hexdigest()[:16]
        if origin := self._ask("data", received.store.folder, folder.name):
            return received._replace(moved=(origin, str(folder / Path(origin).name)))
        return received

    def _on_tick(self, cpu_seconds: float) -> None:
        self._give_up_if_unwanted()
        if monotonic() > self._next_beat:
            self._tell("spent", self.job.key, cpu_seconds)
            self._return_checkpoints()
            self._next_beat = monotonic() + _BEAT_SECONDS

    def _return_checkpoints(self) -> None:
        """Send the changes in the order in which they were made, so that the driver's copy can always be resumed."""
        if not self._checkpoints or (stamps := _stamps(self._checkpoints)) == self._at_the_driver:
            return
        changed = sorted(
            (name for name in stamps if stamps[name] != self._at_the_driver.get(name)), key=stamps.__getitem__
        )
        gone = dict.fromkeys(self._at_the_driver.keys() - stamps.keys())
        self._ask("keep", self._checkpoints, outgoing={name: self._checkpoints / name for name in changed} | gone)
        self._at_the_driver = stamps

    def _ask(self, wish: str, folder: Path, detail: str = "", outgoing: Mapping[str, Path | None] | None = None) -> str:
        """Have the driver's `Courier` fill `folder`, or collect `outgoing`. Return its answer."""
        ticket, deadline = uuid4().hex, monotonic() + _ANSWER_SECONDS
        transfer = _transfers[ticket] = _Transfer(folder, pack(outgoing or {}))
        try:
            self._tell("ask", self.job.key, self.worker.address, ticket, wish, detail)
            while not transfer.ended.wait(TICK_SECONDS):
                self._give_up_if_unwanted()
                if monotonic() > deadline:
                    raise Died("The driver did not answer its worker.")
        finally:
            del _transfers[ticket]
        if transfer.error:
            raise InputError(f"Files could not be copied: {transfer.error}")
        return transfer.answer

    def _tell(self, *event: object) -> None:
        self.worker.log_event(self.terms.run, event)

    def _give_up_if_unwanted(self) -> None:
        """Dask cannot stop a running task. It only marks it, when its client cancels it or is gone."""
        state = self.worker.state.tasks.get(self._key)
        if not state or state.state == "cancelled" or self.worker.status in (Status.closing, Status.closed):
            raise Died("Its worker was stopped.", killed=True)


def _memory_of(worker: Worker) -> int:
    """Dask's default limit, the machine's memory per core, is less than a network takes. Only a chosen one binds."""
    limit, default = worker.memory_manager.memory_limit, int(MEMORY_LIMIT * min(1, worker.state.nthreads / CPU_COUNT))
    return limit if limit and limit != default else memory_for_jobs()


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    stamps = {}
    for path in folder.glob("[!.]*"):
        with suppress(FileNotFoundError):
            status = path.stat()
            stamps[path.name] = status.st_mtime_ns, status.st_ino
    return stamps


# The driver calls these through `Client.run`, which uses the worker's event loop.


async def deliver(ticket: str, chunk: list[Piece]) -> None:
    await asyncio.to_thread(unpack, chunk, _transfers[ticket].folder, ticket)


async def collect(ticket: str) -> list[Piece]:
    outgoing = _transfers[ticket].outgoing
    return await asyncio.to_thread(lambda: next(outgoing, []))


def conclude(ticket: str, answer: str, error: str) -> None:
    if transfer := _transfers.get(ticket):
        transfer.answer, transfer.error = answer, error
        transfer.ended.set()
