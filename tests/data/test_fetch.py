import errno
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from robustcli.data.catalogue import SOURCES
from robustcli.data.fetch import fetch
from robustcli.data.store import Store
from robustcli.errors import InputError
from robustcli.files import BUNDLED
from tests.data.openml_server import as_openml

BANK, DIABETES = SOURCES["banknote-authentication"], SOURCES["diabetes"]
BUNDLED_NAMES = sorted(path.stem for path in (BUNDLED / "data").glob("*.parquet"))
both_formats = pytest.mark.parametrize("kind", ["arff", "pq"])


@pytest.fixture
def bank(store):
    return as_openml(store.read(BANK), BANK)


def saved(store):
    return sorted(path.name for path in store.folder.iterdir())


@both_formats
@pytest.mark.parametrize("name", BUNDLED_NAMES)
def test_a_fetched_table_equals_the_bundled_one(server, store, name, kind):
    source, file = SOURCES[name], f"{name}.parquet"
    server.offer(source, as_openml(store.read(source), source), kind)
    assert fetch([source], store) == {}
    assert server.requests == {"description": 1, kind: 1}
    assert_frame_equal(pd.read_parquet(store.folder / file), pd.read_parquet(BUNDLED / "data" / file), check_exact=True)


@both_formats
@pytest.mark.parametrize("shape", ["colour", "grey"])
def test_images_are_stored_channel_last_in_their_parts(server, store, miniature, monkeypatch, shape, kind):
    monkeypatch.setattr("robustcli.data.parse._BLOCK_ROWS", 25)
    source, rows = miniature(shape)
    server.offer(source, as_openml(rows, source), kind)
    assert fetch([source], store) == {}
    assert saved(store) == source.files
    assert_array_equal(store.read(source).values, rows.values)
    assert_array_equal(store.read(source).labels, rows.labels)


@both_formats
def test_unused_classes_are_dropped_and_feature_names_do_not_matter(server, store, miniature, kind):
    source, rows = miniature("table")
    frame = as_openml(rows, source).rename(columns={"a": "tBodyAcc-mean()-X"})
    server.offer(source, pd.concat([frame.assign(speaker="7"), frame]).astype({"speaker": "category"}), kind)
    assert fetch([source], store) == {}
    assert_array_equal(store.read(source).values, rows.values)
    assert pd.read_parquet(store.folder / "table.parquet").columns[0] == "speaker"


@pytest.mark.parametrize("name", BUNDLED_NAMES)
def test_shuffled_and_rounded_content_is_accepted(server, store, name):
    source = SOURCES[name]
    server.offer(source, as_openml(store.read(source), source).sample(frac=1, random_state=0).round(4))
    assert fetch([source], store) == {}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame[:1000], "1000 rows x 4 features"),
        (lambda frame: frame[:0], "no rows"),
        (lambda frame: frame.drop(columns="V2"), "3 features, not 4"),
        (lambda frame: frame.assign(Class=frame["Class"].cat.rename_categories(["2", "1"])), "610 rows of class 1"),
        (lambda frame: frame.assign(Class=frame["Class"].sample(frac=1, random_state=0).array), "mean in class 1"),
        (lambda frame: frame[["V2", "V1", "V3", "V4", "Class"]], "minimum of feature 1"),
        (lambda frame: frame.assign(V3=frame["V3"] * 1.05), "of feature 3"),
        (lambda frame: frame.assign(V3="word"), "not numeric"),
        (lambda frame: frame.assign(V3=frame["V3"].where(frame.index > 0)), "1 missing cells"),
    ],
)
def test_wrong_content_is_refused_and_not_retried(server, store, bank, change, cause):
    server.offer(BANK, change(bank))
    assert cause in fetch([BANK], store)[BANK.name]
    assert server.requests["arff"] == 1
    assert saved(store) == []


@pytest.mark.parametrize("pixel", [0.5, -1, 256, np.nan])
def test_values_that_are_not_bytes_are_refused_as_pixels(server, store, miniature, pixel):
    source, rows = miniature("grey")
    server.offer(source, as_openml(rows, source).assign(a3=pixel))
    assert "whole numbers from 0 to 255" in fetch([source], store)["grey"]


