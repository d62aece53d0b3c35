"""The host's side of one sandboxed process: asking it things, and holding it to its limits."""

import json
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Any

from crossvet.sandbox.control import INQUIRE, KILL, OUTSIDE_SIGNALS, Report
from crossvet.sandbox.program import REPLY_BYTES, THREADS, SandboxError, Stopped

Ending = Callable[[], Report]

STOPPED_SECONDS = 1.0
"""A process that is stopped for less may be part of a job that is being resumed."""
_POLL_SECONDS = 0.02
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


def _parsed(line: bytearray) -> Any:
    try:
        return json.loads(line.decode())
    except (ValueError, RecursionError):
        return None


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
            greeting = next(self._replies(b"", 1))[0]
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
        return next(self.ask_each([json.dumps(request)]))[0]

    def ask_each(self, requests: Sequence[str]) -> Iterator[list[dict[str, Any]]]:
        """Sends all these JSON texts, and gives the replies in order, as many at a time as have come.

        A failure is raised only after the replies before it have been taken.
        """
        return self._replies("\n".join([*requests, ""]).encode(), len(requests))

    def close(self, request: bytes = KILL) -> Ending:
        if self._ending is None:
            self._ending = self._end(request)
            self._channel.close()
        return self._ending

    def _replies(self, requests: bytes, due: int) -> Iterator[list[dict[str, Any]]]:
        self._unsent, received = memoryview(requests), bytearray()
        while due:
            lines, failure = self._read_lines(received)
            replies = list(takewhile(lambda reply: isinstance(reply, dict), map(_parsed, lines)))
            if len(replies) < len(lines) or len(lines) + bool(received) > due:
                failure = failure or Stopped("exception", "the code wrote to the sandbox's channel")
            if failure:
                self.close()
                del replies[due - 1 :]  # the last would make all seem well
            if replies:
                due -= len(replies)
                yield replies
            if failure:
                raise failure

    def _read_lines(self, received: bytearray) -> tuple[list[bytearray], Exception | None]:
        """Waits for whole lines, or for a limit. What has come of the next line is left in `received`."""
        self._last_poll = max(self._last_poll, time.monotonic() - _POLL_SECONDS)  # idle is not asleep
        while True:
            chunk = self._transfer()
            received += chunk
            breach = self._breach() if time.monotonic() - self._last_poll >= _POLL_SECONDS else None
            if len(received) > REPLY_BYTES:
                return [], Stopped("memory", f"the result is larger than {REPLY_BYTES >> 20} MiB")
            if breach or b"\n" in chunk:
                *lines, received[:] = received.split(b"\n")
                return lines, breach

    def _transfer(self) -> bytes:
        """Sends what there is room for, and gives what arrives within a moment."""
        if self._unsent:
            try:
                self._unsent = self._unsent[self._channel.send(self._unsent) :]
            except BlockingIOError:
                pass
            except ConnectionError:
                self._unsent = memoryview(b"")  # its last replies can still be read
        self._poller.register(self._channel, select.POLLIN | (select.POLLOUT if self._unsent else 0))
        self._poller.poll(1000 * _POLL_SECONDS)
        try:
            chunk = self._channel.recv(1 << 16)
        except BlockingIOError:
            return b""
        except ConnectionError:
            chunk = b""
        if not chunk:
            raise self._died()
        return chunk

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
