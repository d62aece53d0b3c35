"""A small process with a clean environment that forks one sandboxed child on each request.

It uses the standard library alone and never sees an answer, so a child inherits nothing worth reading.
The host talks to each child directly, on the channel that it passes in.
"""

import gc
import json
import os
import resource
import signal
import socket
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

from crossvet.sandbox.control import INQUIRE, OUTSIDE_SIGNALS, REPORT

CHANNEL = 3
_OPEN_FILES = 64


def _walls(tier: str, readable: list[str], may_execute: bool) -> list[Callable[[], object]]:
    """What each child does to shut itself in. What it can inherit is done here, once."""
    if tier == "none":
        return []
    if tier == "seatbelt":
        from crossvet.sandbox import seatbelt

        return [seatbelt.Profile(readable, may_execute).enter]
    from crossvet.sandbox import landlock, linux, seccomp

    linux.drop_privileges()
    walls: list[Callable[[], object]] = [linux.die_with_parent, seccomp.Filter(may_execute).enter]
    if tier == "bubblewrap":  # this process already lacks the files
        return walls
    landlock.enter(readable, may_execute)
    # A child shares these rules, so Landlock would let it follow this process's links in /proc.
    # The child itself must show there, since the host watches it.
    linux.hide_in_proc()
    return [linux.show_in_proc, *walls]


class _Confinement:
    def __init__(self, program: dict[str, Any]) -> None:
        self._argv: list[str] = program["argv"]
        self._environment: dict[str, str] = program["environment"]
        self._serve: Callable[[int], None] | None = None
        if program["module"]:
            runner = import_module(program["module"])
            runner.preload(*self._argv)
            self._serve = runner.serve
        may_execute = self._serve is None
        self._walls = _walls(program["tier"], program["readable"], may_execute)
        limits = {
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_FSIZE: 0,
            resource.RLIMIT_NOFILE: _OPEN_FILES,
        }
        if sys.platform == "linux":  # macOS refuses these, and there the host's watch has to do
            # Node reserves far more address space than it uses, and does not start under RLIMIT_AS.
            limits[resource.RLIMIT_DATA if may_execute else resource.RLIMIT_AS] = program["memory_bytes"]
        for limit, value in limits.items():
            resource.setrlimit(limit, (value, value))

    def run(self, channel: int) -> NoReturn:
        try:
            try:
                self._enter(channel)
                if self._serve is None:
                    os.execve(self._argv[0], self._argv, self._environment)
            except Exception as error:
                os.write(CHANNEL, json.dumps({"failed": str(error)}).encode() + b"\n")
            else:
                self._serve(CHANNEL)
        finally:
            os._exit(0)

    def _enter(self, channel: int) -> None:
        os.dup2(channel, CHANNEL)
        nowhere = os.open(os.devnull, os.O_RDWR)  # its own, or the next child would find its flags
        for stream in range(3):
            os.dup2(nowhere, stream)
        os.closerange(CHANNEL + 1, _OPEN_FILES)
        for raise_wall in self._walls:
            raise_wall()


def _end(child: int, may_be_dying: bool) -> tuple[int, int]:
    """Its status and its peak memory. It is reaped only here, so no other process gets an id in use."""
    if may_be_dying:
        # Our SIGKILL would look like anyone's. A dying process never stops, and a live one cannot refuse to.
        os.kill(child, signal.SIGSTOP)
        _, status, usage = os.wait4(child, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            return os.waitstatus_to_exitcode(status), peak_bytes
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return 0, 0


def serve() -> NoReturn:
    """Requests come on standard input, which is a socket. When the host goes, so does this process."""
    # Or a child would take Ctrl-C's signal for its code's exception, and ignore what the host ignores.
    for number in OUTSIDE_SIGNALS - {signal.SIGKILL}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    control = socket.socket(fileno=0)
    try:
        sandbox = _Confinement(json.loads(control.makefile("rb").readline()))
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    control.sendall(REPORT.pack(os.getpid(), 0, 0))
    gc.freeze()  # or each child's first collection would copy every page
    child = 0
    try:
        while True:
            request, descriptors, _, _ = socket.recv_fds(control, 1, 1)
            if not request:
                break
            last, child = child, 0
            ending = _end(last, request == INQUIRE) if last else (0, 0)
            if (child := os.fork()) == 0:
                sandbox.run(descriptors[0])
            os.close(descriptors[0])
            control.sendall(REPORT.pack(child, *ending))
    finally:
        if child:
            _end(child, may_be_dying=False)
    os._exit(0)  # the host would wait while Python tidied up
