"""Every dataset we know, as rows of data: sources (what OpenML serves) and the binary tasks cut from them.

Nothing heavy is imported here, so that the command line can name datasets at no cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

from robustcli.errors import unknown_name


@dataclass(frozen=True)
class Part:
    """A run of consecutive images, kept in an `.npz` file as the arrays `x<suffix>` and `y<suffix>`."""

    file: str
    n_rows: int
    suffix: str = ""


@dataclass(frozen=True, kw_only=True)
class Source:
    """A raw dataset: a table with a `target` column, or images of `image_shape` in `parts` (training, then test)."""

    name: str
    openml_id: int
    n_features: int
    class_counts: dict[str, int] = field(hash=False)
    dropped_classes: tuple[str, ...] = ()  # on OpenML, but not kept in the store
    pair_prefix: str | None = None  # `<prefix>AvB` names the task of class A against class B
    target: str | None = None
    target_first: bool = False
    target_dtype: str = "str"
    n_missing: int = 0
    image_shape: tuple[int, ...] = ()
    parts: tuple[Part, ...] = ()

    @property
    def n_rows(self) -> int:
        return sum(self.class_counts.values())

    @property
    def files(self) -> list[str]:
        """The names of its files in a store."""
        return list(dict.fromkeys(part.file for part in self.parts)) or [f"{self.name}.parquet"]


@dataclass(frozen=True, kw_only=True)
class Task:
    """The rows of `source` labelled `negative` (class 0) or `positive` (class 1). `epsilon` is in scaled units."""

    name: str
    source: Source
    epsilon: float
    negative: tuple[str, ...]
    positive: tuple[str, ...]


def _counts(labels: Sequence[str], *counts: int) -> dict[str, int]:
    return dict(zip(labels, counts, strict=True))


def _train_and_test(file: str) -> tuple[Part, ...]:
    return Part(file, 60_000, "_train"), Part(file, 10_000, "_test")


_DIGITS = "0123456789"

SOURCES = {
    source.name: source
    for source in [
        Source(name="ionosphere", openml_id=59, n_features=34, target="class", class_counts={"b": 126, "g": 225}),
        Source(
            name="breast-w",
            openml_id=15,
            n_features=9,
            target="Class",
            class_counts={"benign": 458, "malignant": 241},
            n_missing=16,
        ),
        Source(
            name="diabetes",
            openml_id=37,
            n_features=8,
            target="class",
            class_counts={"tested_negative": 500, "tested_positive": 268},
        ),
        Source(
            name="banknote-authentication",
            openml_id=1462,
            n_features=4,
            target="Class",
            class_counts={"1": 762, "2": 610},
        ),
        Source(
            name="japanesevowels",
            openml_id=375,
            n_features=14,
            target="speaker",
            target_first=True,
            class_counts=_counts("123456789", 1096, 991, 1614, 1473, 782, 963, 1170, 1011, 861),
            pair_prefix="Japan",
        ),
        Source(
            name="har",
            openml_id=1478,
            n_features=561,
            target="Class",
            class_counts={"1": 1722, "2": 1544},
            dropped_classes=("3", "4", "5", "6"),
            pair_prefix="har",
        ),
        Source(name="spambase", openml_id=44, n_features=57, target="class", class_counts={"0": 2788, "1": 1813}),
        Source(
            name="gesturephasesegmentationprocessed",
            openml_id=4538,
            n_features=32,
            target="Phase",
            class_counts=_counts("DHPRS", 2741, 998, 2097, 1087, 2950),
            pair_prefix="Ges",
        ),
        Source(
            name="wine_quality",
            openml_id=287,
            n_features=11,
            target="quality",
            target_dtype="int64",
            class_counts=_counts("3456789", 30, 216, 2138, 2836, 1079, 193, 5),
        ),
        Source(
            name="cifar-10",
            openml_id=40927,
            n_features=3072,
            class_counts=dict.fromkeys(_DIGITS, 6000),
            pair_prefix="cifar10:",
            image_shape=(32, 32, 3),
            parts=(
                *(Part(f"cifar-10-train-{batch}.npz", 10_000) for batch in range(1, 6)),
                Part("cifar-10-test.npz", 10_000),
            ),
        ),
        Source(
            name="mnist",
            openml_id=554,
            n_features=784,
            class_counts=_counts(_DIGITS, 6903, 7877, 6990, 7141, 6824, 6313, 6876, 7293, 6825, 6958),
            pair_prefix="mnist",
            image_shape=(28, 28),
            parts=_train_and_test("mnist.npz"),
        ),
        Source(
            name="fashion-mnist",
            openml_id=40996,
            n_features=784,
            class_counts=dict.fromkeys(_DIGITS, 7000),
            pair_prefix="F-mnist",
            image_shape=(28, 28),
            parts=_train_and_test("fashion-mnist.npz"),
        ),
    ]
}

TASKS = {
    name: Task(name=name, source=SOURCES[source], epsilon=epsilon, negative=(*negative,), positive=(*positive,))
    for name, source, epsilon, negative, positive in [
        ("ionos", "ionosphere", 0.2, ["g"], ["b"]),
        ("breast", "breast-w", 0.3, ["benign"], ["malignant"]),
        ("diabet", "diabetes", 0.05, ["tested_negative"], ["tested_positive"]),
        ("bank", "banknote-authentication", 0.1, ["1"], ["2"]),
        ("Japan3v4", "japanesevowels", 0.1, ["3"], ["4"]),
        ("har1v2", "har", 0.1, ["1"], ["2"]),
        ("spam", "spambase", 0.05, ["0"], ["1"]),
        ("GesDvP", "gesturephasesegmentationprocessed", 0.01, ["D"], ["P"]),
        ("wine", "wine_quality", 0.05, ["3", "4", "5"], ["6", "7", "8", "9"]),
        ("cifar10:0v5", "cifar-10", 0.1, ["0"], ["5"]),
        ("cifar10:0v6", "cifar-10", 0.1, ["0"], ["6"]),
        ("cifar10:4v8", "cifar-10", 0.1, ["4"], ["8"]),
        ("mnist2v6", "mnist", 0.4, ["2"], ["6"]),
        ("mnist3v8", "mnist", 0.4, ["3"], ["8"]),
        ("F-mnist2v5", "fashion-mnist", 0.2, ["2"], ["5"]),
        ("F-mnist3v4", "fashion-mnist", 0.2, ["3"], ["4"]),
        ("F-mnist7v9", "fashion-mnist", 0.2, ["7"], ["9"]),
        ("mnist1v7", "mnist", 0.4, ["1"], ["7"]),
    ]
}

_PAIRS = [
    Task(name=f"{source.pair_prefix}{a}v{b}", source=source, epsilon=epsilon, negative=(a,), positive=(b,))
    for source, epsilon in {task.source: task.epsilon for task in TASKS.values()}.items()
    if source.pair_prefix
    for a, b in permutations(source.class_counts, 2)
]
_TASK_BY_NAME = {task.name.casefold(): task for task in [*_PAIRS, *TASKS.values()]}
_SOURCE_BY_NAME = {
    **{name: task.source for name, task in _TASK_BY_NAME.items()},
    **{source.pair_prefix.rstrip(":").casefold(): source for source in SOURCES.values() if source.pair_prefix},
    **SOURCES,
}


def find_task(name: str) -> Task:
    """Look up one of the paper's tasks, or any other pair of classes such as `mnist4v9`, in any letter case."""
    if name.casefold() not in _TASK_BY_NAME:
        raise unknown_name("dataset", name, TASKS)
    return _TASK_BY_NAME[name.casefold()]


def find_source(name: str) -> Source:
    """Look up a source by its name (`cifar-10`), its pair prefix (`cifar10`) or a task's name, in any letter case."""
    if name.casefold() not in _SOURCE_BY_NAME:
        raise unknown_name("dataset", name, [*TASKS, *SOURCES])
    return _SOURCE_BY_NAME[name.casefold()]
