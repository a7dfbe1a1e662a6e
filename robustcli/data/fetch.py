"""Bring sources from OpenML into a store: download, check, save."""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Literal
from urllib.parse import urlsplit

from robustcli.data.catalogue import Source
from robustcli.data.download import DownloadError, download
from robustcli.data.options import RETRIES, SERVER_VARIABLE, TIMEOUT
from robustcli.data.parse import parse
from robustcli.data.profiles import check_content
from robustcli.data.rows import ContentError, Rows
from robustcli.data.store import Store
from robustcli.errors import InputError

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0  # seconds before a retry; the pause doubles each time


@dataclass(frozen=True)
class Event:
    """News of a source. Its last event is `present` (a sound copy was there already), `fetched` or `failed`."""

    source: Source
    stage: Literal["checking", "downloading", "retrying", "present", "fetched", "failed"]
    n_bytes: int = 0
    reason: str = ""


def fetch(
    sources: Iterable[Source],
    store: Store,
    *,
    server: str | None = None,
    timeout: float = TIMEOUT,
    retries: int = RETRIES,
    on_event: Callable[[Event], None] | None = None,
) -> dict[str, str]:
    """Download each source of which the store's own folder has no sound copy. Return the failures' reasons, by name.

    `server` defaults to $ROBUST_BOOST_OPENML_SERVER, and then to OpenML itself. An attempt fails once the server
    has been silent for `timeout` seconds. A bad argument or a store that cannot be written is an `InputError`.
    """
    if not 0 < timeout <= 86_400:
        raise InputError(f"The time-out must be above 0 and at most 86400 seconds, not {timeout:g}.")
    if retries < 0:
        raise InputError(f"The number of retries must be 0 or more, not {retries}.")
    server = _api_address(server or os.environ.get(SERVER_VARIABLE))
    notify = on_event or (lambda event: None)
    failures = {}
    for source in dict.fromkeys(sources):
        notify(Event(source, "checking"))
        if _has_sound_copy(source, store):
            notify(Event(source, "present"))
            continue
        _require_writable(source, store)
        try:
            store.write(source, _obtain(source, server, timeout, retries, notify))
        except (ContentError, DownloadError, OSError, MemoryError) as error:
            failures[source.name] = _reason(error)
            notify(Event(source, "failed", reason=failures[source.name]))
        else:
            notify(Event(source, "fetched"))
    return failures


def _obtain(source: Source, server: str | None, timeout: float, retries: int, notify: Callable[[Event], None]) -> Rows:
    """Download and check `source`. Wrong content is not retried, since it would only arrive again."""

    def attempt(*, arff: bool) -> Rows:
        def on_bytes(n_bytes: int) -> None:
            notify(Event(source, "downloading", n_bytes))

        on_bytes(0)
        # A new cache every time: openml would keep serving a damaged file from an old one.
        with TemporaryDirectory(prefix="robust-boost-") as cache:
            path = download(source.openml_id, Path(cache), server=server, timeout=timeout, arff=arff, on_bytes=on_bytes)
            notify(Event(source, "checking"))
            rows = parse(path, source)
        check_content(rows, source)
        return rows

    for retry in range(retries):
        try:
            return attempt(arff=False)
        except DownloadError as error:
            notify(Event(source, "retrying", reason=_reason(error)))
        time.sleep(min(_FIRST_PAUSE * 2**retry, _LONGEST_PAUSE))
    # The ARFF file is a separate copy, and has a checksum, so the last retry asks for that.
    return attempt(arff=retries > 0)


def _has_sound_copy(source: Source, store: Store) -> bool:
    if store.locate(source) != store.folder:
        return False
    try:
        check_content(store.read(source), source)
    except (InputError, ContentError):
        return False
    return True


def _require_writable(source: Source, store: Store) -> None:
    try:
        store.folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=store.folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot save {source.name} in {store.folder} ({error.strerror}). Choose a folder that you can write to, "
            f"run `robust-boost fetch-data {source.name} --data-dir DIR`, and use that --data-dir from then on."
        ) from error


def _api_address(server: str | None) -> str | None:
    """Complete a bare `http://host:port` with the path of OpenML's XML interface."""
    if not server:
        return None
    try:
        url = urlsplit(server)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("it needs http:// or https:// and a host")
    except ValueError as error:
        raise InputError(f"Bad server {server!r}: {error}. Write it like http://localhost:8000/api/v1/xml.") from error
    return server if url.path.strip("/") else f"{server.rstrip('/')}/api/v1/xml"


def _reason(error: Exception) -> str:
    prefix = "the server sent the wrong data: " if isinstance(error, ContentError) else ""
    return prefix + (" ".join(str(error).split())[:300] or type(error).__name__)
