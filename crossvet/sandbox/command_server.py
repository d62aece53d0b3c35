"""The fork server for commands: each child runs to its end in the scratch folder, and may have children.

They all stay in the child's process group, since seccomp denies leaving it. So one signal ends them all.
"""

import json
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from crossvet.sandbox.confinement import Confinement, confined, leave, peak_bytes
from crossvet.sandbox.control import KILL, REPORT, Report

_LONGEST_REQUEST = 1 << 16
_FAILED = 1
_STREAMS = 5


def _run(confinement: Confinement, streams: list[int], arguments: list[str]) -> NoReturn:
    status = _FAILED
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setpgid(0, 0)
        confinement.enter(streams, arguments)
        assert confinement.module is not None
        status = confinement.module.main(*arguments)
    finally:
        leave(status)


def _wait(child: int, host: int, woken: int) -> Report:
    """Until the child ends, or the host sends KILL or goes. Nothing of the command is left afterwards."""
    ended = None
    try:
        while not ended and host not in select.select([host, woken], [], [])[0]:
            os.read(woken, _LONGEST_REQUEST)
            ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    finally:
        os.killpg(child, signal.SIGKILL)  # the child is not yet reaped, so the id is still its own
    _, status, usage = os.wait4(child, 0)
    seconds = usage.ru_utime + usage.ru_stime
    with suppress(ChildProcessError):
        while True:
            orphan = os.wait4(-child, 0)[2]
            seconds += orphan.ru_utime + orphan.ru_stime
    return Report(child, os.waitstatus_to_exitcode(status) if ended else 0, peak_bytes(usage), seconds)


def serve() -> NoReturn:
    """When the host goes, so does this process."""
    control, confinement = confined()
    if sys.platform == "linux":
        from crossvet.sandbox.linux import adopt_orphans

        adopt_orphans()
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    with suppress(ConnectionError):
        while True:
            request, streams, _, _ = socket.recv_fds(control, _LONGEST_REQUEST, _STREAMS)
            if not request:
                break
            if not streams:
                continue  # a KILL, for a command that is over by now
            if (child := os.fork()) == 0:
                _run(confinement, streams, json.loads(request.removeprefix(KILL)))
            with suppress(OSError):  # the child has done it, if it is too late here
                os.setpgid(child, child)
            for stream in streams:
                os.close(stream)
            with suppress(ConnectionError):
                control.sendall(REPORT.pack(*Report(child)))
            control.sendall(REPORT.pack(*_wait(child, control.fileno(), woken)))
    leave()
