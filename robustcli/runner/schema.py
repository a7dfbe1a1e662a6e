"""What an experiment file may say."""

import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from robustcli.data.catalogue import find_task
from robustcli.errors import InputError, unknown_name
from robustcli.nets.recipe import divided
from robustcli.records.record import Kind, Parameters
from robustcli.runner.kinds import dataset_name
from robustcli.runner.method import Method
from robustcli.runner.methods import METHODS, find_method
from robustcli.runner.own import is_own, method_named, search_beside
from robustcli.table_file import TableFile
from robustcli.verification import DEFAULT_BUDGET

MAX_REPEATS = 1000
_LONGEST_LABEL = 40
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
_FOR_TREES_ONLY = ("folds", "budget", "curve_steps", "also", "check")


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError("Expected a number, not yes or no.")
    return value


def plain_value(value: Any) -> Any:
    """Pass on a value that a method parameter may take: one that JSON can hold."""
    if isinstance(value, dict) and all(isinstance(key, int | str) for key in value):
        return {key: plain_value(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain_value(item) for item in value]
    if not (value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))):
        raise InputError(
            "A parameter is a finite number, a word, true, false or null, or a list of those, "
            f"or a mapping from words or whole numbers to those; not {value}."
        )
    return value


def _method_name(name: str, info: ValidationInfo) -> str:
    if not is_own(name):
        return find_method(name).name
    if info.context:
        search_beside(info.context["file"])
    return method_named(name).name


def _dataset_name(name: str, info: ValidationInfo) -> str:
    return (info.context or {}).get("tables", {}).get(name.casefold()) or dataset_name(name, _folder(info))


def _folder(info: ValidationInfo) -> Path:
    return info.context["file"].parent if info.context else Path()


