import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustcli.data.tables import choose_features, match_features
from robustcli.errors import InputError

rng = np.random.default_rng(0)
UNIQUE = rng.choice(np.arange(100_000, 999_999), 40, replace=False)
FEW = rng.integers(2, 9, 40)


def cells_of(series):
    return [None if cell != cell else cell for cell in series]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("CustomerID", FEW),
        ("userid", FEW),
        ("account no", FEW),
        ("Unnamed: 0", UNIQUE),
        ("n", range(1, 41)),
        ("n", rng.permutation(40)),
        ("ref", UNIQUE),
        ("x", UNIQUE + 10**9),
        ("x", FEW + 4 * 10**15),
        ("signup", FEW + 20240100),
        ("created_at", FEW + 1_700_000_000),
        ("eventTime", FEW + 1_700_000_000_000),
        ("order date", FEW + 45_000),
    ],
)
def test_identifiers_and_dates_are_numbers_only_on_request(column, name, cells):
    table = column(cells, name)
    assert "--number" in choose_features(table, exclude=[]).left_out[name]
    assert choose_features(table, exclude=[], numbers=[name]).frame[name].tolist() == list(cells)


@pytest.mark.parametrize(
    "form", ["C{}", "2024-01-0{}", "{}/1/24 9:30 PM", "0{}.01.2024", "{} Jan 2024", "March {}, 2024", "1{}:30"]
)
def test_identifiers_and_dates_are_categories_only_on_request(column, form):
    cells = [form.format(number) for number in (UNIQUE if form == "C{}" else FEW)]
    table = column(cells)
    assert "--category" in choose_features(table, exclude=[]).left_out["x"]
    assert choose_features(table, exclude=[], categories=["X"]).frame["x"].tolist() == cells


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("paid", UNIQUE),
        ("valid", FEW),
        ("x", UNIQUE),
        ("amount", UNIQUE + 10**9),
        ("x", UNIQUE / 7 + 10**9),
        ("days_since", FEW),
        ("Time", np.sort(UNIQUE)),
        ("spend_to_date", FEW + 45_000),
        ("has_id", FEW % 2),
        ("id_01", FEW),
        ("number of orders", FEW),
        ("store_id", ["north", "south"] * 20),
        ("term", ["36 months", "60 months"] * 20),
        ("month", ["May", "June"] * 20),
    ],
)
def test_real_features_are_kept(column, name, cells):
    assert choose_features(column(cells, name), exclude=[]).frame[name].tolist() == list(cells)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*UNIQUE, "oops"], r"line 42, column 'x': 'oops' is not a number.*--na.*--category.*--drop"),
        ([*np.linspace(0, 1, 3000), "\x1b[2J"], r"line 3002, column 'x': '\\x1b\[2J'"),
        (["1", "2", *["unknown"] * 9], "line 4.*'unknown'"),
        (["1.5", "2.5", "3,5"], "line 4.*--decimal"),
        (["1.5", "-inf"], "line 3.*infinite"),
        (["1", "1e999"], "line 3.*infinite"),
        (["$5.00", "$6.50"], "line 2.*not a plain number"),
        ([f"{number} kg" for number in UNIQUE], "line 2.*not a plain number"),
    ],
)
def test_a_bad_cell_among_numbers_is_an_error(column, cells, message):
    with pytest.raises(InputError, match=message):
        choose_features(column(cells), exclude=[])


@pytest.mark.parametrize(
    ("cells", "missing", "expected"),
    [
        (["1", "NA", "None", "?", "#N/A", "null", ""], [], [1, *[None] * 6]),
        (["DE", "NA", "None", "?", "#N/A", "null", ""], [], ["DE", "NA", "None", *[None] * 4]),
        (["True", "NA", "FALSE"], [], ["true", None, "false"]),
        (["1.5", "Unknown", "-999.0"], ["unknown", "-999"], [1.5, None, None]),
        (["DE", "NA"], ["NA"], ["DE", None]),
        (["Visa", "visa ", "Visa"], [], ["Visa"] * 3),
    ],
)
def test_missing_cells_and_spellings(column, cells, missing, expected):
    assert cells_of(choose_features(column(cells, missing=missing), exclude=[]).frame["x"]) == expected


def test_empty_columns_are_left_out(column):
    table = column(["", "NA"])
    assert choose_features(table, exclude=[]).left_out == {"x": "it is empty"}
    with pytest.raises(InputError, match=r"no column left.*'x' is left out"):
        choose_features(table, exclude=["y"])


def test_matching_gives_the_models_names_order_and_spellings(read):
    table = read("extra,Card Type,ZONE,flag,id\nx,VISA ,2.0,TRUE,5\nx,Amex,NA,false,6\nx,?,9,,7\n")
    frame = match_features(table, ["id", "flag", "zone", "card_type"], {"card_type": ["Visa", "?"], "zone": [1, 2]})
    assert list(frame) == ["id", "flag", "zone", "card_type"]
    assert_array_equal(frame[["id", "flag"]], [[5, 1], [6, 0], [7, np.nan]])
    assert (cells_of(frame["zone"]), cells_of(frame["card_type"])) == (["2", None, "9"], ["Visa", "Amex", "?"])


def test_one_row_matches_as_it_would_among_others(column):
    assert cells_of(match_features(column(["NA"]), ["x"], {"x": ["1", "2"]})["x"]) == [None]
    assert cells_of(match_features(column(["250.10"]), ["x"], {"x": ["250.10", "V45"]})["x"]) == ["250.10"]


def test_matching_refuses_absent_columns_and_words(column):
    with pytest.raises(InputError, match="needs: 'a', 'b'"):
        match_features(column([1]), ["a", "x", "b"], {})
    with pytest.raises(InputError, match="one column for 'x', 'X'"):
        match_features(column([1]), ["x", "X"], {})
    with pytest.raises(InputError, match=r"line 2.*'high' is not a number"):
        match_features(column(["high"]), ["x"], {})
