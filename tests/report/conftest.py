import pytest

from robustcli.records.folder import Results
from robustcli.records.manifest import Cell, Column, Manifest, Row
from robustcli.records.record import Record


def _record(job, score):
    common = {"job": job, "random_state": 0, "versions": {}, "hardware": "abacus", "time_limit": 1}
    if isinstance(score, str):
        return Record(status="timeout" if score == "too slow" else "error", error=score, **common)
    robust, undecided = score if isinstance(score, tuple) else (score, 0.0)
    metrics = {"robust_accuracy": robust, "undecided": undecided, "accuracy": 1.0, "verify_seconds": 0.0}
    return Record(status="ok", metrics=metrics | {"fit_seconds": robust * 100}, **common)


def _results(scores, published=None, tolerance=None):
    rows = {row: Row(title=row, fingerprint=row, epsilon=0.1, listed=True) for row, _ in scores}
    fixed = {"method_version": "1", "parameters": {}, "changed": {}, "overrides": {}, "verifier_version": 1}
    columns = {name: Column(title=name, method=name, budget=1, listed=True, **fixed) for _, name in scores}
    cells = [
        Cell(
            row=r,
            column=c,
            time_limit=1,
            repeats=len(folds) // 5,
            published=(published or {}).get((r, c)),
            tolerance=tolerance,
        )
        for (r, c), folds in scores.items()
    ]
    manifest = Manifest(experiment="trial", folds=5, seed=0, rows=rows, columns=columns, cells=cells)
    records = {
        key: _record(job, score)
        for pair, folds in scores.items()
        for (key, job), score in zip(manifest.jobs[pair].items(), folds, strict=True)
        if score is not None
    }
    return Results(manifest, records)


@pytest.fixture
def results_of():
    """Build results from {(dataset, method): a multiple of five folds}.

    A fold is a robust accuracy, a (robust, undecided) pair, an error message ("too slow" is a timeout), or None if
    it has not run.
    """
    return _results
