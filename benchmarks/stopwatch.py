"""One way of timing, for our code and, in their own environment, for the peers."""

from statistics import median
from time import process_time

from threadpoolctl import threadpool_limits


def cpu_seconds(call, *arguments) -> float:
    """Time a call on one thread: the median of as many runs as start within two seconds, at most 25."""
    times: list[float] = []
    with threadpool_limits(1):
        while sum(times) < 2 and len(times) < 25:
            start = process_time()
            call(*arguments)
            times.append(process_time() - start)
    return median(times)
