"""Time `run` itself: two workers against one, the cost of a job, of saving and resuming, and of having workers."""

import argparse
import csv
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import NamedTuple

from harness import print_header, print_row

from robustcli.data.store import Store
from robustcli.records.folder import Folder
from robustcli.report.render import tabulate, write_tables
from robustcli.runner.execute import execute
from robustcli.runner.request import make_request
from robustcli.runner.run import prepare
from robustcli.runner.site import Site

IMAGE_JOBS = "fprdt-ensembles --dataset mnist2v6 --dataset F-mnist7v9 --repeats 1 --method pradaboost"
DEAR_METHODS = "--method groot-forest --method rgbdt --method prboosting"
SMALL_JOBS = "{datasets: [breast], methods: ['sklearn.tree:DecisionTreeClassifier'], folds: 10}"


class Timing(NamedTuple):
    wall: float
    cpu: float  # of the driver and its children
    jobs: int
    work: float  # the CPU seconds of fitting and verifying


def run(line: str, folder: Path | None = None) -> Timing:
    with TemporaryDirectory() as scratch:
        folder, start = folder or Path(scratch), perf_counter()
        command = [sys.executable, "-m", "robustcli", "run", *line.split(), "--out", str(folder)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = perf_counter() - start
        if status:
            raise SystemExit(f"robust-boost run {line} failed; run it to see why.")
        with (folder / "results.csv").open(encoding="utf-8") as file:
            seconds = [float(row["fit_seconds"]) + float(row["verify_seconds"]) for row in csv.DictReader(file)]
    return Timing(wall, usage.ru_utime + usage.ru_stime, len(seconds), sum(seconds))


def speedup(small: bool) -> None:
    methods = "" if small else DEAR_METHODS
    run(f"quickstart --dataset ionos --repeats 1 --set folds=2 --method pradaboost {methods} --jobs 1")  # compiles
    one, two = (run(f"{IMAGE_JOBS} {methods} --set folds={2 if small else 4} --jobs {jobs}") for jobs in (1, 2))
    print_header("Workers", "Jobs", "Seconds", "CPU seconds", "Of those, in jobs", "Speed-up")
    for workers, timing in ((1, one), (2, two)):
        seconds = (f"{value:.1f}" for value in (timing.wall, timing.cpu, timing.work))
        print_row(workers, timing.jobs, *seconds, f"{one.wall / timing.wall:.2f}")


def overhead(small: bool) -> None:
    """Overhead is all but fitting and verifying: start-up, splitting, dispatch, saving and the tables."""
    print_header("Jobs run", "Jobs", "Seconds", "CPU overhead, ms a job", "Wall overhead, ms a job")
    with TemporaryDirectory() as scratch:
        # A method of unknown cost, as `run` would start no workers for jobs that it knows to be so small.
        (file := Path(scratch, "small.yaml")).write_text(SMALL_JOBS)
        run(f"{file} --repeats 1 --jobs 1")
        for title, workers in (("one by one", 1), ("on two dask workers", 2)):
            timing = run(f"{file} --repeats {100 if small else 1000} --jobs {workers}")
            extra = (timing.cpu - timing.work, timing.wall - timing.work / workers)
            print_row(title, timing.jobs, f"{timing.wall:.1f}", *(f"{1000 * part / timing.jobs:.2f}" for part in extra))


def growth(small: bool) -> None:
    """One real record stands in for every job. Resuming is planning, reading, and writing the results and tables."""
    print_header("Records", "Saving, CPU µs each", "Resuming, CPU µs each")
    for repeats in (50, 100) if small else (250, 500, 1000):
        request = make_request(
            "quickstart", datasets=["breast", "ionos"], methods=["fprdt"], repeats=repeats, settings=["folds=10"]
        )
        with TemporaryDirectory() as scratch:
            folder, site = Folder(Path(scratch)), Site(Store())
            jobs = list(prepare(request, site.store, folder).jobs.values())
            sample = execute(jobs[0], site)
            records, start = [sample.model_copy(update={"job": job}) for job in jobs], process_time()
            with folder.appender() as save:
                for record in records:
                    save(record)
            saved = process_time()
            results = prepare(request, site.store, folder).results
            folder.write_results(results)
            write_tables(tabulate(results), folder.path)
            print_row(
                len(jobs), *(f"{1e6 * seconds / len(jobs):.0f}" for seconds in (saved - start, process_time() - saved))
            )


def quickstart(small: bool) -> None:
    run("quickstart --repeats 1")
    options = ("--jobs 1", "--jobs 2")
    rounds = [[run(f"quickstart {option}") for option in options] for _ in range(1 if small else 3)]
    print_header("`run quickstart`", "Median seconds", "Median CPU seconds")
    for option, timings in zip(options, zip(*rounds, strict=True), strict=True):
        print_row(f"`{option}`", f"{median(t.wall for t in timings):.2f}", f"{median(t.cpu for t in timings):.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speedup, overhead, growth, quickstart)}
    parser = argparse.ArgumentParser(description=f"{__doc__} ROBUST_BOOST_DATA names the data store.")
    parser.add_argument("--part", action="append", choices=parts, help="repeatable; default: all")
    parser.add_argument("--small", action="store_true", help="only to see that it works")
    arguments = parser.parse_args()
    for name in arguments.part or parts:
        parts[name](arguments.small)
