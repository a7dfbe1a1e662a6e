"""The software that a job's result depends on. Nothing heavy is imported, so that a cluster answers at once."""

import platform
from functools import cache
from hashlib import sha256
from importlib import metadata
from pathlib import Path

from robustcli.errors import InputError

_LIBRARIES = {"trees": ("numba", "scikit-learn"), "networks": ("torch", "pyautoattack")}
_UNRECORDED = {"trees": ("scipy", "ortools"), "networks": ("torchvision", "pillow")}
_CODE = "robust-boost's code"


@cache
def recorded_versions(kind: str) -> dict[str, str]:
    packages = {name: _version(name) for name in ("robust-boost", "numpy", *_LIBRARIES[kind])}
    return {"python": platform.python_version(), **packages}


@cache
def shared_versions(kind: str | None) -> dict[str, str]:
    """What a worker for jobs of this `kind` must have in common with the driver; for None, what the scheduler must."""
    libraries = ("numpy", *_LIBRARIES[kind], *_UNRECORDED[kind]) if kind else ()
    sources = sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix)
    return {
        "Python": ".".join(platform.python_version_tuple()[:2]),
        # Without the build, such as +cu130: the driver may have a torch for CPUs.
        **{name: _version(name).partition("+")[0] for name in ("robust-boost", "dask", "distributed", *libraries)},
        _CODE: sha256("".join(source.read_text("utf-8") for source in sources).encode()).hexdigest()[:8],
    }


def refuse_other_versions(who: str, theirs: dict[str, str] | BaseException, ours: dict[str, str]) -> None:
    """`theirs` is an exception if they could not be asked."""
    if isinstance(theirs, BaseException):
        cause = " ".join(str(theirs).split())[:200]
        raise InputError(f"{who} cannot load robust-boost ({cause}). Install the same version there as here.")
    if differences := [
        f"{name} {theirs.get(name)} (here {ours[name]})" for name in ours if theirs.get(name) != ours[name]
    ]:
        raise InputError(f"{who} has other versions: {', '.join(differences)}. Install the same ones, and restart it.")


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "absent"
