"""results.csv: a row for each job of trees, and for each boosting iteration of a network's job."""

import json
from collections.abc import Iterable, Iterator

from robustcli.records.record import METRICS, Kind, Record
from robustcli.records.spreadsheet import to_csv
from robustcli.records.stage import MEASURES, Stage

_LAST = ("algorithm", "parameters", "error", "key")
_COLUMNS = {
    "trees": (
        *("dataset", "method", "repeat", "fold", "epsilon", "status"),
        *(*METRICS, "rounds", "test_rows", "random_state", *_LAST),
    ),
    "networks": (
        *("dataset", "method", "iteration", "seed", "status", "checkpoint", "epsilon", "test_images", *MEASURES),
        *("autoattack_images", "worst_images", "epoch", "last_checkpoint", "last_clean", "last_pgd20"),
        *("fit_seconds", "attack_seconds", *_LAST),
    ),
}


def to_results_csv(kind: Kind, records: Iterable[tuple[str, Record]]) -> str:
    """`records` come with the name of their column."""
    rows = (row for column, record in records for row in _rows(column, record))
    return to_csv(_COLUMNS[kind], ({name: row.get(name) for name in _COLUMNS[kind]} for row in rows))


def _rows(column: str, record: Record) -> Iterator[dict[str, object]]:
    common = {
        **record.job.model_dump(include={"dataset", "repeat", "fold", "epsilon"}),
        **record.model_dump(include={"status", "random_state", "error"}),
        **record.metrics,
        "seed": record.random_state,
        "method": column,
        "algorithm": record.job.method,
        "parameters": json.dumps(record.job.parameters),
        "key": record.job.key,
    }
    yield from [common | _of_stage(stage) for stage in record.stages] or [common]


def _of_stage(stage: Stage) -> dict[str, object]:
    scores = stage.best.scores
    return {
        **{name: score.accuracy for name, score in scores.items()},
        **{f"{name}_images": score.images for name, score in scores.items()},
        **{f"last_{name}": score.accuracy for name, score in stage.last.scores.items()},
        "iteration": stage.iteration,
        "epoch": stage.epoch,
        "checkpoint": stage.best.checkpoint,
        "last_checkpoint": stage.last.checkpoint,
        "test_images": scores["clean"].images,
        "fit_seconds": round(sum(epoch.seconds for epoch in stage.history), 3),
        "attack_seconds": stage.best.seconds,
    }
