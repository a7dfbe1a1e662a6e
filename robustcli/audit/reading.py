"""A user's table as the rows that a fitted model reads."""

from collections.abc import Iterable
from dataclasses import replace

from robustcli.data.tables import Table, match_features
from robustcli.errors import InputError
from robustcli.model.arrays import Floats, Ints
from robustcli.model.model import Model
from robustcli.verification.verify import read_labels


def with_columns(model: Model, table: Table, skipped: Iterable[str]) -> Model:
    """A model without column names takes the table's, in order."""
    if model.columns:
        return model
    others = {table.find(name) for name in skipped}
    names = tuple(name for name in table.names if name not in others)
    if len(names) != model.n_features:
        raise InputError(
            f"The model has {model.n_features} features and no column names, so it takes the columns of {table.path} "
            f"in order, but there are {len(names)}. Leave out any that it was not fitted on with --drop."
        )
    return replace(model, columns=names)


def rows_for(model: Model, table: Table) -> Floats:
    assert model.columns
    categories = {model.columns[feature]: known for feature, known in model.categories.items()}
    return model.encode(match_features(table, model.columns, categories))


def labels_for(model: Model, table: Table, target: str) -> Ints:
    """Class indices. A label that the model does not know is -1, unless that is so of all."""
    if table.find(target) in map(table.find, model.columns or ()):
        raise InputError(f"{target!r} is one of the model's own inputs. Name the column of classes with --target.")
    labels = table.labels(target, model.classes)
    if not set(labels.tolist()) & set(model.classes.tolist()):
        raise InputError(
            f"No label in {target!r} (such as {labels.tolist()[0]!r:.40}) is one of the model's classes, "
            f"{model.classes.tolist()!r:.80}. Check --target, or name numbered classes in order with --classes A,B."
        )
    return read_labels(model, labels, len(table))
