"""Fork servers, one for each thread and program, started on first use."""

import dataclasses
import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from crossvet.sandbox.program import Program, SandboxError

if TYPE_CHECKING:
    from crossvet.sandbox.process import JailedProcess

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
    def __init__(self, program: Program) -> None:
        self._program = program
        self._control, theirs = socket.socketpair()
        self._replies = self._control.makefile("rb")
        loader = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-B", "-P", "-S", "-c", _BOOT, str(Path(__file__).parents[2])],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=_ENVIRONMENT | loader,
                cwd="/",
                start_new_session=True,  # no terminal, and Ctrl-C reaches the host alone
            )
        program = dataclasses.replace(program, environment={**_ENVIRONMENT, **loader, **program.environment})
        self._ask(json.dumps(dataclasses.asdict(program)).encode() + b"\n")

    def start(self) -> "JailedProcess":
        from crossvet.sandbox.forkserver import END, START
        from crossvet.sandbox.process import JailedProcess

        ours, theirs = socket.socketpair()
        with theirs:
            pid = self._ask(START, theirs.fileno())["pid"]
        return JailedProcess(pid, ours, lambda: self._ask(END), self._program.memory_bytes)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self._process.kill()  # its child dies with it
        self._process.communicate()
        self._replies.close()
        self._control.close()

    def _ask(self, request: bytes, descriptor: int | None = None) -> dict[str, int]:
        try:
            if descriptor is None:
                self._control.sendall(request)
            else:
                socket.send_fds(self._control, [request], [descriptor])
            reply: dict[str, int] = json.loads(self._replies.readline())
        except (OSError, ValueError) as error:
            self._process.kill()
            self._process.wait()
            stderr = self._process.stderr
            complaint = stderr.read().decode(errors="replace").strip() if stderr and not stderr.closed else ""
            raise SandboxError(complaint.rpartition("\n")[2] or "the jail's fork server has gone") from error
        return reply


class Sandbox:
    """Threads share one of these. Each may hold one jailed process at a time."""

    def __init__(self) -> None:
        self._servers: dict[tuple[int, Program], _ForkServer] = {}
        self._lock = threading.Lock()
        self._closed = False

    def start(self, program: Program) -> "JailedProcess":
        key = threading.get_ident(), program
        with self._lock:
            if self._closed:
                raise SandboxError("the sandbox is closed")
            if key in self._servers and not self._servers[key].alive:
                self._servers.pop(key).close()
            if key not in self._servers:
                self._servers[key] = _ForkServer(program)
            server = self._servers[key]
        return server.start()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._servers:
                self._servers.popitem()[1].close()
