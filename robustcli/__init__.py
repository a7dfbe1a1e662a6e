"""Train, prove and compare classifiers that withstand adversarial inputs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robustcli.trees.baselines.advboost import AdvBoostClassifier
    from robustcli.trees.baselines.groot import (
        GROOTClassifier,
        GROOTForestClassifier,
        RIGDTClassifier,
        RIGDTForestClassifier,
    )
    from robustcli.trees.baselines.prb import PRBoostingClassifier, PRBTreeClassifier
    from robustcli.trees.baselines.rgbdt import RGBDTClassifier
    from robustcli.trees.baselines.samme import SAMMEClassifier
    from robustcli.trees.baselines.treant import TREANTClassifier
    from robustcli.trees.fprdt import FPRDTClassifier
    from robustcli.trees.pradaboost import PRAdaBoostClassifier
    from robustcli.trees.roct.classifier import ROCTClassifier
    from robustcli.verification.verify import Verification, verify

__all__ = [
    "AdvBoostClassifier",
    "FPRDTClassifier",
    "GROOTClassifier",
    "GROOTForestClassifier",
    "PRAdaBoostClassifier",
    "PRBTreeClassifier",
    "PRBoostingClassifier",
    "RGBDTClassifier",
    "RIGDTClassifier",
    "RIGDTForestClassifier",
    "ROCTClassifier",
    "SAMMEClassifier",
    "TREANTClassifier",
    "Verification",
    "verify",
]

# Loaded on first use: numba and scikit-learn take a second to import, which `--help` must not pay.
_HOMES = {
    "AdvBoostClassifier": "robustcli.trees.baselines.advboost",
    "GROOTClassifier": "robustcli.trees.baselines.groot",
    "GROOTForestClassifier": "robustcli.trees.baselines.groot",
    "RIGDTClassifier": "robustcli.trees.baselines.groot",
    "RIGDTForestClassifier": "robustcli.trees.baselines.groot",
    "PRBoostingClassifier": "robustcli.trees.baselines.prb",
    "PRBTreeClassifier": "robustcli.trees.baselines.prb",
    "RGBDTClassifier": "robustcli.trees.baselines.rgbdt",
    "SAMMEClassifier": "robustcli.trees.baselines.samme",
    "TREANTClassifier": "robustcli.trees.baselines.treant",
    "FPRDTClassifier": "robustcli.trees.fprdt",
    "PRAdaBoostClassifier": "robustcli.trees.pradaboost",
    "ROCTClassifier": "robustcli.trees.roct.classifier",
    "Verification": "robustcli.verification.verify",
    "verify": "robustcli.verification.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robustcli' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
