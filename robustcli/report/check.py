"""The reproduction check: are our cells all there, and as near the published ones as the experiment demands?"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from robustcli.records.folder import Results
from robustcli.report.networks.notes import gaps
from robustcli.report.networks.sheet import Sheet
from robustcli.report.scores import collect

_ROUNDING = 1e-9


@dataclass(frozen=True)
class CheckOutcome:
    passed: bool
    messages: list[str]


def check(results: Results) -> CheckOutcome:
    """Judge every cell of this folder's table. With undecided rows, both ends must be within tolerance."""
    manifest = results.manifest
    failures, skipped, compared, fold_counts = [], [], 0, set()
    exceptions = defaultdict(list)
    for cell in manifest.cells:
        scores, title = collect(results, cell), manifest.columns[cell.column].title
        name = f"{title} on {manifest.rows[cell.row].title}"
        if scores.timed_out and cell.tolerance is None and not (scores.failed or scores.pending):
            skipped.append(f"Accepted, as it has no tolerance: {name}: {scores.shortfall}.")
        elif scores.shortfall or scores.mean is None or scores.upper is None:
            failures.append(f"FAIL {name} is missing: {scores.shortfall}.")
        elif (tolerance := cell.tolerance) is None:
            continue
        elif cell.published is None or (published := cell.published.mean) is None:
            skipped.append(f"Not compared: {name} has no published value.")
        else:
            compared += 1
            fold_counts.add(scores.expected)
            allowed = f"-{tolerance.below:g} to +{tolerance.above:g}"
            if tolerance.reason:
                exceptions[title, allowed, tolerance.reason].append(cell.row)
            too_low = published - scores.mean > tolerance.below + _ROUNDING
            if too_low or scores.upper - published > tolerance.above + _ROUNDING:
                ours = scores.mean if too_low else scores.upper
                end = "" if scores.mean == scores.upper else f" {'without' if too_low else 'with'} its undecided rows"
                failures.append(
                    f"FAIL {name}: {ours:.4f}{end} is {ours - published:+.4f} from the published {published:.4f}; "
                    f"the tolerance is {allowed}."
                )

    for row, column in product(manifest.rows, manifest.columns):
        if (row, column) not in manifest.jobs:
            failures.append(f"FAIL {manifest.columns[column].title} on {manifest.rows[row].title} is missing: not run.")

    messages = [
        f"Exception for {title} on {', '.join(rows)} ({allowed}): {reason}"
        for (title, allowed, reason), rows in exceptions.items()
    ]
    messages += [*skipped, *failures]
    scope = f"The whole experiment has {manifest.cells_with_tolerance} cell(s) with a tolerance."
    if failures:
        messages.append(f"Check failed: {len(failures)} cell(s) missing or outside their tolerance. {scope}")
    elif not compared:
        messages.append(
            "Check failed: nothing could be checked. No cell here has both a published value and a tolerance; "
            "see `published` and `check` in the experiment file."
        )
    else:
        folds = " or ".join(map(str, sorted(fold_counts)))
        messages.append(f"Check passed: {compared} cell(s) of {folds} folds are within their tolerance. {scope}")
    return CheckOutcome(passed=compared > 0 and not failures, messages=messages)


def check_networks(sheet: Sheet) -> CheckOutcome:
    """Only that every job has finished: the paper gives no spread from which a tolerance could be set."""
    failures = [f"FAIL {gap}" for gap in gaps(sheet, sheet.results.manifest.cells)]
    verdict = "Check failed." if failures else "Check passed: every job has finished. No accuracy was compared."
    return CheckOutcome(passed=not failures, messages=[*failures, verdict])
