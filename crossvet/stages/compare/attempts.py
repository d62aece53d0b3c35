"""A run's score after each attempt. The rows of its last graded file hold all that this needs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from crossvet.records.rows import GradedRow, QuestionKey
from crossvet.records.scores import Score
from crossvet.stages.compare.statistics import Estimate, Marks, estimate


@dataclass(frozen=True)
class AttemptScore:
    attempt: int
    score: Estimate
    shown: Sequence[str]
    """The kinds of feedback that led to it: `first_failure`, `public_tests`, or none for the first."""

    def to_json(self) -> dict[str, object]:
        return {"attempt": self.attempt, **vars(self.score), "shown": self.shown}


class AttemptTally:
    def __init__(self) -> None:
        self._points: defaultdict[QuestionKey, list[tuple[list[float], float]]] = defaultdict(list)
        self._shown: defaultdict[int, set[str]] = defaultdict(set)
        self.last = 0
        """0 for a run without --attempts."""

    def add(self, row: GradedRow) -> None:
        """An error is in no attempt's score, so that all of them are of the same answers."""
        self.last = max(self.last, row.attempt_number or 0)
        if row.attempt_number and row.status != "ERROR":
            points = [*(each.passed for each in row.earlier_attempts), row.passed]
            self._points[row.question].append((points, row.total))
            for number, earlier in enumerate(row.earlier_attempts, start=2):
                self._shown[number].add(earlier.shown)

    @property
    def scores(self) -> list[AttemptScore]:
        numbers = range(1, self.last + 1) if self._points else ()
        return [AttemptScore(number, self._after(number), sorted(self._shown[number])) for number in numbers]

    def _after(self, number: int) -> Estimate:
        marks = {
            question: sum((Marks(Score(points[:number][-1], total), 1) for points, total in samples), Marks())
            for question, samples in self._points.items()
        }
        return estimate(marks)
