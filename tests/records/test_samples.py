"""Output folders that an earlier release wrote. Never write them again: a new format gets a new sample."""

import csv
import io
import json
from pathlib import Path

import pytest

from robustcli.records.folder import MANIFEST, RECORDS, RESULTS, Folder
from robustcli.report.options import Format
from robustcli.report.render import tabulate

SAMPLES = Path(__file__).with_name("format-1")
each_kind = pytest.mark.parametrize("kind", ["trees", "networks"])


def holds(found, saved):
    """A later release may add fields, but not lose or change one."""
    if isinstance(saved, dict):
        return all(name in found and holds(found[name], value) for name, value in saved.items())
    if isinstance(saved, list):
        return len(found) == len(saved) and all(map(holds, found, saved))
    return found == saved


def lines(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8"))))


@each_kind
def test_every_field_is_read(kind):
    results = Folder(SAMPLES / kind).read()
    saved = [json.loads(line) for line in (SAMPLES / kind / RECORDS).read_bytes().splitlines()]
    assert (results.left_out, results.damaged, len(results.records)) == (0, 0, len(saved))
    assert holds(results.manifest.model_dump(mode="json"), json.loads((SAMPLES / kind / MANIFEST).read_bytes()))
    found = [record.model_dump(mode="json") for record in results.records.values()]
    assert all(any(holds(record, line) for record in found) for line in saved)


@each_kind
def test_the_jobs_keep_their_keys_and_their_rows(kind, tmp_path):
    Folder(tmp_path).write_results(Folder(SAMPLES / kind).read())
    assert holds(lines(tmp_path / RESULTS), lines(SAMPLES / kind / RESULTS))


@pytest.mark.parametrize(
    ("kind", "row"),
    [
        ("trees", "| breast | .8799±.0080 | .8799±.0080 | N/A | .9122 |"),
        ("networks", "| AT | 83.33 | 20.83 | 16.67 | 16.67 | 16.67 | 16.67 | 83.33 / 16.67 |"),
    ],
)
def test_the_table_keeps_its_figures(kind, row):
    assert row in tabulate(Folder(SAMPLES / kind).read()).render(Format.MARKDOWN)
