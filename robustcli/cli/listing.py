"""`robust-boost list`."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from robustcli.cli.common import DataDir


def listing(data_dir: DataDir = None) -> None:
    """List the bundled experiments, the datasets (and which are here) and the methods."""
    from robustcli.data.catalogue import TASKS
    from robustcli.data.store import Store
    from robustcli.runner.experiment import bundled_experiments, read_experiment
    from robustcli.runner.methods import METHODS

    store = Store(data_dir)
    experiments = [(name, read_experiment(path).description) for name, path in bundled_experiments().items()]
    datasets = [
        (name, f"{task.epsilon:g}", task.source.name, "here" if store.has(task.source) else "missing")
        for name, task in TASKS.items()
    ]
    methods = [(name, method.title, method.summary) for name, method in METHODS.items()]
    _show(("Experiment", "Description"), experiments)
    print()
    _show(("Dataset", "Epsilon", "Source", "Data"), datasets)
    print(f"Other pairs of image classes, such as mnist4v9, work too.\nData store: {store.folder}\n")
    _show(("Method", "In tables", "Description"), methods)


def _show(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False).print(table)
