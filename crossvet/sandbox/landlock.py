"""Landlock: the sandbox's view of the file system."""

import os
import stat
import struct
from collections.abc import Iterable

from crossvet.sandbox.linux import call, prepared

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_EXECUTE, _READ_FILE, _READ_DIR = 1, 4, 8
# ABI 1 has thirteen rights. What later ones add (truncation, links, ports, signals) is left to seccomp.
_ALL_RIGHTS = (1 << 13) - 1


class Ruleset:
    """Built once in the fork server, and entered by each child."""

    def __init__(self, readable: Iterable[str], may_execute: bool) -> None:
        handled = struct.pack("Q", _ALL_RIGHTS)
        try:
            self._descriptor = call("syscall", _CREATE_RULESET, handled, len(handled), 0)
        except OSError as error:
            raise OSError(f"Landlock is not available ({error.strerror})") from error
        for path in readable:
            self._allow(path, _READ_FILE | (_EXECUTE if may_execute else 0))
        self.enter = prepared("syscall", _RESTRICT_SELF, self._descriptor, 0)

    def _allow(self, path: str, rights: int) -> None:
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:
            return  # the list names the places of several distributions
        try:
            if stat.S_ISDIR(os.fstat(descriptor).st_mode):
                rights |= _READ_DIR
            call(
                "syscall",
                _ADD_RULE,
                self._descriptor,
                _PATH_BENEATH,
                struct.pack("=Qi", rights, descriptor),
                0,
            )
        finally:
            os.close(descriptor)
