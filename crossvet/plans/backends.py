"""Where a plan's models and graders run."""

from collections.abc import Collection, Sequence
from typing import Protocol

from crossvet.languages.readiness import check_machine
from crossvet.observer import Observer
from crossvet.plans.cells import Cell, Seat, ledgers_of
from crossvet.plans.model_process import ModelProcess
from crossvet.stages.evaluate.graders import Graders
from crossvet.stages.interview.job import Answerer


class Site(Protocol):
    width: int
    """How many models may answer at once, and how many files be graded."""
    graders: Graders | None

    def check(self, seats: Sequence[Seat], languages: Collection[str], unsafe_no_sandbox: bool) -> None:
        """Refuse what could never run or be graded, before any model loads."""

    def seat(self, seat: Seat, cells: Sequence[Cell], observer: Observer) -> Answerer: ...

    def close(self) -> None: ...


class ThisMachine:
    width = 1
    graders: Graders | None = None

    def check(self, seats: Sequence[Seat], languages: Collection[str], unsafe_no_sandbox: bool) -> None:
        check_machine(languages, unsafe_no_sandbox)

    def seat(self, seat: Seat, cells: Sequence[Cell], observer: Observer) -> Answerer:
        return ModelProcess(seat, ledgers_of(cells), observer)

    def close(self) -> None:
        pass
