from pathlib import Path

from robustcli.records.folder import Folder
from robustcli.report.figures.style import house_style
from robustcli.report.figures.training import training_errors

RUN = "run training-error --out out --jobs 1 --dataset bank --method fprdt --method pradaboost --set n_estimators=4"


def test_curves_go_from_a_run_to_its_figures_and_cost_one_job_a_cell(cli):
    cli(f"{RUN} --set curve_steps=null")
    assert "8 already done, 2 to run" in cli(RUN).said
    result = cli("report out")
    assert result.status == 0
    stems = {Path(line).stem for line in result.out.splitlines()}
    assert stems == {"training-error-splits", "training-error-rounds", "running-time", "report"}

    results = Folder(Path("out")).read()
    tree, boosted = (record.curve for record in results.records.values() if record.curve)
    with house_style():
        splits, rounds = (picture.figure.axes[0].lines for picture in training_errors(results))
    assert [list(line.get_ydata()) for line in (*splits, *rounds)] == [tree.errors, boosted.errors, boosted.bounds]
    assert tree.errors == sorted(tree.errors, reverse=True)
    assert boosted.steps == [1, 2, 3, 4]
