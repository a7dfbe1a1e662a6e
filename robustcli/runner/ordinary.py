"""scikit-learn's models with the FPRDT paper's settings: the baselines that know nothing of attacks."""

from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier


def decision_tree(
    *, max_depth: int | None = None, min_samples_split: int = 10, min_samples_leaf: int = 5, random_state: int
) -> DecisionTreeClassifier:
    return DecisionTreeClassifier(
        max_depth=max_depth,
        min_samples_split=min_samples_split,
        min_samples_leaf=min_samples_leaf,
        random_state=random_state,
    )


def random_forest(
    *,
    n_estimators: int = 100,
    max_features: str | float | None = "sqrt",
    max_depth: int | None = None,
    min_samples_split: int = 10,
    min_samples_leaf: int = 5,
    random_state: int,
) -> RandomForestClassifier:
    return RandomForestClassifier(
        n_estimators=n_estimators,
        max_features=max_features,
        max_depth=max_depth,
        min_samples_split=min_samples_split,
        min_samples_leaf=min_samples_leaf,
        random_state=random_state,
    )
