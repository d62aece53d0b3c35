"""Seatbelt, the sandbox of macOS. Written from sandbox_init(3) and the system's own profiles; never run."""

import ctypes
import json
import os
from collections.abc import Iterable

_SYSTEM_LIBRARIES = (
    "/usr/lib",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/private/var/db/timezone",
)


def profile_text(readable: Iterable[str], may_execute: bool, folder: str | None = None) -> str:
    """Whatever is not named is denied: writing outside the folder, the network, forking and signals among it.

    asyncio's pair of sockets needs no rule, since the network's rules are about connecting and binding.
    """
    paths = dict.fromkeys(map(os.path.realpath, (*_SYSTEM_LIBRARIES, *readable)))
    places = " ".join(f"(subpath {json.dumps(path, ensure_ascii=False)})" for path in paths)
    rights = "file-read* file-map-executable" + (" process-exec" if may_execute else "")
    own = (
        f" (allow file-read* file-write* (subpath {json.dumps(folder, ensure_ascii=False)}))"
        if folder
        else ""
    )
    return (
        f"(version 1) (deny default) (allow {rights} {places}) "
        f'(allow file-read-metadata) (allow file-read-data (literal "/")) (allow sysctl-read){own}'
    )


class Profile:
    """Built once in the fork server, and entered by each child."""

    def __init__(self, readable: Iterable[str], may_execute: bool, folder: str | None) -> None:
        self._text = profile_text(readable, may_execute, folder).encode()
        try:
            self._sandbox_init = ctypes.CDLL(None).sandbox_init
        except AttributeError as error:
            raise OSError("this is not macOS") from error

    def enter(self) -> None:
        complaint = ctypes.c_char_p()
        if self._sandbox_init(self._text, ctypes.c_uint64(0), ctypes.byref(complaint)):
            raise OSError((complaint.value or b"sandbox_init failed").decode())
