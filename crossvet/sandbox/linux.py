"""Raw Linux system calls, and the small restrictions that need nothing more."""

import ctypes
import os
import signal
from collections.abc import Callable
from functools import partial

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long

_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_READ_SEARCH = 1 << 2


def prepared(function: str, *arguments: object) -> Callable[[], int]:
    """A call made ready before a fork, since the child pays for each page that it touches."""
    words = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    ready = partial(getattr(_libc, function), *words)

    def checked() -> int:
        result: int = ready()
        if result < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return result

    return checked


def call(function: str, *arguments: object) -> int:
    return prepared(function, *arguments)()


die_with_parent = prepared("prctl", _PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
hide_in_proc = prepared("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)
show_in_proc = prepared("prctl", _PR_SET_DUMPABLE, 1, 0, 0, 0)
adopt_orphans = prepared("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def drop_privileges() -> None:
    """Root keeps only the right to read, since its Python may lie in another user's home."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    sets = (ctypes.c_uint32 * 6)()
    call("capget", header, sets)
    kept = sets[0] & _CAP_DAC_READ_SEARCH
    call("capset", header, (ctypes.c_uint32 * 6)(kept, kept))
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
