"""Time and memory, as the benchmarks take them."""

import sys
import time


def seconds(job, *arguments):
    started = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - started


def peak_megabytes(usage):
    """An upper bound: on Linux a process starts with the peak of the one that launched it."""
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
