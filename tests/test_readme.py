import re
from pathlib import Path

from numpy.testing import assert_array_equal


def test_the_python_example_runs_and_its_attacks_are_real():
    (code,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "README.md").read_text("utf-8"), re.S)
    names = {}
    exec(code, names)
    result = names["result"]
    assert 0.5 < result.robust_accuracy < result.accuracy
    assert_array_equal(names["model"].predict(result.adversarial[result.broken]), 1 - names["y_test"][result.broken])
