"""One rule matches a column's name, whether it is typed, in a file or in a DataFrame."""

import numpy as np
import pandas as pd
import pytest

from robustcli.data.tables import match_features, read_table
from robustcli.errors import InputError
from robustcli.model import coding
from robustcli.names import find_name


def typed(wanted, names, _path):
    return [names.index(find_name("column", name, names)) for name in wanted]


def in_a_file(wanted, names, path):
    pd.DataFrame([range(len(names))], columns=names).to_parquet(path / "table.parquet")
    return match_features(read_table(path / "table.parquet"), wanted, {}).iloc[0].tolist()


def in_a_frame(wanted, names, _path):
    frame = pd.DataFrame([np.arange(len(names))], columns=names)
    return coding.encode(frame, len(wanted), wanted, {}, allows_missing=True)[0].tolist()


@pytest.mark.parametrize("find", [typed, in_a_file, in_a_frame])
@pytest.mark.parametrize(
    ("wanted", "names", "positions"),
    [
        (["Rate", "rate"], ["rate", "Rate"], [1, 0]),
        (["a_b", "a b"], ["a b", "a_b"], [1, 0]),
        (["A_b", "a_b"], ["a b", "A b"], [1, 0]),
        (["card_type"], ["x", "Card  Type"], [1]),
        ([" a b"], ["a_b", "a b"], [1]),
        (["caf\u00e9"], ["x", "cafe\u0301"], [1]),
        (["x2", "x²"], ["x²", "x2"], [1, 0]),
    ],
)
def test_the_strictest_match_wins(tmp_path, find, wanted, names, positions):
    assert find(wanted, names, tmp_path) == positions


@pytest.mark.parametrize("find", [typed, in_a_file, in_a_frame])
@pytest.mark.parametrize(("wanted", "message"), [("RATE", "exactly"), ("amout", "Did you mean 'amount'")])
def test_a_doubtful_name_is_not_guessed(tmp_path, find, wanted, message):
    with pytest.raises(InputError, match=message):
        find([wanted], ["rate", "Rate", "amount"], tmp_path)


@pytest.mark.parametrize("find", [in_a_file, in_a_frame])
@pytest.mark.parametrize("wanted", [["a b", "a_b"], ["a b", "A B"]])
def test_one_column_never_stands_for_two(tmp_path, find, wanted):
    with pytest.raises(InputError, match="one column for"):
        find(wanted, ["a b", "other"], tmp_path)
