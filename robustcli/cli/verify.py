"""`robust-boost verify`."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robustcli.cli import own_data as shared
from robustcli.cli.common import stderr
from robustcli.errors import InputError, printable
from robustcli.names import find_name
from robustcli.verification import DEFAULT_BUDGET

if TYPE_CHECKING:
    from robustcli.verification.result import Verification


def verify(
    model_file: shared.ModelFile,
    data: shared.DataFile,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of classes.", show_default="that of `fit`")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="CSV", help="Write each row's verdict, attack and smallest radius.")
    ] = None,
    radii: Annotated[bool, typer.Option(help="Whether --out has the smallest radii, which take longest.")] = True,
    keep: shared.Keep = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw robust accuracy against the radius.")] = None,
    regions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw a model of two columns with the rows' threat boxes.")
    ] = None,
    min_robust_accuracy: Annotated[float | None, typer.Option(metavar="SHARE", help="Exit with 1 under it.")] = None,
    min_robust_recall: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=SHARE", help="Exit with 1 under it. Repeatable.")
    ] = None,
    threshold: shared.Threshold = None,
    positive: shared.Positive = None,
    classes: shared.Classes = None,
    budget: shared.Budget = DEFAULT_BUDGET,
    jobs: shared.Jobs = None,
    as_json: shared.AsJson = False,
    epsilon: shared.Epsilons = None,
    bounds: shared.Bounds = None,
    whole: shared.Whole = None,
    blank: shared.Blank = None,
    attacker: shared.Attacker = None,
    threat: shared.ThreatFile = None,
    ranges_from: shared.RangesFrom = None,
    drop: shared.Drop = None,
    missing: shared.Missing = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
) -> None:
    """Prove each row of a table robust, or show the changes that flip it."""
    shared.refuse_to_overwrite([out, plot, regions], [model_file, data, threat, ranges_from])
    shared.check_figure_names(plot, regions)
    stated = shared.stated_threat(threat, epsilon, bounds, whole, blank, attacker)
    least_recalls = shared.pairs("--min-robust-recall", min_robust_recall)
    if not all(0 <= least <= 1 for least in (min_robust_accuracy or 0, *least_recalls.values())):
        raise InputError("A least robust accuracy or recall is a share from 0 to 1, such as 0.8.")

    from robustcli.audit import summary
    from robustcli.audit.cut_off import describe_cut_off
    from robustcli.audit.reading import labels_for, rows_for
    from robustcli.audit.threats import describe_threat
    from robustcli.verification.verify import verify_table

    reading, skipped = (
        {"sheet": sheet, "decimal": decimal, "missing": missing},
        [*(drop or ()), *filter(None, [target])],
    )
    model, cut_off, table = shared.open_model(
        model_file, data, threshold, positive, classes, skipped, ranges_from, **reading
    )
    if not (target := target or model.target):
        raise InputError("Name the column of classes with --target.")
    X, labels, names = rows_for(model, table), labels_for(model, table, target), shared.row_names(table, keep)
    gates = {find_name("class", label, model.classes.tolist()): least for label, least in least_recalls.items()}
    moves = shared.threat_in_force(model, stated)
    result = verify_table(model, X, labels, moves, budget, jobs or -1)
    failures = list(_failures(result, min_robust_accuracy, gates))

    if out:
        verdicts = summary.verdicts_by_row(result, radii=radii)
        shared.write_rows([*names, ("label", table.labels(target, model.classes)), *verdicts.items()], out)
    if plot or regions:
        from robustcli.audit.plots import draw_regions, plot_radii

        for path, draw in ((regions, draw_regions), (plot, plot_radii)):
            if path:
                shared.write_figure(draw(result), path)
    if as_json:
        print(json.dumps(summary.as_json(result, cut_off) | {"passed": not failures}))
        for caveat in summary.caveats(result):
            stderr.print(caveat)
    else:
        print(*describe_threat(result.threat, model), *describe_cut_off(cut_off), sep="\n")
        print(printable(f"Scores on {len(X):,} rows of {data}. Robust means proved."), end="\n\n")
        print(*summary.scores(result, {model.origin: (result.correct, result.robust)}), "", sep="\n")
        for line in (*summary.caveats(result), *summary.describe_attacks(result, table.lines)):
            print(line)
    if failures:
        stderr.print(*failures, sep="\n")
        raise typer.Exit(1)


def _failures(
    result: "Verification", least_accuracy: float | None, least_recalls: Mapping[Any, float]
) -> Iterator[str]:
    from robustcli.audit.summary import share

    if result.robust_accuracy < (least_accuracy or 0):
        yield f"Failed: the robust accuracy is {share(result.robust_accuracy)}, under {least_accuracy:g}."
    for label, least in least_recalls.items():
        if (recall := result.robust_recall.get(label)) is None:
            yield f"Failed: no row is of the class {printable(label)}, so its robust recall is not known."
        elif recall < least:
            yield f"Failed: the robust recall of {printable(label)} is {share(recall)}, under {least:g}."
