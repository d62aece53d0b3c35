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
        self._samples: defaultdict[QuestionKey, list[list[Score | None]]] = defaultdict(list)
        """Each sample's score at each of its attempts. An error has none."""
        self._shown: defaultdict[int, set[str]] = defaultdict(set)
        self.last = 0
        """0 for a run without --attempts."""

    def add(self, row: GradedRow) -> None:
        if row.attempt_number:
            self.last = max(self.last, row.attempt_number)
            own = None if row.status == "ERROR" else Score(row.passed, row.total)
            self._samples[row.question].append(
                [*(Score(each.passed, each.total) for each in row.earlier_attempts), own]
            )
            for number, earlier in enumerate(row.earlier_attempts, start=2):
                self._shown[number].add(earlier.shown)

    @property
    def scores(self) -> list[AttemptScore]:
        numbers = range(1, self.last + 1)
        return [AttemptScore(number, self._after(number), sorted(self._shown[number])) for number in numbers]

    def _after(self, number: int) -> Estimate:
        marks: defaultdict[QuestionKey, Marks] = defaultdict(Marks)
        for question, samples in self._samples.items():
            for score in filter(None, (scores[:number][-1] for scores in samples)):
                marks[question] += Marks(score, 1)
        return estimate(marks)
