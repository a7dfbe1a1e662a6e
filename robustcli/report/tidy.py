"""Tables for programs and spreadsheets: CSV with one line per cell and one number per field."""

from collections.abc import Iterator

from robustcli.records.spreadsheet import to_csv
from robustcli.report.comparison import Comparison
from robustcli.report.significance import TEST_NAMES

_OURS = ("dataset", "method", "mean", "std", "verdict", "upper", "folds", "p_value", "wins", "ties", "losses")
_PAPER = ("paper_mean", "paper_std", "paper_verdict", "difference")
_CONTEXT = ("epsilon", "metric", "reference", "test", "note")


def to_tidy_csv(comparison: Comparison) -> str:
    header = (*_OURS, *(_PAPER if comparison.paper else ()), *_CONTEXT)
    context = {
        "metric": comparison.metric,
        "reference": comparison.manifest.columns[comparison.reference].title,
        "test": TEST_NAMES[comparison.test],
    }
    lines = (line | context for part in (_cells, _ceilings, _averages, _tallies) for line in part(comparison))
    return to_csv(header, ({name: line.get(name) for name in header} for line in lines))


def _cells(comparison: Comparison) -> Iterator[dict[str, object]]:
    for (row, column), scores in comparison.scores.items():
        line: dict[str, object] = {
            "dataset": row,
            "method": comparison.manifest.columns[column].title,
            "epsilon": comparison.manifest.rows[row].epsilon,
            "mean": scores.mean,
            "std": scores.std,
            "upper": scores.upper,
            "folds": len(scores.low),
        }
        remarks = ["N/A" if scores.not_available else "", scores.shortfall]
        if scores.low != scores.high:
            remarks.append("undecided rows: the true mean is between mean and upper")
        if verdict := comparison.verdicts.get((row, column)):
            line.update(verdict=verdict.outcome, p_value=verdict.p_value)
            remarks.append("the verdict depends on the undecided rows" if verdict.unsettled else "")
        if published := scores.cell.published:
            line.update(_beside(scores.mean, published.mean), paper_std=published.std)
            line.update(paper_verdict=comparison.published_outcome(row, column))
        yield line | {"note": "; ".join(filter(None, remarks))}


def _ceilings(comparison: Comparison) -> Iterator[dict[str, object]]:
    for row, bound in comparison.ceilings.items():
        yield {"dataset": row, "method": "Ceiling", "mean": bound, "epsilon": comparison.manifest.rows[row].epsilon}


def _averages(comparison: Comparison) -> Iterator[dict[str, object]]:
    for name, column in comparison.manifest.columns.items():
        mean, upper = comparison.average(name)
        paper = _beside(mean, comparison.published_average(name))
        yield {"dataset": "Average", "method": column.title, "mean": mean, "upper": upper, **paper}


def _tallies(comparison: Comparison) -> Iterator[dict[str, object]]:
    for name, column in comparison.manifest.columns.items():
        if name != comparison.reference:
            tally = comparison.tally(name)
            forfeits = tally.total() - comparison.tally(name, forfeits=False).total()
            yield {
                "dataset": "Win/Tie/Loss",
                "method": column.title,
                "wins": tally["win"],
                "ties": tally["tie"],
                "losses": tally["loss"],
                "note": f"{forfeits} decided by an N/A cell" if forfeits else "",
            }


def _beside(ours: float | None, published: float | None) -> dict[str, float | None]:
    return {"paper_mean": published, "difference": None if ours is None or published is None else ours - published}
