"""What is different about CTranslate2 on a GPU: its top-p, and the cuBLAS that it needs."""

import ctypes
import sys
from importlib.util import find_spec
from pathlib import Path

from crossvet.decoding.ledger import Support, approximated, native
from crossvet.plugin import Finding, Params

_CUBLAS = "libcublas.so.12"
_MOST_GPU_TOP_P_TOKENS = 8192
_GPU_TOP_K = 1024  # its top-k kernel makes a pass for each token that it keeps


def gpu_claims(params: Params) -> dict[str, Support]:
    if not params.samples or params.top_p == 1 or 0 < params.top_k <= _MOST_GPU_TOP_P_TOKENS:
        return {}
    note = (
        f"on a GPU CTranslate2's top-p cannot take a whole vocabulary, so it follows a top-k of "
        f"{_GPU_TOP_K}; set top_k to choose another"
    )
    capped = {"sampling_topk": _GPU_TOP_K}
    return {
        "do_sample": native(**capped),
        "temperature": native(sampling_temperature=params.temperature, **capped),
        "top_k": approximated(note, **capped),
        "top_p": approximated(note, sampling_topp=params.top_p, **capped),
    }


def device_finding(gpu_count: int) -> Finding:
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
