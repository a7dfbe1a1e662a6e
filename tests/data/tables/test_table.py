import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustcli.errors import InputError


@pytest.mark.parametrize(("separator", "mark", "missing"), [(",", ".", "NA"), (";", ",", "NA"), (";", ",", " - ")])
def test_numbers_are_rounded_as_python_rounds_them(column, separator, mark, missing):
    rng = np.random.default_rng(0)
    typed = [f"{value:.25e}" for value in rng.normal(size=500) * 10.0 ** rng.integers(-300, 300, 500)]
    typed += ["9007199254740993", "2.2250738585072011e-308", "1.00000000000000011102230246251565404236316680908203126"]
    values, is_word = column([*(text.replace(".", mark) for text in typed), missing], separator=separator).numbers("x")
    assert_array_equal(values, [*map(float, typed), np.nan])
    assert not is_word.any()


@pytest.mark.parametrize(
    ("cells", "separator", "decimal", "expected"),
    [
        (["1,234", "5"], ",", ".", [1234, 5]),
        (["1,234", "5"], ";", ",", [1.234, 5]),
        (["1.234", "5"], ";", ",", [1234, 5]),
        (["1.234", "5"], ",", None, [1.234, 5]),
        (["1,234", "0,123"], ";", None, [1.234, 0.123]),
        (["1,234", "1,234,567", "1,23,456"], ",", None, [1234, 1234567, 123456]),
        (["1\u00a0234,5", "−2", "+3"], ";", None, [1234.5, -2, 3]),
    ],
)
def test_decimal_marks(column, cells, separator, decimal, expected):
    assert column(cells, separator=separator, decimal=decimal).numbers("x")[0].tolist() == expected


@pytest.mark.parametrize("text", ['y,x\na,5\nb,"1,234"', "y;x\na;5\nb;1.234", 'y,x\n0.5,"1,5"\n0.7,1.234'])
def test_an_ambiguous_number_is_not_guessed(read, text):
    with pytest.raises(InputError, match=r"line 3, column 'x': '1.234' .*--decimal"):
        read(text).numbers("x")


def test_finding_columns(read):
    table = read("Card Type,rate,Rate\na,1,2\n")
    assert [table.find(name) for name in (" card_type", "rate", "Rate")] == ["Card Type", "rate", "Rate"]
    with pytest.raises(InputError, match="any of 'rate', 'Rate'"):
        table.find("RATE")
    with pytest.raises(InputError, match="Did you mean 'Card Type'"):
        table.find("cardtyp")


@pytest.mark.parametrize(
    ("cells", "classes", "expected"),
    [
        (["1", "-1.0", " 1"], None, [1, -1, 1]),
        (["1,0", "0,0"], None, [1, 0]),
        (["TRUE", "false"], None, [True, False]),
        (["fraud ", "Fraud", "Fraud", "None"], None, ["Fraud", "Fraud", "Fraud", "None"]),
        (["1.0", "0"], ["0", "1"], ["1", "0"]),
        (["1", "0"], [0.0, 1.0], [1.0, 0.0]),
        (["TRUE", "0"], np.array([False, True]), [True, False]),
        (["1", "2"], np.array([0, 1]), [1, 2]),
        (["1", "other"], [0, 1], [1, "other"]),
        (["FRAUD", "a", "A"], ["fraud", "a", "A"], ["fraud", "a", "A"]),
    ],
)
def test_labels(column, cells, classes, expected):
    assert repr(column(cells).labels("x", classes).tolist()) == repr(expected)


@pytest.mark.parametrize("cells", [["a", ""], ["a", "?"], ["1", "NA"]])
def test_a_missing_label_names_its_line(column, cells):
    with pytest.raises(InputError, match=r"line 3.*no class label"):
        column(cells).labels("x")
