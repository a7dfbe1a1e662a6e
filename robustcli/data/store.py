"""The folder that holds the raw sources: a Parquet file per table, and `.npz` archives for images."""

import os
import shlex
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import ArrowException, parquet

from robustcli.data.catalogue import Part, Source
from robustcli.data.rows import ContentError, Rows, check_structure
from robustcli.errors import InputError
from robustcli.files import BUNDLED, atomic


class Store:
    """A data folder, by default the user's own. Reading never writes to it."""

    def __init__(self, folder: Path | None = None) -> None:
        if folder is None:
            folder = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "robust-boost")
        self.folder = Path(folder).expanduser().absolute()

    def __repr__(self) -> str:
        return f"Store({str(self.folder)!r})"

    def locate(self, source: Source) -> Path | None:
        """The folder with all the files of `source`: the store's own, or else that of the bundled tables."""
        for folder in (self.folder, BUNDLED / "data"):
            # Unlike Path.is_file, this answers False for a folder that we may not enter.
            if all(os.path.isfile(folder / file) for file in source.files):  # noqa: PTH113
                return folder
        return None

    def has(self, source: Source) -> bool:
        return self.locate(source) is not None

    def seems_whole(self, source: Source) -> bool:
        """Whether each file is there and ends in its index, which a truncated one lacks. `read` checks the rest."""
        folder, has_index = self.locate(source), zipfile.is_zipfile if source.parts else _is_parquet
        return folder is not None and all(has_index(folder / file) for file in source.files)

    def fetch_command(self, sources: Iterable[Source]) -> str:
        """The shell command that brings `sources` into this store."""
        names = [source.name for source in sources]
        return shlex.join(["robust-boost", "fetch-data", *names, "--data-dir", str(self.folder)])

    def read(self, source: Source) -> Rows:
        """Read all of `source`, in its original order. A file that is absent, damaged or wrong is an `InputError`."""
        folder = self.locate(source)
        if folder is None:
            raise InputError(f"{source.name} is not in {self.folder}. Get it with: {self.fetch_command([source])}")
        with self._blame(source, folder, source.files):
            rows = self._read_images(source, folder) if source.parts else _read_table(source, folder)
            check_structure(rows, source)
        return rows

    def write(self, source: Source, rows: Rows) -> None:
        """Save `rows` as `source`. If this is interrupted, the store has the old copy or none, never a mixture."""
        with ExitStack() as stack:
            scratch = {file: stack.enter_context(atomic(self.folder / file)) for file in source.files}
            for file, path in scratch.items():
                if source.parts:
                    _write_images(source, rows, file, path)
                else:
                    _write_table(source, rows, path)
            # Files are renamed into place last to first, so the source is incomplete until the final rename.
            (self.folder / source.files[0]).unlink(missing_ok=True)

    def _read_images(self, source: Source, folder: Path) -> Rows:
        pixels = np.empty((source.n_rows, *source.image_shape), np.uint8)
        labels = np.empty(source.n_rows, np.uint8)
        for part, span in _spans(source):
            with (
                self._blame(source, folder, [part.file]),
                (folder / part.file).open("rb") as file,
                np.lib.npyio.NpzFile(file, allow_pickle=False) as archive,
            ):
                for name, room in ((f"x{part.suffix}", pixels[span]), (f"y{part.suffix}", labels[span])):
                    array = archive[name]
                    if (array.dtype, array.shape) != (room.dtype, room.shape):
                        raise ContentError(f"{name} is {array.dtype} {array.shape}, not {room.dtype} {room.shape}")
                    room[:] = array
        return Rows(pixels.reshape(source.n_rows, -1), labels.astype(str))

    @contextmanager
    def _blame(self, source: Source, folder: Path, files: list[str]) -> Iterator[None]:
        """Turn a failure to read `files` into one line that names them and the remedy."""
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib, NumPy and Arrow share no narrower base class
            cause = " ".join(str(error).split())[:200]
            raise InputError(
                f"Cannot use {folder / ', '.join(files)} as {source.name} ({cause}). "
                f"Replace it with: {self.fetch_command([source])}"
            ) from error


def _spans(source: Source) -> Iterator[tuple[Part, slice]]:
    start = 0
    for part in source.parts:
        yield part, slice(start, start + part.n_rows)
        start += part.n_rows


def _is_parquet(path: Path) -> bool:
    try:
        parquet.read_metadata(path)
    except (ArrowException, OSError):
        return False
    return True


def _read_table(source: Source, folder: Path) -> Rows:
    import pandas as pd  # slow to import, and listing does without

    frame = pd.read_parquet(folder / source.files[0])
    if source.target not in frame:
        raise ContentError(f"no column {source.target!r}")
    labels = frame.pop(source.target).to_numpy(str)
    return Rows(frame.to_numpy(np.float64), labels, tuple(frame.columns))


def _write_table(source: Source, rows: Rows, path: Path) -> None:
    import pandas as pd

    frame = pd.DataFrame(rows.values, columns=rows.columns)
    position = 0 if source.target_first else source.n_features
    frame.insert(position, source.target, pd.Series(rows.labels).astype(source.target_dtype))
    frame.to_parquet(path, index=False)


def _write_images(source: Source, rows: Rows, file: str, path: Path) -> None:
    arrays: dict[str, Any] = {}
    for part, span in _spans(source):
        if part.file == file:
            arrays[f"x{part.suffix}"] = rows.values[span].reshape(-1, *source.image_shape)
            arrays[f"y{part.suffix}"] = rows.labels[span].astype(np.uint8)
    np.savez_compressed(path, **arrays)
