"""Get one file through the `openml` package, with the time-out, progress and tidiness that it lacks.

The package is configured by process-wide state, so that state is patched for the length of a download and then
restored. Download from one thread at a time.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from urllib3 import HTTPConnectionPool, HTTPResponse, Retry

# OpenML explains its own errors in XML with status 412. Any other error page would trip the package's parser.
_ERROR_STATUSES = set(range(400, 600)) - {412}


class DownloadError(Exception):
    """The file did not arrive whole. Another attempt may succeed."""


def download(
    openml_id: int, scratch: Path, *, server: str | None, timeout: float, arff: bool, on_bytes: Callable[[int], None]
) -> Path:
    """Download a dataset into the empty folder `scratch`: as Parquet if offered, unless `arff`.

    `timeout` bounds each silence of the server, not the whole transfer. `on_bytes` gets the running total.
    """
    # Importing openml creates folders in the home, and reads the server and API key from there.
    homes = dict.fromkeys(["HOME", "USERPROFILE", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"], str(scratch))
    with patch.dict(os.environ, homes, OPENML_CACHE_DIR=str(scratch)):
        import openml

    settings = {"server": server or openml.config.server, "connection_n_retries": 1, "_root_cache_directory": scratch}
    with (
        patch.dict(vars(openml.config), settings, apikey=""),
        patch.dict(os.environ, {"OPENML_SKIP_PARQUET": "true"} if arff else {}),
        patch.object(logging.root, "handlers", [logging.NullHandler()]),
        _watched_http(timeout, on_bytes),
    ):
        try:
            dataset = openml.datasets.get_dataset(openml_id, download_data=True)
        except Exception as error:  # it lets through whatever requests, minio and its XML parser raise
            raise DownloadError(_explain(error, timeout)) from error
    return Path(str(dataset.parquet_file or dataset.data_file))


@contextmanager
def _watched_http(timeout: float, on_bytes: Callable[[int], None]) -> Iterator[None]:
    """Give each request a time-out and a single try, and count bytes. requests and minio both sit on urllib3."""
    urlopen, stream = HTTPConnectionPool.urlopen, HTTPResponse.stream
    limits: dict[str, Any] = {"timeout": timeout, "retries": Retry(0, status_forcelist=_ERROR_STATUSES)}
    received = 0

    def limited_urlopen(*args: Any, **options: Any) -> Any:
        return urlopen(*args, **options | limits)

    def counted_stream(*args: Any, **options: Any) -> Iterator[bytes]:
        nonlocal received
        for block in stream(*args, **options):
            received += len(block)
            on_bytes(received)
            yield block

    with (
        patch.object(HTTPConnectionPool, "urlopen", limited_urlopen),
        patch.object(HTTPResponse, "stream", counted_stream),
    ):
        yield


def _explain(error: BaseException, timeout: float) -> str:
    """Describe the first cause, which the layers above only wrap in their own jargon."""
    # requests keeps the error that it wraps among its arguments.
    while causes := [cause for cause in (error.__cause__, *error.args) if isinstance(cause, BaseException)]:
        error = causes[0]
    if isinstance(error, TimeoutError):
        return f"the server was silent for {timeout:g} s"
    return f"the download failed ({type(error).__name__}: {error})"
