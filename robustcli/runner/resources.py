"""Fitting a run to this machine: its device, its cores, and the time that it will take."""

import os
from collections.abc import Iterator

from dask.system import CPU_COUNT

from robustcli.errors import InputError
from robustcli.records.record import Kind
from robustcli.runner.run import Work
from robustcli.runner.site import Site

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_THREADS_PER_NETWORK = 8  # more add little to one job


def choose_device(kind: Kind, name: str) -> str:
    if kind == "networks":
        from robustcli.nets.devices import find_device

        return find_device(str(name)).type
    if name == "cuda":
        raise InputError("Trees run on the CPU; --device cuda is for networks. Leave it out.")
    return "cpu"


def share_out(work: Work, site: Site, workers: int | None) -> tuple[Site, int]:
    """Return the site with each job's threads, and how many jobs run at a time. A GPU takes one."""
    usual = 1 if site.device == "cuda" else CPU_COUNT
    workers = max(1, min(workers or usual, len(work.jobs)))
    if work.results.manifest.kind == "trees":
        return site, workers
    asked = os.environ.get("OMP_NUM_THREADS", "")
    threads = int(asked) if asked.isdecimal() else min(CPU_COUNT // workers, _THREADS_PER_NETWORK)
    return site._replace(threads=max(1, threads)), workers


def forecast(work: Work, site: Site, workers: int) -> Iterator[str]:
    """Say how long the open jobs of networks will take, from a few timed passes through each."""
    if work.results.manifest.kind == "trees" or not work.jobs:
        return
    from robustcli.nets.devices import describe, find_device
    from robustcli.runner.network_job import estimate

    seconds = [estimate(job, site) for job in work.jobs.values()]
    total = max(*seconds, sum(seconds) / (1 if site.device == "cuda" else workers))
    unit, size = next((pair for pair in _UNITS if total >= 2 * pair[1]), _UNITS[-1])
    yield (
        f"Estimated time: {total / size:,.0f} {unit}, to within a factor of about two, with {workers} job(s) at a "
        f"time on {describe(find_device(site.device))}. Saved epochs will shorten it."
    )
    if site.device == "cpu" and total > _UNITS[0][1]:
        yield "This would take days or longer on this CPU. Use a GPU, or run mce-small or mrboost-nn-small."
