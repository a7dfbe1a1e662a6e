"""Files cut into messages of a bounded size, and put together again."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from robustcli.errors import InputError
from robustcli.files import explaining_a_full_disk, scratch_for

CHUNK_BYTES = 8 * 2**20
Piece = tuple[str, bytes | None, bool]  # a file's name, its next bytes or None if it is gone, and whether it ends here


def pack(files: Mapping[str, Path | None]) -> Iterator[list[Piece]]:
    """Yield `files`, in order, under their relative names. One that is replaced meanwhile arrives as it was.

    None removes a file there. One that has vanished here is only left out, as what supersedes it has yet to be sent.
    """
    chunk: list[Piece] = []
    room = CHUNK_BYTES
    for name, path in files.items():
        if path is None:
            chunk.append((name, None, True))
            continue
        try:
            file = path.open("rb")
        except FileNotFoundError:
            continue
        with file:
            while len(data := file.read(room)) == room:
                yield [*chunk, (name, data, False)]
                chunk, room = [], CHUNK_BYTES
        chunk.append((name, data, True))
        room -= len(data)
    if chunk:
        yield chunk


def unpack(chunk: list[Piece], folder: Path, transfer: str, *, durable: bool = False) -> None:
    """Write one chunk of a `transfer` into `folder`. A file gets its name only once it is whole."""
    for name, data, ends in chunk:
        path = inside(folder, name)
        if data is None:
            path.unlink(missing_ok=True)
            continue
        scratch = scratch_for(path, transfer)
        with explaining_a_full_disk(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with scratch.open("ab") as file:
                file.write(data)
                if ends and durable:
                    file.flush()
                    os.fsync(file.fileno())
        if ends:
            scratch.replace(path)


def inside(folder: Path, name: str) -> Path:
    """Resolve a path that another machine named."""
    path = (folder / name).resolve()
    if folder.resolve() not in path.parents:
        raise InputError(f"The path {name!r} leads out of {folder}.")
    return path
