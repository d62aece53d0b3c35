"""What to run in the jail, and the ways in which that can end."""

import platform
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

MEMORY_BYTES = 1 << 30
REPLY_BYTES = 16 << 20
THREADS = 64

_SYSTEM_FILES = ("/etc/ld.so.cache", "/usr/share/zoneinfo", "/dev/null", "/dev/urandom")


@dataclass(frozen=True, eq=False)
class Program:
    """It reads JSON lines from descriptor 3 and writes one back for each, after a first `{}`.

    With a `module`, the fork server calls that module's `preload(*argv)`, and each child `serve(3)`.
    Without one, each child executes `argv`.
    """

    title: str
    argv: tuple[str, ...]
    readable: tuple[str, ...]
    module: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    memory_bytes: int = MEMORY_BYTES


class SandboxError(Exception):
    """The jail or its interpreter did not start. It says nothing about the code that was to run."""

    @property
    def advice(self) -> str:
        return (
            f"The sandbox failed: {self}. It needs Linux 5.13 or later with Landlock on. "
            "A file from `crossvet interview` can be graded on another machine."
        )


class Stopped(Exception):
    """The jailed process is gone, through its own doing."""

    def __init__(self, why: Literal["timeout", "memory", "exception"], detail: str) -> None:
        super().__init__(detail)
        self.why = why


def require_linux() -> None:
    if platform.system() != "Linux":
        raise SandboxError(f"this is {platform.system()}")


def interpreter_files(libraries: Iterable[Path]) -> Iterator[str]:
    """What an interpreter needs of the system, given folders that it loads shared libraries from."""
    yield from _SYSTEM_FILES
    for folder in {folder.resolve() for folder in libraries}:
        # Where Python's packages lie under the same folder, suites and users' code may too.
        if any(folder.glob("python*/*-packages")):
            yield from map(str, folder.glob("*.so*"))
        else:
            yield str(folder)


def library_folders(memory_map: str) -> set[Path]:
    """The folders of the shared libraries in a copy of `/proc/PID/maps`."""
    paths = (Path(line.split(maxsplit=5)[-1]) for line in memory_map.splitlines())
    return {path.parent for path in paths if path.is_absolute() and ".so" in path.name}
