"""Why an engine cannot use this machine's GPU."""

import ctypes
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from crossvet.engine.findings import Finding

_CUBLAS = "libcublas.so.12"


def driver_cuda_version() -> str | None:
    """The newest CUDA that the driver runs, or None if there is no NVIDIA GPU."""
    if not (program := shutil.which("nvidia-smi")):
        return None
    report = subprocess.run([program], capture_output=True, text=True, timeout=60).stdout
    match = re.search(r"CUDA (?:\w+ )?Version: *(\d+\.\d+)", report)
    return match[1] if match else None


def torch_finding() -> Finding:
    import torch

    subject, driver, built_for = "torch devices", driver_cuda_version(), torch.version.cuda
    if torch.cuda.is_available():
        return Finding(subject, ", ".join(map(torch.cuda.get_device_name, range(torch.cuda.device_count()))))
    if driver is None:
        return Finding(subject, "CPU only; there is no NVIDIA GPU")
    if built_for is None:
        found = "there is a GPU, but this torch is built for the CPU"
    elif int(built_for.partition(".")[0]) > int(driver.partition(".")[0]):
        found = f"torch is built for CUDA {built_for}, but the driver goes up to {driver}"
    else:
        return Finding(subject, "there is a GPU, but torch cannot see it", "Check CUDA_VISIBLE_DEVICES.")
    return Finding(subject, found, f"Install a torch for CUDA {driver} or older: make install TORCH=...")


def ctranslate2_finding(gpu_count: int) -> Finding:
    """This also loads cuBLAS from a pip package, where CTranslate2 would not look."""
    subject = "ctranslate2 devices"
    if not gpu_count:
        return Finding(subject, "CPU only")
    nvidia = find_spec("nvidia")
    folders = nvidia.submodule_search_locations or [] if nvidia else []
    installed = [file for folder in folders for file in Path(folder).glob("*/lib/libcublas.so.*")]
    wanted = [_CUBLAS, *(str(file) for file in installed if file.name == _CUBLAS)]
    if sys.platform != "linux" or any(map(_loads, wanted)):
        return Finding(subject, f"{gpu_count} GPUs")
    others = {file.name for file in installed} | set(filter(_loads, ("libcublas.so.11", "libcublas.so.13")))
    return Finding(
        subject,
        f"CTranslate2 needs {_CUBLAS} to use the GPU, and found {', '.join(sorted(others)) or 'no cuBLAS'}",
        "Run pip install nvidia-cublas-cu12, or add --device cpu.",
    )


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    except OSError:
        return False
    return True
