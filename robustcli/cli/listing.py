"""`robust-boost list`."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from robustcli.cli.common import DataDir


def listing(data_dir: DataDir = None) -> None:
    """List the bundled experiments, the datasets (and which are here) and the methods."""
    from robustcli.data.catalogue import TASKS, Source
    from robustcli.data.image_sets import IMAGE_SETS
    from robustcli.data.store import Store
    from robustcli.runner.experiment import bundled_experiments
    from robustcli.runner.images import is_here
    from robustcli.runner.methods import METHODS
    from robustcli.strict_yaml import parse_yaml, read_small_file

    store = Store(data_dir)

    def state(source: Source | None, *, present: bool) -> str:
        if not present:
            return "missing"
        return "damaged" if source and not store.seems_whole(source) else "here"

    # Validating an experiment would import every method that it names.
    experiments = [
        (name, parse_yaml(read_small_file(path), name)["description"]) for name, path in bundled_experiments().items()
    ]
    datasets = [
        (name, f"{task.epsilon:g}", task.source.name, state(task.source, present=store.has(task.source)))
        for name, task in TASKS.items()
    ]
    images = [
        (name, f"{found.epsilon:.4g}", state(found.source, present=is_here(found, store)))
        for name, found in IMAGE_SETS.items()
    ]
    methods = [(name, method.title, method.summary) for name, method in METHODS.items()]
    _show(("Experiment", "Description"), experiments)
    print()
    _show(("Dataset", "Epsilon", "Source", "Data"), datasets)
    print("Other pairs of image classes, such as mnist4v9, work too.\n")
    _show(("Images for networks", "Epsilon", "Data"), images)
    print(f"So do those pairs, and folder:PATH for your own.\nData store: {store.folder}\n")
    _show(("Method", "In tables", "Description"), methods)


def _show(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, emoji=False).print(table)
