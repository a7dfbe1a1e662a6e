"""A user's own class as a column."""

import sys
from pathlib import Path

import pandas as pd
import pytest

from robustcli.records.folder import Folder
from robustcli.runner import own

RUN = "run study/mine.yaml --out out --jobs 1"
MODULE = """
from sklearn.tree import DecisionTreeClassifier
from robustcli import FPRDTClassifier

class Shallow(DecisionTreeClassifier):
    def __init__(self, depths=(1,), class_weight=None, random_state=None):
        super().__init__(class_weight=class_weight, random_state=random_state)
        self.depths = depths

    def fit(self, X, y):
        from own_settings import EXTRA
        self.max_depth = self.depths.pop() + EXTRA
        return super().fit(X, y)

class Renamed(FPRDTClassifier):
    def __init__(self, **keywords):
        super().__init__(**keywords)

class Contrary(DecisionTreeClassifier):
    def predict(self, X):
        return 1 - super().predict(X)

class Needy(DecisionTreeClassifier):
    def __init__(self, size):
        self.size = size
"""
SHALLOW = "{name: 'own_trees:Shallow', parameters: {depths: [1, 2], class_weight: {0: 1, 1: 1}}}"


def forget():
    """Leave this process as a new one would be."""
    own._load.cache_clear()
    for name in ("own_trees", "own_settings"):
        sys.modules.pop(name, None)


@pytest.fixture(autouse=True)
def study(cli, monkeypatch):
    """The class is beside the experiment file, and a module that it imports is in the working folder."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("study").mkdir()
    Path("study/own_trees.py").write_text(MODULE)
    Path("own_settings.py").write_text("EXTRA = 0")
    yield
    forget()


def write(methods):
    Path("study/mine.yaml").write_text(f"datasets: [ionos]\nrepeats: 1\nfolds: 2\nmethods: [{methods}]")


def scores(method):
    return pd.read_csv("out/results.csv").query("method == @method").robust_accuracy.tolist()


def test_own_classes_on_workers_get_their_parameters_epsilon_and_seed(cli):
    plain = "{name: decision-tree, parameters: {max_depth: 2, min_samples_split: 2, min_samples_leaf: 1}}"
    write(f"{SHALLOW}, own_trees:Renamed, fprdt, {plain}")
    result = cli(f"{RUN} --jobs 2")
    assert result.status == 0, result.said
    assert scores("Shallow") == scores("decision-tree")
    assert scores("Renamed") == scores("fprdt")
    assert len(Folder(Path("out")).read().records) == 8  # the manifest, read back from JSON, gives the same keys


def test_an_edit_to_the_class_or_to_what_it_imports_runs_it_again(cli):
    write(SHALLOW)
    assert cli(RUN).status == 0
    forget()
    assert "2 already done" in cli(f"{RUN} --method shallow").said
    for file, text in {"own_settings.py": "EXTRA = 1", "study/own_trees.py": MODULE.replace("+", "*")}.items():
        Path(file).write_text(text)
        forget()
        assert "0 already done" in cli(RUN).said
    assert "0 already done" in cli(f"{RUN} --set depths=[3]").said


@pytest.mark.parametrize("command", ["table", "report"])
def test_reading_a_folder_never_imports_the_class(cli, command):
    write(SHALLOW)
    cli(RUN)
    forget()
    assert cli(f"{command} out").status == 0
    assert "own_trees" not in sys.modules


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("own_trees:Contrary", "Contrary cannot be verified: it replaces predict"),
        ("sklearn.svm:SVC", "SVC cannot be verified"),
        ("collections:OrderedDict", "OrderedDict"),
        ("own_trees:Needy", "Cannot build own_trees:Needy: TypeError"),
        ("own_trees:Shalow", "own_trees.py has no class Shalow"),
        ("own_treees:Shallow", "beside the experiment file"),
        ("own_broken:Shallow", "ZeroDivisionError"),
        ("study/own_trees.py:Shallow", "not of the form"),
        ("{name: 'own_trees:Shallow', parameters: {depth: 1}}", "Did you mean 'depths'"),
    ],
)
def test_a_method_that_cannot_work_is_refused_before_any_job(cli, method, message):
    Path("own_broken.py").write_text("1 / 0")
    write(method)
    result = cli(RUN)
    assert result.status == 2
    assert message in result.said
    assert not Path("out").exists()
