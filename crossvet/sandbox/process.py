"""The host's side of one sandboxed process: asking it things, and holding it to its limits."""

import json
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import Any

from crossvet.sandbox.control import INQUIRE, KILL, OUTSIDE_SIGNALS, Report
from crossvet.sandbox.program import REPLY_BYTES, THREADS, SandboxError, Stopped

Ending = Callable[[], Report]

STOPPED_SECONDS = 1.0
"""A process that is stopped for less may be part of a job that is being resumed."""
_POLL_MILLISECONDS = 20
_LONGEST_LOOK_SECONDS = 0.1
_START_SECONDS = 10.0
_WALL_FACTOR = 20
_CRASH_SIGNALS = (signal.SIGABRT, signal.SIGSEGV, signal.SIGTRAP, signal.SIGILL)


def is_stopped(pid: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(pid).status() == psutil.STATUS_STOPPED)
    except psutil.Error:
        return False


class SandboxedProcess:
    def __init__(self, pid: int, channel: socket.socket, end: Callable[[bytes], Ending], memory: int) -> None:
        self._pid = pid
        self._channel = channel
        self._end = end
        self._memory = memory
        self._ending: Ending | None = None
        self._poller = select.poll()
        channel.setblocking(False)
        self.allow(_START_SECONDS)
        try:
            greeting = self._receive()
        except Stopped as error:
            raise SandboxError(f"the interpreter did not start in the sandbox: {error}") from error
        if greeting:
            self.close()
            raise SandboxError(f"the sandbox did not start: {greeting.get('failed')}")

    def allow(self, cpu_seconds: float, extra_seconds: float = 0) -> None:
        """Start a new allowance, which the following requests share. The extra is for work, not for sleep."""
        self._usual, self._allowed = cpu_seconds, cpu_seconds + extra_seconds
        self._cpu_before = self._cpu_seen = self.cpu_seconds()
        self._last_poll = time.monotonic()
        self._waited = self._asleep = self._stopped = 0.0

    def ask(self, request: object) -> dict[str, Any]:
        self._last_poll = max(
            self._last_poll, time.monotonic() - _POLL_MILLISECONDS / 1000
        )  # idle is not asleep
        unsent = memoryview(json.dumps(request).encode() + b"\n")
        while unsent:
            try:
                unsent = unsent[self._channel.send(unsent) :]
            except BlockingIOError:
                self._wait_until(select.POLLOUT)
            except ConnectionError:
                raise self._died() from None
        return self._receive()

    def close(self, request: bytes = KILL) -> Ending:
        if self._ending is None:
            self._ending = self._end(request)
            self._channel.close()
        return self._ending

    def _receive(self) -> dict[str, Any]:
        line = bytearray()
        while not line.endswith(b"\n"):
            self._wait_until(select.POLLIN)
            try:
                chunk = self._channel.recv(1 << 16)
            except ConnectionError:
                chunk = b""
            if not chunk:
                raise self._died()
            line += chunk
            if len(line) > REPLY_BYTES:
                self.close()
                raise Stopped("memory", f"the result is larger than {REPLY_BYTES >> 20} MiB")
        try:
            reply = json.loads(line)
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            self.close()
            raise Stopped("exception", "the code wrote to the sandbox's channel")
        return reply

    def _wait_until(self, event: int) -> None:
        self._poller.register(self._channel, event)
        while True:
            ready = self._poller.poll(_POLL_MILLISECONDS)
            if (time.monotonic() - self._last_poll) * 1000 >= _POLL_MILLISECONDS and (
                breach := self._breach()
            ):
                self.close()
                raise breach
            if ready:
                return

    def _breach(self) -> Stopped | SandboxError | None:
        """Time spent waiting for a core counts for nothing, so a busy machine changes no verdict."""
        import psutil  # most answers end before the first look

        now, cpu = time.monotonic(), self.cpu_seconds()
        try:
            process = psutil.Process(self._pid)
            status, threads, resident = process.status(), process.num_threads(), process.memory_info().rss
        except psutil.Error:
            return None
        # After a longer gap, it was the host that stood still, as it does between Ctrl-Z and `fg`.
        elapsed = min(now - self._last_poll, _LONGEST_LOOK_SECONDS)
        if status == psutil.STATUS_STOPPED:
            self._stopped += elapsed
        else:
            self._waited += elapsed
        if cpu == self._cpu_seen and status == psutil.STATUS_SLEEPING:
            self._asleep += elapsed
        self._cpu_seen, self._last_poll = cpu, now
        if self._stopped > STOPPED_SECONDS:
            return SandboxError("something outside crossvet stopped a sandboxed process")
        # RLIMIT_CPU would do this, but it fires up to a quarter early.
        if (used := cpu - self._cpu_before) > self._allowed:
            return Stopped("timeout", f"over {self._allowed:g} s of CPU time")
        if self._asleep > 2 * self._usual or self._waited > _WALL_FACTOR * max(self._usual, used, 1):
            return Stopped("timeout", "waited too long")
        if resident > self._memory:
            return Stopped("memory", f"over {self._memory >> 20} MiB of memory")
        if threads > THREADS:
            return Stopped("memory", f"over {THREADS} threads")
        return None

    def cpu_seconds(self) -> float:
        try:
            if sys.platform == "linux":
                return time.clock_gettime(~self._pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives
            import psutil

            return float(sum(psutil.Process(self._pid).cpu_times()[:2]))
        except Exception as error:
            raise SandboxError("the fork server has gone") from error

    def _died(self) -> Stopped | SandboxError:
        _, status, peak_bytes = self.close(INQUIRE)()
        if -status in OUTSIDE_SIGNALS:
            name = signal.Signals(-status).name
            return SandboxError(f"something outside crossvet killed a sandboxed process with {name}")
        if status == -signal.SIGPROF:
            return Stopped("timeout", "one call took too much CPU time")
        # Node crashes when it cannot allocate, where Python raises an error.
        if -status in _CRASH_SIGNALS and peak_bytes > self._memory / 4:
            return Stopped("memory", f"over {self._memory >> 20} MiB of memory")
        return Stopped(
            "exception", "the process crashed" if -status in _CRASH_SIGNALS else "the process exited"
        )
