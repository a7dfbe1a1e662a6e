import re
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal


def run_example(page):
    (code,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / page).read_text("utf-8"), re.S)
    exec(code, names := {})
    return names


def test_the_example_of_networks_runs(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    assert len(run_example("docs/networks.md")["net"].members) == 2


def test_the_python_example_runs_and_its_attacks_are_real():
    names = run_example("README.md")
    result = names["result"]
    assert 0.5 < result.robust_accuracy < result.accuracy
    assert_array_equal(names["model"].predict(result.adversarial[result.broken]), 1 - names["y_test"][result.broken])
