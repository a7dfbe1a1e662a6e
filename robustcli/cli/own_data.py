"""The options that `fit`, `predict`, `verify` and `show` share, and what they turn into."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robustcli.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from robustcli.audit.cut_off import CutOff
    from robustcli.data.tables import Table
    from robustcli.model.model import Model
    from robustcli.model.threat import Threat
    from robustcli.model.threat_model import ThreatModel

_THREAT, _FILE = "Threat model", "Reading the table"


def _probability(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise InputError(f"--threshold is a probability above 0 and below 1, such as 0.02; got {value:g}.")
    return value


def _many(flag: str, metavar: str, panel: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{text} Repeatable.", rich_help_panel=panel)


ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A file from `fit`, XGBoost's JSON or LightGBM's text.")
]
DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV, TSV, Parquet or xlsx file.")]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="P", callback=_probability, help="Predict the positive class from this probability on."),
]
Positive = Annotated[
    str | None, typer.Option(metavar="CLASS", help="The class that --threshold is about.", show_default="the second")
]
Budget = Annotated[int, typer.Option(metavar="N", min=0, help="Tree nodes that the proof of one row may visit.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, help="Threads to use.", show_default="all cores")]
Classes = Annotated[str | None, typer.Option(metavar="A,B", help="Names for a model's classes 0, 1, ...")]
Keep = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Copy it into the output. Repeatable.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

Epsilons = Annotated[
    list[str] | None,
    _many("--epsilon", "SPEC", _THREAT, "0.5, 5% or any, or COLUMN= one of those. +0.5 and -0.5 go one way."),
]
Bounds = Annotated[list[str] | None, _many("--bounds", "[COLUMN=]MIN:MAX", _THREAT, "Either end may be left out.")]
Whole = Annotated[list[str] | None, _many("--whole", "COLUMN", _THREAT, "It holds whole numbers only.")]
Blank = Annotated[list[str] | None, _many("--blank", "COLUMN", _THREAT, "Its cells may be emptied or filled.")]
Attacker = Annotated[list[str] | None, _many("--attacker", "CLASS", _THREAT, "Only its rows are moved.")]
ThreatFile = Annotated[
    Path | None, typer.Option("--threat", metavar="FILE", help="A threat model in YAML.", rich_help_panel=_THREAT)
]
RangesFrom = Annotated[
    Path | None,
    typer.Option(metavar="DATA", help="The training data, for radii in percent.", rich_help_panel=_THREAT),
]

Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook.", rich_help_panel=_FILE)]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help="A point or a comma.", rich_help_panel=_FILE)]
Missing = Annotated[list[str] | None, _many("--na", "WORD", _FILE, "It stands for an empty cell.")]
Drop = Annotated[list[str] | None, _many("--drop", "COLUMN", _FILE, "It is no feature.")]
Categories = Annotated[list[str] | None, _many("--category", "COLUMN", _FILE, "Use it as categories.")]
Numbers = Annotated[list[str] | None, _many("--number", "COLUMN", _FILE, "Use it as a number, whatever it looks like.")]
DayFirst = Annotated[
    bool | None, typer.Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.", rich_help_panel=_FILE)
]


def stated_threat(
    file: Path | None,
    epsilons: Iterable[str] | None,
    bounds: Iterable[str] | None,
    whole: Iterable[str] | None,
    blank: Iterable[str] | None,
    attacker: Sequence[str] | None = None,
) -> "ThreatModel | None":
    """The file's threat model with the options laid over it, or None if neither is given."""
    from robustcli.model.threat_model import ThreatModel, read_move

    rules: dict[str | None, dict[str, Any]] = {}  # None holds the rule for every column

    def state(column: str | None, option: str, **settings: Any) -> None:
        rule = rules.setdefault(column, {})
        if any(rule.get(key, value) != value for key, value in settings.items()):
            raise InputError(f"{option} gives {column or 'all columns'} two different values. Keep one.")
        rule |= settings

    for column, spec in map(_split, epsilons or ()):
        move = read_move(spec)
        ways = {"+": ["up"], "-": ["down"], "": ["down", "up"]}[move.sign]
        state(column, "--epsilon", **dict.fromkeys(ways, move._replace(sign="")))
    for column, spec in map(_split, bounds or ()):
        if spec.count(":") != 1:
            raise InputError(f"Cannot read --bounds {spec!r}. Write MIN:MAX, such as amount=0: or age=18:99.")
        state(column, "--bounds", **{key: end for key, end in zip(("min", "max"), spec.split(":"), strict=True) if end})
    for key, columns in (("whole", whole), ("blank", blank)):
        for name in columns or ():
            state(name, key, **{key: True})
    if not (file or rules or attacker):
        return None
    if not (file or epsilons or blank):
        raise InputError(
            "This threat model names no radius. Add --epsilon: the options never build on a threat stored in a model."
        )
    return ThreatModel.combine(file, rules, attacker)


