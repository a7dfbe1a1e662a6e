"""`robust-boost fit`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from robustcli.cli import own_data as shared
from robustcli.cli.common import stderr
from robustcli.errors import InputError, printable
from robustcli.verification import DEFAULT_BUDGET

DEFAULT_METHOD = "boxboost"
_HOLD_OUT = "Held-out rows"


def _hold_out(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_HOLD_OUT)


def fit(
    data: shared.DataFile,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column of classes.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The JSON file to write.")],
    more_epsilons: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="A tree method from `list`.")] = DEFAULT_METHOD,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a parameter of the method.")
    ] = None,
    class_weight: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=WEIGHT", help="Or `balanced`, for rare classes. Repeatable.")
    ] = None,
    threshold: shared.Threshold = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="The class that a threshold is about.", show_default="1, or the rarer word"),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Of the hold-out and the model.")] = 0,
    budget: shared.Budget = DEFAULT_BUDGET,
    jobs: shared.Jobs = None,
    as_json: shared.AsJson = False,
    epsilon: shared.Epsilons = None,
    bounds: shared.Bounds = None,
    whole: shared.Whole = None,
    blank: shared.Blank = None,
    attacker: shared.Attacker = None,
    threat: shared.ThreatFile = None,
    test_size: Annotated[float, _hold_out("SHARE", "Of the rows.")] = 0.25,
    group: Annotated[str | None, _hold_out("COLUMN", "Keep each of its values on one side.")] = None,
    time: Annotated[str | None, _hold_out("COLUMN", "Hold out the latest rows.")] = None,
    test_data: Annotated[Path | None, _hold_out("FILE", "Train on all of DATA, and score on this.")] = None,
    drop: shared.Drop = None,
    category: shared.Categories = None,
    number: shared.Numbers = None,
    missing: shared.Missing = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
    dayfirst: shared.DayFirst = None,
) -> None:
    """Train a robust model on your table, prove it on held-out rows, and save it."""
    shared.refuse_to_overwrite([out], [data, test_data, threat])
    if test_data and (group or time):
        raise InputError(
            "With --test-data no rows are held out, so --group and --time do nothing. Use --drop for them."
        )
    if more_epsilons and not epsilon:
        raise InputError(f"Unexpected argument {more_epsilons[0]!r}. `fit` takes one data file.")
    stated = shared.stated_threat(threat, [*(epsilon or ()), *(more_epsilons or ())], bounds, whole, blank, attacker)
    if stated is None:
        raise InputError(
            "Say what the attacker may do, such as --epsilon 5% or --epsilon amount=-50, or --threat FILE."
        )

    from dataclasses import replace

    from robustcli.audit.doubts import repeats
    from robustcli.audit.fitting import Training
    from robustcli.audit.reading import labels_for, rows_for
    from robustcli.audit.rivals import beside_rivals
    from robustcli.data.tables import choose_features, hold_out, read_table
    from robustcli.model.file import save_model
    from robustcli.verification.verify import read_labels, verify_table

    chosen, parameters = _method(method, settings or [])
    reading: dict[str, Any] = {"sheet": sheet, "decimal": decimal, "dayfirst": dayfirst, "missing": missing or ()}
    table = read_table(data, **reading)
    y, exclude = table.labels(target), [name for name in (target, group, time) if name]
    features = choose_features(table, exclude=exclude, drop=drop or (), categories=category or (), numbers=number or ())
    for name, reason in features.left_out.items():
        stderr.print(f"Left out {printable(name)}: {reason}.")
    if test_data:
        test_table, how = read_table(test_data, **reading), f"of {test_data}"
        training = Training(features.frame, y, stated, positive)
    else:
        train, test = hold_out(table, y, share=test_size, group=group, time=time, seed=seed)
        how = f"held out by {group or time}" if group or time else "held out at random"
        training = Training(features.frame.iloc[train], y[train], stated, positive)
    weights: Any = "balanced" if class_weight == ["balanced"] else None
    if class_weight and not weights:
        weights = training.class_weights(shared.pairs("--class-weight", class_weight))

    stderr.print(f"Fitting {chosen.title} to {len(training.X):,} rows of {len(training.columns):,} columns.")
    if "n_jobs" in chosen.parameter_names:
        parameters.setdefault("n_jobs", jobs or -1)
    if "verbose" in chosen.parameter_names:
        parameters.setdefault("verbose", stderr.is_terminal)
    estimator = chosen.build(parameters, epsilon=training.threat, random_state=seed)
    model = training.fit(estimator, weights, threshold)
    model = replace(model, target=table.find(target), origin=chosen.title, missing_markers=table.markers)
    if test_data:
        X, labels = rows_for(model, test_table), labels_for(model, test_table, target)
    else:
        X, labels = model.encode(features.frame.iloc[test]), read_labels(model, y[test], len(test))
    del table, features
    result = verify_table(model, X, labels, training.threat, budget, jobs or -1)
    save_model(model, out)
    rivals = beside_rivals(result, training, weights, seed, jobs)
    print(json.dumps(rivals.as_json()) if as_json else "\n".join(rivals.describe(how)))
    stderr.print(
        *(rivals.caveats() if as_json else ()), *repeats(training.X, X), f"The model is saved as {out}.", sep="\n"
    )


def _method(name: str, settings: list[str]) -> tuple[Any, dict[str, Any]]:
    from robustcli.runner.methods import find_method
    from robustcli.strict_yaml import parse_setting

    method, parameters = find_method(name), {}
    if method.kind != "trees":
        raise InputError(f"{method.name} trains networks on images. Use a tree method, or `run` for networks.")
    for setting in settings:
        key, value = parse_setting(setting)
        key = key.removeprefix(f"{method.name}.")
        if key in ("epsilon", "random_state", "threshold", "class_weight"):
            raise InputError(f"Use --{'seed' if key == 'random_state' else key.replace('_', '-')}, not --set {key}.")
        parameters[key] = value
    method.validate(parameters)
    return method, parameters
