"""Has glibc keep the memory that CTranslate2 frees while it generates.

It copies its whole cache into new blocks at every step. Left alone, glibc hands the old ones back to the
system, and faulting them in again can take longer than the arithmetic.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MIB = 2**20
_KEEPING = {_TRIM_THRESHOLD: 2047 * _MIB, _TOP_PAD: 64 * _MIB, _MMAP_THRESHOLD: 32 * _MIB}
# The settings cannot be read. These are what glibc moves to by itself once large blocks have been freed.
_USUAL = {_TRIM_THRESHOLD: 64 * _MIB, _TOP_PAD: _MIB // 8}


@contextmanager
def freed_memory_kept() -> Iterator[None]:
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in _KEEPING.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in _USUAL.items():
            libc.mallopt(*setting)
        libc.malloc_trim(0)
