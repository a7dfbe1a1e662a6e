"""What planning needs to know of trees and of networks: their datasets, and the version of their scoring."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from robustcli import verification
from robustcli.data import tasks
from robustcli.data.catalogue import Task, find_task
from robustcli.data.image_sets import IMAGE_SETS, ImageSet, find_image_set
from robustcli.data.own_task import outline
from robustcli.data.store import Store
from robustcli.errors import InputError
from robustcli.nets.recipe import EVALUATION_VERSION
from robustcli.records.manifest import Manifest
from robustcli.records.record import Job, Kind
from robustcli.runner import images
from robustcli.table_file import TableFile

Data = Task | ImageSet | TableFile


class Family(NamedTuple):
    find: Callable[[str], Data]
    is_here: Callable[[Any, Store], bool]
    fingerprint: Callable[[Any, Store], str]
    scoring_version: int
    # What a worker is sent if it lacks the dataset: files of the store, or else the user's. The job's table or its
    # dataset's name holds the absolute path of the latter, or of their common folder. `Site.name_here` translates it.
    files: Callable[[Any, Store], list[Path]]
    n_values: Callable[[Any], int]  # roughly, to guess time and memory


def _find_table(name: str) -> Task:
    if name in IMAGE_SETS or name.startswith("folder"):
        raise InputError(f"{name} is for networks. Trees take tables, and pairs of image classes such as mnist4v9.")
    return find_task(name)


def _n_values(task: Task) -> int:
    return task.source.n_features * sum(task.source.class_counts[label] for label in task.negative + task.positive)


FAMILIES: dict[Kind, Family] = {
    "trees": Family(
        find=_find_table,
        is_here=lambda task, store: store.has(task.source),
        fingerprint=tasks.fingerprint,
        scoring_version=verification.VERSION,
        files=lambda task, store: images.source_files(task.source, store),
        n_values=_n_values,
    ),
    "networks": Family(
        find_image_set, images.is_here, images.fingerprint, EVALUATION_VERSION, images.files, images.n_values
    ),
}


def family_of(kind: Kind, table: TableFile | None) -> Family:
    """The family that finds and reads a row's data."""
    if table is None:
        return FAMILIES[kind]
    return FAMILIES[kind]._replace(
        find=lambda name: table,
        is_here=lambda file, store: file.path.is_file(),
        fingerprint=lambda file, store: outline(file).fingerprint,
        files=lambda file, store: [file.path],
        n_values=lambda file: outline(file).n_values,
    )


def n_values(manifest: Manifest, row: str) -> int:
    family = family_of(manifest.kind, manifest.rows[row].table)
    return family.n_values(family.find(row))


def has_data(job: Job, store: Store) -> bool:
    """Whether this machine has just the data that the job was planned with."""
    family = family_of(job.kind, job.table)
    try:
        data = family.find(job.dataset)
        return family.is_here(data, store) and family.fingerprint(data, store) == job.fingerprint
    except (InputError, OSError):
        return False


def dataset_name(name: str, beside: Path = Path()) -> str:
    """The usual spelling of any dataset's name. A folder of images may be given by its bare path."""
    try:
        return find_task(name).name
    except InputError as unknown:
        try:
            return find_image_set(name, beside).name
        except InputError:
            if name.casefold().startswith("folder"):
                raise
            if (beside / name).is_dir():
                return find_image_set(f"folder:{name}", beside).name
            raise InputError(f"{unknown} For networks: {', '.join(IMAGE_SETS)}, folder:PATH.") from None
