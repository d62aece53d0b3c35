"""One measure of progress for a whole plan, and the way to call its work off."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from crossvet.observer import Forwarder, Observer


class Cancelled(BaseException):
    """Raised in a cell's thread, the next time that it reports progress."""


class PlanProgress:
    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self.cancelled = threading.Event()

    @contextmanager
    def part(self, weight: float) -> Iterator[Observer]:
        """For a stage that is worth `weight` of the total, however much of it turns out to be done."""
        part = _Part(self, weight)
        part.advance(0)
        try:
            yield part
        finally:
            self.observer.advance(max(part.left, 0))


class _Part(Forwarder):
    def __init__(self, whole: PlanProgress, weight: float) -> None:
        self._whole = whole
        self._scale = 0.0
        self.left = weight

    def forward(self, method: str, message: str) -> None:
        getattr(self._whole.observer, method)(message)

    def begin(self, label: str, total: int) -> None:
        self._scale = self.left / total

    def advance(self, answers: float) -> None:
        if self._whole.cancelled.is_set():
            raise Cancelled
        if step := min(answers * self._scale, self.left):
            self.left -= step
            self._whole.observer.advance(step)
