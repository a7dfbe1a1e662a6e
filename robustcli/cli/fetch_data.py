"""`robust-boost fetch-data`, and the fetching that `run` does for itself."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from robustcli.cli.common import DataDir, stderr
from robustcli.data.catalogue import SOURCES, Source, Task, find_source
from robustcli.data.image_sets import IMAGE_SETS, ImageSet
from robustcli.data.options import RETRIES, SERVER_VARIABLE, TIMEOUT
from robustcli.errors import InputError
from robustcli.nets import require_torch
from robustcli.table_file import TableFile

if TYPE_CHECKING:
    from robustcli.data.store import Store


def fetch_data(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="Tasks, sources, cifar100 or svhn. Default: the 18 tasks and CIFAR-10."
        ),
    ] = None,
    server: Annotated[
        str | None, typer.Option(envvar=SERVER_VARIABLE, metavar="URL", help="An OpenML server to use instead.")
    ] = None,
    data_dir: DataDir = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="How long the server may stay silent.")] = TIMEOUT,
    retries: Annotated[int, typer.Option(metavar="N", help="Further attempts after a failed download.")] = RETRIES,
) -> None:
    """Download datasets from OpenML into the data store, and replace damaged ones."""
    elsewhere = [images for images in IMAGE_SETS.values() if not images.source]
    downloads = {name: images for images in elsewhere for name in names or () if name.casefold() == images.name}
    sources = [find_source(name) for name in names or SOURCES if name not in downloads]

    from robustcli.data.store import Store

    store = Store(data_dir)
    if downloads:
        require_torch()
        fetch_for(list(downloads.values()), store)
    failures = _fetch_with_progress(sources, store, server=server, timeout=timeout, retries=retries)
    if failures:
        stderr.print(f"Not fetched: {', '.join(failures)}. Running the command again retries only what failed.")
        raise typer.Exit(1)
    stderr.print(f"The data is in {store.folder}")


def fetch_for(datasets: Sequence[Task | ImageSet | TableFile], store: "Store") -> None:
    """Bring into the store whatever it lacks of these."""
    from robustcli.runner.images import download

    for dataset in datasets:
        if isinstance(dataset, ImageSet):
            download(dataset, store)
    fetch_missing([dataset.source for dataset in datasets if dataset.source], store)


def fetch_missing(sources: Iterable[Source], store: "Store") -> None:
    """Fetch the sources that `store` lacks, or raise an `InputError` that says how to get them.

    It is less patient than `fetch-data` and stops at the first failure, so that someone offline hears soon.
    """
    missing = [source for source in dict.fromkeys(sources) if not store.has(source)]
    for index, source in enumerate(missing):
        if failures := _fetch_with_progress([source], store, server=None, timeout=15, retries=1):
            raise InputError(
                f"Could not fetch {source.name}: {failures[source.name]}. Point --data-dir at a folder that has "
                f"the data, or get it with: {store.fetch_command(missing[index:])}"
            )


def _fetch_with_progress(
    sources: list[Source], store: "Store", *, server: str | None, timeout: float, retries: int
) -> dict[str, str]:
    from rich.filesize import decimal
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    from robustcli.data.fetch import Event, fetch

    columns = BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        bar = progress.add_task("", total=len(set(sources)))

        def show(event: Event) -> None:
            news = f"{event.source.name}: {event.stage}"
            progress.update(bar, description=f"{news} {decimal(event.n_bytes)}" if event.n_bytes else news)
            if event.stage in ("present", "fetched", "failed"):
                progress.advance(bar)
            if event.stage != "checking" and not event.n_bytes:
                stderr.print(f"{news}, because {event.reason}" if event.reason else news)

        return fetch(sources, store, server=server, timeout=timeout, retries=retries, on_event=show)
