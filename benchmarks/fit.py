"""Fit FPRDT and PRAdaBoost beside scikit-learn's ordinary tree: one core, warm, from float64 arrays."""

from harness import first_fold, options, print_header, print_row
from sklearn.tree import DecisionTreeClassifier
from stopwatch import cpu_seconds

from robustcli import FPRDTClassifier, PRAdaBoostClassifier
from robustcli.data.catalogue import TASKS

if __name__ == "__main__":
    arguments = options(__doc__, list(TASKS)).parse_args()
    PRAdaBoostClassifier(0.1).fit(*first_fold("bank", None)[:2])  # compile
    print_header("Task", "Tree, ms", "FPRDT, ms", "Speed-up", "PRAdaBoost, ms", "Rounds", "100 rounds, in trees")
    for task in arguments.tasks:
        X, y, _, _, epsilon = first_fold(task, arguments.data_dir)
        ordinary = DecisionTreeClassifier(min_samples_split=10, min_samples_leaf=5, random_state=0)
        booster = PRAdaBoostClassifier(epsilon, n_estimators=100, random_state=0)
        tree, fprdt, boosted = (
            1000 * cpu_seconds(model.fit, X, y)
            for model in (ordinary, FPRDTClassifier(epsilon, random_state=0), booster)
        )
        rounds = len(booster.estimators_)
        # Scaling the whole fit also scales its one-off preparation and its rejected last round, so this errs high.
        in_trees = boosted * 100 / rounds / tree
        print_row(
            task, f"{tree:.1f}", f"{fprdt:.1f}", f"{tree / fprdt:.1f}x", f"{boosted:.1f}", rounds, f"{in_trees:.2f}"
        )
