"""An experiment file and the command line's options, resolved and checked before any work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from robustcli.data.catalogue import Source
from robustcli.errors import InputError, unknown_name
from robustcli.nets import require_torch
from robustcli.nets.recipe import check_epsilon
from robustcli.records.record import Parameters
from robustcli.runner.experiment import find_experiment, read_experiment
from robustcli.runner.kinds import FAMILIES, Data, Family, dataset_name
from robustcli.runner.methods import METHODS, find_method
from robustcli.runner.own import is_own, search_beside
from robustcli.runner.own_tables import check_table
from robustcli.runner.published import PublishedCells, read_published
from robustcli.runner.schema import DatasetEntry, Experiment, MethodEntry, plain_value
from robustcli.strict_yaml import parse_setting
from robustcli.table_file import TableFile


@dataclass(frozen=True)
class Request:
    """What one `run` asks for: every one of `methods` on every one of `datasets`."""

    name: str
    experiment: Experiment
    datasets: dict[str, DatasetEntry]
    methods: dict[str, MethodEntry]  # by column
    overrides: dict[str, Parameters]  # from --set, by column
    published: PublishedCells
    forced: frozenset[str]  # the experiment's keys whose value, from the command line, outranks a method's own

    @property
    def family(self) -> Family:
        return FAMILIES[self.experiment.kind]

    @property
    def data(self) -> list[Data]:
        return [entry.table or self.family.find(name) for name, entry in self.datasets.items()]

    @property
    def tables(self) -> list[TableFile]:
        return [entry.table for entry in self.datasets.values() if entry.table]

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(dataset.source for dataset in self.data if dataset.source))

    def epsilon(self, dataset: DatasetEntry) -> float:
        """The entry's own, else the experiment's, else the paper's."""
        choices = (dataset.epsilon, self.experiment.epsilon, (dataset.table or self.family.find(dataset.name)).epsilon)
        return next(epsilon for epsilon in choices if epsilon is not None)

    def repeats(self, dataset: str, method: MethodEntry) -> int:
        usual = self.experiment.repeats
        return usual if "repeats" in self.forced else min(usual, method.repeats.get(dataset, usual))

    def time_limit(self, method: MethodEntry) -> float | None:
        own = "time_limit" in method.model_fields_set and "time_limit" not in self.forced
        return method.time_limit if own else self.experiment.time_limit


def make_request(
    name: str,
    *,
    datasets: Sequence[str] = (),
    methods: Sequence[str] = (),
    repeats: int | None = None,
    settings: Sequence[str] = (),
) -> Request:
    """Resolve `run`'s arguments. No `datasets` or `methods` means all of the file's."""
    path = find_experiment(name)
    values = dict(parse_setting(setting) for setting in settings)
    if repeats is not None:
        values["repeats"] = repeats
    keys = {key: values.pop(key) for key in Experiment.model_fields if key in values}
    experiment = read_experiment(path, keys)
    if "epsilon" in keys:  # the command line outranks the file, a dataset's own epsilon included
        plain = [entry.model_copy(update={"epsilon": None}) for entry in experiment.datasets]
        experiment = experiment.model_copy(update={"datasets": plain})

    listed = {entry.name: entry for entry in experiment.datasets}
    named = [_dataset_called(dataset, experiment.datasets) for dataset in datasets]
    chosen = [entry for method in methods for entry in _entries_called(method, experiment.methods)]
    for entry in chosen:
        if entry.method.kind != experiment.kind:
            raise InputError(
                f"{entry.name} is for {entry.method.kind}, and {path.stem} for {experiment.kind}. See `list`."
            )
    request = Request(
        name=path.stem,
        experiment=experiment,
        datasets={entry.name: listed.get(entry.name, entry) for entry in named} or listed,
        methods={entry.column: entry for entry in chosen or experiment.methods},
        overrides=_parameter_overrides(values, experiment, chosen),
        published=read_published(experiment.published, path.parent),
        # A change of repeats for the whole table must not multiply the cost of its dearest cells.
        forced=frozenset(keys if datasets and methods else keys.keys() - {"repeats"}),
    )
    radii = [request.epsilon(entry) for entry in request.datasets.values()]  # which refuses data of the other kind
    for table in request.tables:
        check_table(table, experiment.folds, {column: _unfitted(request, column) for column in request.methods})
    if experiment.kind == "networks":
        require_torch()
        check_epsilon(max(radii))
        search_beside(path)  # for a user's network
    return request


def _unfitted(request: Request, column: str) -> Any:
    entry = request.methods[column]
    parameters = request.experiment.parameters_of(entry) | request.overrides[column]
    return entry.method.build(parameters, epsilon=0.0, random_state=0)


def _dataset_called(name: str, entries: Sequence[DatasetEntry]) -> DatasetEntry:
    tables = {entry.name.casefold(): entry for entry in entries if entry.table}
    try:
        return tables.get(name.casefold()) or DatasetEntry(name=dataset_name(name))
    except InputError as unknown:
        if not tables:
            raise
        raise InputError(f"{unknown} Your tables: {', '.join(entry.name for entry in tables.values())}.") from None


def _entries_called(name: str, entries: Sequence[MethodEntry]) -> list[MethodEntry]:
    """The entry with this label; else every entry of this method; else the method with its defaults."""
    labels = {entry.column: entry for entry in entries if entry.column != entry.name}
    if labelled := [entry for label, entry in labels.items() if label.casefold() == name.casefold()]:
        return labelled
    if is_own(name):
        if own := [entry for entry in entries if entry.name == name]:
            return own
        raise InputError(f"{name} is not in the experiment file. Add it under `methods`.")
    try:
        method = find_method(name).name
    except InputError:
        raise unknown_name("method", name, [*METHODS, *labels]) from None
    return [entry for entry in entries if entry.name == method] or [MethodEntry(name=method)]


def _parameter_overrides(
    values: dict[str, Any], experiment: Experiment, chosen: Sequence[MethodEntry]
) -> dict[str, Parameters]:
    """Give `parameter` to every entry that has it and then, so that it wins, `method.parameter` to that method."""
    entries = [*experiment.methods, *chosen]
    overrides: dict[str, Parameters] = {entry.column: {} for entry in entries}
    for key in sorted(values, key=lambda key: "." in key):
        method, _, parameter = key.rpartition(".")
        if method:
            targets = _entries_called(method, entries)
            if targets[0].column not in overrides:
                raise InputError(f"--set {key}: {method} is not in this experiment. Add --method {method}.")
        else:
            targets = [entry for entry in entries if parameter in entry.method.parameter_names]
            if not targets:
                parameters = [name for entry in entries for name in entry.method.parameter_names]
                raise unknown_name("--set key", key, [*Experiment.model_fields, *parameters])
        for entry in targets:
            overrides[entry.column][parameter] = plain_value(values[key])
    for entry in chosen or entries:
        if overrides[entry.column]:
            entry.method.validate(experiment.parameters_of(entry) | overrides[entry.column])
    return overrides
