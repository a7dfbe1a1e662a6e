import gzip
import io
from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

from robustcli.data.tables import choose_features, delimited, read_table, rows, workbook
from robustcli.errors import InputError

CSV = """\
id,amount,visits,country,member,day,label
7,1234.5,3,NA,true,2024-01-31,fraud
8,-0.1,,DE,false,2024-02-01,ok
9,1.234,1200,,true,2024-02-02,ok
"""
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")
NATIVE = {
    "id": [7, 8, 9],
    "amount": [1234.5, -0.1, 1.234],
    "visits": [3, None, 1200],
    "country": ["NA", "DE", None],
    "member": [True, False, True],
    "day": [date(2024, 1, 31), date(2024, 2, 1), date(2024, 2, 2)],
    "label": ["fraud", "ok", "ok"],
}


def assert_is_the_sample(table, lines):
    features = choose_features(table, exclude=["label"])
    expected = {
        "amount": [1234.5, -0.1, 1.234],
        "visits": [3, np.nan, 1200],
        "country": pd.Categorical(["NA", "DE", None]),
        "member": pd.Categorical(["true", "false", "true"]),
    }
    pd.testing.assert_frame_equal(features.frame.rename(columns=str.lower), pd.DataFrame(expected), check_exact=True)
    assert [name.lower() for name in features.left_out] == ["id", "day"]
    assert table.labels("label").tolist() == ["fraud", "ok", "ok"]
    assert table.texts("id") == ["7", "8", "9"]
    assert table.lines.tolist() == lines


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(columns):
    pyarrow.parquet.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


