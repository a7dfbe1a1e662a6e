"""The part that times reading a user's table."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from harness import case, mb, ms, print_header, times
from inputs import Suite
from stopwatch import measure

from robustcli.data.tables import choose_features, read_table


def write_table(suite: Suite, name: str, path: Path, share: float = 1, words: bool = False) -> Path:
    """Write a shape as a CSV or Parquet file whose classes are in `label`."""
    X, y, *_ = suite.data(name, share)
    frame = pd.DataFrame(X.round(6)).add_prefix("x").assign(label=np.char.add("class", y.astype(str)))
    if words:
        frame["x0"] = np.char.add("town ", (X[:, 0] * 30).astype(int).astype(str))
        frame["x1"] = frame["x1"].mask(X[:, 2] < 0.1)
    (frame.to_parquet if path.suffix == ".parquet" else frame.to_csv)(path, index=False)
    return path


def _read(path: Path) -> tuple:
    table = read_table(path)
    return choose_features(table, exclude=["label"]), table.labels("label")


def tables(suite: Suite) -> None:
    """Reading a table and typing its columns, beside pandas."""
    caption = (
        "pandas only parses. Ours also looks for dates, identifiers, decimal commas and words for missing cells. "
        "Both may use threads of their own, which CPU time adds up. From 3.1, pandas too rounds correctly."
    )
    speeds = "pandas, ms", "Ours, ms", "Speed-up", "Wall: pandas, ms", "Ours", "Speed-up"
    print_header("Input", "Format", *speeds, "Peak MB", "Growth", caption=caption)
    for name, words in (("small", False), ("tall", False), ("tall", True), ("wide", False), ("few-valued", False)):
        for form, peer in (("csv", pd.read_csv), ("parquet", pd.read_parquet)):
            with case(name + ", with words and gaps" * words, form) as row, TemporaryDirectory() as folder:
                path = Path(folder, f"table.{form}")
                tenth, ours = (measure(_read, write_table(suite, name, path, share, words)) for share in (0.1, 1))
                theirs = measure(peer, path).seconds
                wall = [measure(read, path, clock=perf_counter).seconds for read in (peer, _read)]
                speed = ms(theirs), ms(ours.seconds), times(theirs, ours.seconds), *map(ms, wall), times(*wall)
                row(*speed, mb(ours.megabytes), times(ours.seconds, tenth.seconds))
