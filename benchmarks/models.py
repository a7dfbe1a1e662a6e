"""The parts that time what is done with a fitted model: predicting, importing, saving and loading."""

from pathlib import Path
from tempfile import TemporaryDirectory

from harness import case, figure, mb, ms, print_header, times
from inputs import Suite
from stopwatch import measure

from robustcli import load_model, save_model
from robustcli.model.importers import to_model

FOREIGN = [
    *(("decision-tree", "tall"), ("random-forest", "small"), ("random-forest", "medium")),
    *(("random-forest", "10 classes"), ("random-forest", "wide"), ("xgboost", "medium")),
    *(("lightgbm", "medium"), ("lightgbm", "10 classes")),
]


def predict(suite: Suite) -> None:
    """`predict` beside the model's own library, on the same trees."""
    names = "Rows", "Library, ms", "Ours, ms", "Speed-up", "Peak MB", "Growth", "One row: library, ms", "Ours"
    print_header("Model", "Input", *names, "Speed-up", "Differ", caption="Growth is from a tenth of the rows.")
    for kind, name in FOREIGN:
        with case(kind, name) as row:
            theirs, X = suite.model(kind, name), suite.data(name, test_rows=5000 if name == "wide" else 20_000).X_test
            ours = to_model(theirs)
            peer, own, peer_one, own_one = (measure(m.predict, rows) for rows in (X, X[:1]) for m in (theirs, ours))
            growth = times(own.seconds, measure(ours.predict, X[: len(X) // 10]).seconds)
            many, one = (
                (ms(slow.seconds), ms(fast.seconds), times(slow.seconds, fast.seconds))
                for slow, fast in ((peer, own), (peer_one, own_one))
            )
            row(f"{len(X):,}", *many, mb(own.megabytes), growth, *one, (peer.result != own.result).sum())


def files(suite: Suite) -> None:
    """Importing a model, saving it and loading it."""
    names = "Nodes", "Import, ms", "Save, ms", "Load, ms", "Load, peak MB", "File, MB", "Load its library's file, ms"
    caption = "An import includes asking the library about 256 rows."
    print_header("Model", "Input", *names, "The library, ms", "Speed-up", caption=caption)
    for kind, name in (*FOREIGN, ("pradaboost", "medium"), ("boxboost", "small")):
        with case(kind, name) as row, TemporaryDirectory() as folder:
            model, path = suite.model(kind, name), Path(folder, "model.json")
            imported = measure(to_model, model)
            saved, loaded = measure(save_model, imported.result, path), measure(load_model, path)
            ours = *(ms(timing.seconds) for timing in (imported, saved, loaded)), mb(loaded.megabytes)
            size = figure(path.stat().st_size / 2**20)
            row(f"{len(imported.result.trees.nodes):,}", *ours, size, *_native_file(kind, model, path))


def _native_file(kind: str, model, path: Path) -> tuple[str, str, str]:
    if kind not in ("xgboost", "lightgbm"):
        return "–", "–", "–"
    booster = model.get_booster() if kind == "xgboost" else model.booster_
    booster.save_model(path)
    ours, theirs = measure(load_model, path).seconds, measure(type(booster), model_file=path).seconds
    return ms(ours), ms(theirs), times(theirs, ours)