SHEET = [list(NATIVE), *zip(*NATIVE.values(), strict=True)]
SAME = {
    "plain": (CSV, [2, 3, 4]),
    "semicolons": (SEMICOLONS, [2, 3, 4]),
    "tabs": (CSV.replace(",", "\t"), [2, 3, 4]),
    "windows": ("\ufeff" + CSV.replace("\n", "\r\n"), [2, 3, 4]),
    "blank rows": (CSV.replace("\n8", "\n\n,,,,,,\n8") + "\n\n", [2, 5, 6]),
    "row of spaces": (CSV.replace("\n8", "\n  \n8"), [2, 4, 5]),
    "title": ("Payments, January\nExported by finance\n\n" + CSV, [5, 6, 7]),
    "windows title": (("Payments\n\n" + CSV).replace("\n", "\r\n"), [4, 5, 6]),
    "sep line": ("sep=;\n" + SEMICOLONS, [3, 4, 5]),
    "trailing separators": (CSV.replace("\n", ",\n"), [2, 3, 4]),
    "thousands commas": (CSV.replace("1234.5", '"1,234.5"').replace("1200", '"1,200"'), [2, 3, 4]),
    "thousands points": (SEMICOLONS.replace("1234,5", "1.234,5").replace("1200", "1.200"), [2, 3, 4]),
    "spaces": (CSV.replace(",", ", ").replace("DE", '"DE"'), [2, 3, 4]),
    "capitals": (CSV.replace("amount", " Amount ").replace("label", "LABEL").replace("true", "TRUE"), [2, 3, 4]),
    "gzip": (gzip.compress(CSV.encode()), [2, 3, 4]),
    "parquet": (parquet(NATIVE), [1, 2, 3]),
    "xlsx": (xlsx(data=SHEET), [2, 3, 4]),
    "xlsx with title": (xlsx(notes=[["Read me"]], data=[[], ["Payments"], *SHEET[:2], [], *SHEET[2:]]), [4, 6, 7]),
    "xlsx with margin": (xlsx(data=[[], *([None, *row] for row in SHEET)]), [3, 4, 5]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_way_of_saving_gives_the_same_table(read, form):
    content, lines = SAME[form]
    assert_is_the_sample(read(content), lines)


WRONG = {
    "is empty": "\n \n",
    "no rows below": "a,b\n",
    "line 4 has 3 of the header's 7 cells": CSV[: CSV.index("1200") + 2],
    "line 3 has more cells": CSV.replace("-0.1", "-0,1"),
    "line 2 has a quote": CSV.replace("fraud", '"fraud'),
    "no header": CSV.split("\n", 1)[1],
    r"2 columns named '\\x1bx'": "\x1bx,\x1bx ,c\n1,2,3\n",
    "JSON": '[{"a": 1, "b": 2}]',
    "not UTF-8": "a,b\n1,Côte\n".encode("cp1252"),
    "not UTF-8 text": CSV.encode("utf-16-le"),
    "is not UTF-8": b"a,b\n" + b"1,x\n" * 5000 + b"1,\xf4\n",
    "damaged": parquet(NATIVE)[:-20],
    "damaged or": xlsx(data=SHEET)[:-200],
    "cut short": gzip.compress(CSV.encode())[:-20],
    "no rows": parquet({"a": pa.array([], pa.int8())}),
    "Choose one with --sheet": xlsx(first=SHEET, second=SHEET),
}


@pytest.mark.parametrize("message", WRONG)
def test_a_wrong_file_gets_one_line_with_the_cause(read, message):
    with pytest.raises(InputError, match=message) as error:
        read(WRONG[message])
    assert str(error.value).isprintable()


def test_folders_and_absent_files(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("module", "limit", "form", "message"),
    [
        (rows, "MAX_COLUMNS", "plain", "7 columns"),
        (delimited, "MAX_CELL_CHARACTERS", "plain", "cell of over"),
        (delimited, "MAX_LINE_CHARACTERS", "plain", "line of over"),
        (workbook, "MAX_WORKBOOK_BYTES", "xlsx", "unpacks to over"),
        (workbook, "MAX_SHEET_CELLS", "xlsx", "reaches G4"),
    ],
)
def test_limits(read, monkeypatch, module, limit, form, message):
    monkeypatch.setattr(module, limit, 6)
    with pytest.raises(InputError, match=message):
        read(SAME[form][0])


def test_a_sheet_is_chosen_by_name(read):
    content = xlsx(first=[["a", "b"], [1, 2]], Second=SHEET)
    assert_is_the_sample(read(content, sheet="second"), [2, 3, 4])
    with pytest.raises(InputError, match="'first', 'Second'"):
        read(content, sheet="third")


def test_a_spreadsheet_error_is_not_a_missing_cell(read):
    with pytest.raises(InputError, match="row 4, column 'a': '#DIV/0!'"):
        choose_features(read(xlsx(data=[["a", "b"], [1.5, 2], ["#N/A", 2], ["#DIV/0!", 2]])), exclude=[])


def test_thousands_typed_as_text_in_a_sheet_are_not_guessed(read):
    content = xlsx(data=[["a", "b"], ["1.735", 1.735], [920, 2.125]])
    assert read(content).numbers("b")[0].tolist() == [1.735, 2.125]
    with pytest.raises(InputError, match="--decimal"):
        read(content).numbers("a")
    assert [read(content, decimal=",").numbers(name)[0][0] for name in "ab"] == [1735, 1.735]


def test_lines_count_the_breaks_inside_cells(read):
    table = read('text,x\n"two\nlines",1\nthird,2\n')
    assert (table.lines.tolist(), table.texts("text")) == ([2, 4], ["two\nlines", "third"])


def test_a_lone_quote_in_a_tsv_file_swallows_no_rows(read):
    assert read('label\ttext\nham\t"Hello\nspam\tWin\n').texts("text") == ['"Hello', "Win"]


def test_names_may_be_positions_or_absent(read):
    assert read(",0,1,label\n0,1.5,2.5,a\n1,2.5,3.5,b\n").names == ("Unnamed: 0", "0", "1", "label")


def test_texts_are_as_typed(read):
    table = read("a,b,c\nx,1.50,007\n\ny,NA,12345678901234567891\n")
    assert (table.texts("b"), table.texts("c")) == (["1.50", "NA"], ["007", "12345678901234567891"])


def test_parquet_types(read):
    columns = {
        "exact": [Decimal("0.10"), Decimal("1234567.89")],
        "single": pa.array([0.1, None], pa.float32()),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "seen": pa.array([1, 2], pa.timestamp("ns", "UTC")),
        "nothing": [None, None],
        "nested": [[1], [2]],
    }
    features = choose_features(table := read(parquet(columns)), exclude=[], drop=["nested"])
    assert_array_equal(features.frame[["exact", "single"]], [[0.1, float(np.float32(0.1))], [1234567.89, np.nan]])
    assert (features.frame["kind"].tolist(), list(features.left_out)) == (["a", "b"], ["seen", "nothing"])
    with pytest.raises(InputError, match=r"'nested'.*--drop"):
        choose_features(table, exclude=[])
