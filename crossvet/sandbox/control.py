"""What the host and a fork server say to each other, once the server has its program.

A request is one byte, and comes with the next child's channel. The server ends the child that it has,
if any, forks the next, and replies with a `Report`. Its first, unasked, holds its own id.
"""

from signal import SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2
from struct import Struct
from typing import NamedTuple

KILL = b"k"
INQUIRE = b"i"
"""For a child that has hung up. If it is dying, it is left to die of its own cause."""

REPORT = Struct("qqq")

OUTSIDE_SIGNALS = {SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}
"""Sandboxed code can neither send these nor bring them on itself, as it can a crash or an alarm."""


class Report(NamedTuple):
    pid: int
    status: int
    """How the child before it ended, as `Popen.returncode` would say. It is 0 if the server killed it."""
    peak_bytes: int
