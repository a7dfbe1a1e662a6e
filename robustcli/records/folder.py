"""Reading and writing an output folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from robustcli.errors import InputError
from robustcli.files import atomic, explaining_a_full_disk, remove_scratch_files, write_text
from robustcli.records.manifest import Cell, Manifest
from robustcli.records.record import FORMAT, Record
from robustcli.records.results_csv import to_results_csv

MANIFEST, RECORDS, RESULTS = "manifest.json", "records.jsonl", "results.csv"
DAMAGED, CHECKPOINTS = "records-damaged.txt", "checkpoints"
_SECONDS_BETWEEN_SYNCS = 1.0


@dataclass(frozen=True)
class Results:
    """A manifest and the latest record of each of its jobs, by key."""

    manifest: Manifest
    records: dict[str, Record]
    left_out: int = 0  # jobs on disk that the manifest does not ask for
    damaged: int = 0  # lines that could not be read
    disputed: int = 0  # jobs that several folders finished with different scores

    def of(self, cell: Cell) -> list[Record]:
        """The records of one cell, in order of repeat and fold. Timeouts under a lower limit do not count."""
        saved = (self.records.get(key) for key in self.manifest.jobs[cell.row, cell.column])
        return [record for record in saved if record and record.holds_under(cell.time_limit)]

    def given_up(self, cell: Cell) -> bool:
        """A fold has timed out and none has finished, so the others are not started."""
        statuses = {record.status for record in self.of(cell)}
        return "timeout" in statuses and "ok" not in statuses

    def warnings(self) -> Iterator[str]:
        if self.left_out:
            yield (
                f"{self.left_out} saved record(s) belong to other parameters, data, versions or folds. "
                f"They stay in {RECORDS} and are left out of the table."
            )
        if self.damaged:
            yield f"{self.damaged} damaged line(s) of {RECORDS} are ignored."
        if self.disputed:
            yield f"{self.disputed} job(s) have other scores in another folder. The first folder that has each counts."


class _Versioned(BaseModel):
    format: int


@dataclass(frozen=True)
class Folder:
    """An output folder. Anyone may read it at any time; a writer holds `lock`."""

    path: Path

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Create the folder and keep other runs out. The system frees the lock when its process dies."""
        lock = FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"Another run is using {self.path}. Wait for it, or choose another --out.") from None
        except OSError as error:
            raise InputError(f"Cannot write in {self.path}: {error.strerror}. Choose another --out.") from None
        try:
            yield
        finally:
            lock.release()

    def read_manifest(self) -> Manifest | None:
        path = self.path / MANIFEST
        if not path.is_file():
            return None
        text = path.read_bytes()
        try:
            _refuse_other_formats(text, path)
            return Manifest.model_validate_json(text)
        except ValidationError:
            raise InputError(
                f"{path} is damaged or was not written by robust-boost. "
                f"Move it away and run the experiment again: the jobs saved in {RECORDS} are reused."
            ) from None

    def refuse_to_overwrite(self, names: Iterable[str]) -> None:
        """In a folder that no run has used, files with the names of ours are someone else's."""
        if not any((self.path / name).exists() for name in (MANIFEST, RECORDS)):
            for name in names:
                if (self.path / name).exists():
                    raise InputError(f"{self.path / name} would be overwritten. Move it, or choose another --out.")

    def write_manifest(self, manifest: Manifest) -> None:
        write_text(self.path / MANIFEST, manifest.model_dump_json(indent=1) + "\n")

    def read(self, manifest: Manifest | None = None) -> Results:
        """Match the saved records to the jobs of `manifest`, by default the folder's own."""
        manifest = manifest or self.read_manifest()
        if manifest is None:
            raise InputError(f"There is no {MANIFEST} in {self.path}. Name the output folder of `robust-boost run`.")
        saved, damaged = {}, 0
        for _, record in self._parsed_lines():
            if record:
                saved[record.job.key] = record
            else:
                damaged += 1
        records = {key: saved[key] for jobs in manifest.jobs.values() for key in jobs if key in saved}
        return Results(manifest, records, left_out=len(saved) - len(records), damaged=damaged)

    def tidy(self, *, has_damage: bool) -> None:
        """Clear up after killed runs. Damaged lines move to a file of their own, as their jobs are now open again."""
        for folder in (self.path, *self.path.glob(f"{CHECKPOINTS}/*/")):
            remove_scratch_files(folder)
        if has_damage:
            lines = list(self._parsed_lines())
            with explaining_a_full_disk(self.path / DAMAGED), (self.path / DAMAGED).open("ab") as file:
                file.writelines(line + b"\n" for line, record in lines if not record)
            with atomic(self.path / RECORDS) as scratch:
                scratch.write_bytes(b"".join(line + b"\n" for line, record in lines if record))

    @contextmanager
    def appender(self) -> Iterator[Callable[[Record], None]]:
        """Yield a function that saves one record at once."""
        path, next_sync = self.path / RECORDS, 0.0
        with explaining_a_full_disk(path), path.open("ab") as file:
            file.truncate(len(self._whole_lines()))

            def save(record: Record) -> None:
                nonlocal next_sync
                file.write(record.model_dump_json().encode() + b"\n")
                file.flush()
                if monotonic() > next_sync:  # against a power cut; a sync can take longer than a small job
                    os.fsync(file.fileno())
                    next_sync = monotonic() + _SECONDS_BETWEEN_SYNCS

            yield save
            os.fsync(file.fileno())

    def write_results(self, results: Results) -> None:
        """Write results.csv, with the finished and failed jobs of the manifest."""
        records = ((cell.column, record) for cell in results.manifest.cells for record in results.of(cell))
        write_text(self.path / RESULTS, to_results_csv(results.manifest.kind, records))

    def _parsed_lines(self) -> Iterator[tuple[bytes, Record | None]]:
        for line in self._whole_lines().splitlines():
            try:
                _refuse_other_formats(line, self.path / RECORDS)
                record = Record.model_validate_json(line)
            except ValidationError:
                record = None
            yield line, record

    def _whole_lines(self) -> bytes:
        """The records file without the unfinished last line that a killed or still writing run may leave."""
        path = self.path / RECORDS
        text = path.read_bytes() if path.is_file() else b""
        return text[: text.rfind(b"\n") + 1]


def _refuse_other_formats(text: bytes, path: Path) -> None:
    found = _Versioned.model_validate_json(text).format
    if found != FORMAT:
        raise InputError(
            f"{path} has format {found}, and this robust-boost reads format {FORMAT}. "
            "Use the version that wrote it, or another folder."
        )
