"""Where a plan's models and graders run."""

from collections.abc import Collection, Sequence
from typing import Protocol

from crossvet.languages.readiness import check_machine
from crossvet.observer import Observer
from crossvet.plans.cells import Cell, WorkerSpec, ledgers_of
from crossvet.plans.model_process import ModelProcess
from crossvet.stages.evaluate.graders import Graders
from crossvet.stages.interview.work import ModelWorker


class Backend(Protocol):
    width: int
    """How many models may answer at once, and how many files be graded."""
    graders: Graders | None

    def check(self, specs: Sequence[WorkerSpec], languages: Collection[str], unsafe_no_sandbox: bool) -> None:
        """Refuse what could never run or be graded, before any model loads."""

    def start(self, spec: WorkerSpec, cells: Sequence[Cell], observer: Observer) -> ModelWorker: ...

    def close(self) -> None: ...


class ThisMachine:
    width = 1
    graders: Graders | None = None

    def check(self, specs: Sequence[WorkerSpec], languages: Collection[str], unsafe_no_sandbox: bool) -> None:
        check_machine(languages, unsafe_no_sandbox)

    def start(self, spec: WorkerSpec, cells: Sequence[Cell], observer: Observer) -> ModelWorker:
        return ModelProcess(spec, ledgers_of(cells), observer)

    def close(self) -> None:
        pass
