import pytest

from robustcli.data.catalogue import TASKS
from robustcli.data.store import Store
from robustcli.errors import InputError
from robustcli.records.manifest import Tolerance
from robustcli.runner.plan import plan
from robustcli.runner.request import make_request

BASE = "datasets: [ionos]\nmethods: [decision-tree]\n"


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "mine.yaml").write_text(text, encoding=encoding)
        return str(tmp_path / "mine.yaml")

    return write


@pytest.mark.parametrize("name", ["quickstart", "fprdt-trees", "fprdt-ensembles"])
def test_bundled_experiments_have_a_published_value_for_every_cell(name):
    request = make_request(name)
    assert request.experiment.check
    titles = [entry.title for entry in request.methods.values() if entry.name != "advboost"]  # not in the paper's table
    for dataset in request.datasets:
        assert all((dataset.casefold(), title.casefold()) in request.published for title in titles)


@pytest.mark.parametrize(("name", "cells"), [("mce", 60), ("mrboost-nn", 44)])
def test_every_published_value_of_networks_finds_its_method_and_the_small_runs_have_the_same_rows(name, cells):
    pytest.importorskip("torch")
    full, small = (plan(make_request(experiment), Store(), None) for experiment in (name, f"{name}-small"))
    assert sum(len(values) for cell in full.cells for values in cell.published_stages.values()) == cells
    assert not any(column.changed for column in full.columns.values())
    assert list(small.columns) == list(full.columns)


@pytest.mark.parametrize("name", ["fprdt-trees", "fprdt-ensembles"])
def test_the_papers_tables_have_all_its_tasks(name):
    assert list(make_request(name).datasets) == list(TASKS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Expected `key: value`"),
        ("datasets: [ionos]", "methods: This key is required"),
        (BASE + "repeets: 2", "Did you mean 'repeats'"),
        (BASE + "folds: 2\nfolds: 3", "line 4.*'folds' appears twice"),
        (BASE + "folds: 1", "folds: .*greater than or equal to 2"),
        (BASE + "epsilon: .nan", "epsilon: "),
        (BASE + "epsilon: .inf", "epsilon: "),
        (BASE + "epsilon: yes", "Expected a number"),
        (BASE + "seed: [", "not valid YAML"),
        (BASE + "seed: 2024-13-45", "not valid YAML"),
        (BASE + "seed: !!python/name:os.getcwd", "not valid YAML"),
        (BASE + "seed: &one 1\nrepeats: *one", "aliases"),
        (BASE + "published: nowhere.csv", "no file"),
        (BASE + "check: {fprdtt: {tolerance: 0.1}}", "Did you mean 'fprdt'"),
        (BASE + "check: {fprdt: {tolerance: 0.1, exceptions: [{datasets: ionos, above: 1}]}}", "reason.*required"),
        ("datasets: [ionoss]\nmethods: [fprdt]", "datasets > item 1.*Did you mean 'ionos'"),
        ("datasets: [ionos, IONOS]\nmethods: [fprdt]", "listed 2 times"),
        ("datasets: [ionos]\nmethods: [fprdt, FPRDT]", "its own `label`"),
        ("datasets: [ionos]\nmethods: [{name: adaboost, label: PRAdaBoost}]", "name of another method"),
        ("datasets: [ionos]\nmethods: [{name: adaboost, parameters: {max_dept: 2}}]", "Did you mean 'max_depth'"),
        ("datasets: [ionos]\nmethods: [{name: adaboost, parameters: {max_depth: -2}}]", "'max_depth' parameter"),
        ("datasets: [ionos]\nmethods: [{name: fprdt, parameters: {epsilon: 0.1}}]", "not set per method"),
        ("datasets: [ionos]\nmethods: [{name: fprdt, repeats: 1}]", "repeats by dataset"),
        ("datasets: [ionos]\nmethods: [{name: fprdt, repeats: {spamm: 1}}]", "Did you mean 'spam'"),
        ("datasets: [mnist]\nmethods: [{name: at, ceiling: true}]", "`ceiling` is for trees"),
        pytest.param(BASE + "seed: " + "[" * 2000, "not valid YAML", id="deep"),
        pytest.param(BASE + "#" * 1_000_000, "over the limit", id="large"),
    ],
)
def test_bad_files_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        make_request(write(text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"datasets": ["spamm"]}, "Did you mean 'spam'"),
        ({"methods": ["fprdtt"]}, "Did you mean 'fprdt'"),
        ({"repeats": 0}, "command line: repeats"),
        ({"settings": ["n_estimator=3"]}, "Did you mean 'n_estimators'"),
        ({"settings": ["fprdt.n_estimators=3"]}, "Unknown fprdt parameter"),
        ({"settings": ["adaboost.n_estimators=3"]}, "Add --method adaboost"),
        ({"settings": ["n_estimators=many"]}, "Bad parameter for pradaboost"),
        ({"settings": ["max_depth"]}, "KEY=VALUE"),
        ({"settings": ["max_depth=[1, 2]"]}, "Bad parameter for fprdt"),
        ({"settings": ["max_depth=[.inf]"]}, "a finite number"),
        ({"settings": ["time_limit=0"]}, "time_limit: .*greater than 0"),
        ({"methods": ["mine:Tree"]}, "Add it under `methods`"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        make_request("quickstart", **options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(write, encoding):
    assert make_request(write(BASE.replace("\n", "\r\n") + "budget: 1e3", encoding)).experiment.budget == 1000


def test_set_reaches_keys_and_parameters():
    settings = ["fprdt.max_depth=None", "max_depth=4", "n_estimators=10", "folds=3"]
    request = make_request("quickstart", settings=settings)
    assert request.experiment.folds == 3
    assert request.overrides == {
        "fprdt": {"max_depth": None},
        "pradaboost": {"max_depth": 4, "n_estimators": 10},
        "decision-tree": {"max_depth": 4},
    }


def test_methods_are_chosen_by_label_or_name(write):
    path = write("datasets: [ionos]\nmethods: [{name: fprdt, label: Shallow}, {name: fprdt, label: Deep}]")
    assert list(make_request(path, methods=["shallow"]).methods) == ["Shallow"]
    assert list(make_request(path, methods=["FPRDT", "Random forests"]).methods) == ["Shallow", "Deep", "random-forest"]


def test_published_cells_and_tolerances_reach_the_manifest(write):
    path = write("""
        datasets: [ionos, breast, {name: bank, epsilon: 0.01}]
        methods: [decision-tree]
        published: fprdt-trees
        check:
          decision-tree: {tolerance: 0.015, exceptions: [{datasets: [BREAST], above: 0.05, reason: Why.}]}
    """)
    ionos, breast, bank = plan(make_request(path), Store(), None).cells
    assert (ionos.published.mean, ionos.published.verdict, ionos.published.reference) == (0.31, "win", "fprdt")
    assert ionos.tolerance == Tolerance(below=0.015, above=0.015)
    assert breast.tolerance == Tolerance(below=0.015, above=0.05, reason="Why.")
    assert bank.published is None  # the paper's is for another epsilon


def test_a_users_own_published_cells(write, tmp_path):
    path = write(BASE + "epsilon: 0.01\npublished: theirs.csv")
    (tmp_path / "theirs.csv").write_text("dataset,method,mean,epsilon\nionos,decision-tree,0.7,0.01\n")
    assert plan(make_request(path), Store(), None).cells[0].published.mean == 0.7
    (tmp_path / "theirs.csv").write_text("dataset,method,mean\nionos,decision-tree,70\n")
    with pytest.raises(InputError, match=r"theirs\.csv, line 2: mean"):
        make_request(path)
