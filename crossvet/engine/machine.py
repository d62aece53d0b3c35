"""What an engine may use of this machine, and how its processes end with crossvet's."""

import os
import platform
from collections.abc import Callable
from functools import cache
from pathlib import Path

GPU_FRACTION_VARIABLE = "CROSSVET_GPU_FRACTION"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def cpu_description() -> str:
    """Its maker and its features, as Linux lists them. Empty on other systems."""
    described = Path("/proc/cpuinfo")
    return described.read_text() if described.exists() else ""


def gpu_fraction() -> float:
    """How much of its GPU this process may use. Ray books a part of one, but does not hold anyone to it."""
    return float(os.environ.get(GPU_FRACTION_VARIABLE, 1))


def die_with_parent() -> Callable[[], object] | None:
    """A `preexec_fn` for a child process, so that even `kill -9` does not leave it behind."""
    if platform.system() != "Linux":
        return None
    from crossvet.sandbox import linux

    return linux.die_with_parent
