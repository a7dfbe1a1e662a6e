"""Where the bundled files are, and how every file is written."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

_PACKAGE = Path(__file__).parent
# The wheel holds `data/` and `experiments/` inside the package; a checkout has them beside it.
BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


class DiskFull(OSError):
    """A write found no room."""

    def __str__(self) -> str:
        return f"Cannot write {self.filename}: {self.strerror}. Free some space and run again; nothing saved is lost."


@contextmanager
def explaining_a_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except DiskFull:
        raise
    except (OSError, RuntimeError) as error:
        cause = error if isinstance(error, OSError) else error.__context__  # torch.save hides it behind its own
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFull(cause.errno, cause.strerror, str(path)) from None
        raise


def scratch_for(path: Path, writer: str) -> Path:
    """Where `writer`, a random hexadecimal name, keeps the file until it is whole."""
    return path.with_name(f".partial-{writer[:8]}-{path.name}")


def remove_scratch_files(folder: Path) -> None:
    """Remove what killed writers left in a folder that nobody else is writing to."""
    for path in folder.glob(f".partial-{'[0-9a-f]' * 8}-*"):
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to; it replaces `path` only if the block ends without an error."""
    scratch = scratch_for(path, uuid4().hex)
    with explaining_a_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
