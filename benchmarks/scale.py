"""Fitting tall tables of 50 continuous features: time beside scikit-learn's ordinary tree, memory, and growth.

python benchmarks/scale.py [ROWS...] [--no-peer]
"""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import process_time

import numpy as np
from harness import print_header, print_row
from sklearn.tree import DecisionTreeClassifier

from robustcli import FPRDTClassifier

N_FEATURES, EPSILON = 50, 0.05


def measure(model, n_rows):
    """Return the CPU seconds of a fit, and the peak memory that table and fit add, in tables."""
    rng = np.random.default_rng(0)
    model.fit(rng.normal(size=(1000, N_FEATURES)), np.arange(1000) % 2)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    X = rng.normal(size=(n_rows, N_FEATURES))
    y = X[:, :10] @ rng.normal(size=10) + X[:, 10] * X[:, 11] + rng.normal(size=n_rows) > 0
    began = process_time()
    model.fit(X, y)
    return process_time() - began, 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / X.nbytes


def in_a_fresh_process(model, n_rows):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, model, n_rows).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    print_header("Rows", "FPRDT, s", "Peak memory, in tables", "Ordinary tree, s", "Speed-up")
    for n_rows in options.rows:
        ours, memory = in_a_fresh_process(FPRDTClassifier(EPSILON, random_state=0), n_rows)
        peer = np.nan if options.no_peer else in_a_fresh_process(DecisionTreeClassifier(random_state=0), n_rows)[0]
        print_row(f"{n_rows:,}", f"{ours:.2f}", f"{memory:.1f}", f"{peer:.1f}", f"{peer / ours:.0f}x")


if __name__ == "__main__":
    main()
