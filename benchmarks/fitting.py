"""The parts that time `fit`."""

from harness import case, figure, mb, ms, print_header, times
from inputs import SHAPES, Data, Suite, build
from peers import ask_peer
from stopwatch import Timing, measure

from robustcli.data.catalogue import TASKS
from robustcli.runner.methods import METHODS

MOST_CELLS_FOR_PRB = 20_000  # the peer's time grows with the square of the rows; --full allows 15 times as many


def time_fit(kind: str, data: Data, **parameters) -> Timing:
    return measure(build(kind, data.epsilon).set_params(**parameters).fit, data.X, data.y)


def paper(suite: Suite) -> None:
    """FPRDT and PRAdaBoost on the paper's tasks, beside scikit-learn's ordinary tree."""
    names = "Tree, ms", "FPRDT, ms", "Speed-up", "Peak MB", "PRAdaBoost, ms", "Rounds", "100 rounds, in trees"
    print_header("Task", *names, caption="Boosting often stops early: the last column scales it, and errs high.")
    images = [task for task in TASKS if "mnist" in task or "cifar" in task]
    for task in TASKS if suite.full else [*(t for t in TASKS if t not in images), "mnist2v6", "mnist1v7", "F-mnist3v4"]:
        with case(task) as row:
            data = suite.data(task)
            tree, fprdt, boosted = (time_fit(kind, data) for kind in ("decision-tree", "fprdt", "pradaboost"))
            rounds = len(boosted.result.estimators_)
            single = ms(tree.seconds), ms(fprdt.seconds), times(tree.seconds, fprdt.seconds), mb(fprdt.megabytes)
            row(*single, ms(boosted.seconds), rounds, figure(boosted.seconds * 100 / rounds / tree.seconds))


def shapes(suite: Suite) -> None:
    """Our own methods on each shape of table, beside scikit-learn's ordinary tree."""
    caption = "Growth is the time over that of a tenth of the rows." + " BoxBoost has 100 rounds." * (not suite.full)
    names = "Input", "Method", "Fit, ms", "Peak MB", "Growth", "Tree, ms", "Speed-up"
    print_header(*names, caption=caption)
    for name, shape in SHAPES.items():
        tree = time_fit("decision-tree", suite.data(name))
        for kind, rounds in (
            ("fprdt", {}),
            ("pradaboost", {}),
            ("boxboost", {} if suite.full else {"n_estimators": 100}),
        ):
            with case(f"{name}, {shape.rows:,} × {shape.columns:,}", METHODS[kind].title) as row:
                tenth, whole = (time_fit(kind, suite.data(name, share), **rounds) for share in (0.1, 1))
                peer = ms(tree.seconds), times(tree.seconds, whole.seconds)
                row(ms(whole.seconds), mb(whole.megabytes), times(whole.seconds, tenth.seconds), *peer)


def methods(suite: Suite) -> None:
    """Every tree method with its defaults: fit and predict."""
    tenth, data = suite.data("medium", 0.04), suite.data("medium", 0.4, test_rows=10_000)
    names = f"Fit {len(tenth.y):,} rows, ms", f"{len(data.y):,} rows", "Growth", "Peak MB", "Nodes"
    print_header(
        "Method", *names, f"Predict {len(data.y_test):,} rows, ms", "One row", caption="On 20 continuous columns."
    )
    for kind in (name for name, method in METHODS.items() if method.kind == "trees"):
        brief = {"solver_budget": 2} if kind == "roct" and not suite.full else {}  # its default takes minutes
        with case(METHODS[kind].title + ", `solver_budget=2`" * bool(brief)) as row:
            small, large = (time_fit(kind, rows, **brief) for rows in (tenth, data))
            fits = ms(small.seconds), ms(large.seconds), times(large.seconds, small.seconds), mb(large.megabytes)
            model = large.result
            nodes = f"{len(model.ensemble_.nodes):,}" if hasattr(model, "ensemble_") else "–"
            row(*fits, nodes, *(ms(measure(model.predict, X).seconds) for X in (data.X_test, data.X_test[:1])))


def baselines(suite: Suite) -> None:
    """The baselines that groot-trees has too, beside it."""
    print_header("Input", "Method", "groot-trees, ms", "Ours, ms", "Speed-up", "Peak MB", caption="Same settings.")
    for name in (*TASKS, "small", "medium", "wide") if suite.full else ("breast", "bank", "spam", "small", "medium"):
        for kind in ("groot", "groot-forest", "prb-tree"):
            with case(name, METHODS[kind].title) as row:
                data = suite.data(name)
                if kind != "prb-tree" or data.X.size <= MOST_CELLS_FOR_PRB * (15 if suite.full else 1):
                    ours = time_fit(kind, data)
                    theirs = ask_peer(suite.peer_python, kind, X=data.X, y=data.y, epsilon=data.epsilon)["seconds"]
                    row(ms(theirs), ms(ours.seconds), times(theirs, ours.seconds), mb(ours.megabytes))
