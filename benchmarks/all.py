"""Time every feature beside its fastest peer, and print Markdown tables for docs/performance.md.

Unless a table says otherwise, times are CPU time on one thread, after compiling. The exit status is 1 if a case failed.
"""

import argparse
import os
import platform
import sys
import warnings
from importlib.metadata import version
from pathlib import Path
from time import perf_counter

from commands import commands, quickstart
from fitting import baselines, methods, paper, shapes
from harness import FAILURES, case
from inputs import Suite
from llvmlite.binding import get_host_cpu_name
from models import files, predict
from neural import networks
from proving import radii, verdicts
from reading import tables
from threads import threads

from robustcli.trees.base import ConstantModelWarning

_IN_PYTHON = paper, shapes, methods, baselines, predict, verdicts, radii, files, tables, threads, networks
PARTS = {part.__name__: part for part in (*_IN_PYTHON, commands, quickstart)}


def main() -> None:
    listing = "\n".join(f"  {name:<12}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"parts:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("ROBUST_BOOST_DATA"), help="a full data store")
    parser.add_argument("--peer-python", help="one that has peer-requirements.txt, for groot-trees and Veritas")
    parser.add_argument("--scale", type=float, default=1.0, help="of the inputs' rows; 0.02 only shows that it works")
    parser.add_argument("--full", action="store_true", help="add the long cases")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)}; choose from {', '.join(PARTS)}")
    suite = Suite(options.scale, options.full, options.data_dir and options.data_dir.resolve(), options.peer_python)
    warnings.simplefilter("ignore", ConstantModelWarning)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "scikit-learn"))
    print(f"{os.cpu_count()} cores of {get_host_cpu_name()}, Python {platform.python_version()}, {libraries}.")
    for name in options.parts or PARTS:
        print(f"\n## {PARTS[name].__doc__.rstrip('.')}")
        began = perf_counter()
        with case(name):
            PARTS[name](suite)
        print(f"\n`python benchmarks/all.py {name}` took {perf_counter() - began:.0f} s.", flush=True)
    if FAILURES:
        sys.exit(f"Failed: {'; '.join(FAILURES)}")


if __name__ == "__main__":
    main()
