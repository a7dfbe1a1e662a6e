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


@pytest.mark.parametrize("seed", range(40))
def test_each_cell_is_read_as_python_reads_it_wherever_the_odd_ones_are(read, seed):
    rng = np.random.default_rng(seed)
    spellings = ["{:.0f}", "{:.4f}", "{!r}", "{:.17e}"]
    columns = [list(map(rng.choice(spellings).format, rng.normal(0, 1e3, 300).tolist())) for _ in range(30)]
    for cells in columns[seed % 2 :: 7]:
        for row in rng.integers(300, size=rng.integers(4)):
            cells[row] = str(rng.choice(["", " ", "NA", "-", "word", " 2.5", "7\u00a0", "-0.0", "-999"]))
    missing = ["-999"] * (seed % 3 == 0)
    lines = [",".join(f"x{index}" for index in range(30)), *map(",".join, zip(*columns, strict=True))]
    table = read("\n".join(lines), missing=missing)
    for name, cells in zip(table.names, columns, strict=True):
        values, is_word = table.numbers(name)
        expected = [np.nan if cell in ["", " ", "NA", "-", "word", *missing] else float(cell) for cell in cells]
        assert repr(values.tolist()) == repr(expected)
        assert is_word.tolist() == [cell == "word" for cell in cells]


@pytest.mark.parametrize("row", [0, 150])
@pytest.mark.parametrize(("cell", "marks"), [("1,5", {","}), ("NA", set()), ("1.5", {"."}), ("word", set())])
def test_any_of_the_first_rows_of_a_wide_file_can_show_its_decimal_mark(read, row, cell, marks):
    rows = [["1"] * 99 + [cell if line == row else "2"] for line in range(160)]
    table = read("\n".join(map(";".join, [[f"x{index}" for index in range(100)], *rows])))
    assert table.notation.seen == marks
