"""The most memory that this process and its engine's own processes hold during some work."""

import ctypes
import platform
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

_SAMPLE_SECONDS = 0.02


@dataclass
class Footprint:
    memory: int = 0
    """Resident bytes."""
    gpu_memory: int | None = None


@contextmanager
def footprint(on_gpu: bool) -> Iterator[Footprint]:
    """It is sampled, since the system's own high-water mark would count loading and converting the model."""
    if platform.libc_ver()[0] == "glibc":  # it holds on to much of what loading has freed
        ctypes.CDLL(None).malloc_trim(0)
    found, is_over = Footprint(), threading.Event()
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]

    def watch() -> None:
        while True:
            found.memory = max(found.memory, sum(map(_resident, processes)))
            if is_over.wait(_SAMPLE_SECONDS):
                return

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield found
    finally:
        is_over.set()
        watcher.join()
    if on_gpu:  # engines keep what they have taken there, so the end is the peak
        found.gpu_memory = _gpu_memory({str(each.pid) for each in processes})


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _gpu_memory(pids: set[str]) -> int | None:
    """None where the driver does not list these processes, as in most containers."""
    if not (program := shutil.which("nvidia-smi")):
        return None
    query = [program, "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    lines = subprocess.run(query, capture_output=True, text=True, timeout=60).stdout.splitlines()
    listed = (line.partition(", ")[::2] for line in lines)
    return sum(int(mib) << 20 for pid, mib in listed if pid in pids and mib.isdecimal()) or None