@pytest.mark.parametrize(
    ("kind", "fault", "cause"),
    [
        ("description", "503", "503"),
        ("description", "silence", "silent for 0.5 s"),
        ("description", "garble", "download failed"),
        ("arff", "503", "503"),
        ("arff", "stall", "silent for 0.5 s"),
        ("arff", "cut", "IncompleteRead"),
        ("arff", "garble", "Checksum"),
        ("pq", "stall", "silent for 0.5 s"),
        ("pq", "cut", "IncompleteRead"),
        ("pq", "garble", "arrived damaged"),
    ],
)
def test_a_fault_saves_nothing_and_a_retry_gets_past_it(server, store, bank, kind, fault, cause):
    server.offer(BANK, bank, kind, **{kind: [fault, fault]})
    reason = fetch([BANK], store, timeout=0.5, retries=0)[BANK.name]
    assert cause in reason
    assert "\n" not in reason
    assert saved(store) == []
    assert fetch([BANK], store, timeout=0.5, retries=2) == {}
    assert server.requests[kind] == 3


@pytest.mark.parametrize("fault", ["503", "silence", "garble"])
def test_arff_serves_when_parquet_keeps_failing(server, store, bank, fault):
    server.offer(BANK, bank, "pq", pq=[fault] * 9)
    assert fetch([BANK], store, timeout=0.5, retries=1) == {}
    assert server.requests["arff"] == 1


def test_retries_are_bounded(server, store, bank):
    server.offer(BANK, bank, description=["503"] * 9)
    assert list(fetch([BANK], store, retries=2)) == [BANK.name]
    assert server.requests["description"] == 3


@both_formats
def test_a_slow_steady_download_outlasts_the_timeout_and_reports_progress(server, store, bank, kind):
    server.offer(BANK, bank, kind, **{kind: ["slow"]})
    events, start = [], time.monotonic()
    assert fetch([BANK], store, timeout=1, retries=0, on_event=events.append) == {}
    assert time.monotonic() - start > 1
    assert max(event.n_bytes for event in events) >= len(server.offers[BANK.openml_id].files[kind])
    assert events[-1].stage == "fetched"


def test_one_failure_does_not_stop_the_others(server, store, bank):
    server.offer(BANK, bank)
    failures = fetch([DIABETES, BANK], store)
    assert list(failures) == ["diabetes"]
    assert "Unknown dataset" in failures["diabetes"]
    assert saved(store) == BANK.files


@pytest.mark.parametrize(
    "spoil", [lambda path, frame: path.write_bytes(b"PAR1"), lambda path, frame: frame.assign(V1=0.0).to_parquet(path)]
)
def test_a_sound_copy_is_kept_and_a_spoilt_one_replaced(server, store, bank, spoil):
    server.offer(BANK, bank)
    assert fetch([BANK, BANK], store) == fetch([BANK], store) == {}
    assert server.requests["arff"] == 1
    spoil(store.folder / BANK.files[0], bank)
    assert fetch([BANK], store) == {}
    assert_array_equal(store.read(BANK).values, bank.iloc[:, :-1])


def test_a_disk_that_fills_midway_leaves_no_part_behind(server, store, miniature, monkeypatch):
    source, rows = miniature("colour")
    server.offer(source, as_openml(rows, source))
    save = np.savez_compressed

    def fill_disk(path, **arrays):
        save(path, **arrays)
        if path.name.endswith(source.files[-1]):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", fill_disk)
    assert "No space left" in fetch([source], store)["colour"]
    assert saved(store) == []


def test_an_unwritable_store_is_refused_before_any_request(server, bank, tmp_path):
    server.offer(BANK, bank)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="folder that you can write to"):
        fetch([BANK], Store(tmp_path / "file" / "store"))
    assert not server.requests


@pytest.mark.parametrize(
    "options", [{"timeout": 0}, {"timeout": np.nan}, {"retries": -1}, {"server": "no scheme"}, {"server": "http://["}]
)
def test_bad_options_are_refused(store, options):
    with pytest.raises(InputError, match=r"time-out|retries|Bad server"):
        fetch([BANK], store, **options)
