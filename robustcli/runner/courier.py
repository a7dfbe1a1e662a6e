"""The driver's side of moving files to and from workers. They go through the scheduler, as do all messages."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from distributed import Client

from robustcli.errors import InputError
from robustcli.files import DiskFull
from robustcli.records.record import Job, Record
from robustcli.runner import worker
from robustcli.runner.execute import failure
from robustcli.runner.kinds import family_of
from robustcli.runner.network_methods import checkpoint_folder
from robustcli.runner.own import own_code
from robustcli.runner.pieces import inside, pack, unpack
from robustcli.runner.site import Site
from robustcli.runner.sources import users_sources

_AT_A_TIME = 4


class Courier:
    """Serves workers in threads, so that records are saved meanwhile. A full disk here is passed to `on_fatal`."""

    def __init__(self, client: Client, site: Site, on_fatal: Callable[[Exception], None]) -> None:
        self._client, self._site, self._on_fatal = client, site, on_fatal
        self._turns = threading.Semaphore(_AT_A_TIME)

    def serve(self, job: Job, *request: str) -> None:
        threading.Thread(target=self._serve, args=(job, *request), daemon=True).start()

    def checked(self, record: Record) -> Record:
        """A record may name only checkpoints that have arrived in the output folder."""
        try:
            for name in {outcome.checkpoint for stage in record.stages for outcome in (stage.best, stage.last)}:
                folder, file = os.path.split(name)
                if (
                    Path(folder) != checkpoint_folder(record.job)
                    or not inside(self._site.folder / folder, file).is_file()
                ):
                    raise InputError(f"The checkpoint {name} did not arrive from the worker.")
        except InputError as error:
            return failure(record.job, str(error))
        return record

    def _serve(self, job: Job, address: str, ticket: str, wish: str, detail: str) -> None:
        def call(function: Callable[..., Any], *arguments: Any) -> Any:
            return self._client.run(function, ticket, *arguments, workers=[address])[address]

        answer = error = ""
        try:
            with self._turns:
                if wish == "keep":
                    while chunk := call(worker.collect):
                        unpack(chunk, self._site.folder / checkpoint_folder(job), ticket, durable=True)
                else:
                    files, answer = self._files(job, wish, detail)
                    for chunk in pack(files):
                        call(worker.deliver, chunk)
        except Exception as cause:
            if wish == "keep" and isinstance(cause, DiskFull):
                self._on_fatal(cause)
            error = f"{type(cause).__name__}: {cause}"
        with suppress(Exception):  # the worker has gone, and dask gives its job to another
            call(worker.conclude, answer, error)

    def _files(self, job: Job, wish: str, subfolder: str) -> tuple[dict[str, Path], str]:
        """The files by the names that they get there, and the path in the dataset's name that they replace, if any."""
        if wish == "code" and (name := own_code(job)):
            return users_sources(name.partition(":")[0], resolve_name(name)), ""
        if wish == "checkpoints":
            return {path.name: path for path in (self._site.folder / checkpoint_folder(job)).glob("[!.]*")}, ""
        family, store = family_of(job.kind, job.table), self._site.store
        files = family.files(family.find(job.dataset), store)
        if str(origin := Path(os.path.commonpath(files))) in job.dataset or job.table:
            return {f"{subfolder}/{file.relative_to(origin.parent).as_posix()}": file for file in files}, str(origin)
        homes = {file: store.folder if file.is_relative_to(store.folder) else file.parent for file in files}
        return {file.relative_to(home).as_posix(): file for file, home in homes.items()}, ""
