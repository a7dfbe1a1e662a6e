"""Train, prove and compare classifiers that withstand adversarial inputs."""

import lazy_loader

# The names in __init__.pyi load on first use: numba and scikit-learn take a second, which `--help` must not pay.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
