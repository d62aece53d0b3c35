"""Landlock: the sandbox's view of the file system."""

import os
import stat
import struct
from collections.abc import Iterable

from crossvet.sandbox.linux import call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_CHARACTER_DEVICE, _MAKE_BLOCK_DEVICE = 1 << 6, 1 << 11
_ASK_FOR_THE_VERSION = 1
# Version 1 has thirteen rights. Version 2 adds moving a file between folders, which is otherwise denied.
# What later ones add (truncation, ports, signals) is left to seccomp.
_FIRST_RIGHTS, _REFER = (1 << 13) - 1, 1 << 13


def enter(readable: Iterable[str], may_execute: bool, listable: Iterable[str], folder: str | None) -> None:
    """From now on, this process and its children can write only in the folder and to /dev/null."""
    try:
        version = call("syscall", _CREATE_RULESET, None, 0, _ASK_FOR_THE_VERSION)
        rights = _FIRST_RIGHTS | (_REFER if version > 1 else 0)
        handled = struct.pack("Q", rights)
        ruleset = call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    except OSError as error:
        raise OSError(f"Landlock is not available ({error.strerror})") from error
    for path in readable:
        _allow(ruleset, path, _READ_FILE | (_EXECUTE if may_execute else 0))
    for path in listable:
        _allow(ruleset, path, _READ_DIR)
    if folder:
        _allow(ruleset, folder, rights & ~(_MAKE_CHARACTER_DEVICE | _MAKE_BLOCK_DEVICE))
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
