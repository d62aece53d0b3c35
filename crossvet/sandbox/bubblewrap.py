"""bubblewrap: the sandbox's view of the file system and the network, where there is no Landlock."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from crossvet.sandbox.program import SandboxError

# The dynamic loader is reached through these, which most distributions make links into /usr.
_LINKS = ("/lib", "/lib64", "/usr/lib64")


def around(command: list[str], readable: Iterable[str]) -> list[str]:
    """The command, with nothing in sight but its own program and these paths.

    Process ids stay the host's, which watches each child by its id. seccomp denies the signals.
    """
    if not (bwrap := shutil.which("bwrap")):
        raise SandboxError("bwrap is not installed")
    arguments = [
        bwrap,
        "--unshare-user-try",
        "--unshare-net",
        "--unshare-ipc",
        "--unshare-uts",
        "--dev",
        "/dev",
    ]
    for link in map(Path, _LINKS):
        if link.is_symlink():
            arguments += ["--symlink", os.fspath(link.readlink()), str(link)]
    loaders = [str(loader) for link in _LINKS for loader in Path(link).resolve().glob("ld-*.so*")]
    for path in dict.fromkeys([*loaders, *readable, command[0]]):
        if not path.startswith("/dev/"):
            arguments += ["--ro-bind-try", path, path]
    return [*arguments, "--remount-ro", "/", "--", *command]
