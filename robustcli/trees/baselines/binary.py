"""What the baselines share as estimators: two classes, and leaves that hold one number."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from robustcli.errors import InputError
from robustcli.model.arrays import Floats
from robustcli.model.ensemble import add_trees, single_tree
from robustcli.model.link import LOGISTIC
from robustcli.model.predictor import evaluate
from robustcli.trees.base import TrainingSet, TreeClassifier
from robustcli.trees.baselines.growth import Sapling


class BinaryClassifier(TreeClassifier):
    """A robust classifier of two classes, whose leaves hold the share of class 1."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _two_classes(self, X: ArrayLike, y: ArrayLike) -> TrainingSet:
        data = self._training_set(X, y, None)
        if len(self.classes_) != 2:
            raise InputError(
                f"Only binary classification is supported by {type(self).__name__}, and y has "
                f"{len(self.classes_)} class(es). FPRDTClassifier and PRAdaBoostClassifier take any number."
            )
        return data

    def _scores(self, values: Floats) -> Floats:
        return np.column_stack([1 - values, values])

    def _keep(self, tree: Sapling) -> Self:
        return self._set_tree(single_tree(tree.nodes, self._scores(tree.values)))

    def _keep_all(self, template: "BinaryClassifier", trees: Sequence[Sapling], divisor: int = 1) -> Self:
        template = self._as_member(template)
        self.estimators_ = [copy(template)._keep(tree) for tree in trees]
        self.ensemble_ = add_trees([member.ensemble_ for member in self.estimators_], np.ones(len(trees)), divisor)
        return self


class ScoringClassifier(BinaryClassifier):
    """One whose leaves add up to a score, positive for class 1."""

    _link = LOGISTIC

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the score of each row. Above 0 it is of the second class."""
        return self._evaluate(X)[0][:, 1]

    def _scores(self, values: Floats) -> Floats:
        return np.column_stack([np.zeros(len(values)), values])

    def _values_at(self, tree: Sapling, X: Floats) -> Floats:
        return evaluate(single_tree(tree.nodes, self._scores(tree.values)), X)[0][:, 1]

    def _one_round(self) -> Self:
        return self._shared_with(type(self)).set_params(n_estimators=1)
