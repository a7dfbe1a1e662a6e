"""Adversarial training, margin boosting and attacks for networks. Only this package imports torch."""

from importlib.util import find_spec

import lazy_loader

from robustcli.errors import InputError

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def require_torch() -> None:
    """Say what to install, if anything is missing."""
    if absent := [name for name in ("torch", "torchvision", "pyautoattack") if find_spec(name) is None]:
        raise InputError(f"Networks need {', '.join(absent)}. In a clone of robust-boost, run: pip install '.[nn]'")


def __getattr__(name: str) -> object:
    if name in __all__:
        require_torch()
    return _load(name)
