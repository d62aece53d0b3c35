"""A model in the test's own process, for the tests that are not about that of the model."""

from crossvet.engine.registry import find_runtime
from crossvet.plans.cells import ledgers_of
from crossvet.plans.execution import Backend
from crossvet.stages.interview.interviewer import Interviewer


class InProcess(Interviewer):
    """Takes the place of a model's own process, which needs seconds to import its engine."""

    def __init__(self, spec, ledgers, observer):
        super().__init__(find_runtime(spec.runtime), spec.target, ledgers, observer)

    def read(self, task, observer):
        task(self.reader(), observer)


def start_no_model_process(monkeypatch):
    """For a plan's cells, and for fidelity."""
    monkeypatch.setattr(
        Backend, "start", lambda _, spec, cells, observer: InProcess(spec, ledgers_of(cells), observer)
    )
    monkeypatch.setattr("crossvet.plans.fidelity.ModelProcess", InProcess)
