from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from robustcli.data.catalogue import SOURCES
from robustcli.data.profiles import check_content, expected_profiles, profile
from robustcli.data.rows import ContentError
from robustcli.data.store import Store


def test_every_source_has_a_profile():
    shapes = {name: (3 + len(source.class_counts), source.n_features) for name, source in SOURCES.items()}
    assert {name: statistics.shape for name, statistics in expected_profiles().items()} == shapes


@pytest.mark.parametrize("name", SOURCES)
def test_profiles_describe_the_real_data(full_store, name):
    found = profile(Store(full_store).read(SOURCES[name]), SOURCES[name])
    assert_allclose(found, expected_profiles()[name], rtol=1e-3, atol=1e-5)


def test_images_with_their_channels_in_the_wrong_place_are_refused(miniature):
    source, rows = miniature("colour")
    planes = rows.values.reshape(-1, 4, 3).transpose(0, 2, 1).reshape(-1, 12)
    with pytest.raises(ContentError, match="of feature"):
        check_content(replace(rows, values=planes), source)


def test_one_outlier_that_would_change_the_scaling_is_refused(store):
    source = SOURCES["spambase"]
    rows = store.read(source)
    values = np.array(rows.values)
    values[0, 4] = 1.05 * values[:, 4].max()
    with pytest.raises(ContentError, match="maximum of feature 5"):
        check_content(replace(rows, values=values), source)


def test_a_new_source_is_checked_by_its_structure_until_it_has_a_profile(store):
    rows, new = store.read(SOURCES["diabetes"]), replace(SOURCES["diabetes"], name="new")
    check_content(rows, new)
    with pytest.raises(ContentError):
        check_content(rows, replace(new, n_features=9))
