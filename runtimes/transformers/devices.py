"""Why torch cannot use this machine's GPU."""

import re
import shutil
import subprocess

from crossvet.plugin import Finding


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
