import numpy as np
import pandas as pd
import pytest

from robustcli.data.tables import hold_out, read_table
from robustcli.errors import InputError

Y = np.array([0, 1, 0, 1])


def test_a_random_hold_out_keeps_the_classes_shares(column):
    table, y = column(range(100)), np.repeat(["ok", "fraud"], [92, 8])
    train, test = hold_out(table, y)
    assert sorted([*train, *test]) == list(range(100))
    assert (len(test), sum(y[test] == "fraud")) == (25, 2)
    assert test.tolist() == hold_out(table, y)[1].tolist() != hold_out(table, y, seed=1)[1].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_no_group_is_on_both_sides(column, seed):
    table = column([form.format(number) for number in range(20) for form in ("c{}", "C{}", " c{} ")])
    train, test = hold_out(table, np.arange(60) % 2, group="X", seed=seed)
    assert (len(train), len(test)) == (45, 15)
    assert not set(train // 3) & set(test // 3)


@pytest.mark.parametrize(
    ("cells", "dayfirst", "latest"),
    [
        (["10", "9", "8", "7.5"], None, [0]),
        (["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-03T00:00"], None, [2, 3]),
        (["2024-01-01", "2024-01-02", "2024-01-03T09:00Z", "2024-01-03T10:00+05:00"], None, [2]),
        (["13/01/2024", "01/03/2024", "05/02/2024", "31/12/2023"], None, [1]),
        (["1/13/24", "3/1/24 1:00 PM", "3/1/24 11:00 AM", "12/31/99"], None, [1]),
        (["01/01/2024", "01/03/2024", "05/02/2024", "02/01/2024"], True, [1]),
        (["01/01/2024", "01/03/2024", "05/02/2024", "02/01/2024"], False, [2]),
        (["5 Jan 2024", "Feb 1, 2024", "31-Jan-24", "9 December 2023"], None, [1]),
    ],
)
def test_the_latest_rows_are_held_out(column, cells, dayfirst, latest):
    assert hold_out(column(cells, dayfirst=dayfirst), Y, time="x")[1].tolist() == latest


def test_native_timestamps(tmp_path):
    pd.DataFrame({"x": pd.to_datetime([3, 9, 1, 2], unit="D", utc=True)}).to_parquet(tmp_path / "times")
    assert hold_out(read_table(tmp_path / "times"), Y, time="x")[1].tolist() == [1]


@pytest.mark.parametrize(
    ("cells", "y", "options", "message"),
    [
        ("abcd", [1, 1, 1, 1], {}, "only the class '1'"),
        ("abcd", [0, 0, 1, 0], {}, "line 4 is the only row of the class '1'"),
        ("abcd", Y, {}, "too few rows"),
        ("abcd", Y, {"share": 25}, "--test-size"),
        ("abcd", Y, {"group": "x", "time": "x"}, "not both"),
        ("aAaa", Y, {"group": "x"}, "one group"),
        (["a", "", "b", "c"], Y, {"group": "x"}, "line 3.*no group"),
        ("1111", Y, {"time": "x"}, "one time"),
        ("1234", [0, 0, 0, 1], {"time": "x"}, "class '1' are held out"),
        (["2024-01-01", "", "2024-01-02", "2024-01-03"], Y, {"time": "x"}, "line 3.*no date"),
        (["2024-01-01", "2024-02-30", "2024-01-02", "today"], Y, {"time": "x"}, "line 3.*no date"),
        (["01/02/2024", "03/02/2024"] * 2, Y, {"time": "x"}, "line 2.*--dayfirst or --monthfirst"),
        (["13/02/2024", "02/13/2024"] * 2, Y, {"time": "x"}, "--dayfirst"),
    ],
)
def test_errors(column, cells, y, options, message):
    with pytest.raises(InputError, match=message):
        hold_out(column(cells), y, **options)