def _split(spec: str) -> tuple[str | None, str]:
    column, equals, value = spec.rpartition("=")
    return column.strip() if equals else None, value.strip()


def refuse_to_overwrite(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Check before the work, which may be long."""
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if path.resolve() in taken:
            raise InputError(f"{path} would be overwritten, though this command also uses it. Name another file.")
        taken.append(path.resolve())


def open_model(
    path: Path,
    data: Path,
    threshold: float | None,
    positive: str | None,
    classes: str | None,
    skipped: Iterable[str],
    ranges_from: Path | None,
    **reading: Any,
) -> tuple["Model", "CutOff | None", "Table"]:
    """Load a model, at the cut-off in force, and the table that it is to be applied to."""
    from dataclasses import replace

    from robustcli.audit.classes import with_classes
    from robustcli.audit.cut_off import at_cut_off, cut_off_of
    from robustcli.audit.reading import rows_for, with_columns
    from robustcli.cli.common import stderr
    from robustcli.data.tables import read_table
    from robustcli.model.file import load_model
    from robustcli.model.threat import ranges_of

    loaded = with_classes(load_model(path), classes)
    cut_off = cut_off_of(loaded, threshold, positive)
    reading["missing"] = (*loaded.missing_markers, *(reading["missing"] or ()))
    table = read_table(data, **reading)
    model = with_columns(at_cut_off(loaded, cut_off) if cut_off and threshold else loaded, table, skipped)
    model = replace(model, missing_markers=table.markers)
    if not loaded.columns:
        stderr.print(f"The model has no column names, so it takes those of {data} in order.")
    if loaded.origin.startswith("XGBoost"):
        stderr.print("An XGBoost file does not store `missing=`. If you set it, use robustcli.save_model in Python.")
    if ranges_from:
        model = replace(model, ranges=ranges_of(rows_for(model, read_table(ranges_from, **reading))))
    return model, cut_off, table


def threat_in_force(model: "Model", stated: "ThreatModel | None") -> "Threat":
    from robustcli.cli.common import stderr
    from robustcli.verification.verify import threat_for

    threat = threat_for(model, stated)
    if stated and model.threat:
        stderr.print("The options replace the model's stored threat whole.")
    return threat


def row_names(table: "Table", kept: Iterable[str] | None) -> list[tuple[str, Any]]:
    """The columns by which an output's rows can be found in their file."""
    return [("line", table.lines), *((table.find(name), table.texts(name)) for name in kept or ())]


def write_rows(columns: Iterable[tuple[str, Any]], path: Path | None) -> None:
    from robustcli.files import write_text
    from robustcli.records.spreadsheet import columns_to_csv

    text = columns_to_csv(columns)
    print(text, end="") if path is None else write_text(path, text)


def check_figure_names(*paths: Path | None) -> None:
    for path in paths:
        if path and path.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError(f"Cannot tell a figure's format from {path}. End its name in .png, .pdf or .svg.")


def write_figure(figure: "Figure", path: Path) -> None:
    from robustcli.files import atomic
    from robustcli.report.figures.style import house_style

    with house_style(), atomic(path) as scratch:
        figure.savefig(scratch)


def pairs(option: str, given: Iterable[str] | None) -> Mapping[str, float]:
    """Read CLASS=NUMBER."""
    try:
        return {label.strip(): float(number) for label, number in (item.rsplit("=", 1) for item in given or ())}
    except ValueError:
        raise InputError(f"Write {option} as CLASS=NUMBER, once for each class.") from None
