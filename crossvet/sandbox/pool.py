"""Fork servers, one for each thread and program, started on first use."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from crossvet.sandbox import bubblewrap
from crossvet.sandbox.control import KILL, REPORT, Report
from crossvet.sandbox.process import STOPPED_SECONDS, Ending, SandboxedProcess, is_stopped
from crossvet.sandbox.program import Program, SandboxError, Tier, python_files

_BOOT = (
    "import sys; sys.path.append(sys.argv.pop()); from crossvet.sandbox.forkserver import serve; "
    "sys.path.pop(); serve()"
)
_ENVIRONMENT = {
    "LC_ALL": "C.UTF-8",
    "TZ": "UTC",
    "PYTHONHASHSEED": "0",  # so that the order of a set changes no verdict
    "MALLOC_ARENA_MAX": "1",  # each further arena takes 64 MiB of the address space
    "OPENBLAS_NUM_THREADS": "1",
}


class _ForkServer:
    def __init__(self, program: Program, tier: Tier) -> None:
        if os.name != "posix":
            raise SandboxError("it needs Linux or macOS")
        self._program = program
        self._spare: tuple[socket.socket, Ending] | None = None
        loader = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        command = [
            os.path.realpath(sys.executable),
            "-B",
            "-P",
            "-S",
            "-c",
            _BOOT,
            str(Path(__file__).parents[2]),
        ]
        if tier == "bubblewrap":
            command = bubblewrap.around(
                command, [*program.readable, *python_files(), str(Path(__file__).parents[1])]
            )
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env={**_ENVIRONMENT, **loader, "LD_BIND_NOW": "1"},  # or each child would look up symbols
                cwd="/",
                start_new_session=True,  # no terminal, and Ctrl-C reaches the host alone
            )
        setup = {
            **vars(program),
            "environment": {**_ENVIRONMENT, **loader, **program.environment},
            "tier": tier,
        }
        self._pid = self._process.pid
        try:
            with suppress(OSError):  # the report that does not come will tell why
                self._control.sendall(json.dumps(setup).encode() + b"\n")
            self._control.settimeout(STOPPED_SECONDS)
            self._pid = self._report().pid  # under bubblewrap it is another
        except SandboxError:
            self.close()
            raise

    def start(self) -> SandboxedProcess:
        (channel, report), self._spare = self._spare or self._fork(KILL), None
        try:
            pid = report().pid
        except SandboxError:
            channel.close()
            raise
        return SandboxedProcess(pid, channel, self._end, self._program.memory_bytes)

    def _fork(self, request: bytes) -> tuple[socket.socket, Ending]:
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):
            socket.send_fds(self._control, [request], [theirs.fileno()])
        return ours, cache(self._report)

    def _end(self, request: bytes) -> Ending:
        """Ends the child, and gives a way to learn how. The next starts while the host reads on."""
        self._spare = self._fork(request)
        return self._spare[1]

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)  # it kills its child and exits
        self._signal_all(signal.SIGCONT)  # which it cannot do while it is stopped
        self._process.communicate()
        if self._spare:
            self._spare[0].close()
        self._control.close()

    def _signal_all(self, number: int) -> None:
        """Its session holds only the server, its child, and bubblewrap."""
        if self.alive:
            with suppress(OSError):
                os.killpg(self._process.pid, number)

    def _report(self) -> Report:
        fault, stopped_looks = "the fork server has gone", 0
        with suppress(OSError, struct.error):
            while stopped_looks < 2:
                with suppress(TimeoutError):
                    return Report(*REPORT.unpack(self._control.recv(REPORT.size)))
                stopped_looks = stopped_looks + 1 if is_stopped(self._pid) else 0
            fault = "something outside crossvet stopped the fork server"
        self._signal_all(signal.SIGKILL)
        self._process.wait()
        stderr = self._process.stderr
        complaint = stderr.read().decode(errors="replace").strip() if stderr and not stderr.closed else ""
        raise SandboxError(complaint.rpartition("\n")[2] or fault)


class Sandbox:
    """Threads share one of these. Each may hold one sandboxed process of each program at a time."""

    def __init__(self, tier: Tier) -> None:
        self.tier = tier
        self._servers: dict[tuple[int, Program], _ForkServer] = {}
        self._lock = threading.Lock()
        self._closed = False

    @classmethod
    def closed(cls) -> "Sandbox":
        """One that starts nothing, for work that should run no code."""
        sandbox = cls("none")
        sandbox.close()
        return sandbox

    def start(self, program: Program) -> SandboxedProcess:
        key = threading.get_ident(), program
        with self._lock:
            if self._closed:
                raise SandboxError("the sandbox is closed")
            if key in self._servers and not self._servers[key].alive:
                self._servers.pop(key).close()
            server = self._servers.get(key)
        if server is None:
            server = _ForkServer(program, self.tier)  # outside the lock, so that threads start side by side
            with self._lock:
                self._servers[key] = server
            if self._closed:
                self.close()
        return server.start()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._servers:
                self._servers.popitem()[1].close()
