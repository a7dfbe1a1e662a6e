import pandas as pd
import pytest

from robustcli.data.catalogue import SOURCES, TASKS, find_source, find_task
from robustcli.errors import InputError
from robustcli.files import BUNDLED


def test_tasks_are_those_of_the_published_table_in_order():
    published = pd.read_csv(BUNDLED / "experiments" / "published" / "fprdt-trees.csv")
    assert list(TASKS) == list(published["dataset"].unique())
    assert {task.source for task in TASKS.values()} == set(SOURCES.values())


@pytest.mark.parametrize("name", TASKS)
def test_letter_case_does_not_matter(name):
    assert find_task(name.swapcase()) is TASKS[name]


@pytest.mark.parametrize(
    ("name", "source", "epsilon"),
    [
        ("mnist4v9", "mnist", 0.4),
        ("mnist6v2", "mnist", 0.4),
        ("F-mnist0v6", "fashion-mnist", 0.2),
        ("cifar10:1v9", "cifar-10", 0.1),
        ("Japan1v9", "japanesevowels", 0.1),
        ("GesHvS", "gesturephasesegmentationprocessed", 0.01),
    ],
)
def test_any_pair_of_classes_is_a_task(name, source, epsilon):
    task = find_task(name.upper())
    assert (task.name, task.source.name, task.epsilon) == (name, source, epsilon)
    assert (task.negative, task.positive) == ((name[-3],), (name[-1],))


@pytest.mark.parametrize("name", ["mnist3v3", "mnist3v10", "Japan0v1", "har1v3", "mnist", ""])
def test_impossible_tasks_are_refused(name):
    with pytest.raises(InputError, match="Unknown dataset"):
        find_task(name)


def test_a_typo_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'ionos'"):
        find_task("ionso")


@pytest.mark.parametrize("name", ["CIFAR-10", "cifar10", "cifar10:0v5", "cifar10:2v3"])
def test_a_source_is_found_by_its_name_or_a_task(name):
    assert find_source(name) is SOURCES["cifar-10"]
