"""`robust-boost predict`."""

from pathlib import Path
from typing import Annotated

import typer

from robustcli.cli import own_data as shared
from robustcli.cli.common import stderr
from robustcli.verification import DEFAULT_BUDGET


def predict(
    model_file: shared.ModelFile,
    data: shared.DataFile,
    out: Annotated[Path | None, typer.Option(metavar="CSV", help="Where to write.", show_default="the screen")] = None,
    keep: shared.Keep = None,
    threshold: shared.Threshold = None,
    positive: shared.Positive = None,
    classes: shared.Classes = None,
    budget: shared.Budget = DEFAULT_BUDGET,
    jobs: shared.Jobs = None,
    epsilon: shared.Epsilons = None,
    bounds: shared.Bounds = None,
    whole: shared.Whole = None,
    blank: shared.Blank = None,
    threat: shared.ThreatFile = None,
    ranges_from: shared.RangesFrom = None,
    drop: shared.Drop = None,
    missing: shared.Missing = None,
    sheet: shared.Sheet = None,
    decimal: shared.Decimal = None,
) -> None:
    """Predict each row, and say whether the prediction is proved stable under the model's threat."""
    shared.refuse_to_overwrite([out], [model_file, data, threat, ranges_from])
    stated = shared.stated_threat(threat, epsilon, bounds, whole, blank)

    import numpy as np

    from robustcli.audit.cut_off import describe_cut_off
    from robustcli.audit.doubts import doubts
    from robustcli.audit.reading import rows_for
    from robustcli.audit.threats import describe_threat
    from robustcli.model.predictor import evaluate
    from robustcli.threads import in_threads
    from robustcli.verification.verify import verify_table

    reading = {"sheet": sheet, "decimal": decimal, "missing": missing}
    model, cut_off, table = shared.open_model(
        model_file, data, threshold, positive, classes, drop or (), ranges_from, **reading
    )
    X, columns = rows_for(model, table), shared.row_names(table, keep)
    parts = in_threads(lambda k, n: evaluate(model.trees, np.array_split(X, n)[k]), jobs or -1)
    scores, predicted = map(np.concatenate, zip(*parts, strict=True))
    columns.append(("prediction", model.classes[predicted]))
    notes = list(describe_cut_off(cut_off))
    if stated or model.threat:
        # A row's class is not known here, so any row may be the attacker's.
        moves = shared.threat_in_force(model, stated)._replace(movers=np.ones(len(model.classes), np.bool_))
        result = verify_table(model, X, predicted, moves, budget, jobs or -1)
        stable, moves = result.robust, result.threat
        columns.append(("stable", stable))
        notes += [*describe_threat(moves, model), f"{stable.sum():,} of {len(X):,} predictions are proved stable."]
        notes += doubts(model, X, moves)
    else:
        notes.append("This model holds no threat model. Give --epsilon to learn which predictions are stable.")
    probabilities = model.link.probabilities(scores)
    columns += [(f"probability_{label}", probabilities[:, index]) for index, label in enumerate(model.classes)]
    shared.write_rows(columns, out)
    stderr.print(*notes, sep="\n")
