"""A model in a process of its own, so that its memory comes back and its crash harms no other."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

import psutil

from crossvet import __version__
from crossvet.decoding.ledger import Ledger
from crossvet.engine.batching import WINDOW, batched
from crossvet.errors import CrossvetError, InputError
from crossvet.observer import Observer
from crossvet.plans.workers import WorkerSpec
from crossvet.predictions.reader import Reader
from crossvet.records.journal import Entry
from crossvet.stages.interview.work import JobSettings, WorkItem

_SERVER = "crossvet.plans.model_server"
_POLL_SECONDS = 0.2
_CLOSING_SECONDS = 20


class ProcessDied(CrossvetError):
    pass


class ModelProcess:
    """What passes is pickled. Both ends are crossvet, and a model's text is only ever a string in it."""

    def __init__(self, spec: WorkerSpec, ledgers: Sequence[Ledger], observer: Observer) -> None:
        if missing := spec.missing:
            raise InputError(missing)
        if spec.python:
            _check_python(spec.python)
        self._spec = spec
        self._death: CrossvetError | None = None
        self._is_busy = False
        self._connection, theirs = Pipe()
        with theirs:
            # -P: a file such as evaluate.py in this folder must not stand in for a package.
            self._process = subprocess.Popen(
                [spec.python or sys.executable, "-P", "-m", _SERVER, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,  # stdout is for results
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            self._send((spec.runtime, spec.target, ledgers))
            self._identity: str = self._receive(observer)[1]
        except BaseException:
            self.close()
            raise

    def identity(self) -> str:
        return self._identity

    def entries(
        self, settings: JobSettings, items: Iterable[WorkItem], count: int, observer: Observer
    ) -> Generator[list[Entry], None, None]:
        for window in batched(items, WINDOW):
            self._send((settings, window))
            while (message := self._receive(observer))[0] == "entries":
                try:
                    yield message[1]
                except GeneratorExit:
                    with suppress(CrossvetError):
                        self._send(False)
                        self._receive(observer)
                    raise
                self._send(True)

    def read(self, task: Callable[[Reader, Observer], None], observer: Observer) -> None:
        """The task runs beside the model, so that no logits have to travel."""
        self._send(task)
        self._receive(observer)

    def memory(self) -> int:
        """Resident bytes, with those of any server that the engine started."""
        total = 0
        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            for each in (process, *process.children(recursive=True)):
                total += each.memory_info().rss
        return total

    def close(self) -> None:
        with suppress(CrossvetError, subprocess.TimeoutExpired):
            if not self._is_busy:
                self._send(None)
                self._process.wait(_CLOSING_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)  # with any server that the engine started
        self._process.wait()
        self._connection.close()

    def _send(self, order: object) -> None:
        if self._death:
            raise self._death
        self._is_busy = True
        with suppress(OSError):  # the reply that does not come will say why
            self._connection.send(order)

    def _receive(self, observer: Observer) -> tuple[str, Any]:
        value: Any
        while True:
            try:
                kind, value = (
                    self._connection.recv() if self._connection.poll(_POLL_SECONDS) else ("advance", 0)
                )
            except (EOFError, OSError):
                self._death = self._why_it_ended()
                raise self._death from None
            if kind in ("advance", "note", "text", "warn"):
                getattr(observer, kind)(value)
                continue
            self._is_busy = kind == "entries"
            if kind == "failed":
                error, trace = value
                raise error from RuntimeError(f"in the model's process:\n{trace}")
            return kind, value

    def _why_it_ended(self) -> CrossvetError:
        status = self._process.wait()
        how = (
            f"was ended by signal {-status} ({signal.strsignal(-status)})"
            if status < 0
            else f"exited with status {status}"
        )
        hint = (
            "The system does that when memory runs out: lower --batch-size, or use --quant."
            if status == -signal.SIGKILL
            else "See what it printed above."
        )
        return ProcessDied(f"The process of {self._spec.runtime} {how}. {hint}")


def _check_python(python: str) -> None:
    probe = f"import crossvet, {_SERVER}; print(crossvet.__version__)"
    found = subprocess.run([python, "-P", "-c", probe], capture_output=True, text=True, check=False)
    if (version := found.stdout.strip().rpartition("\n")[2]) != __version__:
        has = f"crossvet {version}" if version and not found.returncode else "no working crossvet"
        raise InputError(
            f"{python} has {has}, and needs {__version__}. "
            f"In crossvet's checkout, run {python} -m pip install ."
        )
