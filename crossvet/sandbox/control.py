"""What the host and a fork server say to each other, once the server has its program.

A server's first `Report`, unasked, holds its own id.

For a session, a request is one byte, and comes with the next child's channel. The server ends the child that
it has, if any, forks the next, and replies with a `Report`.

For a command, a request is its arguments as JSON, and comes with its streams. The server replies once
when it has forked, and again when the command is over. `KILL` ends it early.
"""

from signal import SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2
from struct import Struct
from typing import NamedTuple

KILL = b"k"
INQUIRE = b"i"
"""For a child that has hung up. If it is dying, it is left to die of its own cause."""

REPORT = Struct("qqqd")

OUTSIDE_SIGNALS = {SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}
"""Sandboxed code can neither send these nor bring them on itself, as it can a crash or an alarm."""

FOLDER_BYTES = 64 << 20
"""What a command's scratch folder may hold."""


class Report(NamedTuple):
    pid: int
    status: int = 0
    """How the last child ended, as `Popen.returncode` would say. It is 0 if the server killed it."""
    peak_bytes: int = 0
    cpu_seconds: float = 0.0
    """Of a command, with all its processes."""
