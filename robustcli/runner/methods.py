"""The registry of methods. Adding a method is adding a row."""

from robustcli.errors import unknown_name
from robustcli.runner.method import Method
from robustcli.runner.network_methods import NETWORK_ROWS

_ORDINARY = "robustcli.runner.ordinary"
_ROWS = (
    Method("fprdt", "FPRDT", "robustcli:FPRDTClassifier", 1, "provably robust tree", pace=0.01),
    Method(
        "decision-tree", "Decision tree", f"{_ORDINARY}:decision_tree", 1, "ordinary tree", "scikit-learn", pace=0.3
    ),
    Method("rigdt-h", "RIGDT-h", "robustcli:RIGDTClassifier", 1, "robust impurity, four attacks", pace=0.04),
    Method("groot", "GROOT", "robustcli:GROOTClassifier", 1, "robust impurity, best attack", pace=0.04),
    Method("treant", "TREANT", "robustcli:TREANTClassifier", 1, "robust least squares", pace=0.03),
    Method("roct", "ROCT", "robustcli:ROCTClassifier", 1, "optimal shallow tree (CP-SAT)", "ortools"),
    Method("prb-tree", "PRB tree", "robustcli:PRBTreeClassifier", 1, "robust exponential loss", pace=0.02),
    Method("pradaboost", "PRAdaBoost", "robustcli:PRAdaBoostClassifier", 1, "provably robust boosting", pace=0.04),
    Method("adaboost", "AdaBoost", "robustcli:SAMMEClassifier", 2, "ordinary boosting (SAMME)", pace=2.5),
    Method(
        "random-forest", "Random forests", f"{_ORDINARY}:random_forest", 1, "ordinary forest", "scikit-learn", pace=0.7
    ),
    Method("rgbdt", "RGBDT", "robustcli:RGBDTClassifier", 1, "robust gradient boosting", pace=1.5),
    Method("rigdt-forest", "RIGDT forests", "robustcli:RIGDTForestClassifier", 1, "forest of RIGDT-h trees", pace=0.15),
    Method("groot-forest", "GROOT forests", "robustcli:GROOTForestClassifier", 1, "forest of GROOT trees", pace=0.15),
    Method("prboosting", "PRBoosting", "robustcli:PRBoostingClassifier", 1, "boosted PRB trees", pace=1.5),
    Method("advboost", "AdvBoost", "robustcli:AdvBoostClassifier", 1, "boosting on attacked copies", pace=5.0),
    Method("mrboost", "MRBoost", "robustcli:MRBoostClassifier", 1, "margin boosting", pace=2.0),
    Method("boxboost", "BoxBoost", "robustcli:BoxBoostClassifier", 1, "provably robust boosting of boxes", pace=0.01),
    *NETWORK_ROWS,
)
METHODS = {method.name: method for method in _ROWS}


def find_method(name: str) -> Method:
    """Look a method up by its name or the paper's spelling, in any letter case."""
    for method in METHODS.values():
        if name.casefold() in (method.name, method.title.casefold()):
            return method
    raise unknown_name("method", name, METHODS)
