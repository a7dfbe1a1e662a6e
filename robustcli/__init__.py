"""Train, prove and compare classifiers that withstand adversarial inputs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robustcli.trees.fprdt import FPRDTClassifier
    from robustcli.trees.pradaboost import PRAdaBoostClassifier
    from robustcli.verification.verify import Verification, verify

__all__ = ["FPRDTClassifier", "PRAdaBoostClassifier", "Verification", "verify"]

# Loaded on first use: numba and scikit-learn take a second to import, which `--help` must not pay.
_HOMES = {
    "FPRDTClassifier": "robustcli.trees.fprdt",
    "PRAdaBoostClassifier": "robustcli.trees.pradaboost",
    "Verification": "robustcli.verification.verify",
    "verify": "robustcli.verification.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robustcli' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