def _printable(label: str) -> str:
    if not label.isprintable():
        raise InputError("A label is one line of printable text.")
    return label


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _named(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


def _refuse_repeats(names: Iterable[str], remedy: str) -> None:
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise InputError(f"{name!r} is listed {count} times. {remedy}")


Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Distance = Annotated[float, Field(ge=0), BeforeValidator(_not_a_flag), BeforeValidator(divided)]
Repeats = Annotated[int, Field(ge=1, le=MAX_REPEATS), BeforeValidator(_not_a_flag)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(_not_a_flag)]
DatasetName = Annotated[str, AfterValidator(_dataset_name)]
MethodName = Annotated[str, AfterValidator(_method_name)]
PlainParameters = dict[str, Annotated[Any, AfterValidator(plain_value)]]
Label = Annotated[str, Field(min_length=1, max_length=_LONGEST_LABEL), AfterValidator(_printable)]
Words = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise InputError(f"Expected `key: value` lines, with keys from: {', '.join(cls.model_fields)}.")
        for key in data:
            if key not in cls.model_fields:
                raise unknown_name("key", str(key), cls.model_fields)
        return data


class DatasetEntry(_Section):
    name: DatasetName
    epsilon: Distance | None = None

    @property
    def table(self) -> TableFile | None:
        return None


class TableEntry(DatasetEntry):
    """A user's own table, with the reading options of `fit`."""

    name: Label
    file: Path
    target: str
    drop: Words = ()
    category: Words = ()
    number: Words = ()
    na: Words = ()
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None

    @property
    def table(self) -> TableFile:
        return TableFile(path=self.file, **self.model_dump(exclude={"file", "epsilon"}))

    @field_validator("file")
    @classmethod
    def _beside_the_experiment(cls, file: Path, info: ValidationInfo) -> Path:
        return (_folder(info) / file.expanduser()).resolve()

    @field_validator("name")
    @classmethod
    def _is_free(cls, name: str, info: ValidationInfo) -> str:
        try:
            find_task(name)
        except InputError:
            if info.context:  # `repeats` and `check`, which are read later, may name it
                info.context.setdefault("tables", {})[name.casefold()] = name
            return name
        raise InputError(f"{name!r} is one of the paper's datasets. Give your table another `name`.")


def _dataset_entry(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict) and value.keys() & {"file", "target"}:
        usual = {"name": Path(str(value.get("file"))).stem[:_LONGEST_LABEL]}
        return TableEntry.model_validate(usual | value, context=info.context)
    if isinstance(value, str) and value.casefold().endswith(_TABLE_SUFFIXES):
        raise InputError(f"Write a table of your own as {{file: {value}, target: COLUMN, epsilon: 0.05}}.")
    return _named(value)


class MethodEntry(_Section):
    name: MethodName
    label: Label | None = None
    parameters: PlainParameters = {}
    time_limit: Seconds | None = None  # an explicit null lifts the experiment's
    ceiling: bool = False
    repeats: dict[DatasetName, Repeats] = {}

    @field_validator("repeats", mode="before")
    @classmethod
    def _by_dataset(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            raise InputError("Give a method's repeats by dataset, such as {spam: 1, wine: 1}.")
        return value

    @property
    def method(self) -> Method:
        return method_named(self.name)

    @property
    def column(self) -> str:
        """What options and results.csv call this entry."""
        return self.label or (self.method.title if is_own(self.name) else self.name)

    @property
    def title(self) -> str:
        """What tables call it."""
        return self.label or self.method.title

    @model_validator(mode="after")
    def _valid_parameters(self) -> Self:
        # Building the model imports numba and scikit-learn, which `list` need not wait for.
        if self.parameters or is_own(self.name):
            self.method.validate(self.parameters)
        return self


class CheckException(_Section):
    """Another tolerance on some datasets. A side that is not given keeps the method's."""

    datasets: Annotated[list[DatasetName], BeforeValidator(_listed)] = Field(min_length=1)
    below: Distance | None = None
    above: Distance | None = None
    reason: str = Field(min_length=1)

    @model_validator(mode="after")
    def _changes_a_side(self) -> Self:
        if self.below is None and self.above is None:
            raise InputError("An exception needs `above`, `below` or both.")
        return self


class Check(_Section):
    tolerance: Distance
    exceptions: list[CheckException] = []

    @model_validator(mode="after")
    def _one_exception_each(self) -> Self:
        _refuse_repeats((name for exception in self.exceptions for name in exception.datasets), "Keep one exception.")
        return self


class Experiment(_Section):
    description: str = ""
    datasets: list[Annotated[DatasetEntry, BeforeValidator(_dataset_entry)]] = Field(min_length=1)
    methods: list[Annotated[MethodEntry, BeforeValidator(_named)]] = Field(min_length=1)
    parameters: PlainParameters = {}  # for every method that has them
    epsilon: Distance | None = None
    folds: Whole = Field(default=5, ge=2, le=100)
    repeats: Repeats = 5
    time_limit: Seconds | None = None
    seed: Whole = Field(default=0, ge=0, lt=2**32)
    budget: Whole = Field(default=DEFAULT_BUDGET, ge=1, lt=2**62)
    curve_steps: Annotated[Whole, Field(ge=2, le=1000)] | None = None
    also: list[Literal["accuracy", "undecided", "fit_seconds", "verify_seconds"]] = []
    published: Annotated[list[str], BeforeValidator(_listed)] = []
    check: dict[str, Check] = {}

    @property
    def kind(self) -> Kind:
        return self.methods[0].method.kind

    def parameters_of(self, entry: MethodEntry) -> Parameters:
        """What the file gives this entry."""
        shared = {name: value for name, value in self.parameters.items() if name in entry.method.parameter_names}
        return shared | entry.parameters

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if any(entry.method.kind != self.kind for entry in self.methods):
            raise InputError("Trees and networks are scored differently. Give each their own experiment file.")
        if self.kind == "networks" and (misplaced := [key for key in _FOR_TREES_ONLY if key in self.model_fields_set]):
            raise InputError(f"`{misplaced[0]}` is for trees. Networks are scored on the dataset's own test images.")
        if self.kind == "networks" and any(method.ceiling for method in self.methods):
            raise InputError("`ceiling` is for trees. Leave it out.")
        for entry in self.datasets:
            if entry.table and self.kind == "networks":
                raise InputError(f"{entry.name} is a table, and networks take images. Use tree methods for it.")
            if entry.table and entry.epsilon is None and self.epsilon is None:
                raise InputError(f"{entry.name} needs an `epsilon`: a share of each column's range, such as 0.05.")
        return self

    @model_validator(mode="after")
    def _shared_parameters_are_valid(self) -> Self:
        if self.parameters:
            names = [name for entry in self.methods for name in entry.method.parameter_names]
            if unknown := [name for name in self.parameters if name not in names]:
                raise unknown_name("parameter", unknown[0], names)
            for entry in self.methods:
                entry.method.validate(self.parameters_of(entry))
        return self

    @model_validator(mode="after")
    def _names_are_unambiguous(self) -> Self:
        _refuse_repeats(
            (entry.name for entry in self.datasets), "List each dataset once, or give a table another `name`."
        )
        _refuse_repeats((entry.column for entry in self.methods), "Give each its own `label`.")
        _refuse_repeats((entry.title for entry in self.methods), "Give each its own `label`.")
        for entry in self.methods:
            for other in METHODS.values():
                if other.name != entry.name and entry.column.casefold() in (other.name, other.title.casefold()):
                    raise InputError(f"{entry.column!r} is the name of another method. Choose another `label`.")
        columns = [*(entry.column for entry in self.methods), *METHODS]
        for name in self.check:
            if name not in columns:
                raise unknown_name("method under `check`", name, columns)
        return self
