"""`robust-boost run`."""

import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robustcli.cli.common import DataDir, Device, DeviceName, stderr
from robustcli.errors import InputError

if TYPE_CHECKING:
    from robustcli.records.folder import Folder
    from robustcli.runner.child import Child
    from robustcli.runner.cluster import Cluster
    from robustcli.runner.request import Request
    from robustcli.runner.site import Site


def run(
    experiment: Annotated[str, typer.Argument(metavar="EXPERIMENT", help="A YAML file, or a name from `list`.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The output folder.", show_default="results/<name>")
    ] = None,
    dataset: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run this dataset. Repeatable.")] = None,
    method: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Run this method. Repeatable.")] = None,
    repeats: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Repeats of the cross-validation, or seeds of a network. A cell that the file gives fewer keeps "
            "those, unless --dataset and --method both name it.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Set an experiment key, PARAMETER or METHOD.PARAMETER."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Jobs at a time.", show_default="what cores and memory allow")
    ] = None,
    device: Device = DeviceName.AUTO,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the jobs to this dask scheduler, or scheduler file.")
    ] = None,
    wait: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", min=0, help="How long to wait while it has no suitable worker.", show_default="300"
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would run, and write nothing.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Run an experiment, or resume it, and print its table."""
    from robustcli.runner.child import IN_PROCESS, Child

    if scheduler is not None and not scheduler.strip():
        raise InputError("--scheduler is empty. Give an address such as tcp://host:8786.")
    if scheduler and jobs:
        raise InputError("With --scheduler, the cluster's workers set the jobs at a time. Leave out --jobs.")
    if wait is not None and not scheduler:
        raise InputError("--wait is for the workers of a cluster. Add --scheduler, or leave it out.")
    with _sigterm_as_ctrl_c(), ExitStack() as stack:
        needs_child = not (dry_run or scheduler or os.environ.get(IN_PROCESS))
        first = stack.enter_context(closing(Child())) if needs_child else None  # it imports while we do

        from robustcli.data.store import Store
        from robustcli.records.folder import Folder
        from robustcli.runner.own_tables import describe_table
        from robustcli.runner.request import make_request
        from robustcli.runner.resources import choose_device
        from robustcli.runner.site import Site

        request = make_request(
            experiment, datasets=dataset or (), methods=method or (), repeats=repeats, settings=settings or ()
        )
        for table in request.tables:
            for line in describe_table(table):
                stderr.print(line)
        store, folder, kind = Store(data_dir), Folder(out or Path("results", request.name)), request.experiment.kind
        site, cluster = Site(store, folder.path, choose_device(kind, device, remote=bool(scheduler))), None
        if scheduler:
            from robustcli.runner.cluster import connect

            cluster = stack.enter_context(connect(scheduler, kind, wait, stderr.print))
        if dry_run:
            _describe(request, site, folder, jobs, cluster)
        else:
            _carry_out(request, site, folder, jobs, cluster, first)


class _Terminated(KeyboardInterrupt):
    pass


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    def terminate(*_: object) -> None:
        raise _Terminated

    usual = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    except _Terminated:
        raise typer.Exit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, usual)


def _describe(
    request: "Request", site: "Site", folder: "Folder", workers: int | None, cluster: "Cluster | None"
) -> None:
    from robustcli.runner.resources import forecast, share_out
    from robustcli.runner.run import prepare

    work, experiment = prepare(request, site.store, folder), request.experiment
    manifest = work.results.manifest
    if experiment.kind == "trees":
        print(f"{request.name}: {experiment.repeats} × {experiment.folds} folds, seed {experiment.seed}")
        print(f"Verifier budget: {experiment.budget}")
    else:
        print(f"{request.name}: {experiment.repeats} seed(s), from {experiment.seed}")
    print("Datasets:")
    for name in request.datasets:
        print(f"  {name}: epsilon={manifest.rows[name].epsilon:g}")
    print("Methods:")
    for name, entry in request.methods.items():
        print(f"  {name}:", ", ".join(f"{key}={value}" for key, value in manifest.columns[name].parameters.items()))
        if limit := request.time_limit(entry):
            print(f"    time limit: {limit:g} CPU s per job")
        repeats = {row: request.repeats(row, entry) for row in request.datasets}
        if fewer := [f"{count} on {row}" for row, count in repeats.items() if count < experiment.repeats]:
            print(f"    repeats: {', '.join(fewer)}")
    known = [request.family.find(name) for name, entry in request.datasets.items() if not entry.table]
    if absent := [(data.source or data).name for data in known if not request.family.is_here(data, site.store)]:
        print(f"To fetch first: {', '.join(dict.fromkeys(absent))}")
    print(work, *(() if cluster else forecast(work, *share_out(work, site, workers))), sep="\n")


def _carry_out(
    request: "Request",
    site: "Site",
    folder: "Folder",
    workers: int | None,
    cluster: "Cluster | None",
    first: "Child | None",
) -> None:
    from robustcli.cli.fetch_data import fetch_for
    from robustcli.cli.progress import job_progress
    from robustcli.records.folder import RESULTS
    from robustcli.report.render import FILES, tabulate, write_tables
    from robustcli.runner.dispatch import Crew
    from robustcli.runner.resources import forecast, share_out
    from robustcli.runner.run import prepare, run_jobs

    folder.refuse_to_overwrite([RESULTS, *FILES.values()])
    fetch_for(request.data, site.store)
    with folder.lock():
        work = prepare(request, site.store, folder)
        site, crew = (site, Crew(cluster=cluster)) if cluster else share_out(work, site, workers)
        stderr.print(*work.results.warnings(), str(work), *forecast(work, site, crew), sep="\n")
        try:
            with job_progress(work) as progress:
                results = run_jobs(
                    work,
                    site,
                    replace(crew, first=first),
                    notify=progress.news,
                    on_record=progress.ended,
                    publish=lambda results: write_tables(tabulate(results), folder.path),
                )
        except KeyboardInterrupt:
            stderr.print("Stopped. Finished jobs are saved: run the same command to go on.")
            raise
    print(tabulate(results).render(), end="", flush=True)
    stderr.print(f"The records, results.csv and the tables are in {folder.path}.")
    if failed := sum(record.status == "error" for key, record in results.records.items() if key in work.jobs):
        stderr.print(f"{failed} job(s) failed; results.csv gives each cause. Run the same command to retry them.")
        raise typer.Exit(1)
