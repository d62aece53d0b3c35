"""A model's replicas, as Ray actors. Ray places and restarts them; the driver saves what they stream."""

import math
import os
import platform
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from crossvet.decoding.ledger import Ledger
from crossvet.engine.batching import DEFAULT_BATCH_SIZE, batched
from crossvet.engine.machine import GPU_FRACTION_VARIABLE
from crossvet.errors import CrossvetError, first_line
from crossvet.observer import Forwarder, Observer
from crossvet.plans.model_process import ModelProcess, ProcessDied
from crossvet.plans.workers import WorkerSpec
from crossvet.records.journal import Entry, RowKey
from crossvet.stages.interview.work import JobSettings, WorkItem

_LOSSES_EACH = 3
_LARGEST_SHARE = 1024
_SHARES_EACH = 4  # so that a slow replica, or one that starts late, holds up little
_POLL_SECONDS = 0.2


@dataclass
class _Report(Forwarder):
    """What a replica has to say since it last said anything."""

    calls: list[tuple[str, str]] = field(default_factory=list)
    identity: str | None = None
    entries: list[Entry] = field(default_factory=list)
    error: CrossvetError | None = None

    def forward(self, method: str, message: str) -> None:
        self.calls.append((method, message))

    def take(self, **news: Any) -> "_Report":
        calls, self.calls = self.calls, []
        return _Report(calls, **news)


class _Replica:
    """Its own failures travel as values, so that what Ray raises is the loss of a worker."""

    def __init__(self, spec: WorkerSpec, ledgers: Sequence[Ledger], folder: str, gpus: float) -> None:
        if 0 < gpus < 1:
            os.environ[GPU_FRACTION_VARIABLE] = str(gpus)
        with suppress(OSError):  # where the node has the driver's folder, relative paths hold too
            os.chdir(folder)
        self._spec, self._ledgers = spec, ledgers
        self._process: ModelProcess | None = None

    def answer(self, settings: JobSettings | None, items: Sequence[WorkItem]) -> Iterator[_Report]:
        report = _Report()
        try:
            self._process = self._process or ModelProcess(self._spec, self._ledgers, report)
            yield report.take(identity=self._process.identity())
            for entries in self._process.entries(settings, items, len(items), report) if settings else ():
                yield report.take(entries=entries)
        except CrossvetError as error:
            if isinstance(error, ProcessDied) and self._process:
                self._process.close()
                self._process = None
            yield report.take(error=type(error)(f"On {platform.node()}: {error}"))


@dataclass
class _Work:
    actor: Any
    unanswered: dict[RowKey, WorkItem]


class Replicas:
    def __init__(
        self,
        spec: WorkerSpec,
        ledgers: Sequence[Ledger],
        count: int,
        cpus: float,
        gpus: float,
        observer: Observer,
    ) -> None:
        actor: Any = ray.remote(num_cpus=cpus, num_gpus=gpus, max_restarts=-1, scheduling_strategy="SPREAD")(
            _Replica
        )
        self._spec = spec
        self._actors = [actor.remote(spec, ledgers, str(Path.cwd()), gpus) for _ in range(count)]
        self._idle: list[Any] = []
        self._busy: dict[Any, _Work] = {}
        self._lost: deque[list[WorkItem]] = deque()
        self._losses: list[str] = []
        self._identity = ""
        try:
            for each in self._actors:
                self._give(each, None, [])
            while not self._identity:
                self._hear(observer)
        except BaseException:
            self.close()
            raise

    def identity(self) -> str:
        return self._identity

    def entries(
        self, settings: JobSettings, items: Iterable[WorkItem], count: int, observer: Observer
    ) -> Generator[list[Entry], None, None]:
        size = min(_LARGEST_SHARE, math.ceil(count / len(self._actors) / _SHARES_EACH))
        one_batch = min(
            self._spec.target.batch_size or DEFAULT_BATCH_SIZE, math.ceil(count / len(self._actors))
        )
        shares = batched(items, max(size, one_batch))
        try:
            while count:
                # Only a replica that is up gets work. One that Ray cannot place would keep it for ever.
                while self._idle and (share := self._lost.popleft() if self._lost else next(shares, None)):
                    self._give(self._idle.pop(), settings, share)
                for entries in self._hear(observer):
                    observer.advance(len(entries))
                    count -= 1
                    yield entries
        finally:
            self._lost.clear()
            for work in self._busy.values():
                work.unanswered.clear()  # so that the next cell takes none of these answers for its own

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)

    def _give(self, actor: Any, settings: JobSettings | None, items: Sequence[WorkItem]) -> None:
        """Without settings, this waits for the replica to be up, however often Ray has to move it."""
        stream = actor.answer.options(max_task_retries=0 if settings else -1).remote(settings, items)
        self._busy[stream] = _Work(actor, {item.keys[0]: item for item in items})

    def _hear(self, observer: Observer) -> list[list[Entry]]:
        """Waits a moment for one report."""
        observer.advance(0)
        if len(self._losses) > _LOSSES_EACH * len(self._actors):
            raise CrossvetError(f"Its workers were lost {len(self._losses)} times. {self._losses[-1]}")
        for stream in ray.wait(list(self._busy), timeout=_POLL_SECONDS)[0]:
            self._busy[stream] = work = self._busy.pop(stream)  # to the back, so that each is heard in turn
            try:
                report: _Report = ray.get(next(stream))
            except StopIteration:
                self._idle.append(self._busy.pop(stream).actor)
            except RayError as error:
                self._lose(stream, f"{first_line(error)}. See that node's logs and memory.", observer)
            else:
                if isinstance(report.error, ProcessDied):  # as when a node is being shut down
                    self._lose(stream, str(report.error), observer)
                    continue
                self._pass_on(report, observer)
                if report.entries and report.entries[0].key in work.unanswered:
                    del work.unanswered[report.entries[0].key]
                    return [report.entries]
        return []

    def _pass_on(self, report: _Report, observer: Observer) -> None:
        for method, text in report.calls:
            getattr(observer, method)(text)
        if report.error:
            raise report.error
        self._identity = self._identity or report.identity or ""
        if report.identity not in (None, self._identity):
            raise CrossvetError(
                "The nodes hold different files of this model, or different versions of its engine. "
                "Install one version everywhere, and copy a model's folder with its times (rsync -a)."
            )

    def _lose(self, stream: Any, reason: str, observer: Observer) -> None:
        work = self._busy.pop(stream)
        self._losses.append(reason)
        if work.unanswered:
            self._lost.append(list(work.unanswered.values()))
        observer.note(
            f"A worker of {self._spec.target.model} was lost, and its {len(work.unanswered)} prompts "
            f"wait for another. {reason}"
        )
        self._give(work.actor, None, [])
