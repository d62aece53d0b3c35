"""Fork servers, one for each thread and program, started on first use."""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from crossvet.sandbox import bubblewrap
from crossvet.sandbox.process import SandboxedProcess
from crossvet.sandbox.program import Program, SandboxError, Tier, python_files

_START, _END = b"s", b"e"  # as forkserver.py, which only POSIX can import, reads them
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
        self._spare: socket.socket | None = None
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
        self._replies = self._control.makefile("rb")
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=_ENVIRONMENT | loader,
                cwd="/",
                start_new_session=True,  # no terminal, and Ctrl-C reaches the host alone
            )
        setup = {
            **vars(program),
            "environment": {**_ENVIRONMENT, **loader, **program.environment},
            "tier": tier,
        }
        try:
            self._send(json.dumps(setup).encode() + b"\n")
            self._reply()
        except SandboxError:
            self.close()
            raise

    def start(self) -> SandboxedProcess:
        channel, self._spare = self._spare or self._fork(), None
        while "pid" not in (reply := self._reply()):
            pass  # how the child before it ended, which nobody asked
        return SandboxedProcess(reply["pid"], channel, self._end, self._program.memory_bytes)

    def _fork(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            self._send(_START, theirs.fileno())
        return ours

    def _end(self) -> Callable[[], dict[str, int]]:
        """Kills the child, and gives a way to learn how it ended. The next starts while the host reads on."""
        self._send(_END)
        self._spare = self._fork()
        return self._reply

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)  # it kills its child and exits
        self._process.communicate()
        self._replies.close()
        if self._spare:
            self._spare.close()
        self._control.close()

    def _send(self, request: bytes, descriptor: int | None = None) -> None:
        with suppress(OSError):  # the reply that does not come will tell why
            if descriptor is None:
                self._control.sendall(request)
            else:
                socket.send_fds(self._control, [request], [descriptor])

    def _reply(self) -> dict[str, int]:
        try:
            reply: dict[str, int] = json.loads(self._replies.readline())
        except (OSError, ValueError) as error:
            self._process.kill()
            self._process.wait()
            stderr = self._process.stderr
            complaint = stderr.read().decode(errors="replace").strip() if stderr and not stderr.closed else ""
            raise SandboxError(
                complaint.rpartition("\n")[2] or "the sandbox's fork server has gone"
            ) from error
        return reply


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
