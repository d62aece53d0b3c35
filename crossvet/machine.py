"""Facts about this machine."""

import os

GPU_FRACTION_VARIABLE = "CROSSVET_GPU_FRACTION"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def gpu_fraction() -> float:
    """How much of its GPU this process may use. Ray books a part of one, but does not hold anyone to it."""
    return float(os.environ.get(GPU_FRACTION_VARIABLE, 1))
