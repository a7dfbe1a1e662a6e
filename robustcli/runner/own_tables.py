"""Checking a user's table against an experiment's methods before the first job, and saying how it was read."""

from collections.abc import Iterator, Mapping
from typing import Any

from robustcli.data.own_task import outline
from robustcli.errors import InputError, printable
from robustcli.table_file import TableFile


def check_table(file: TableFile, folds: int, models: Mapping[str, Any]) -> None:
    """Refuse a table that cannot be split, or that one of the unfitted `models`, by column, cannot take."""
    from sklearn.utils import get_tags  # slow to import

    found = outline(file)
    n_classes, (rarest, size) = len(found.class_sizes), min(found.class_sizes.items(), key=lambda item: item[1])
    if n_classes < 2:
        raise InputError(f"{file.path} has only the class {rarest!r:.40}. Add rows of another, or check `target`.")
    if size < folds:
        raise InputError(
            f"{file.path} has {size} row(s) of the class {rarest!r:.40} (one of {n_classes:,}), too few for {folds} "
            "folds. Add rows of it or delete them, lower `folds`, or check `target`."
        )
    tags = {column: get_tags(model) for column, model in models.items() if hasattr(model, "__sklearn_tags__")}
    binary = [column for column, tag in tags.items() if tag.classifier_tags and not tag.classifier_tags.multi_class]
    complete = [column for column, tag in tags.items() if not tag.input_tags.allow_nan]
    for unfit, trait in (
        (n_classes > 2 and binary, f"{n_classes} classes"),
        (found.has_missing and complete, "missing cells"),
    ):
        if unfit:
            raise InputError(
                f"{file.name} has {trait}, which {', '.join(unfit)} cannot take. "
                "Choose other methods with --method, or other datasets with --dataset."
            )


def describe_table(file: TableFile) -> Iterator[str]:
    found = outline(file)
    for column, reason in found.left_out.items():
        yield f"{file.name}: left out {printable(column)}: {reason}."
    if found.frozen:
        yield f"{file.name}: categories, which the attacker cannot change: {printable(', '.join(found.frozen))}."
