"""How much memory this process and its children may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_SHARE_FOR_JOBS = 0.9
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory_for_jobs() -> int:
    """The bytes that the children may hold together: most of the machine's, the container's or `ulimit -m`."""
    process = psutil.Process()
    limits = [psutil.virtual_memory().total, *_cgroup_limits()]
    if hasattr(process, "rlimit"):
        limits.append(process.rlimit(psutil.RLIMIT_RSS)[0])
    return int(_SHARE_FOR_JOBS * min(limit for limit in limits if limit > 0)) - private_memory(process)


def private_memory(process: psutil.Process) -> int:
    """Without libraries and mapped files, which all children share and the system can drop."""
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def free_memory() -> int:
    """The part of that which others are not using now."""
    return min(memory_for_jobs(), psutil.virtual_memory().available)


def _cgroup_limits() -> Iterator[int]:
    """Dask reads the root group only, which is a container's own but not that of a Slurm job."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.is_file() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            root, name = (_CGROUPS / "memory", "memory.limit_in_bytes") if controllers else (_CGROUPS, "memory.max")
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                with suppress(OSError, ValueError):  # not mounted here, or "max"
                    yield int((root / folder / name).read_text())
