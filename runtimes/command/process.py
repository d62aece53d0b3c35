"""Runs programs without a shell, and leaves none running."""

import codecs
import errno
import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from typing import IO

from crossvet.errors import InputError

MOST_OUTPUT = 16 * 2**20


class ProgramFailed(Exception):
    """One prompt failed, and others may not. The message follows the program's name."""

    def __init__(self, message: str, retryable: bool) -> None:
        super().__init__(message)
        self.retryable = retryable


class CutShort(ProgramFailed):
    """A program that prints from a thread of its own, as llama.cpp does, may exit before that has done."""


class Processes:
    def __init__(self, timeout: int) -> None:
        self._timeout = timeout
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, command: Sequence[str], stdin: bytes, logs_when_done: str) -> Generator[str, None, None]:
        """Standard output as it comes. Closing the generator ends the program."""
        # Files, since a full pipe would stall a program that reads late or logs much.
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as log:
            source.write(stdin)
            source.seek(0)
            with self._start(command, source, log) as process:
                try:
                    yield from self._read(process)
                except subprocess.TimeoutExpired:
                    raise ProgramFailed(
                        f'was ended after {self._timeout} seconds. Raise "timeout" in --info.', True
                    ) from None
                finally:
                    _kill(process)
                    with self._lock:
                        self._running.discard(process)
            if status := process.returncode:
                how = f"exited with status {status}" if status > 0 else f"was ended by signal {-status}"
                raise ProgramFailed(
                    f"{how}{_last_words(log)}. Check the model, the profile and --info.", True
                )
            if logs_when_done not in _tail(log, 2**16):
                raise CutShort(
                    f"did not log {logs_when_done!r}, so the answer may be cut short. "
                    "Check the profile's logs_when_done, or raise its attempts.",
                    True,
                )

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for process in self._running:
                _kill(process)

    def _start(self, command: Sequence[str], source: IO[bytes], log: IO[bytes]) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise ProgramFailed("was not started, since the run had ended.", True)
            try:
                process = subprocess.Popen(
                    command, stdin=source, stdout=subprocess.PIPE, stderr=log, start_new_session=True
                )
            except OSError as error:
                if error.errno == errno.E2BIG:
                    raise ProgramFailed(
                        "cannot take so long a prompt as an argument. Shorten it, or send it to stdin.", False
                    ) from None
                raise InputError(f"{command[0]} did not start ({error.strerror}). Check the file.") from error
            self._running.add(process)
        return process

    def _read(self, process: subprocess.Popen[bytes]) -> Iterator[str]:
        assert process.stdout
        deadline, size = time.monotonic() + self._timeout, 0
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while (left := deadline - time.monotonic()) > 0:
                if not selector.select(min(left, 60)):
                    continue
                chunk = os.read(process.stdout.fileno(), 2**16)
                if (size := size + len(chunk)) > MOST_OUTPUT:
                    raise ProgramFailed("printed more than 16 MiB. Check the profile's limit.", False)
                yield decoder.decode(chunk, final=not chunk)
                if not chunk:
                    process.wait(deadline - time.monotonic())
                    return
        raise subprocess.TimeoutExpired(process.args, self._timeout)


def _kill(process: subprocess.Popen[bytes]) -> None:
    """Its whole group, since the program may be a script that starts the real one."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _tail(log: IO[bytes], size: int) -> str:
    log.seek(max(log.seek(0, os.SEEK_END) - size, 0))
    return log.read().decode(errors="replace")


def _last_words(log: IO[bytes]) -> str:
    words = " ".join(_tail(log, 300).split()).rstrip(".")
    return f": {words}" if words else ""
