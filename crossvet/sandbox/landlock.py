"""Landlock: the sandbox's view of the file system."""

import os
import stat
import struct
from collections.abc import Iterable

from crossvet.sandbox.linux import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
# ABI 1 has thirteen rights. What later ones add (truncation, links, ports, signals) is left to seccomp.
_ALL_RIGHTS = (1 << 13) - 1


def enter(readable: Iterable[str], may_execute: bool) -> None:
    """From now on, this process and its children can open only these paths, to read, and /dev/null."""
    handled = struct.pack("Q", _ALL_RIGHTS)
    try:
        ruleset = call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    except OSError as error:
        raise OSError(f"Landlock is not available ({error.strerror})") from error
    for path in readable:
        _allow(ruleset, path, _READ_FILE | (_EXECUTE if may_execute else 0))
    _allow(ruleset, os.devnull, _READ_FILE | _WRITE_FILE)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:
        return  # the list names the places of several distributions
    try:
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights |= _READ_DIR
        call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
