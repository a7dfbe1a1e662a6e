"""Fitting a run to this machine: its device, its cores, its memory, and the time that it will take."""

import os
from collections.abc import Iterator
from contextlib import closing

from dask.system import CPU_COUNT

from robustcli.errors import InputError
from robustcli.records.record import Job, Kind
from robustcli.runner.child import Child, Died, Hung
from robustcli.runner.dispatch import Crew
from robustcli.runner.kinds import n_values
from robustcli.runner.machine import free_memory
from robustcli.runner.run import Work
from robustcli.runner.site import Site

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))
_THREADS_PER_NETWORK = 8  # more add little to one job
_BYTES_PER_PROCESS = {"trees": 400e6, "networks": 2e9}
_BYTES_PER_VALUE = {"trees": 32, "networks": 4}  # the data, a fold's copy, and a method's own


def choose_device(kind: Kind, name: str, *, remote: bool) -> str:
    """For a `remote` cluster, the choice waits until its workers are known."""
    if kind == "networks" and remote:
        return str(name)
    if kind == "networks":
        from robustcli.nets.devices import find_device

        return find_device(str(name)).type
    if name == "cuda":
        raise InputError("Trees run on the CPU; --device cuda is for networks. Leave it out.")
    return "cpu"


def share_out(work: Work, site: Site, workers: int | None) -> tuple[Site, Crew]:
    """Return the site with each job's threads, and who runs the jobs here.

    Unless the number of `workers` is given, there is one per card or core, as far as the memory goes.
    """
    kind, cards = work.results.manifest.kind, []
    if site.device == "cuda":
        from robustcli.nets.devices import visible_cards

        cards = visible_cards()
    largest = max(
        (n_values(work.results.manifest, row) for row in {job.dataset for job in work.jobs.values()}), default=0
    )
    fitting = int(free_memory() / (_BYTES_PER_PROCESS[kind] + _BYTES_PER_VALUE[kind] * largest))
    workers = max(1, min(workers or min(len(cards) or CPU_COUNT, fitting), len(work.jobs)))
    if kind == "trees":
        return site, Crew(workers)
    asked = os.environ.get("OMP_NUM_THREADS", "")
    threads = int(asked) if asked.isdecimal() else min(CPU_COUNT // workers, _THREADS_PER_NETWORK)
    return site._replace(threads=max(1, threads)), Crew(workers, cards)


def forecast(work: Work, site: Site, crew: Crew) -> Iterator[str]:
    """Say how long the open jobs of networks will take here, from a few timed passes through each."""
    if work.results.manifest.kind == "trees" or not work.jobs or crew.cluster:
        return
    jobs, workers = list(work.jobs.values()), crew.size
    if site.device == "cuda":  # this process would keep a part of the card, or in exclusive mode all of it
        with closing(Child()) as child:
            child.start(_time_passes, jobs, site)
            try:
                seconds, hardware = child.result()
            except (Died, Hung):  # the jobs will say why
                return
    else:
        seconds, hardware = _time_passes(jobs, site)
    total = max(*seconds, sum(seconds) / min(workers, len(crew.cards) or workers))
    unit, size = next((pair for pair in _UNITS if total >= 2 * pair[1]), _UNITS[-1])
    yield (
        f"Estimated time: {total / size:,.0f} {unit}, to within a factor of about two, with {workers} job(s) at a "
        f"time on {hardware}. Saved epochs will shorten it."
    )
    if site.device == "cpu" and total > _UNITS[0][1]:
        yield "This would take days or longer on this CPU. Use a GPU, or run mce-small or mrboost-nn-small."


def _time_passes(jobs: list[Job], site: Site) -> tuple[list[float], str]:
    from robustcli.nets.devices import describe, find_device
    from robustcli.runner.network_job import estimate

    return [estimate(job, site) for job in jobs], describe(find_device(site.device))
